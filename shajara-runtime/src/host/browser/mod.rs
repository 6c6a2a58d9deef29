//! What stands in for the modules that need threads, in a browser.
//!
//! There is one thread and one executor, the event loop, so every background task simply goes there.

pub(super) mod unavailable;

pub(super) mod background {
    use std::future::poll_fn;
    use std::task::{Context, Poll};

    use super::ambient::Ambient;
    use super::home::Duty;
    use crate::sys::executor;

    pub(in crate::host) use self::drive as spawn_task;

    /// Calls `poll` on the event loop whenever it is woken, until it is ready.
    pub(in crate::host) fn drive(
        _: Ambient,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<()> + 'static,
    ) {
        wasm_bindgen_futures::spawn_local(poll_fn(move |context| {
            match executor::may_poll(context.waker()) {
                true => poll(context),
                false => Poll::Pending,
            }
        }));
    }

    pub(in crate::host) fn finish(
        _: Option<Duty>,
        ambient: Ambient,
        poll: impl FnMut(&mut Context<'_>) -> Poll<()> + 'static,
    ) {
        drive(ambient, poll);
    }

    pub(in crate::host) fn drive_at_home(duty: Duty, _: Ambient, _: impl Sized) {
        match duty {}
    }
}

/// No work moves to another thread, so it has nothing to take along.
pub(super) mod ambient {
    #[derive(Clone)]
    pub(in crate::host) struct Ambient;

    impl Ambient {
        pub(in crate::host) fn current() -> Self {
            Self
        }

        pub(in crate::host) fn clock() -> Option<crate::kernel::Clock> {
            None
        }
    }
}

/// The event loop is always there to run a local launch's tasks.
pub(super) mod home {
    use std::task::{Context, Poll};

    use crate::base::sync::Weak;
    use crate::host::launched::Launched;

    pub(in crate::host) enum Resident {}

    pub(in crate::host) enum Duty {}

    #[derive(Default)]
    pub(in crate::host) struct Attendant(());

    impl Resident {
        pub(in crate::host) fn here(_: &Weak<Launched>) -> Option<Self> {
            None
        }

        pub(in crate::host) fn duty(&self) -> Duty {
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

    pub(in crate::host) fn find_driver() {}

    pub(in crate::host) fn finish_or_find_driver() {}
}

/// The virtual clock cannot see what the event loop waits for.
pub(super) mod patience {
    use std::task::Waker;
    use std::time::Duration;

    pub(in crate::host) enum Patience {}

    impl Patience {
        pub(in crate::host) fn holds(&mut self, _: Duration, _: &Waker) -> bool {
            match *self {}
        }
    }
}

/// No poll is ever left without an executor.
pub(super) mod stranded {
    pub(in crate::host) fn run_during<F: Future>(future: F) -> F {
        future
    }
}
