//! The public [`Scope`]: a long-lived owner for launches (rules 23 and 40).

use std::fmt;

use futures_lite::future::or;

use super::inherit::Inheritance;
use super::launch::Launch;
use super::local::{self, LocalLaunch};
use super::root::{RootOutput, root_job};
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::host::lifecycle::clock_in_force;
use crate::host::lifecycle::launched::Launched;
use crate::host::lifecycle::platform::home;
use crate::host::lifecycle::recording;
use crate::host::lifecycle::scope::ScopeLaunches;
use crate::host::lifecycle::scope_shared::CancelWaiter;
use crate::host::lifecycle::thin;
use crate::kernel::snapshot::Snapshot;
use crate::kernel::{Deadline, IntoRoutine, Job};
use crate::ops::Timer;

/// Owns launches, such as a server's requests, so that they can be drained, cancelled and waited for.
///
/// A scope holds no context, deadline or clock, so it can be a `static`. A launch inherits from the process
/// that first polls it, or else from the code that called `launch`, `spawn` or `layer`.
///
/// Clones are the same scope. One launch that fails does not disturb the others. If it has no future
/// to give its error to, that goes at once to the [report hook](crate::set_report_hook), or to
/// [`cancel`](Self::cancel) if that is waiting.
///
/// Dropping the last clone cancels the launches without waiting.
///
/// ```
/// use futures_lite::future::{block_on, poll_once};
/// use shajara::{Scope, prelude::*};
///
/// let (log, lines) = std::sync::mpsc::channel();
/// block_on(async {
///     let requests = Scope::new();
///     let request = requests.launch(work!(move || {
///         defer!(log.send("cleaned up")?);
///         sleep!(60min);
///         Ok(())
///     }));
///     // The request starts, and then its client hangs up.
///     assert!(poll_once(request).await.is_none());
///
///     requests.cancel().await.unwrap();
///     assert_eq!(lines.try_recv(), Ok("cleaned up"));
/// });
/// ```
#[derive(Clone)]
pub struct Scope(Arc<ScopeLaunches>);

impl Scope {
    /// Makes a scope with no launches.
    #[track_caller]
    pub fn new() -> Self {
        Self(Arc::new(ScopeLaunches::new()))
    }

    /// Like [`launch`](crate::launch), for a tree that this scope owns.
    ///
    /// If a [`drain`](Self::drain) or a [`cancel`](Self::cancel) refuses it, the routine does not start, and
    /// the launch ends cancelled.
    pub fn launch<R>(&self, routine: R) -> Launch<<R::Returns as RootOutput>::Value>
    where
        R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
    {
        let launch = Launch::new(root_job(routine), Arc::default(), Inheritance::for_scope());
        launch.launched().join_scope(self.0.access());
        launch
    }

    /// Like [`launch_local`](crate::launch_local), for a tree that this scope owns.
    ///
    /// Any thread may cancel the scope, and the cleanup still runs on this one. If another thread does so
    /// while the future is held, the cleanup may have to wait until the future is polled or dropped.
    pub fn launch_local<R>(&self, routine: R) -> LocalLaunch<<R::Returns as RootOutput>::Value>
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        let launch = local::new(routine, Inheritance::for_scope());
        launch.launched().join_scope(self.0.access());
        launch
    }

    /// Starts a routine that this scope owns, and that runs without being polled: as a task of the
    /// current tokio runtime, or else on one of shajara's own threads.
    ///
    /// It inherits the caller's context and clock, and has no deadline. The calling process neither waits for
    /// it nor cancels it, and its failure is reported. If it is cancelled before it starts, it still runs its
    /// opening `defer!`s. If a [`drain`](Self::drain) or a [`cancel`](Self::cancel) refuses it, it starts
    /// cancelled, and that goes to the [report hook](crate::set_report_hook).
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use shajara::{Scope, prelude::*};
    ///
    /// let (jobs, (log, lines)) = (Scope::new(), std::sync::mpsc::channel());
    /// jobs.spawn(work!(move || log.send("mail sent")));
    /// futures_lite::future::block_on(jobs.drain(Duration::from_secs(60))).unwrap();
    /// assert_eq!(lines.try_recv(), Ok("mail sent"));
    /// ```
    pub fn spawn<R>(&self, routine: R)
    where
        R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
    {
        self.spawn_job(root_job(routine).erase());
    }

    fn spawn_job<T: Send + 'static>(&self, job: Job<(), T>) {
        let (inherited, label) = (Inheritance::for_scope(), job.label());
        if inherited.may_be_thin(label.site)
            && Launched::ending_of_caller().is_none()
            && let Some(vacancy) = self.0.thin.vacancy()
        {
            let mut options = inherited.into_options();
            recording::place_thin(&mut options, vacancy.owner());
            let (root, _) = job.detached().into_thin_root(options);
            return thin::spawn(vacancy, label, root);
        }
        Launch::new(job, Arc::default(), inherited).spawn(&self.0);
    }

    /// Like [`spawn`](Self::spawn), and returns a handle as [`start`](crate::start) does. Awaiting that gives
    /// the result, and dropping it cancels the routine.
    ///
    /// ```
    /// use shajara::{Scope, prelude::*};
    ///
    /// let jobs = Scope::new();
    /// let total = jobs.start(work!(|| -> Result<u32> { Ok(6 * 7) }));
    /// assert_eq!(futures_lite::future::block_on(total).unwrap(), 42);
    /// ```
    pub fn start<R>(&self, routine: R) -> Launch<<R::Returns as RootOutput>::Value>
    where
        R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
    {
        let mut launch = Launch::new(root_job(routine), Arc::default(), Inheritance::for_scope());
        launch.start_task(Some(&self.0));
        launch
    }

    /// Like [`spawn`](Self::spawn), for a routine that need not be `Send`. It runs on this thread, and is
    /// cancelled if the thread ends first.
    ///
    /// # Panics
    ///
    /// If the thread has no local executor: a [`run`](crate::run), a local launch, a `LocalSet`, or one from
    /// [`set_local_spawner`](crate::set_local_spawner).
    #[track_caller]
    pub fn spawn_local<R>(&self, routine: R)
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        home::require_executor();
        local::new(routine, Inheritance::for_scope()).spawn(&self.0);
    }

    /// How many launches the scope owns, including those that are cleaning up.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the scope owns no launch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Admits nothing new from outside, from this call on. The future waits for the launches until `when`, which is
    /// a duration or an instant. It then does what [`cancel`](Self::cancel) does.
    ///
    /// It also waits for the requests that are in flight under the scope's layer. It still admits whatever
    /// those requests and its launches start, such as a streamed reply or a follow-up job.
    ///
    /// # Errors
    ///
    /// As `cancel`. A failure before the cancellation goes to the report hook at once.
    pub fn drain<D: Deadline>(
        &self,
        when: D,
    ) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<D> {
        self.0.begin_drain();
        let (scope, timer) = (self.clone(), Timer::on(clock_in_force(), when));
        async move {
            or(scope.0.wait(), timer).await;
            scope.cancel().await
        }
    }

    /// Returns a future that is ready once a drain or a cancellation has begun. Work that would never end by
    /// itself, such as a stream of events, can race against it, so that a drain need not wait for its deadline.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use shajara::{Scope, prelude::*};
    ///
    /// let subscribers = Scope::new();
    /// let draining = subscribers.draining();
    /// subscribers.spawn(work!(move || race!(draining, || sleep!(60min))));
    /// futures_lite::future::block_on(subscribers.drain(Duration::from_secs(3600))).unwrap();
    /// ```
    pub fn draining(&self) -> impl Future<Output = ()> + Send + Sync + Unpin + 'static + use<> {
        self.0.shared().closing.wait()
    }

    /// Cancels every launch, now and from now on. The future waits until all have cleaned up,
    /// whether or not their own futures are being polled.
    ///
    /// Awaited inside one of the scope's launches, it leaves out that launch, and any other that is itself
    /// waiting on the scope. So does a drain.
    ///
    /// # Errors
    ///
    /// The failures of dropped launches that end between this call and the end of the wait. If
    /// the future is dropped first, they go to the report hook. A launch whose future is still held
    /// returns its error through that future.
    pub fn cancel(&self) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<> {
        let (waiter, launches) = (CancelWaiter::new(self.0.shared().clone()), self.0.clone());
        launches.cancel();
        async move {
            launches.wait().await;
            waiter.take_errors()
        }
    }

    /// Returns the live trees of the launches, for a debug endpoint.
    ///
    /// This waits for trees that are being polled on other threads, but for no more than a quarter
    /// of a second in all.
    pub fn snapshot(&self) -> Snapshot {
        self.0.snapshot()
    }

    #[cfg(feature = "tower")]
    pub(crate) fn launches(&self) -> &Arc<ScopeLaunches> {
        &self.0
    }
}

impl Default for Scope {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
