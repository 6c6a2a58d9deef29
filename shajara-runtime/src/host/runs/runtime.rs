//! `Runtime`: the options of a run, and the runs that do not block.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::supervisor::Supervisor;
#[cfg(feature = "record")]
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::host::launches::inherit::Inheritance;
use crate::host::launches::local;
use crate::host::launches::root::{RootOutput, Value};
use crate::host::lifecycle::recording;
use crate::kernel::{IntoRoutine, Policy, TreeOptions};
#[cfg(feature = "record")]
use crate::observe::Placement;
#[cfg(feature = "record")]
use crate::observe::record::{Recorder, Recording};
use crate::shared::Clock;
use crate::sys::executor;

/// The options of a run. Without any, it is the same as [`run`](crate::run).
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
    pub(crate) io_wait: Option<Duration>,
    policy: Policy,
}

impl Runtime {
    /// The real clock, FIFO order, no stall limit and no policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses a clock that stands still while there is work to do, and otherwise jumps to the next
    /// deadline. It waits for shajara's threads, and for tokio's tasks and blocking pool.
    ///
    /// tokio's timers run on it too, if tokio has the feature `test-util`, and otherwise they fail the run.
    /// So does a tokio socket or child process, unless there is an [`io_wait`](Self::io_wait).
    pub fn virtual_clock(mut self) -> Self {
        self.virtual_clock = true;
        self
    }

    /// Allows tokio's sockets and child processes on the virtual clock, which then gives them `wait` of real
    /// time to answer before each jump. It has no effect on the real clock, or on [`run_async`](Self::run_async).
    ///
    /// ```
    /// use shajara::{Runtime, prelude::*};
    ///
    /// let (start, wait) = (std::time::Instant::now(), std::time::Duration::from_millis(20));
    /// Runtime::new().virtual_clock().io_wait(wait).run(work!(|| sleep!(60min))).unwrap();
    /// assert!(start.elapsed() >= wait);
    /// ```
    pub fn io_wait(mut self, wait: Duration) -> Self {
        self.io_wait = Some(wait);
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
    /// On the virtual clock, a tree has also stalled if for all that time only daemons take steps and no
    /// other process has a timer, or processes spin while the clock stands still and a timer is pending, or
    /// only tokio's blocking pool holds the clock.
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

    /// Runs a routine with these options, as a future for this thread's executor. This is how a
    /// browser gets them, and how its tests get the virtual clock.
    ///
    /// It is a [`launch_local`](crate::launch_local) that inherits nothing. Its virtual clock never waits for a socket or a
    /// promise. Once the future is dropped, the timers of that clock fire at once.
    ///
    /// ```
    /// use shajara::{Runtime, prelude::*};
    ///
    /// let nap = Runtime::new().virtual_clock().run_async(work!(|| sleep!(60min)));
    /// futures_lite::future::block_on(nap).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the root scope fails or is cancelled.
    pub async fn run_async<R>(self, routine: R) -> Result<Value<R>, ScopeError>
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        let (options, supervisor) = self.into_parts();
        supervise(routine, options, supervisor).await
    }

    /// Like [`run_async`](Self::run_async), and also returns a [`Recording`] of what happened.
    #[cfg(feature = "record")]
    pub async fn record_async<R>(self, routine: R) -> (Result<Value<R>, ScopeError>, Recording)
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        let (mut options, supervisor) = self.into_parts();
        let recorder = record(&mut options);
        let result = supervise(routine, options, supervisor).await;
        (result, recorder.recording())
    }

    pub(super) fn into_parts(self) -> (TreeOptions, Supervisor) {
        let clock = if self.virtual_clock {
            Clock::of_run()
        } else {
            Clock::real()
        };
        let supervisor = Supervisor::new(clock, self.stall_limit);
        let mut options = TreeOptions::default();
        (options.clock, options.idle) = (supervisor.clock.clone(), supervisor.tracker.clone());
        (options.seed, options.grace, options.is_run) = (self.seed, self.policy.grace, true);
        *options.scheduler.get_mut() = self.policy.scheduler;
        (options, supervisor)
    }
}

/// Gives a run a recorder of its own.
#[cfg(feature = "record")]
pub(crate) fn record(options: &mut TreeOptions) -> Arc<Recorder> {
    let recorder = Arc::new(Recorder::of_run(options.clock.clone()));
    let journal = recorder.journal(Placement {
        is_virtual: options.clock.is_virtual(),
        ..Placement::default()
    });
    options.observers.extend(journal);
    recorder
}

async fn supervise<R>(
    routine: R,
    mut options: TreeOptions,
    supervisor: Supervisor,
) -> Result<Value<R>, ScopeError>
where
    R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
{
    struct StopOnDrop<'a>(&'a Clock);

    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.stop();
        }
    }

    if !options.is_recorded() {
        recording::place(&mut options, None, None);
    }
    let mut launch = local::new(routine, Inheritance::of(Some(Box::new(options))));
    // The clock stops before the launch is dropped, since that may start its cleanup.
    let _stop = StopOnDrop(&supervisor.clock);
    let launched = launch.launched().clone();
    let root = Some(launched.tree.local());
    let mut run = pin!(supervisor.supervise(root, None, |context| launch.poll_at_once(context)));
    // The supervisor would take a poll that was put off for idleness, so that is decided outside it.
    let mut is_first = true;
    poll_fn(|context| {
        if std::mem::take(&mut is_first) || executor::may_poll(context.waker()) {
            run.as_mut().poll(context)
        } else {
            Poll::Pending
        }
    })
    .await
}
