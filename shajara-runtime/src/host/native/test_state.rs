//! What the runs of one `#[shajara::test]` share, on every thread that works for them.

use std::mem;

use super::pools::Pools;
use super::run_state::RunState;
use crate::base::sync::{Arc, Mutex};
use crate::error::on_default_report;

pub(super) struct TestState {
    /// The harness captures the output of the threads that a test starts, so each test starts its own.
    pub(super) pools: Pools,
    /// The reports that no hook has taken.
    unreceived: Mutex<String>,
}

impl TestState {
    pub(super) fn new() -> Arc<Self> {
        on_default_report(|report| {
            Self::current()
                .iter()
                .for_each(|test| test.unreceived.lock().push_str(report))
        });
        let (pools, unreceived) = (Pools::new(), Mutex::default());
        Arc::new(Self { pools, unreceived })
    }

    /// Returns the test that this thread is working for.
    pub(super) fn current() -> Option<Arc<Self>> {
        RunState::current()?.test.clone()
    }

    pub(super) fn take_unreceived(&self) -> String {
        mem::take(&mut self.unreceived.lock())
    }
}
