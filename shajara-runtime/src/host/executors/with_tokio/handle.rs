//! Spawns on, and enters, any tokio runtime.

use tokio::runtime::{EnterGuard, Handle, Id, Runtime, RuntimeFlavor};

/// Any tokio runtime.
#[derive(Clone)]
pub(crate) struct RuntimeHandle(Handle);

impl PartialEq for RuntimeHandle {
    fn eq(&self, other: &Self) -> bool {
        self.0.id() == other.0.id()
    }
}

impl RuntimeHandle {
    pub(crate) fn of(runtime: &Runtime) -> Self {
        Self(runtime.handle().clone())
    }

    pub(crate) fn current() -> Option<Self> {
        Handle::try_current().ok().map(Self)
    }

    pub(crate) fn id(&self) -> Id {
        self.0.id()
    }

    /// How many workers it has, if it is a multi-thread runtime.
    pub(crate) fn workers(&self) -> Option<usize> {
        let is_multi_thread = self.0.runtime_flavor() == RuntimeFlavor::MultiThread;
        is_multi_thread.then(|| self.0.metrics().num_workers())
    }

    /// A runtime that has shut down drops the task, here or later.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(task);
    }

    /// Does nothing on a thread that is ending, where tokio would panic.
    pub(crate) fn enter(&self) -> Option<EnterGuard<'_>> {
        let is_ending = Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed());
        (!is_ending).then(|| self.0.enter())
    }
}

/// Spawns a task on the current `LocalSet`. Returns false if the thread has no runtime, and panics if it has
/// one but no `LocalSet`: tokio has no other way to say so.
#[track_caller]
pub(crate) fn spawn_local(task: impl Future<Output = ()> + 'static) -> bool {
    let has_runtime = Handle::try_current().is_ok();
    if has_runtime {
        tokio::task::spawn_local(task);
    }
    has_runtime
}
