//! Opening one child scope and waiting for it, and `cancel!`.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::failure::catch;
use crate::lower::Job;
use crate::raw::{Cx, Join, Task, Witness};
use crate::schedule::turn::{self, Signals};
use crate::time::{Deadline, now};
use crate::tree::{Opening, with_running};
use crate::{Policy, ScopeError};

/// Runs work in a child scope, and gives its `T`. `W` stands for all that the scope can start.
pub struct Enter<W, T> {
    /// Is taken when the scope opens.
    entry: Option<(Task, Opening)>,
    join: Join<T>,
    _witness: Witness<W>,
}

impl<W, T> Enter<W, T> {
    /// `W` must cover the task's frame, and whatever `opening` holds.
    #[inline]
    pub(super) fn new(task: Task, join: Join<T>, opening: Opening) -> Self {
        Self {
            entry: Some((task, opening)),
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
        if self.entry.is_some() {
            open(&mut self.entry);
            return Poll::Pending;
        }
        // A process with a child scope gets no turn, so the scope has converged.
        Poll::Ready(conclude(outcome(), &mut self.join))
    }
}

/// If the caller is cancelled, this opens nothing, and the caller stops here.
fn open(entry: &mut Option<(Task, Opening)>) {
    with_running(|state, caller| {
        let allowed =
            |entry: &mut (_, _)| state.may_enter(caller, matches!(entry.1, Opening::Shield));
        if let Some((task, opening)) = entry.take_if(allowed) {
            state.enter(caller, task, opening);
        }
    });
}

#[inline]
fn outcome() -> Result<(), ScopeError> {
    with_running(|state, caller| state.take_error(caller)).map_or(Ok(()), Err)
}

/// The result of a scope that has converged, from its outcome and its entry's value.
#[inline]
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
    Enter::new(job.task, job.join, Opening::Plain)
}

/// `shield!`.
#[inline]
pub fn shield<W, T>(_: Cx<'_>, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Opening::Shield)
}

/// `interruptible!`.
pub fn interruptible<W, T>(_: Cx<'_>, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Opening::Interruptible)
}

/// `timeout!`.
#[inline]
pub fn timeout<W, T>(cx: Cx<'_>, when: impl Deadline, job: Job<W, T>) -> Enter<W, T> {
    let opening = when
        .resolve(now(cx))
        .map_or(Opening::Plain, Opening::Timeout);
    Enter::new(job.task, job.join, opening)
}

/// `autonomy!`.
pub fn autonomy<W, T>(_: Cx<'_>, policy: Policy, job: Job<W, T>) -> Enter<W, T> {
    Enter::new(job.task, job.join, Opening::Governed(Box::new(policy)))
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
