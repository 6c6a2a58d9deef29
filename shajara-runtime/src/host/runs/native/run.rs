//! `run`: blocks the current thread on a tree until the tree has converged.
//!
//! A run also ends the launches that began in it.

use std::io;

use super::executor::{RunExecutor, RunKind};
use super::{RunRuntime, SpareRuntime};
use crate::base::sync::Arc;
use crate::error::{RawFailure, ScopeError};
use crate::host::launches::root::{RootOutput, Value, root_job};
use crate::host::lifecycle::platform::run_state::RunState;
use crate::host::lifecycle::platform::test_state::TestState;
use crate::host::lifecycle::recording::{self, Recorder};
use crate::host::runs::runtime::Runtime;
use crate::host::runs::supervisor::Supervisor;
use crate::kernel::{IntoRoutine, Root, TreeOptions, running};
#[cfg(feature = "record")]
use crate::observe::record::Recording;
use crate::observe::{Subscriber, default_observers};

/// Runs a routine on this thread, as the entry of a new tree, until the tree has converged.
///
/// The routine returns a `Result`, `()` or an `ExitCode`. It may borrow, and need not be `Send`.
/// With the `tokio` feature, crates built on tokio work inside it with no set-up. [`Runtime`] has
/// the options.
///
/// Before it returns, it cancels the launches that began in it and waits for their cleanup. Then it drops
/// its tokio runtime, which waits for pending writes, for `spawn_blocking` and for reads of standard input.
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
        self.prepare(RunState::current_test(), None).run(routine)
    }

    /// Like [`run`](Self::run), and also returns a [`Recording`] of what happened.
    #[cfg(feature = "record")]
    #[track_caller]
    pub fn record<R: IntoRoutine<Returns: RootOutput>>(
        self,
        routine: R,
    ) -> (Result<Value<R>, ScopeError>, Recording) {
        let mut run = self.prepare(RunState::current_test(), None);
        let recorder = run.record().expect("the feature is on");
        (run.run(routine), recorder.recording())
    }

    /// `test` is the test that the run is, or is a part of, and `spare` is shared by the runs of that test.
    #[track_caller]
    pub(crate) fn prepare(self, test: Option<Arc<TestState>>, spare: Option<SpareRuntime>) -> Run {
        assert!(
            !running::is_in_tree(),
            "`shajara::run` was called inside a routine, where it would block the whole tree; \
             use `.await` or `call!`, or `branch!(routine)` for a scope of its own"
        );
        let io_wait = self.io_wait;
        let (options, supervisor) = self.into_parts();
        let state = RunState::new(supervisor.clock.clone(), supervisor.tracker.clone(), test);
        let runtime = if supervisor.clock.is_virtual() {
            Some(RunRuntime::paused(&state, io_wait, spare))
        } else {
            None
        };
        Run {
            options,
            runtime,
            state,
            supervisor,
            threads: Some(1),
            kind: RunKind::Plain,
            on_entry_end: None,
        }
    }
}

/// A run that is about to start.
pub(crate) struct Run {
    pub(crate) options: TreeOptions,
    /// A virtual clock starts at the time of its runtime, which is therefore built before a recorder is.
    runtime: Option<io::Result<RunRuntime>>,
    supervisor: Supervisor,
    /// How many workers its tokio runtime has. `None` leaves that to tokio, and with 1 there are none.
    pub(crate) threads: Option<usize>,
    pub(crate) state: Arc<RunState>,
    pub(crate) kind: RunKind,
    /// Is called when the entry has left its body.
    pub(crate) on_entry_end: Option<Box<dyn FnOnce()>>,
}

impl Run {
    /// Attaches a recorder to the run. Returns `None` if the feature `record` is off.
    pub(crate) fn record(&mut self) -> Option<Arc<Recorder>> {
        #[cfg(feature = "record")]
        return Some(crate::host::runs::runtime::record(&mut self.options));
        #[cfg(not(feature = "record"))]
        None
    }

    /// Runs the tree until it converges, and then ends the launches that began in it.
    #[track_caller]
    pub(crate) fn run<R: IntoRoutine<Returns: RootOutput>>(
        mut self,
        routine: R,
    ) -> Result<Value<R>, ScopeError> {
        let job = root_job(routine);
        let runtime = match self.runtime {
            Some(runtime) => runtime,
            None => RunRuntime::real(self.threads, &self.state),
        };
        let runtime =
            runtime.map_err(|error| ScopeError::of(job.label(), RawFailure::error(error)))?;
        let (label, executor) = (job.label(), RunExecutor::enter(runtime, self.state.clone()));
        let subscriber = if self.kind == RunKind::Main {
            Subscriber::Expected
        } else {
            Subscriber::Current
        };
        let observers = default_observers(subscriber);
        self.options.observers.extend(observers);
        if !self.options.is_recorded() {
            recording::place(&mut self.options, None, None);
        }
        let root = Root::new(job, self.state.root.clone());
        let outcome = executor.drive(
            root.local(),
            self.options,
            &self.supervisor,
            self.kind,
            self.on_entry_end,
        );
        let result = root.conclude(outcome);
        executor.finish(&self.supervisor, self.kind);
        let Some(&refusal) = self.state.refusal.get() else {
            return result;
        };
        Err(match result {
            Err(error) if error.has_failures() => error.and(RawFailure::error(refusal)),
            unused => ScopeError::of(label, RawFailure::error(refusal)).after_dropping(unused),
        })
    }
}
