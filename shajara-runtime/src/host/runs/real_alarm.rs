//! An alarm on the real clock, for a run whose own clock may stand still.

use std::io;
use std::task::Waker;

use crate::sys::{Instant, TimerId, set_real_alarm, unset_real_alarm};

/// An alarm that always wakes the same task, and that is unset when it is dropped.
#[derive(Default)]
pub(super) struct RealAlarm(Option<TimerId>);

impl RealAlarm {
    /// Has `waker` woken at `deadline`, or before.
    pub(super) fn set(&mut self, deadline: Instant, waker: &Waker) -> io::Result<()> {
        let serves = |set: TimerId| Instant::now() < set.deadline && set.deadline <= deadline;
        if !self.0.is_some_and(serves) {
            *self = Self(Some(set_real_alarm(deadline, waker.clone())?));
        }
        Ok(())
    }
}

impl Drop for RealAlarm {
    fn drop(&mut self) {
        if let Some(alarm) = self.0 {
            unset_real_alarm(alarm);
        }
    }
}
