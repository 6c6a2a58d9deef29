//! The operations behind `defer!`: how a frame's guarded blocks and cleanups talk to the tree.
//!
//! A block that stops without a value returns `Pending` with a signal raised. The guarded block
//! around it takes the signal, and runs its cleanup. If there is none, the tree drops the frame.

use std::task::Poll;

use super::schedule::Signals;
use super::tree::{Activity, Flags, Severity, current, with_running};
use crate::base::label::Site;
use crate::error::RawFailure;
use crate::kernel::schedule::signals;

/// Why a block has stopped without a value.
pub(crate) enum Stopped {
    /// It reached its end, or a `break` or `continue`.
    Left,
    Canceled,
}

/// Ends the enclosing block without returning from the routine.
#[inline]
pub(crate) fn leave<T>() -> Poll<T> {
    signals::raise(Signals::LEAVE);
    Poll::Pending
}

/// Drops the enclosing block, as a cancellation does.
#[inline]
pub(crate) fn unwind<T>() -> Poll<T> {
    signals::raise(Signals::UNWIND);
    Poll::Pending
}

/// Tells, after a block has returned `Pending`, whether it has stopped instead of suspending.
#[inline]
pub(crate) fn take_stop() -> Option<Stopped> {
    let left = signals::take(Signals::LEAVE).then_some(Stopped::Left);
    let stopped = left.or_else(|| signals::take(Signals::UNWIND).then_some(Stopped::Canceled));
    stopped.inspect(|_| signals::forget_calls())
}

/// Notes that the process suspends in a guarded block. Returns whether that block is the innermost.
#[inline]
pub(crate) fn suspend_guarded() -> bool {
    let is_innermost = !signals::is_raised(Signals::GUARDED);
    signals::raise(Signals::GUARDED);
    is_innermost
}

/// Tells the innermost guarded block whether this poll is to drop it instead of resuming it.
#[inline]
pub(crate) fn take_halt() -> bool {
    signals::take(Signals::HALT)
}

/// Notes that the cleanup of the `defer!` at `site` begins.
#[inline]
pub(crate) fn begin_cleanup(site: &'static Site) {
    if signals::is_raised(Signals::OBSERVED) {
        observe_cleanup(Some(site));
    }
}

/// Notes that the cleanup that is about to begin is of a block that has returned an `Err`.
#[cold]
pub(crate) fn note_failing() {
    with_running(|state, key| state.observe_failing(key));
}

/// Whether cleanup must first wait for a launch that the process has dropped. If so, the process
/// will be woken.
#[inline]
pub(crate) fn waits_for_launches() -> bool {
    current(|tree| tree.waits_for_launches())
}

/// Polls cleanup, which no cancellation stops. `returns_err` tells, if the routine returns after the
/// cleanup, whether with an `Err`.
#[inline]
pub(crate) fn poll_cleanup<T>(
    returns_err: impl FnOnce() -> Option<bool>,
    cleanup: impl FnOnce() -> Poll<T>,
) -> Poll<T> {
    let is_nested = signals::is_raised(Signals::IN_CLEANUP);
    signals::raise(Signals::IN_CLEANUP);
    let poll = cleanup();
    if !is_nested {
        signals::lower(Signals::IN_CLEANUP);
    }
    if poll.is_pending() {
        signals::lower(Signals::RETURNING | Signals::RETURNING_ERR);
        signals::raise(match returns_err() {
            Some(true) => Signals::CLEANING | Signals::RETURNING | Signals::RETURNING_ERR,
            Some(false) => Signals::CLEANING | Signals::RETURNING,
            None => Signals::CLEANING,
        });
    } else if !is_nested && signals::is_raised(Signals::OBSERVED) {
        observe_cleanup(None);
    }
    poll
}

#[cold]
fn observe_cleanup(defer: Option<&'static Site>) {
    with_running(|state, key| {
        state.observe_activity(key, Activity::Running(defer), defer.is_some())
    });
}

/// Keeps the error of a cleanup that ran behind an `Err`. It follows that `Err` if the process
/// fails, and goes to the hook if the `Err` is handled (rule 17).
#[cold]
pub(crate) fn suppress_error(failure: RawFailure) {
    let failure = failure.on(super::trail::take());
    current(|tree| tree.observe_own_failure(Severity::Behind, || failure.account()));
    with_running(|state, key| {
        let cold = state.side_entry(key).cold();
        cold.suppressed.push(failure.in_cleanup());
        state.processes[key].flags |= Flags::SUPPRESSED_ERROR;
    });
}

/// Notes that the `Err` with which the process is leaving a block came from its cleanup.
#[cold]
pub(crate) fn note_failed_cleanup() {
    with_running(|state, key| state.processes[key].flags |= Flags::CLEANUP_FAILED);
}

/// Whether the `Err` with which the process is ending came from its cleanup.
#[cold]
pub(crate) fn has_failed_cleanup() -> bool {
    with_running(|state, key| state.processes[key].flags.contains(Flags::CLEANUP_FAILED))
}

/// Whether the process was cancelled before its first poll, and so must stop after its opening
/// `defer!`s (rule 9).
#[inline]
pub(crate) fn is_unstarted() -> bool {
    signals::is_raised(Signals::UNSTARTED)
}

/// Sets what [`is_unstarted`] gives, and returns what it gave. Cleanup must not see it set.
#[inline]
pub(crate) fn replace_unstarted(is_unstarted: bool) -> bool {
    let previous = signals::take(Signals::UNSTARTED);
    if is_unstarted {
        signals::raise(Signals::UNSTARTED);
    }
    previous
}

/// Stops a process that has run its opening `defer!`s.
#[inline]
pub(crate) fn stop_unstarted<T>() -> Poll<T> {
    signals::lower(Signals::UNSTARTED);
    unwind()
}
