//! The executor of a `run`: a tokio runtime of its own, or without the feature the bare thread.

use std::io;
use std::pin::pin;

use super::cleanups::{Cleanups, Inside};
use super::supervisor::Supervisor;
#[cfg(feature = "tokio")]
use super::tokio_runtime::{TokioRuntime, finish_library_writes};
use crate::base::sync::{self, Arc};
use crate::kernel::{LocalTree, Outcome, TreeOptions, running};
use crate::sys::BlockingGuard;

/// The executor, and the guards that the run holds on its thread.
pub(super) struct Executor {
    #[cfg(feature = "tokio")]
    tokio: TokioRuntime,
    cleanups: Arc<Cleanups>,
    _guards: (Option<BlockingGuard>, Inside),
}

impl Executor {
    #[track_caller]
    pub(super) fn enter(_threads: Option<usize>) -> io::Result<Self> {
        assert!(
            !running::is_in_tree(),
            "`shajara::run` was called inside a routine, where it would block the whole tree; \
             use `call!(routine)`, or `branch!(routine)` for a scope of its own"
        );
        let cleanups = Arc::<Cleanups>::default();
        #[cfg(feature = "tokio")]
        let tokio = TokioRuntime::new(_threads, Some(cleanups.clone()))?;
        #[cfg(feature = "tokio")]
        tokio.assert_thread_may_block();
        #[cfg(feature = "tokio")]
        cleanups
            .runtime
            .get_or_init(|| tokio.runtime().handle().id());
        Ok(Self {
            #[cfg(feature = "tokio")]
            tokio,
            _guards: (
                BlockingGuard::enter(),
                Inside::enter(Some(cleanups.clone())),
            ),
            cleanups,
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
        self.block_on(supervisor.supervise(Some(tree), |context| tree.poll(context)))
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        #[cfg(feature = "tokio")]
        return self.tokio.runtime().block_on(future);
        #[cfg(not(feature = "tokio"))]
        sync::block_on(future)
    }

    /// Shuts down the tokio runtime, and waits for the launches that were dropped in the run.
    pub(super) fn finish(self, supervisor: &Supervisor) {
        let cleanups = self.cleanups.clone();
        let finished = async || {
            let mut finished = pin!(cleanups.finished());
            supervisor
                .supervise(None, |context| finished.as_mut().poll(context))
                .await;
        };
        if !cleanups.are_finished() {
            self.block_on(finished());
        }
        // This drops tokio's tasks, and so the launches that they hold.
        #[cfg(feature = "tokio")]
        drop(self.tokio);
        if !cleanups.are_finished() {
            sync::block_on(finished());
        }
        supervisor.clock.stop();
        #[cfg(feature = "tokio")]
        if cleanups.were_any() {
            finish_library_writes();
        }
    }
}
