//! The files of `tests/` whose helpers need no thread and no tokio.

#[path = "../../tests/cancellation/cleanup.rs"]
mod cancellation_cleanup;
#[path = "../../tests/cancellation/exits.rs"]
mod cancellation_exits;
#[path = "../../tests/cancellation/grace.rs"]
mod cancellation_grace;
#[path = "../../tests/cancellation/spreading.rs"]
mod cancellation_spreading;
#[path = "../../tests/channels/mod.rs"]
mod channels;
#[path = "../../tests/combinators/all.rs"]
mod combinators_all;
#[path = "../../tests/combinators/any.rs"]
mod combinators_any;
#[path = "../../tests/combinators/each.rs"]
mod combinators_each;
#[path = "../../tests/combinators/race.rs"]
mod combinators_race;
#[path = "../../tests/failures/delivery.rs"]
mod failures_delivery;
#[path = "../../tests/failures/recovery.rs"]
mod failures_recovery;
#[path = "../../tests/failures/retry.rs"]
mod failures_retry;
#[path = "../../tests/failures/scope_error.rs"]
mod failures_scope_error;
#[path = "../../tests/flows/mod.rs"]
mod flows;
#[path = "../../tests/scheduling/order.rs"]
mod scheduling_order;
#[path = "../../tests/scheduling/schedulers.rs"]
mod scheduling_schedulers;
#[path = "../../tests/scopes/borrowing.rs"]
mod scopes_borrowing;
#[path = "../../tests/scopes/context.rs"]
mod scopes_context;
#[path = "../../tests/scopes/daemons.rs"]
mod scopes_daemons;
#[path = "../../tests/scopes/handles.rs"]
mod scopes_handles;
#[path = "../../tests/scopes/keep.rs"]
mod scopes_keep;
#[path = "../../tests/scopes/placement.rs"]
mod scopes_placement;
#[path = "../../tests/time/clocks.rs"]
mod time_clocks;
#[path = "../../tests/time/deadline.rs"]
mod time_deadline;
#[path = "../../tests/time/shared_interval.rs"]
mod time_shared_interval;
#[path = "../../tests/time/timeouts.rs"]
mod time_timeouts;
