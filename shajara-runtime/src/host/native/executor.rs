//! The executor of a `run`: a tokio runtime of its own, or without the feature the bare thread.

use std::io;
use std::pin::pin;

use super::home::Attendant;
use super::patience::Patience;
use super::run_state::{Inside, RunState};
use super::test_state::TestState;
#[cfg(feature = "tokio")]
use super::tokio_runtime::{TokioRuntime, finish_library_writes};
use crate::base::sync::{self, Arc};
use crate::host::supervisor::Supervisor;
use crate::kernel::{Clock, LocalTree, Outcome, TreeOptions, running};
use crate::sys::BlockingGuard;

/// The executor, and the guards that the run holds on its thread.
pub(super) struct Executor {
    #[cfg(feature = "tokio")]
    tokio: TokioRuntime,
    state: Arc<RunState>,
    _guards: (Option<BlockingGuard>, Inside),
}

impl Executor {
    #[track_caller]
    pub(super) fn enter(
        _threads: Option<usize>,
        clock: &Clock,
        test: Option<Arc<TestState>>,
    ) -> io::Result<Self> {
        assert!(
            !running::is_in_tree(),
            "`shajara::run` was called inside a routine, where it would block the whole tree; \
             use `.await` or `call!`, or `branch!(routine)` for a scope of its own"
        );
        let state = Arc::new(RunState::of(clock.clone(), test));
        #[cfg(feature = "tokio")]
        let tokio = TokioRuntime::new(_threads, clock.is_virtual(), Some(state.clone()))?;
        #[cfg(feature = "tokio")]
        tokio.assert_thread_may_block();
        #[cfg(feature = "tokio")]
        state.runtime.get_or_init(|| tokio.runtime().handle().id());
        Ok(Self {
            #[cfg(feature = "tokio")]
            tokio,
            _guards: (BlockingGuard::enter(), Inside::enter(Some(state.clone()))),
            state,
        })
    }

    /// Blocks this thread on the run's tree, until that has converged.
    pub(super) fn drive(
        &self,
        tree: LocalTree<'_>,
        options: TreeOptions,
        supervisor: &Supervisor,
    ) -> Outcome {
        tree.start(options);
        let mut attendant = Attendant::default();
        self.block_on(
            supervisor.supervise(Some(tree), self.patience(supervisor), |context| {
                attendant.poll(context, || true, |context| tree.poll(context))
            }),
        )
    }

    fn patience(&self, supervisor: &Supervisor) -> Option<Patience> {
        let outside = supervisor.tracker.as_ref()?.outside.clone()?;
        #[cfg(feature = "tokio")]
        let has_blocking_threads = self.tokio.has_blocking_threads();
        #[cfg(not(feature = "tokio"))]
        let has_blocking_threads = || false;
        Some(Patience::new(outside, Box::new(has_blocking_threads)))
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        #[cfg(feature = "tokio")]
        return self.tokio.runtime().block_on(future);
        #[cfg(not(feature = "tokio"))]
        sync::block_on(future)
    }

    /// Shuts down the tokio runtime, and waits for the launches that were dropped in the run.
    pub(super) fn finish(self, supervisor: &Supervisor) {
        let state = self.state.clone();
        let finished = async |patience| {
            let mut finished = pin!(state.cleanups_finished());
            supervisor
                .supervise(None, patience, |context| finished.as_mut().poll(context))
                .await;
        };
        if !state.has_no_cleanups() {
            self.block_on(finished(self.patience(supervisor)));
        }
        // This drops tokio's tasks, and so the launches that they hold.
        #[cfg(feature = "tokio")]
        drop(self.tokio);
        if !state.has_no_cleanups() {
            sync::block_on(finished(None));
        }
        supervisor.clock.stop();
        #[cfg(feature = "tokio")]
        if state.had_cleanups() {
            finish_library_writes();
        }
    }
}
