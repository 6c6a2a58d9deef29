//! `explore_cancel`: cancels `interruptible!` work at one chosen suspension.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::State;
use super::cancel::Cause;
use super::scope::ScopeKind;
use crate::base::sync::Mutex;
use crate::kernel::task::{ProcessKey, ScopeKey};

#[derive(Default)]
pub(crate) struct Interruption {
    /// The suspension to cancel at, counted from 1. With 0 they are only counted.
    pub(crate) at: u64,
    /// How many suspensions there have been, up to that one.
    pub(crate) seen: AtomicU64,
    /// The process that was suspended there, and where.
    pub(crate) place: OnceLock<String>,
    /// Where a launch has just suspended. The suspension counts when the launch's parent suspends in turn.
    pub(crate) place_in_launch: Mutex<Option<String>>,
}

impl State {
    /// Counts a suspension of the process, and cancels its work if this is the chosen one.
    #[cold]
    pub(super) fn interrupt_if_due(&mut self, key: ProcessKey) {
        let Some(interruption) = self.interruption.clone() else {
            return;
        };
        if self.queue.is_handing_over() || interruption.place.get().is_some() {
            return;
        }
        let in_launch = interruption.place_in_launch.lock().take();
        let is_due = interruption.seen.load(Relaxed) + 1 == interruption.at;
        let place = is_due.then(|| {
            let in_launch = in_launch.filter(|_| self.has_launches(key));
            in_launch.unwrap_or_else(|| self.describe(key))
        });
        let is_work = |&scope: &ScopeKey| self.scopes[scope].kind == ScopeKind::Interruptible;
        match self.ancestors(self.scope_of(key)).filter(is_work).last() {
            Some(work) if self.scopes[work].stop.is_none() => {
                interruption.seen.fetch_add(1, Relaxed);
                if let Some(place) = place {
                    interruption.place.get_or_init(|| place);
                    self.cancel_scope(work, Cause::Outside);
                }
            }
            None if self.origin.is_some() => *interruption.place_in_launch.lock() = place,
            _ => {}
        }
    }
}
