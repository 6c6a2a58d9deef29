//! `run`: blocks the current thread on a tree until the tree has converged.
//!
//! A run also waits for the background cleanup of the launches that were dropped in it.

use super::executor::Executor;
use super::test_state::TestState;
use crate::base::sync::{Arc, AtomicBool, Ordering};
use crate::error::{RawFailure, ScopeError};
use crate::host::recording::{self, Recorder};
use crate::host::root::{RootOutput, Value, root_job};
use crate::host::runtime::Runtime;
use crate::host::supervisor::Supervisor;
use crate::kernel::{IntoRoutine, Root, TreeHandle, TreeOptions};
use crate::observe::default_observers;
#[cfg(feature = "record")]
use crate::observe::record::Recording;

/// Runs a routine on this thread, as the entry of a new tree, until the tree has converged.
///
/// The routine returns a `Result`, `()` or an `ExitCode`. It may borrow, and need not be `Send`.
/// With the `tokio` feature, crates built on tokio work inside it with no set-up. [`Runtime`] has
/// the options.
///
/// Before it returns, it waits for the cleanup of the launches that were dropped in it, and for
/// tokio's pending writes to files and to standard output.
///
/// # Errors
///
/// If the root scope fails or is cancelled.
///
/// # Panics
///
/// Inside a routine (use `.await` there), or in an async tokio task (use [`launch`](crate::launch)).
///
/// # Examples
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// fn lengths(words: &[&str]) -> Result<Vec<usize>> {
///     Ok(each!(words, |word| word.len())?)
/// }
///
/// assert_eq!(shajara::run(lengths(&["one", "three"])).unwrap(), [3, 5]);
/// ```
#[track_caller]
pub fn run<R: IntoRoutine<Returns: RootOutput>>(routine: R) -> Result<Value<R>, ScopeError> {
    Runtime::new().run(routine)
}

impl Runtime {
    /// Like [`run`], with these options.
    ///
    /// # Errors
    ///
    /// If the root scope fails or is cancelled.
    #[track_caller]
    pub fn run<R: IntoRoutine<Returns: RootOutput>>(
        self,
        routine: R,
    ) -> Result<Value<R>, ScopeError> {
        self.prepare().run(routine)
    }

    /// Like [`run`](Self::run), and also returns a [`Recording`] of what happened.
    #[cfg(feature = "record")]
    #[track_caller]
    pub fn record<R: IntoRoutine<Returns: RootOutput>>(
        self,
        routine: R,
    ) -> (Result<Value<R>, ScopeError>, Recording) {
        let mut run = self.prepare();
        let recorder = run.record().expect("the feature is on");
        (run.run(routine), recorder.recording())
    }

    pub(super) fn prepare(self) -> Run {
        let (options, supervisor) = self.into_parts(true);
        Run {
            options,
            handle: Arc::default(),
            supervisor,
            threads: Some(1),
            test: TestState::current(),
            expects_subscriber: false,
            has_converged: Arc::default(),
        }
    }
}

/// A run that is about to start.
pub(super) struct Run {
    pub(super) options: TreeOptions,
    /// The handle is made first, so that the tree can be cancelled before it exists.
    pub(super) handle: Arc<TreeHandle>,
    supervisor: Supervisor,
    /// How many workers its tokio runtime has. `None` leaves that to tokio, and with 1 there are none.
    pub(super) threads: Option<usize>,
    /// The test that the run is, or is a part of.
    pub(super) test: Option<Arc<TestState>>,
    /// Whether to keep spans although there is no `tracing` subscriber yet.
    pub(super) expects_subscriber: bool,
    /// Set when the tree has converged, before the wait for dropped launches.
    pub(super) has_converged: Arc<AtomicBool>,
}

impl Run {
    /// Attaches a recorder to the run. Returns `None` if the feature `record` is off.
    pub(super) fn record(&mut self) -> Option<Arc<Recorder>> {
        #[cfg(feature = "record")]
        return Some(crate::host::runtime::record(&mut self.options));
        #[cfg(not(feature = "record"))]
        None
    }

    /// Runs the tree until it converges, and then waits for the launches that were dropped in it.
    #[track_caller]
    pub(super) fn run<R: IntoRoutine<Returns: RootOutput>>(
        mut self,
        routine: R,
    ) -> Result<Value<R>, ScopeError> {
        let job = root_job(routine);
        let executor = Executor::enter(self.threads, &self.supervisor.clock, self.test)
            .map_err(|error| ScopeError::of(job.label(), RawFailure::error(error)))?;
        let observers = default_observers(self.expects_subscriber);
        self.options.observers.extend(observers);
        if self.options.journal.is_none() {
            recording::place(&mut self.options, None, None);
        }
        let root = Root::new(job, self.handle);
        let outcome = executor.drive(root.local(), self.options, &self.supervisor);
        let result = root.conclude(outcome);
        self.has_converged.store(true, Ordering::Release);
        executor.finish(&self.supervisor);
        result
    }
}
