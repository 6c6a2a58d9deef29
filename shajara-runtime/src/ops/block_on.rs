//! Waiting on a handle from a plain thread, and the cancellation that ends such a wait.

use std::cell::RefCell;

use futures_lite::future::or;

use super::signal::CancelSignal;
use crate::base::sync;
use crate::kernel::running;

/// How many operations that need not wait may go on after a cancellation, as in rule 7.
const BUDGET: usize = 128;

thread_local! {
    /// Is set while the thread runs a `blocking!` closure.
    static WORK: RefCell<Option<Interruptible>> = const { RefCell::new(None) };
}

struct Interruptible {
    signal: CancelSignal,
    /// What is left of the budget, once the cancellation has been noticed.
    budget: Option<usize>,
}

/// Runs `work`, whose blocking sends and receives end when `signal` is set.
pub(crate) fn interruptible_by<R>(signal: CancelSignal, work: impl FnOnce() -> R) -> R {
    struct Reset;

    impl Drop for Reset {
        fn drop(&mut self) {
            WORK.with(|work| work.take());
        }
    }

    let (budget, _reset) = (None, Reset);
    WORK.with(|work| work.replace(Some(Interruptible { signal, budget })));
    work()
}

/// Blocks this thread on `future`.
#[track_caller]
pub(super) fn block_thread_on<T>(method: &str, future: impl Future<Output = T>) -> T {
    assert!(
        !running::is_in_tree(),
        "`{method}` would block every process of this tree; use `.await` here, or `blocking!`"
    );
    sync::block_on(future)
}

/// Blocks this thread on a send or a receive. Gives `None` if its `blocking!` was cancelled first.
///
/// An operation that is ready goes ahead, so that a cancelled closure can drain a channel, whose
/// length `backlog` gives. The budget stops a loop that never has to wait.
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
        Ok(Some((signal, true))) => {
            let canceled = async {
                signal.await;
                None
            };
            block_thread_on(method, or(async { Some(operation.await) }, canceled))
        }
        Ok(Some((signal, false))) if signal.is_set() => None,
        _ => Some(block_thread_on(method, operation)),
    }
}

/// Whether this thread runs a `blocking!` closure that has been cancelled.
///
/// A cancellation also drops the channel's other end, so a closed channel may be its first sign.
pub(super) fn is_thread_canceled() -> bool {
    let is_set = |work: &Interruptible| work.signal.is_set();
    let canceled = WORK.try_with(|work| work.borrow().as_ref().is_some_and(is_set));
    canceled.unwrap_or(false)
}
