//! What stands in for `tokio_runtime` without the feature `tokio`, and under shuttle.
//!
//! A run blocks its bare thread, and background tasks go to the threads that compute.

use std::io;
use std::time::Duration;

use super::pools;
use super::run_state::RunState;
use crate::base::sync::{self, Arc};
use crate::host::supervisor::Timekeeper;

/// shuttle has a model of a runtime that can shut down.
#[cfg(shajara_shuttle)]
pub(super) use shuttle_sync::RuntimeHandle;

#[cfg(not(shajara_shuttle))]
#[derive(Clone, PartialEq)]
pub(super) enum RuntimeHandle {}

#[cfg(not(shajara_shuttle))]
impl RuntimeHandle {
    pub(super) fn current() -> Option<Self> {
        None
    }

    pub(super) fn own() -> Option<Self> {
        None
    }

    pub(super) fn workers(&self) -> Option<usize> {
        match *self {}
    }

    pub(super) fn spawn(&self, _: impl Future<Output = ()>) {
        match *self {}
    }

    pub(super) fn enter(&self) -> &Self {
        self
    }
}

pub(super) struct RunRuntime;

impl RunRuntime {
    pub(super) fn new(
        _: Option<usize>,
        _: &Arc<RunState>,
        _: Option<Duration>,
    ) -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        sync::block_on(future)
    }

    pub(super) fn timekeeper(&self) -> Option<&dyn Timekeeper> {
        None
    }

    pub(super) fn shut_down(self, _ends_input: bool) {}
}

pub(super) fn is_clock_paused() -> bool {
    false
}

pub(super) mod paused {
    use super::RuntimeHandle;
    use crate::base::sync::Arc;
    use crate::kernel::{Clock, IdleTracker};

    pub(in crate::host::native) fn current() -> Option<(Clock, Arc<IdleTracker>)> {
        None
    }

    pub(in crate::host::native) fn crash(_: &RuntimeHandle) {}

    pub(in crate::host::native) fn crash_all() {}
}

pub(super) fn spawn_on_own<F: Future<Output = ()> + Send + 'static>(task: F) -> Result<(), F> {
    let Ok(cores) = pools::cores() else {
        return Err(task);
    };
    cores.clone().spawn(async move {
        task.await;
        drop(cores);
    });
    Ok(())
}

pub(super) fn finish_own_blocking_work(_ends_input: bool) {}

pub(super) fn spawn_local(_: impl Future<Output = ()> + 'static) -> bool {
    false
}
