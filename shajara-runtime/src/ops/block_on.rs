//! Blocking waits on a handle from a plain thread.
//!
//! In a `blocking!` closure, a thread-local holds the cancel signal that ends a blocking send or
//! receive.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;

use futures_lite::future::or;

use super::signal::CancelSignal;
use crate::base::sync::{self, Arc};
use crate::kernel::running;
use crate::shared::Tracked;
use crate::sys::BlockingGuard;

/// How many immediately ready operations may still run after a cancellation, as in rule 7.
const BUDGET: usize = 128;

thread_local! {
    /// `Some` while the thread runs a `blocking!` closure.
    static WORK: RefCell<Option<Interruptible>> = const { RefCell::new(None) };
}

struct Interruptible {
    signal: CancelSignal,
    /// Lets the virtual clock move while the thread waits on a handle.
    tracked: Arc<Tracked>,
    /// How many cleanups the `blocking!` is inside.
    cleanup_depth: u16,
    /// The remaining budget. `None` until the cancellation has been noticed.
    budget: Option<usize>,
}

/// Runs `work`, whose blocking sends and receives end when `signal` is set.
pub(crate) fn interruptible_by<R>(
    signal: CancelSignal,
    tracked: Arc<Tracked>,
    cleanup_depth: u16,
    work: impl FnOnce() -> R,
) -> R {
    struct Reset;

    impl Drop for Reset {
        fn drop(&mut self) {
            WORK.with(|work| work.take());
        }
    }

    let (budget, _reset) = (None, Reset);
    WORK.with(|work| {
        work.replace(Some(Interruptible {
            signal,
            tracked,
            cleanup_depth,
            budget,
        }))
    });
    work()
}

/// Blocks this thread on `future`.
#[track_caller]
pub(super) fn block_thread_on<T>(method: &str, future: impl Future<Output = T>) -> T {
    assert!(
        !running::is_in_tree(),
        "`{method}` would block every process of this tree; use `.await` here, or `blocking!`"
    );
    let tracked = WORK.try_with(|work| Some(work.borrow().as_ref()?.tracked.clone()));
    let Ok(Some(tracked)) = tracked else {
        return sync::block_on(future);
    };
    let (mut future, mut waiting) = (pin!(future), None);
    sync::block_on(poll_fn(|context| {
        let poll = tracked.poll(context, |context| future.as_mut().poll(context));
        if poll.is_pending() {
            // The other end of the handle may be a closure that is queued for a thread of this pool.
            waiting.get_or_insert_with(BlockingGuard::enter);
        }
        poll
    }))
}

/// Blocks this thread on a send or a receive. Returns `None` if the enclosing `blocking!` was
/// cancelled first.
///
/// A ready operation still completes, so that a cancelled closure can drain a channel. `backlog`
/// returns the channel's length, which is added to the budget. The budget stops a loop that never
/// has to wait.
#[track_caller]
pub(super) fn block_unless_canceled<T>(
    method: &str,
    backlog: impl FnOnce() -> usize,
    operation: impl Future<Output = T>,
) -> Option<T> {
    let admit = |work: &mut Interruptible| {
        if work.signal.peek() {
            let budget = work.budget.get_or_insert_with(|| BUDGET + backlog());
            *budget = budget.saturating_sub(1);
        }
        (work.signal.clone(), work.budget != Some(0))
    };
    // In a thread-local's destructor, no `blocking!` closure is running.
    match WORK.try_with(|work| work.borrow_mut().as_mut().map(admit)) {
        Ok(Some((signal, has_budget))) if has_budget => {
            let canceled = async {
                signal.await;
                None
            };
            block_thread_on(method, or(async { Some(operation.await) }, canceled))
        }
        Ok(Some((signal, _))) if signal.is_set() => None,
        _ => Some(block_thread_on(method, operation)),
    }
}

/// Whether this thread runs a `blocking!` closure that has been cancelled.
///
/// A cancellation also drops the channel's other end, so the closure may see a closed channel
/// first.
pub(super) fn is_thread_canceled() -> bool {
    let is_set = |work: &Interruptible| work.signal.is_set();
    let canceled = WORK.try_with(|work| work.borrow().as_ref().is_some_and(is_set));
    canceled.unwrap_or(false)
}

/// How many cleanups the `blocking!` that this thread runs is inside. It is 0 on any other thread.
pub(super) fn cleanup_depth_of_thread() -> u16 {
    let depth = WORK.try_with(|work| Some(work.borrow().as_ref()?.cleanup_depth));
    depth.ok().flatten().unwrap_or(0)
}
