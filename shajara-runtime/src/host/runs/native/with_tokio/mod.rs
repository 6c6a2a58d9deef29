//! The tokio runtime that a run starts, so that crates built on tokio work with no set-up.
//!
//! `executors/with_tokio` lists what this assumes of tokio.

mod drivers;
mod hooked;
mod timekeeper;
mod timer;

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use self::hooked::HookedRuntime;
use self::timekeeper::RunTimekeeper;
use self::timer::RunTimer;
use crate::host::executors::{RuntimeHandle, StdinReads};
use crate::host::lifecycle::platform::run_state::RunState;
use crate::host::runs::timekeeper::Timekeeper;
use crate::sys::ExecutorTimer;

/// The runtime of a run. On the real clock, it has every driver that the program's tokio has been built with.
pub(super) struct RunRuntime {
    hooked: Option<HookedRuntime>,
    timekeeper: Option<Arc<RunTimekeeper>>,
    spare: Option<SpareRuntime>,
}

/// Passes a runtime from one run of a test to the next, if it is as good as new. To build and drop one takes
/// about half as long as the rest of a small run.
#[derive(Clone, Default)]
pub(crate) struct SpareRuntime(Rc<Cell<Option<HookedRuntime>>>);

impl RunRuntime {
    /// Makes the runtime of a run on the real clock, with that many workers, or with tokio's default. With
    /// 1, it is a current-thread runtime. Panics if this thread may not block.
    #[track_caller]
    pub(super) fn real(workers: Option<usize>, run: &Arc<RunState>) -> io::Result<Self> {
        let hooked = HookedRuntime::new(workers, run, None)?;
        run.set_runtime(RuntimeHandle::of(&hooked.runtime));
        Ok(Self {
            hooked: Some(hooked),
            timekeeper: None,
            spare: None,
        })
    }

    /// Makes the runtime of a run on the virtual clock, or takes the `spare` one. Panics if this thread may
    /// not block.
    #[track_caller]
    pub(super) fn paused(
        run: &Arc<RunState>,
        io_wait: Option<Duration>,
        spare: Option<SpareRuntime>,
    ) -> io::Result<Self> {
        let hooked = match spare.as_ref().and_then(|spare| spare.0.take()) {
            Some(hooked) => hooked,
            None => HookedRuntime::new(Some(1), run, io_wait)?,
        };
        run.set_runtime(RuntimeHandle::of(&hooked.runtime));
        Ok(Self {
            timekeeper: Some(hooked.serve_virtual(run, io_wait)),
            hooked: Some(hooked),
            spare,
        })
    }

    pub(super) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let hooked = self.hooked.as_ref().expect("it has not shut down");
        hooked.runtime.block_on(future)
    }

    /// Returns a timer for the run's tree, if that is on the real clock.
    pub(super) fn timer(&self) -> Option<Box<dyn ExecutorTimer>> {
        let hooked = self.hooked.as_ref().filter(|_| self.timekeeper.is_none())?;
        Some(Box::new(RunTimer::of(&hooked.runtime)?))
    }

    pub(super) fn timekeeper(&self) -> Option<&dyn Timekeeper> {
        Some(self.timekeeper.as_deref()?)
    }

    /// Drops tokio's tasks, and waits for its blocking pool.
    pub(super) fn shut_down(mut self, reads: StdinReads) {
        if self.timekeeper.take().is_some_and(|it| !it.stop()) {
            return;
        }
        let hooked = self.hooked.take().expect("it has not shut down");
        if let Some(spare) = &self.spare
            && hooked.is_as_new()
        {
            return spare.0.set(Some(hooked));
        }
        let _input = hooked.threads.end_input(reads);
        drop(hooked.runtime);
    }
}

/// Does not wait. The runtime is left only if its pool has stalled, or after a panic, perhaps in async code.
impl Drop for RunRuntime {
    fn drop(&mut self) {
        if let Some(timekeeper) = &self.timekeeper {
            timekeeper.stop();
        }
        if let Some(hooked) = self.hooked.take() {
            hooked.runtime.shutdown_background();
        }
    }
}
