//! Thin scopes that a cancellation has to wait for: those with a `defer!`, and shields (rules 11 and 13).

use super::{ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::tree::schedule::PollFlags;

/// How a frame suspends if it has cleanup to run, or is running it.
const WITH_CLEANUP: PollFlags = PollFlags::GUARDED.union(PollFlags::CLEANING);

impl ThinScopes {
    /// Whether any scope would outlast a cancellation.
    #[inline]
    pub(crate) fn has_cleanup(&self) -> bool {
        self.has_cleanup_in(&self.root)
    }

    /// The same, for `outermost` and those below it.
    #[inline]
    pub(super) fn has_cleanup_in(&self, outermost: &ThinScope) -> bool {
        let mut any = false;
        if self.has_had_cleanup.get() {
            outermost.for_each(&mut |scope| any |= scope.has_cleanup());
        }
        any
    }

    /// Whether the root has its value, and only cleanup is left.
    pub(crate) fn is_decided(&self) -> bool {
        self.root.is_decided.get()
    }
}

impl ThinScope {
    #[inline(always)]
    pub(super) fn has_cleanup(&self) -> bool {
        self.suspension.get().intersects(WITH_CLEANUP) || self.is_shield()
    }

    #[inline(always)]
    pub(super) fn is_shield(&self) -> bool {
        matches!(self.kind.get(), ThinKind::Shield)
    }
}

impl ThinPoll<'_> {
    /// Returns whether the running frame stays thin while its cleanup waits. If the frame has its value, that
    /// switches its timeout off. It takes a tree to start a grace period, or to end a `race!` or an `any!` so early.
    #[inline(never)]
    pub(super) fn try_wait_in_cleanup(&self, suspension: PollFlags) -> bool {
        let scope = self.running.get();
        if self.is_recorded() {
            return false;
        }
        if !suspension.contains(PollFlags::RETURNING) {
            return true;
        }
        match scope.kind.get() {
            _ if self.base.has_grace() => return false,
            ThinKind::Arm(mode, _) if mode.has_winner() => return false,
            ThinKind::Timeout(_) => scope.kind.set(ThinKind::Plain),
            _ => {}
        }
        scope.is_decided.set(true);
        true
    }
}
