//! Without the feature `tokio`, and under shuttle, a run blocks its bare thread.

use std::io;
use std::time::Duration;

use crate::base::sync::{self, Arc};
use crate::host::executors::StdinReads;
use crate::host::lifecycle::platform::run_state::RunState;
use crate::host::runs::timekeeper::Timekeeper;
use crate::sys::ExecutorTimer;

pub(super) struct RunRuntime;

#[derive(Clone, Default)]
pub(crate) struct SpareRuntime(());

impl RunRuntime {
    pub(super) fn real(_: Option<usize>, _: &Arc<RunState>) -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn paused(
        _: &Arc<RunState>,
        _: Option<Duration>,
        _: Option<SpareRuntime>,
    ) -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        sync::block_on(future)
    }

    pub(super) fn timer(&self) -> Option<Box<dyn ExecutorTimer>> {
        None
    }

    pub(super) fn timekeeper(&self) -> Option<&dyn Timekeeper> {
        None
    }

    pub(super) fn shut_down(self, _: StdinReads) {}
}
