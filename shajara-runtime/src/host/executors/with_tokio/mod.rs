//! A tokio runtime's handle, threads and clock.
//!
//! # What shajara assumes about tokio
//!
//! Each assumption holds in the source of tokio 1.55.0, the lowest version allowed, and of 1.55.1.
//! Paths are under `tokio/src/`. `tests/hosts/assumptions.rs` pins those that the end of a program needs, and
//! `tests/time/` those about the clock.
//!
//! | Assumption | Source | What shajara does |
//! |---|---|---|
//! | A resource wakes the last waker it was polled with, from any thread, and assumes nothing else about that waker. | `runtime/io/scheduled_io.rs`, `sync/task/atomic_waker.rs` | Gives each waiting process its own waker. |
//! | Each poll of a task or `block_on` has a budget of 128 ready operations. After that, every resource is `Pending` until the next poll. | `task/coop/mod.rs` | Yields when `has_budget_remaining()` is false. A tree's processes share one budget. |
//! | An exhausted budget or `yield_now` defers the wake until the scheduler has polled its drivers. On a thread with no scheduler, as in the multi-thread runtime's `block_on`, the wake is immediate. | `runtime/context.rs`, `runtime/scheduler/defer.rs` | Checks the budget in both cases. Yields once before the virtual clock jumps. |
//! | A current-thread `block_on` delivers deferred wakes before it returns. Versions before 1.55.0 drop them. | `runtime/scheduler/current_thread/mod.rs` | Relies on this: a tree that lost a wake would never finish. |
//! | A task that wakes itself goes to the back of the queue. By default, the drivers are polled at least every 61 tasks. | `runtime/task/harness.rs`, `runtime/scheduler/` | A busy tree yields with a deferred wake about every 200 µs, so that tokio polls its I/O sooner. |
//! | `Handle::enter` lets any thread create sockets and timers, which the runtime's threads then drive. It does not forbid `block_on`. | `runtime/handle.rs`, `runtime/context/current.rs` | Enters the caller's runtime on pool threads. |
//! | On a thread that is driving a runtime, `block_on` panics before it does anything else. It works in `spawn_blocking` and `block_in_place`. | `runtime/context/runtime.rs` | `run` tries it, and adds a panic message that suggests `launch`. |
//! | Shutdown drops every task. Afterwards, `spawn` drops a new task immediately. That may be done in the destructor of such a task, where `Handle::enter` would panic. | `runtime/task/list.rs` | A background task that is dropped moves to `shajara-cleanup`. |
//! | After shutdown, sockets return an error and timers panic. Both wake their waiters first. | `runtime/io/driver.rs`, `runtime/time/mod.rs` | Creates a cleanup's new sockets and timers on a runtime that never shuts down. An older one causes an ordinary failure. |
//! | Dropping a runtime finishes the writes to files and standard output that it has queued. | `fs/file.rs`, `io/blocking.rs`, `runtime/blocking/pool.rs` | `run` ends its runtime that way. |
//! | `thread_name_fn` is called once for each thread, before the call that needs the thread returns. | `runtime/blocking/pool.rs` | Counts the pool's threads. |
//! | A `Sleep` wakes its waker whenever its runtime polls its drivers, whether or not a task polls the `Sleep`. | `runtime/time/mod.rs`, `time/sleep.rs` | Wakes the tree of a run with one. |
//! | A paused clock gives the same instant twice, and only a current-thread runtime has one. | `time/clock.rs` | Follows that clock, and leaves cleanup on its runtime. |
//! | A paused runtime jumps to its next timer when it parks, unless a `spawn_blocking` is running. It does not park if `on_thread_park` wakes the future of `block_on`. | `runtime/time/mod.rs`, `runtime/scheduler/current_thread/mod.rs` | Holds or bounds each jump from that hook. |
//! | Timers count whole milliseconds from the moment when the runtime was built. `advance` moves the clock in its first poll. | `runtime/time/source.rs`, `time/clock.rs` | Covers the last part of a millisecond with `advance`. |
//! | The panic for a missing driver says "IO is disabled", "no signal driver" or "timers are disabled". | `runtime/driver.rs` | Fails a run on the virtual clock, and names the fix. |

pub(crate) mod clock;
mod handle;
pub(crate) mod optional;
pub(crate) mod paused;
mod threads;

pub(crate) use self::clock::is_clock_paused;
pub(crate) use self::handle::{RuntimeHandle, spawn_local};
pub(crate) use self::threads::TokioThreads;
