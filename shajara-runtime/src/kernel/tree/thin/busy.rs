//! Finds thin scopes that keep their thread, since only a tree shares that fairly and serves its timers
//! meanwhile (rule 7).

use super::ThinScopes;
use crate::sys::executor::{self, TIME_SLICE};

/// How many frames may run between two checks. That is enough for a timeout round a few arms.
pub(super) const STEPS_PER_CHECK: u32 = 8;
/// How many frames may run in one poll. On a virtual clock, this alone decides.
const MAX_STEPS: u32 = 64;

impl ThinScopes {
    /// Has the driver check before another frame runs.
    #[inline]
    pub(crate) fn check_soon(&mut self) {
        self.next_check = 0;
    }

    /// Whether the scopes have used up their turn, or have a timeout that is due.
    pub(crate) fn is_busy(&mut self) -> bool {
        self.next_check = self.steps + STEPS_PER_CHECK;
        if self.steps >= MAX_STEPS || executor::is_budget_spent() {
            return true;
        }
        if self.clock.is_virtual() {
            return false;
        }
        let now = self.now();
        self.span
            .is_some_and(|(first, _)| now - first >= TIME_SLICE)
            || self.next_deadline().is_some_and(|deadline| deadline <= now)
    }
}
