//! What stands in for the modules that need threads, in a browser.
//!
//! There is one thread and one executor, the event loop, so every background task simply goes there.

pub(super) mod unavailable;

pub(super) mod background {
    use std::future::poll_fn;
    use std::task::Poll;

    use super::ambient::Ambient;
    use crate::host::task::{Purpose, Task};
    use crate::sys::executor;

    /// Polls `task` on the event loop whenever it is woken, until it is ready.
    pub(in crate::host) fn spawn(_: Ambient, _: Purpose, mut task: impl Task) {
        wasm_bindgen_futures::spawn_local(poll_fn(move |context| {
            match executor::may_poll(context.waker()) {
                true => task.poll(context),
                false => Poll::Pending,
            }
        }));
    }
}

/// No work moves to another thread, so it has nothing to take along, and there is no `run`.
pub(super) mod ambient {
    use crate::base::sync::Arc;
    use crate::host::launched::Launched;
    use crate::host::owner::Owner;
    use crate::kernel::{Clock, TreeOptions};

    #[derive(Clone)]
    pub(in crate::host) struct Ambient;

    impl Ambient {
        pub(in crate::host) fn of_launch() -> Self {
            Self
        }

        pub(in crate::host) fn has_virtual_clock() -> bool {
            false
        }

        pub(in crate::host) fn follow_reader(&mut self) -> bool {
            false
        }

        pub(in crate::host) fn owner(&self) -> Option<&Owner> {
            None
        }

        pub(in crate::host) fn clock() -> Option<Clock> {
            None
        }

        pub(in crate::host) fn follow_runtime_clock(_: &mut TreeOptions) {}

        pub(in crate::host) fn options_of_run() -> Option<TreeOptions> {
            None
        }

        pub(in crate::host) fn launch_around_run() -> Option<Arc<Launched>> {
            None
        }
    }
}

/// A page is closed without notice.
pub(super) mod exit {
    pub(in crate::host) fn install_hook() {}
}

/// The event loop is always there to run a local launch's tasks.
pub(super) mod home {
    use std::task::{Context, Poll};

    use super::ambient::Ambient;
    use crate::base::sync::Arc;
    use crate::host::launched::Launched;
    use crate::host::task::{Purpose, Task};
    use crate::kernel::Membership;

    pub(in crate::host) enum Home {}

    #[derive(Default)]
    pub(in crate::host) struct Attendant(());

    impl Home {
        pub(in crate::host) fn here() -> Option<Arc<Self>> {
            None
        }

        pub(in crate::host) fn admit(&self, _: Arc<Launched>) -> Membership<Launched> {
            match *self {}
        }

        pub(in crate::host) fn expect_task(&self, _: Arc<Launched>) -> Membership<Launched> {
            match *self {}
        }

        pub(in crate::host) fn spawn(self: Arc<Self>, _: Ambient, _: Purpose, _: impl Task) {
            match *self {}
        }
    }

    impl Attendant {
        pub(in crate::host) fn poll<R>(
            &mut self,
            context: &mut Context<'_>,
            _: impl FnOnce() -> bool,
            poll: impl FnOnce(&mut Context<'_>) -> Poll<R>,
        ) -> Poll<R> {
            poll(context)
        }

        pub(in crate::host) fn leave(&mut self) -> bool {
            false
        }
    }

    pub(in crate::host) fn require_driver() {}

    pub(in crate::host) fn wake_driver() {}

    pub(in crate::host) fn finish_or_find_driver() {}
}

/// No poll is ever left without an executor.
pub(super) mod stranded {
    pub(in crate::host) fn run_during<F: Future>(future: F) -> F {
        future
    }
}
