//! What the runs of one `#[shajara::test]` share, on every thread that works for them.

use std::mem;

use crate::base::sync::{Arc, Mutex};
use crate::host::executors::pools::Pools;

pub(crate) struct TestState {
    /// The harness captures the output of the threads that a test starts, so each test starts its own.
    pub(super) pools: Pools,
    /// The reports that no hook has taken.
    unreceived: Mutex<String>,
}

impl TestState {
    pub(crate) fn new() -> Arc<Self> {
        let (pools, unreceived) = (Pools::new(), Mutex::default());
        Arc::new(Self { pools, unreceived })
    }

    pub(crate) fn add_unreceived(&self, report: &str) {
        self.unreceived.lock().push_str(report);
    }

    pub(crate) fn take_unreceived(&self) -> String {
        mem::take(&mut self.unreceived.lock())
    }
}
