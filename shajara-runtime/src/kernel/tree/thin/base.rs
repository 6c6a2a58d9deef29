//! What thin scopes hang from, and ask for the time and for their turn.

use crate::kernel::tree::current::with_thin;
use crate::kernel::tree::{Tree, with_process};
use crate::shared::Clock;
use crate::sys::{Instant, TimerId};

#[derive(Clone, Copy)]
pub(in crate::kernel) enum Base<'a> {
    /// The running process of this tree.
    Process(&'a Tree),
    Launch(&'a dyn Unbuilt),
}

/// A launch whose tree has not been built.
pub(in crate::kernel) trait Unbuilt {
    /// Builds the tree, and has it adopt the scopes. No user code runs.
    fn build(&self) -> &Tree;

    /// Counts a frame that is about to be polled in place, and returns whether the launch has kept its
    /// thread for so long that it needs a tree (rule 7).
    fn is_busy(&self) -> bool;

    fn clock(&self) -> &Clock;

    /// Reads the clock.
    fn now(&self) -> Instant;

    /// Takes a place in the order of the timers that the tree would have.
    fn reserve_timer(&self, deadline: Instant) -> TimerId;

    /// When a timeout outside the launch will cancel it.
    fn deadline(&self) -> Option<Instant>;

    fn has_grace(&self) -> bool;

    /// How many cleanups the launch is inside.
    fn cleanup_depth(&self) -> u16;

    /// Whether a message, such as a cancellation, may be waiting for the tree.
    fn has_mail(&self) -> bool;
}

impl<'a> Base<'a> {
    #[inline(always)]
    pub(in crate::kernel::tree) fn tree(self) -> Option<&'a Tree> {
        match self {
            Self::Process(tree) => Some(tree),
            Self::Launch(_) => None,
        }
    }

    #[inline(always)]
    pub(super) fn is_process(self) -> bool {
        self.tree().is_some()
    }

    /// Calls `read` with the base of the running frame, or with that frame's own process.
    #[inline(always)]
    pub(crate) fn of_running<R>(read: impl FnOnce(Base<'_>) -> R) -> R {
        with_thin(|poll| match poll {
            Some(poll) => read(poll.base),
            None => with_process(|tree| read(Base::Process(tree))),
        })
    }

    /// Reads the clock.
    #[inline(always)]
    pub(crate) fn now(self) -> Instant {
        match self {
            Self::Process(tree) => {
                let mut state = tree.state.borrow_mut();
                let now = state.clock.now();
                state.now.or_read(|| now);
                now
            }
            Self::Launch(launch) => launch.now(),
        }
    }

    pub(crate) fn clock(self) -> Clock {
        match self {
            Self::Process(tree) => tree.state.borrow().clock.clone(),
            Self::Launch(launch) => launch.clock().clone(),
        }
    }

    #[inline(always)]
    pub(crate) fn reserve_timer(self, deadline: Instant) -> TimerId {
        match self {
            Self::Process(tree) => tree.state.borrow_mut().timers.reserve(deadline),
            Self::Launch(launch) => launch.reserve_timer(deadline),
        }
    }

    /// When a timeout will cancel the base.
    pub(crate) fn deadline(self) -> Option<Instant> {
        match self {
            Self::Process(tree) => tree.state.borrow().deadline(tree.running.get()),
            Self::Launch(launch) => launch.deadline(),
        }
    }

    /// Whether the scopes would inherit a grace period.
    pub(super) fn has_grace(self) -> bool {
        match self {
            Self::Process(tree) => {
                let state = tree.state.borrow();
                state
                    .grace(state.processes[tree.running.get()].scope)
                    .is_some()
            }
            Self::Launch(launch) => launch.has_grace(),
        }
    }

    /// How many cleanups the scopes are inside. None opens in one of its own caller.
    pub(crate) fn cleanup_depth(self) -> u16 {
        match self {
            Self::Process(tree) => tree.state.borrow().cleanup_depth(tree.running.get()),
            Self::Launch(launch) => launch.cleanup_depth(),
        }
    }

    /// Whether a failure on another thread may have cancelled the scopes. One in their own tree promotes them.
    pub(crate) fn may_be_doomed(self) -> bool {
        match self {
            Self::Process(tree) => tree.handle.is_doomed(),
            Self::Launch(launch) => launch.has_mail(),
        }
    }

    /// Counts a child scope that is about to open, and returns whether its entry may be polled in place.
    #[inline(always)]
    pub(crate) fn try_enter(self) -> bool {
        match self {
            Self::Process(tree) => {
                !tree.is_interrupted() && tree.state.borrow_mut().queue.try_enter_in_place()
            }
            Self::Launch(launch) => !launch.is_busy(),
        }
    }

    /// Counts an item that has been polled in place, and returns whether there is time for another.
    #[inline(always)]
    pub(crate) fn try_step(self) -> bool {
        match self {
            Self::Process(tree) => {
                tree.state.borrow_mut().queue.try_step_in_place() && !tree.is_interrupted()
            }
            Self::Launch(launch) => !launch.is_busy(),
        }
    }
}
