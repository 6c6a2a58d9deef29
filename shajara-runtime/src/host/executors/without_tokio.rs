//! What stands in for `with_tokio` without the feature `tokio`, and under shuttle.

/// shuttle has a model of a runtime that can shut down.
#[cfg(shajara_shuttle)]
pub(crate) use shuttle_sync::RuntimeHandle;

#[cfg(not(shajara_shuttle))]
#[derive(Clone, PartialEq)]
pub(crate) enum RuntimeHandle {}

#[cfg(not(shajara_shuttle))]
impl RuntimeHandle {
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn workers(&self) -> Option<usize> {
        match *self {}
    }

    pub(crate) fn spawn(&self, _: impl Future<Output = ()>) {
        match *self {}
    }

    pub(crate) fn enter(&self) -> &Self {
        self
    }
}

pub(crate) fn is_clock_paused() -> bool {
    false
}

pub(crate) mod paused {
    use super::RuntimeHandle;
    use crate::base::sync::Arc;
    use crate::shared::{Clock, IdleTracker};

    pub(crate) fn current() -> Option<(Clock, Arc<IdleTracker>)> {
        None
    }

    pub(crate) fn crash(_: &RuntimeHandle) {}

    pub(crate) fn crash_all() {}
}

pub(crate) fn spawn_local(_: impl Future<Output = ()> + 'static) -> bool {
    false
}
