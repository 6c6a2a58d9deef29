//! `run` and `Runtime`: blocks the current thread on a tree until the tree has converged.
//!
//! A run also waits for the background cleanup of the launches that were dropped in it.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::cleanups::{Cleanups, Inside};
use super::recording::Recorder;
use super::root::{RootOutput, Value, root_job};
#[cfg(feature = "tokio")]
use super::tokio_runtime::{TokioRuntime, finish_library_writes};
use crate::base::sync::{Arc, AtomicBool, Ordering, block_on};
use crate::error::{RawFailure, ScopeError};
use crate::kernel::{Clock, Outcome, Policy, Root, Routine, TreeOptions, running};
use crate::observe::default_observers;
#[cfg(feature = "record")]
use crate::observe::record::Recording;
use crate::sys::BlockingGuard;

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
    /// deadline. It does not wait for I/O, or for other crates' timers.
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
        let mut options = TreeOptions::new(Clock::new(self.virtual_clock));
        (options.seed, options.stall_limit, options.policy) =
            (self.seed, self.stall_limit, self.policy);
        Run {
            options,
            expects_subscriber: false,
            has_converged: Arc::default(),
        }
    }
}

/// A run that is about to start.
pub(super) struct Run {
    pub(super) options: TreeOptions,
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
            let recorder = Arc::new(Recorder::new(self.options.clock.clone()));
            self.options.observers.push(recorder.clone());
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
        let executor = Executor::enter()
            .map_err(|error| ScopeError::of(job.label(), RawFailure::error(error)))?;
        let clock = self.options.clock.clone();
        clock.start(Waker::from(self.options.handle.clone()));
        let observers = default_observers(self.expects_subscriber);
        self.options.observers.extend(observers);
        let root = Root::new(job, self.options);
        let outcome = executor.block_on(&mut |context| root.poll(context));
        clock.stop();
        let result = root.conclude(outcome);
        self.has_converged.store(true, Ordering::Release);
        executor.finish();
        result
    }
}

/// The executor of a run, and the guards that the run holds on its thread.
struct Executor {
    #[cfg(feature = "tokio")]
    tokio: TokioRuntime,
    cleanups: Arc<Cleanups>,
    _guards: (Option<BlockingGuard>, Inside),
}

impl Executor {
    #[track_caller]
    fn enter() -> io::Result<Self> {
        assert!(
            !running::is_in_tree(),
            "`shajara::run` was called inside a routine, where it would block the whole tree; \
             use `call!(routine)`, or `branch!(routine)` for a scope of its own"
        );
        #[cfg(feature = "tokio")]
        let tokio = TokioRuntime::new()?;
        #[cfg(feature = "tokio")]
        tokio.assert_thread_may_block();
        #[cfg(feature = "tokio")]
        let cleanups = Arc::new(Cleanups::on(tokio.runtime().handle()));
        #[cfg(not(feature = "tokio"))]
        let cleanups = Arc::new(Cleanups::default());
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

    fn block_on(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<Outcome>) -> Outcome {
        #[cfg(feature = "tokio")]
        return self.tokio.runtime().block_on(poll_fn(poll));
        #[cfg(not(feature = "tokio"))]
        block_on(poll_fn(poll))
    }

    /// Shuts down the tokio runtime, and waits for the launches that were dropped in the run.
    fn finish(self) {
        #[cfg(feature = "tokio")]
        if !self.cleanups.are_finished() {
            self.tokio.runtime().block_on(self.cleanups.finished());
        }
        // This drops tokio's tasks, and so the launches that they hold.
        #[cfg(feature = "tokio")]
        drop(self.tokio);
        if !self.cleanups.are_finished() {
            block_on(self.cleanups.finished());
        }
        #[cfg(feature = "tokio")]
        if self.cleanups.were_any() {
            finish_library_writes();
        }
    }
}
