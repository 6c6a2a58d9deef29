//! Opening one child scope and waiting for it, and `cancel!`.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::failure::catch;
use crate::lower::Job;
use crate::raw::{Cx, Join, Loan, Task, Witness, with_tree};
use crate::schedule::turn::{self, Signals};
use crate::time::Deadline;
use crate::tree::{Opening, ScopeKey, Shape, Timeout, Tree, current, with_running};
use crate::{Policy, ScopeError};

/// Runs work in a child scope, and gives its `T`. `W` stands for all that the scope can start.
pub struct Enter<W, T> {
    suspended: bool,
    /// The child scope, until it is known to have converged.
    scope: Option<ScopeKey>,
    join: Join<T>,
    _witness: Witness<W>,
}

impl<W, T> Enter<W, T> {
    /// Opens the scope, so the result must be awaited at once. `W` must cover the task's frame, and
    /// whatever `opening` holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(task: Task, mut join: Join<T>, opening: impl Opening) -> Self {
        join.leave_with_caller();
        Self {
            scope: open(task, opening),
            suspended: false,
            join,
            _witness: Witness::new(),
        }
    }
}

impl<W, T> Unpin for Enter<W, T> {}

impl<W, T> Future for Enter<W, T> {
    type Output = Result<T, ScopeError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        if !std::mem::replace(&mut self.suspended, true) {
            return Poll::Pending;
        }
        // A process with a child scope gets no turn, so the scope has converged.
        self.scope.take().into_iter().for_each(abort_if_open);
        let outcome = if turn::is_raised(Signals::ERROR) {
            take_error()
        } else {
            Ok(())
        };
        Poll::Ready(conclude(outcome, &mut self.join))
    }
}

/// This is dropped before anything that its frame has lent, and never while the scope lives. Should
/// a fault of the runtime's lead there, the program ends before a child reads freed memory.
impl<W, T> Drop for Enter<W, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.scope.into_iter().for_each(abort_if_open);
    }
}

#[inline]
fn abort_if_open(scope: ScopeKey) {
    let has_converged = |tree: &Tree| {
        let state = tree.state.try_borrow();
        state.is_ok_and(|state| !state.scopes.contains_key(scope))
    };
    if !with_tree(|tree| tree.is_some_and(has_converged)) {
        std::process::abort();
    }
}

/// If the caller is cancelled, this drops the work instead, and the caller stops at its `await`.
#[inline(never)]
fn open(task: Task, opening: impl Opening) -> Option<ScopeKey> {
    let opened = current(
        #[inline(always)]
        |tree| {
            let (mut state, caller) = (tree.state.borrow_mut(), tree.running.get());
            if !state.try_wait_for_child(caller, opening.shape() == Shape::Shield) {
                return Err((task, opening));
            }
            // Until an `Enter` exists, nothing else would stop a panic from unwinding the caller.
            let loan = Loan::new();
            let scope = state.enter(caller, task, opening);
            loan.repay();
            Ok(scope)
        },
    );
    opened.ok()
}

#[cold]
fn take_error() -> Result<(), ScopeError> {
    turn::lower(Signals::ERROR);
    with_running(|state, caller| state.take_error(caller)).map_or(Ok(()), Err)
}

/// The result of a scope that has converged, from its outcome and its entry's value.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn conclude<T>(
    outcome: Result<(), ScopeError>,
    entry: &mut Join<T>,
) -> Result<T, ScopeError> {
    let value = entry.take();
    match outcome {
        Ok(()) => Ok(value.expect("a scope with no error has a value")),
        Err(error) => Err(match catch(|| drop(value)) {
            Ok(()) => error,
            Err(panic) => error.and(panic.into_fault()),
        }),
    }
}

/// `branch!`.
#[inline]
pub fn branch<W, T>(_: Cx<'_>, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, ())
}

/// `shield!`.
#[inline]
pub fn shield<W, T>(_: Cx<'_>, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Shape::Shield)
}

/// `interruptible!`.
pub fn interruptible<W, T>(_: Cx<'_>, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Shape::Interruptible)
}

/// `timeout!`.
#[inline]
pub fn timeout<W, T>(_: Cx<'_>, when: impl Deadline, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Timeout(when))
}

/// `autonomy!`.
pub fn autonomy<W, T>(_: Cx<'_>, policy: Policy, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, policy)
}

/// `cancel!()`.
pub fn cancel(_: Cx<'_>) -> Cancel {
    Cancel
}

/// The future of [`cancel`].
pub struct Cancel;

impl Future for Cancel {
    type Output = Infallible;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Infallible> {
        let shielded = with_running(|state, key| state.cancel_own_scope(key));
        // Any other process waits for its place in the order of unwinding (rules 10 and 12).
        if shielded || turn::is_raised(Signals::IN_CLEANUP) {
            turn::raise(Signals::UNWIND);
        }
        Poll::Pending
    }
}
