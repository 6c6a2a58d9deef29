//! The operations behind `defer!`: how a frame's guarded blocks and cleanups talk to the tree.
//!
//! A block that stops without a value returns `Pending` with a flag raised. The guarded block
//! around it takes the flag, and runs its cleanup. If there is none, the tree drops the frame.

use std::task::Poll;

use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::error::{FailureDescription, PartialTrace, RawFailure};
use crate::kernel::tree::current::{if_thin, is_thin_unrecorded};
use crate::kernel::tree::schedule::PollFlags;
use crate::kernel::tree::schedule::poll_flags;
use crate::kernel::tree::with_tree;
use crate::kernel::tree::{Severity, Tree, current, is_thin, with_running};

/// Why a block has stopped without a value.
pub(super) enum Stopped {
    /// It reached its end, or a `break` or `continue`.
    Left,
    Canceled,
}

/// Ends the enclosing block without returning from the routine.
#[inline]
pub(super) fn leave<T>() -> Poll<T> {
    poll_flags::raise(PollFlags::LEAVE);
    Poll::Pending
}

/// Drops the enclosing block, as a cancellation does.
#[inline]
pub(super) fn unwind<T>() -> Poll<T> {
    poll_flags::raise(PollFlags::UNWIND);
    Poll::Pending
}

/// Tells, after a block has returned `Pending`, whether it has stopped instead of suspending.
#[inline]
pub(super) fn take_stop() -> Option<Stopped> {
    let left = poll_flags::take(PollFlags::LEAVE).then_some(Stopped::Left);
    let stopped = left.or_else(|| poll_flags::take(PollFlags::UNWIND).then_some(Stopped::Canceled));
    stopped.inspect(|_| poll_flags::forget_calls())
}

/// Notes that the process suspends in a guarded block. Returns whether that block is the innermost.
#[inline]
pub(super) fn suspend_guarded() -> bool {
    let is_innermost = !poll_flags::is_raised(PollFlags::GUARDED);
    poll_flags::raise(PollFlags::GUARDED);
    is_innermost
}

/// Tells the innermost guarded block whether this poll is to drop it instead of resuming it.
#[inline]
pub(super) fn take_halt() -> bool {
    poll_flags::take(PollFlags::HALT)
}

/// Notes that the cleanup of the `defer!` at `site` begins.
#[inline]
pub(super) fn begin_cleanup(site: &'static Site) {
    if poll_flags::is_raised(PollFlags::OBSERVED) {
        observe_cleanup(Some(site));
    }
}

/// Notes that the cleanup that is about to begin is of a block that has returned an `Err`. If that
/// leaves the process's entry, it fails the scope now (rule 15).
///
/// If the tree is recorded, this describes the `Err`. The recording shows it for as long as the result lives.
#[cold]
pub(super) fn note_failing(
    defer: &'static Site,
    description: &mut dyn FnMut() -> FailureDescription,
) -> Option<Arc<FailureDescription>> {
    if is_thin_unrecorded() && !is_in_entry() {
        return None;
    }
    let description = current(|tree| tree.observe_failing(defer, description));
    if is_in_entry() {
        with_running(|state, key| state.begin_failing(key));
    }
    description
}

/// Notes that such a cleanup suspends. Snapshots show the `Err` for as long as `description` lives.
#[cold]
pub(super) fn show_failing(description: &Arc<FailureDescription>) {
    let is_nested = poll_flags::is_raised(PollFlags::IN_CLEANUP);
    with_running(|state, key| state.show_failing(key, description, is_nested));
}

/// Whether an `Err` that the running code returns is certain to fail its process.
pub(in crate::kernel) fn is_in_entry() -> bool {
    let may_be_handled = PollFlags::CALLED | PollFlags::IN_CLEANUP;
    !poll_flags::is_raised(may_be_handled | PollFlags::ERR_IS_VALUE | PollFlags::UNSTARTED)
}

/// A point in the sequence of launches that a process drops. A thin scope has none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Drops(pub(in crate::kernel) u64);

/// The point that the running process has reached.
#[inline]
pub(super) fn drops() -> Drops {
    unless_thin(Tree::drops)
}

/// Asks the tree about the launches of the running frame, which has none if it is thin.
#[inline(always)]
fn unless_thin<R: Default>(ask: impl FnOnce(&Tree) -> R) -> R {
    with_tree(|tree| tree.filter(|_| !is_thin()).map(ask).unwrap_or_default())
}

/// Has a cancellation resume the process at the wait where it is suspending, if it has launches.
/// Returns whether it will.
#[inline]
pub(super) fn guard_launches() -> bool {
    with_tree(|tree| tree.is_some_and(|tree| tree.parents.get() > 0)) && guard_own_launches()
}

#[inline(never)]
fn guard_own_launches() -> bool {
    unless_thin(Tree::has_launches)
        && !poll_flags::is_raised(PollFlags::UNWIND)
        && suspend_guarded()
}

/// Whether the process must wait for a launch that it has dropped `since` that point. If so, it will
/// be woken.
#[inline]
pub(super) fn waits_for_launches(since: Drops) -> bool {
    unless_thin(|tree| tree.waits_for_launches(since))
}

/// Waits for those launches, as cleanup does.
#[cold]
pub(super) fn poll_launches(since: Drops) -> Poll<()> {
    if waits_for_launches(since) {
        poll_cleanup(|| None, || Poll::Pending)
    } else {
        Poll::Ready(())
    }
}

/// Polls cleanup, which no cancellation stops. `returns_err` tells, if the routine returns after the
/// cleanup, whether with an `Err`.
#[inline]
pub(in crate::kernel) fn poll_cleanup<T>(
    returns_err: impl FnOnce() -> Option<bool>,
    cleanup: impl FnOnce() -> Poll<T>,
) -> Poll<T> {
    let is_nested = poll_flags::is_raised(PollFlags::IN_CLEANUP);
    poll_flags::raise(PollFlags::IN_CLEANUP);
    let poll = cleanup();
    if !is_nested {
        poll_flags::lower(PollFlags::IN_CLEANUP);
    }
    if poll.is_pending() {
        poll_flags::lower(PollFlags::RETURNING | PollFlags::RETURNING_ERR);
        poll_flags::raise(PollFlags::CLEANING | returning(returns_err()));
    } else if !is_nested && poll_flags::is_raised(PollFlags::OBSERVED) {
        observe_cleanup(None);
    }
    poll
}

#[inline]
fn returning(returns_err: Option<bool>) -> PollFlags {
    match returns_err {
        Some(true) if !poll_flags::is_raised(PollFlags::ERR_IS_VALUE) => PollFlags::RETURNING_ERR,
        Some(_) if !poll_flags::is_raised(PollFlags::CALLED) => PollFlags::RETURNING,
        _ => PollFlags::empty(),
    }
}

#[cold]
fn observe_cleanup(defer: Option<&'static Site>) {
    if if_thin(|thin| thin.note_cleanup(defer)).is_none() {
        with_running(|state, key| state.observe_running(key, defer));
    }
}

/// Keeps the error of a cleanup that ran behind the `Err` with this trace. It follows that `Err` if
/// the process fails, and goes to the hook if the `Err` is handled (rule 17).
#[cold]
pub(super) fn suppress_error(failure: RawFailure, behind: &PartialTrace) {
    let own = super::trace::take();
    let further = own.as_ref().map(PartialTrace::take_behind);
    let failure = failure.on(Some(own.unwrap_or_default())).in_cleanup();
    current(|tree| tree.observe_own_failure(Severity::Behind, || failure.description()));
    for failure in [failure].into_iter().chain(further.into_iter().flatten()) {
        behind.put_behind(failure);
    }
}

/// Whether the process was cancelled before its first poll, and so must stop at its first wait
/// (rule 9).
#[inline]
pub(crate) fn is_unstarted() -> bool {
    poll_flags::is_raised(PollFlags::UNSTARTED)
}

/// Clears what [`is_unstarted`] gives, and returns what it gave. Cleanup must not see it set.
#[inline]
pub(super) fn take_unstarted() -> bool {
    poll_flags::take(PollFlags::UNSTARTED)
}

/// Puts back what [`take_unstarted`] returned.
#[inline]
pub(super) fn restore_unstarted(was_unstarted: bool) {
    poll_flags::lower(PollFlags::UNSTARTED);
    if was_unstarted {
        poll_flags::raise(PollFlags::UNSTARTED);
    }
}

/// Stops such a process.
#[inline]
pub(super) fn stop_unstarted<T>() -> Poll<T> {
    poll_flags::lower(PollFlags::UNSTARTED);
    unwind()
}
