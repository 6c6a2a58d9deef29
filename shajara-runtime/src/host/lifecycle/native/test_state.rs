//! What the runs of one `#[shajara::test]` share, on every thread that works for them.

use std::mem;

use super::run_state::RunState;
use crate::base::sync::{Arc, Mutex};
use crate::error::on_default_report;
use crate::host::executors::pools::Pools;

pub(crate) struct TestState {
    /// The harness captures the output of the threads that a test starts, so each test starts its own.
    pools: Pools,
    /// The reports that no hook has taken.
    unreceived: Mutex<String>,
}

impl TestState {
    pub(crate) fn new() -> Arc<Self> {
        on_default_report(|report| {
            if let Some(test) = Self::current() {
                test.unreceived.lock().push_str(report);
            }
        });
        let (pools, unreceived) = (Pools::new(), Mutex::default());
        Arc::new(Self { pools, unreceived })
    }

    /// Returns the test that this thread is working for.
    pub(crate) fn current() -> Option<Arc<Self>> {
        RunState::current()?.test.clone()
    }

    pub(crate) fn take_unreceived(&self) -> String {
        mem::take(&mut self.unreceived.lock())
    }
}

/// Reads the pools of the test that this thread is working for, or else those of the program.
pub(crate) fn with_pools<R>(read: impl FnOnce(&Pools) -> R) -> R {
    static OF_PROGRAM: Pools = Pools::new();
    read(
        TestState::current()
            .as_ref()
            .map_or(&OF_PROGRAM, |test| &test.pools),
    )
}
