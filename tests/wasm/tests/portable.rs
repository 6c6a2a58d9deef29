//! The files of `tests/` whose helpers need no thread and no tokio.

#[path = "../../cancellation/cleanup.rs"]
mod cancellation_cleanup;
#[path = "../../cancellation/exits.rs"]
mod cancellation_exits;
#[path = "../../cancellation/grace.rs"]
mod cancellation_grace;
#[path = "../../cancellation/spreading.rs"]
mod cancellation_spreading;
#[path = "../../channels/mod.rs"]
mod channels;
#[path = "../../combinators/all.rs"]
mod combinators_all;
#[path = "../../combinators/any.rs"]
mod combinators_any;
#[path = "../../combinators/each.rs"]
mod combinators_each;
#[path = "../../combinators/race.rs"]
mod combinators_race;
#[path = "../../failures/delivery.rs"]
mod failures_delivery;
#[path = "../../failures/recovery.rs"]
mod failures_recovery;
#[path = "../../failures/retry.rs"]
mod failures_retry;
#[path = "../../failures/scope_error.rs"]
mod failures_scope_error;
#[path = "../../flows/mod.rs"]
mod flows;
#[path = "../../scheduling/order.rs"]
mod scheduling_order;
#[path = "../../scheduling/schedulers.rs"]
mod scheduling_schedulers;
#[path = "../../scopes/borrowing.rs"]
mod scopes_borrowing;
#[path = "../../scopes/context.rs"]
mod scopes_context;
#[path = "../../scopes/daemons.rs"]
mod scopes_daemons;
#[path = "../../scopes/handles.rs"]
mod scopes_handles;
#[path = "../../scopes/keep.rs"]
mod scopes_keep;
#[path = "../../scopes/placement.rs"]
mod scopes_placement;
#[path = "../../time/clocks.rs"]
mod time_clocks;
#[path = "../../time/deadline.rs"]
mod time_deadline;
#[path = "../../time/shared_interval.rs"]
mod time_shared_interval;
#[path = "../../time/timeouts.rs"]
mod time_timeouts;
