//! Running a tree on the current thread, until it has converged.

use std::future::poll_fn;
use std::task::Waker;
use std::time::Duration;

use super::Census;
use super::cleanups::{Cleanups, Inside};
use super::driver::{Driver, Outcome};
use super::pool::Aside;
#[cfg(feature = "tokio")]
use super::reactor::{Host, finish_library_writes};
use super::root::{RootOutput, Value, root_job};
use crate::compose::conclude;
use crate::raw::{Loan, Task, with_tree};
use crate::record::Recorder;
use crate::schedule::Inbox;
use crate::sync::Arc;
use crate::time::Clock;
use crate::tree::{Interruption, Roots, Tree, Watch};
use crate::{Policy, Recording, Routine, ScopeError};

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
/// Inside a routine, where `call!` is what is meant, and in an async tokio task, where
/// [`launch`](crate::launch) is.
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

    /// Fails a tree that has waited for `limit` of real time, with no timer set and no thread at
    /// work, with [`Stalled`](crate::Stalled). If its cleanup then stalls, that is dropped by
    /// force.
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
        self.prepare(false, None).run(routine)
    }

    /// Like [`run`](Self::run), and also gives a [`Recording`] of what happened.
    #[track_caller]
    pub fn record<R: Routine<Output: RootOutput>>(
        self,
        routine: R,
    ) -> (Result<Value<R>, ScopeError>, Recording) {
        let run = self.prepare(true, None);
        let tape = run.tape().expect("it was asked for");
        (run.run(routine), tape.recording())
    }

    pub(super) fn prepare(self, record: bool, interruption: Option<Arc<Interruption>>) -> Run {
        let clock = Clock::new(self.virtual_clock);
        let recorder = record.then(|| Recorder::new(self.virtual_clock));
        let census = (self.virtual_clock || self.stall_limit.is_some()).then(Census::new);
        let tree = Tree::new(
            clock.clone(),
            self.seed,
            Watch::new(recorder.clone(), interruption),
            census,
        );
        Run {
            tree,
            clock,
            recorder,
            options: self,
        }
    }
}

/// A run that is about to start.
pub(super) struct Run {
    tree: Tree,
    clock: Clock,
    recorder: Option<Recorder>,
    options: Runtime,
}

/// Gives the recording of a run, at any time and on any thread.
#[derive(Clone)]
pub(super) struct Tape(Recorder, Clock);

impl Tape {
    pub(super) fn recording(&self) -> Recording {
        self.0.recording(self.1.elapsed())
    }
}

impl Run {
    pub(super) fn inbox(&self) -> Arc<Inbox> {
        self.tree.inbox.clone()
    }

    #[cfg(feature = "tracing")]
    pub(super) fn expect_subscriber(&self) {
        self.tree.update(crate::tree::State::expect_subscriber);
    }

    pub(super) fn tape(&self) -> Option<Tape> {
        Some(Tape(self.recorder.clone()?, self.clock.clone()))
    }

    #[track_caller]
    pub(super) fn run<R: Routine<Output: RootOutput>>(
        self,
        routine: R,
    ) -> Result<Value<R>, ScopeError> {
        self.run_then(routine, &|| ())
    }

    /// Calls `converged` between the end of the tree and the wait for dropped launches.
    #[track_caller]
    pub(super) fn run_then<R: Routine<Output: RootOutput>>(
        self,
        routine: R,
        converged: &dyn Fn(),
    ) -> Result<Value<R>, ScopeError> {
        let (entry, mut join) = root_job(routine);
        conclude(self.drive(entry, converged), &mut join)
    }

    #[track_caller]
    fn drive(self, entry: Task, converged: &dyn Fn()) -> Outcome {
        assert!(
            with_tree(|tree| tree.is_none()),
            "`shajara::run` was called inside a routine, where it would block the whole tree; \
             use `call!(routine)`, or `branch!(routine)` for a scope of its own"
        );
        #[cfg(feature = "tokio")]
        let host = match Host::new() {
            Ok(host) => host,
            Err(error) => {
                return Err(ScopeError::of(
                    entry.label(),
                    crate::failure::Fault::error(error),
                ));
            }
        };
        #[cfg(feature = "tokio")]
        host.assert_thread_may_block();
        #[cfg(feature = "tokio")]
        let cleanups = Arc::new(Cleanups::on(host.runtime().handle()));
        #[cfg(not(feature = "tokio"))]
        let cleanups = Arc::new(Cleanups::default());
        let _inside = Inside::enter(Some(cleanups.clone()));
        let _aside = Aside::step();
        self.clock.start(Waker::from(self.inbox()));
        let roots = Roots {
            policy: self.options.policy,
            ..Roots::default()
        };
        let mut driver = Driver::new(self.tree, entry, roots, self.options.stall_limit);
        // The frames, and the threads that they lend to, may borrow from this function's caller.
        let loan = Loan::new();
        let tree = poll_fn(|context| driver.poll(context));
        #[cfg(feature = "tokio")]
        let outcome = host.runtime().block_on(tree);
        #[cfg(not(feature = "tokio"))]
        let outcome = crate::sync::block_on(tree);
        loan.repay();
        self.clock.stop();
        drop(driver);
        converged();
        #[cfg(feature = "tokio")]
        shut_down(host, &cleanups);
        #[cfg(not(feature = "tokio"))]
        cleanups.block_until_finished();
        outcome
    }
}

/// Ends the runtime of a run, and waits for the launches that were dropped in the run.
#[cfg(feature = "tokio")]
fn shut_down(host: Host, cleanups: &Cleanups) {
    if !cleanups.are_finished() {
        host.runtime().block_on(cleanups.finished());
    }
    // This drops tokio's tasks, and so the launches that they hold.
    drop(host);
    cleanups.block_until_finished();
    if cleanups.were_any() {
        finish_library_writes();
    }
}
