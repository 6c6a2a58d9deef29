//! `run` and `Runtime`: blocks the current thread on a tree until the tree has converged.
//!
//! A run also waits for the background cleanup of the launches that were dropped in it.

use std::time::Duration;

use super::executor::Executor;
use super::recording::{self, Recorder};
use super::root::{RootOutput, Value, root_job};
use super::supervisor::Supervisor;
use super::test_state::TestState;
use crate::base::sync::{Arc, AtomicBool, Ordering};
use crate::error::{RawFailure, ScopeError};
use crate::kernel::{Placement, Policy, Root, Routine, TreeHandle, TreeOptions};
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
/// Inside a routine (use `call!` there), or in an async tokio task (use [`launch`](crate::launch)).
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
pub fn run<R: Routine<Output: RootOutput>>(routine: R) -> Result<Value<R>, ScopeError> {
    Runtime::new().run(routine)
}

/// The options of a run. Without any, it is the same as [`run`].
///
/// ```
/// use shajara::{Runtime, prelude::*};
///
/// #[routine]
/// fn nap() -> Result<u64> {
///     let start = now!();
///     sleep!(60min);
///     Ok((now!() - start).as_secs())
/// }
///
/// assert_eq!(Runtime::new().virtual_clock().run(nap()).unwrap(), 3600);
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct Runtime {
    virtual_clock: bool,
    seed: Option<u64>,
    stall_limit: Option<Duration>,
    policy: Policy,
}

impl Runtime {
    /// The real clock, FIFO order, no stall limit and no policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses a clock that stands still while there is work to do, and otherwise jumps to the next
    /// deadline. Unless there is a seed, it first gives tokio's sockets and blocking pool a quarter of a
    /// second to answer. It does not wait for other crates' timers.
    pub fn virtual_clock(mut self) -> Self {
        self.virtual_clock = true;
        self
    }

    /// Runs ready processes in an order that the seed decides, instead of first come first served.
    ///
    /// On the virtual clock, with no threads or I/O, the same seed gives the same run.
    ///
    /// ```
    /// use shajara::{Runtime, prelude::*};
    ///
    /// let order = |seed| {
    ///     let (runtime, order) = (Runtime::new().seed(seed), std::cell::RefCell::new(Vec::new()));
    ///     let items = work!(|| each!(0..8, |item| {
    ///         sleep!(1ms);
    ///         order.borrow_mut().push(item);
    ///     }));
    ///     runtime.virtual_clock().run(items).unwrap();
    ///     order.take()
    /// };
    /// assert_eq!(order(1), order(1));
    /// assert_ne!(order(1), order(2));
    /// ```
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Fails the tree with [`Stalled`](crate::Stalled) once it has waited for `limit` of real time,
    /// with no timer set and no thread working for it. If its cleanup then stalls too, the cleanup
    /// is dropped by force.
    ///
    /// On the virtual clock, a tree has also stalled if one of its processes waits for all that time while
    /// others' timers keep firing, as beside a heartbeat. A daemon's wait does not count, and nor does one
    /// that a timer, a timeout or the end of other work will end.
    ///
    /// ```
    /// use shajara::{Runtime, Stalled, prelude::*};
    ///
    /// let stuck = work!("stuck", || std::future::pending::<()>().await);
    /// let runtime = Runtime::new().stall_limit(std::time::Duration::from_millis(10));
    /// let error = runtime.run(stuck).unwrap_err();
    /// assert_eq!(error.find::<Stalled>().unwrap().snapshot().scopes()[0].name(), "stuck");
    /// ```
    pub fn stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = Some(limit);
        self
    }

    /// Gives the root scope a policy, as `autonomy!` gives one to a child.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Like [`run`], with these options.
    ///
    /// # Errors
    ///
    /// If the root scope fails or is cancelled.
    #[track_caller]
    pub fn run<R: Routine<Output: RootOutput>>(self, routine: R) -> Result<Value<R>, ScopeError> {
        self.prepare().run(routine)
    }

    /// Like [`run`](Self::run), and also returns a [`Recording`] of what happened.
    #[cfg(feature = "record")]
    #[track_caller]
    pub fn record<R: Routine<Output: RootOutput>>(
        self,
        routine: R,
    ) -> (Result<Value<R>, ScopeError>, Recording) {
        let mut run = self.prepare();
        let recorder = run.record().expect("the feature is on");
        (run.run(routine), recorder.recording())
    }

    pub(super) fn prepare(self) -> Run {
        let supervisor = Supervisor::new(self.virtual_clock, self.seed.is_some(), self.stall_limit);
        let mut options = TreeOptions::default();
        (options.clock, options.idle) = (supervisor.clock.clone(), supervisor.tracker.clone());
        (options.seed, options.grace, options.is_run) = (self.seed, self.policy.grace, true);
        *options.scheduler.get_mut() = self.policy.scheduler;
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
        {
            let recorder = Arc::new(Recorder::of_run(self.options.clock.clone()));
            self.options.journal = recorder.journal(Placement {
                is_virtual: self.options.clock.is_virtual(),
                ..Placement::default()
            });
            Some(recorder)
        }
        #[cfg(not(feature = "record"))]
        None
    }

    /// Runs the tree until it converges, and then waits for the launches that were dropped in it.
    #[track_caller]
    pub(super) fn run<R: Routine<Output: RootOutput>>(
        mut self,
        routine: R,
    ) -> Result<Value<R>, ScopeError> {
        let job = root_job(routine);
        let executor = Executor::enter(self.threads, self.supervisor.clock.is_virtual(), self.test)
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
