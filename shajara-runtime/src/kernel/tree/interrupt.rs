//! `explore_cancel`: cancels `interruptible!` work at one chosen suspension.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::State;
use super::cancel::Cause;
use super::scope::ScopeKind;
use crate::kernel::raw::{ProcessKey, ScopeKey};

#[derive(Default)]
pub(crate) struct Interruption {
    /// The suspension to cancel at, counted from 1. With 0 they are only counted.
    pub(crate) at: u64,
    /// How many suspensions there have been, up to that one.
    pub(crate) seen: AtomicU64,
    /// The process that was suspended there, and where.
    pub(crate) place: OnceLock<String>,
}

impl State {
    /// Counts a suspension of the process, and cancels its work if this is the chosen one.
    #[cold]
    pub(super) fn interrupt_if_due(&mut self, key: ProcessKey) {
        let is_work = |&scope: &ScopeKey| self.scopes[scope].kind == ScopeKind::Interruptible;
        if let Some(interruption) = &self.interruption
            && let Some(work) = self.ancestors(self.scope_of(key)).filter(is_work).last()
            && self.scopes[work].stop.is_none()
            && !self.queue.is_handing_over()
            && interruption.place.get().is_none()
            && interruption.seen.fetch_add(1, Relaxed) + 1 == interruption.at
        {
            interruption.place.get_or_init(|| self.describe(key));
            self.cancel_scope(work, Cause::Outside);
        }
    }
}
