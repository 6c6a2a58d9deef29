//! Before a timeout fires, and after a time slice, the executor gets to poll its I/O once.
//!
//! A reply may have reached a socket in time while this thread was busy. Only the executor's
//! reactor can tell, and it then wakes the process, which runs first (rule 13).

use std::task::{Wake, Waker};
use std::time::Duration;

use crate::base::sync::{Arc, AtomicBool, Ordering::*};
use crate::kernel::tree::schedule::TreeHandle;
use crate::sys::{Instant, executor};

/// How long a tree waits for an executor that is not running, as under a nested `block_on`.
const PATIENCE: Duration = Duration::from_millis(5);

pub(super) struct IoCheck {
    /// When the timeout was noticed. The timers due by then are waiting to fire.
    pub(super) began: Instant,
    polled: Arc<Polled>,
}

/// Is woken once the executor has polled its I/O.
struct Polled(AtomicBool, Arc<TreeHandle>);

impl Wake for Polled {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Release);
        self.1.wake_by_ref();
    }
}

impl IoCheck {
    pub(super) fn begin(began: Instant, handle: &Arc<TreeHandle>) -> Self {
        let polled = Arc::new(Polled(AtomicBool::new(false), handle.clone()));
        executor::wake_after_io(&Waker::from(polled.clone()));
        Self { began, polled }
    }

    pub(super) fn is_answered(&self) -> bool {
        self.polled.0.load(Acquire)
    }

    /// When to give up on the executor, or `None` if the timers may fire now.
    pub(super) fn pending_until(&self) -> Option<Instant> {
        let limit = self.began + PATIENCE;
        (!self.is_answered() && Instant::now() < limit).then_some(limit)
    }
}
