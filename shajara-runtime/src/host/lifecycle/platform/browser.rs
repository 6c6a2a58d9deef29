//! What stands in for `native`, in a browser.
//!
//! There is one thread and one executor, the event loop, so every background task simply goes there.

pub(crate) mod background {
    use std::future::poll_fn;
    use std::task::Poll;

    use super::ambient::Ambient;
    use crate::host::lifecycle::task::{BackgroundTask, Purpose};
    use crate::sys::executor;

    /// Polls `task` on the event loop whenever it is woken, until it is ready.
    pub(crate) fn spawn(_: Ambient, _: Purpose, mut task: impl BackgroundTask) {
        wasm_bindgen_futures::spawn_local(poll_fn(move |context| {
            if executor::may_poll(context.waker()) {
                task.poll(context)
            } else {
                Poll::Pending
            }
        }));
    }
}

/// No work moves to another thread, so it has nothing to take along, and there is no `run`.
pub(crate) mod ambient {
    use crate::base::sync::Arc;
    use crate::host::lifecycle::owner::{OwnedLaunch, RootOwner};
    use crate::kernel::TreeOptions;
    use crate::shared::Clock;

    #[derive(Clone)]
    pub(crate) struct Ambient;

    impl Ambient {
        pub(crate) fn of_launch() -> Self {
            Self
        }

        pub(crate) fn has_virtual_clock() -> bool {
            false
        }

        pub(crate) fn follow_reader(&mut self) -> bool {
            false
        }

        pub(crate) fn owner(&self) -> Option<&RootOwner> {
            None
        }

        pub(crate) fn clock() -> Option<Clock> {
            None
        }

        pub(crate) fn follow_runtime_clock(_: &mut TreeOptions) {}

        pub(crate) fn options_of_run() -> Option<TreeOptions> {
            None
        }

        pub(crate) fn launch_around_run() -> Option<Arc<dyn OwnedLaunch>> {
            None
        }
    }
}

/// A page is closed without notice.
pub(crate) mod at_exit {
    pub(crate) fn install_hook() {}

    pub(crate) fn save_recording_with(_: fn()) {}
}

/// The event loop is always there to run a local launch's tasks.
pub(crate) mod home {
    use std::task::{Context, Poll};

    use super::ambient::Ambient;
    use crate::base::sync::Arc;
    use crate::host::lifecycle::owner::OwnedLaunch;
    use crate::host::lifecycle::task::{BackgroundTask, Purpose};
    use crate::shared::Membership;

    pub(crate) enum Home {}

    #[derive(Default)]
    pub(crate) struct QueuePoller(());

    impl Home {
        pub(crate) fn here() -> Option<Arc<Self>> {
            None
        }

        pub(crate) fn admit(&self, _: Arc<dyn OwnedLaunch>) -> Membership<dyn OwnedLaunch> {
            match *self {}
        }

        pub(crate) fn expect_task(&self, _: Arc<dyn OwnedLaunch>) -> Membership<dyn OwnedLaunch> {
            match *self {}
        }

        pub(crate) fn spawn(self: Arc<Self>, _: Ambient, _: Purpose, _: impl BackgroundTask) {
            match *self {}
        }
    }

    impl QueuePoller {
        pub(crate) fn poll<R>(
            &mut self,
            context: &mut Context<'_>,
            _: impl FnOnce() -> bool,
            poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
        ) -> Poll<R> {
            poll(context)
        }

        pub(crate) fn leave(&mut self) -> bool {
            false
        }
    }

    pub(crate) async fn wait_for_cleanup(end: impl Future<Output = ()>) {
        end.await;
    }

    pub(crate) fn require_executor() {}

    pub(crate) fn wake_executor() {}

    pub(crate) fn finish_or_find_executor() {}
}
