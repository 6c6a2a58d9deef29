//! The public [`Scope`]: a long-lived owner for launches (rules 23 and 40).

use std::fmt;

use futures_lite::future::or;

use super::launch::Launch;
use super::local::{LocalLaunch, launch_local};
use super::root::{RootOutput, root_job};
use super::scope_shard::{CancelWaiter, Common, NAME, Phase, Shard};
use super::{request, stranded};
use crate::base::sharded::Sharded;
use crate::base::snapshot::Snapshot;
use crate::base::sync::Arc;
use crate::error::ScopeError;
use crate::kernel::{Deadline, IntoRoutine, PartialSnapshot, Wait};
use crate::ops::Timer;

/// Owns launches, such as a server's requests, so that they can be drained, cancelled and waited for.
///
/// Its launches inherit the context, the deadline, the clock and the grace period that were in force
/// where it was made. One that is first polled inside a process inherits from that instead.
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
pub struct Scope(Arc<Shards>);

/// Cancels the launches when the last `Scope` is dropped. A launch holds only its own shard, so it
/// does not keep this alive.
struct Shards {
    shards: Sharded<Arc<Shard>>,
    common: Arc<Common>,
}

impl Scope {
    /// Makes a scope with no launches.
    #[track_caller]
    pub fn new() -> Self {
        let common = Arc::new(Common::here());
        let shards = Sharded::new(|_| Shard::new(common.clone()));
        Self(Arc::new(Shards { shards, common }))
    }

    /// Like [`launch`](crate::launch), for a tree that this scope owns.
    ///
    /// After [`drain`](Self::drain) or [`cancel`](Self::cancel), the routine does not start, and the
    /// launch ends cancelled.
    pub fn launch<R>(&self, routine: R) -> Launch<<R::Returns as RootOutput>::Value>
    where
        R: IntoRoutine<Routine: Send + 'static, Returns: RootOutput<Value: Send + 'static>>,
    {
        let launch = Launch::new(root_job(routine), Arc::default());
        self.admit(&launch);
        launch
    }

    /// Like [`launch_local`], for a tree that this scope owns.
    ///
    /// Any thread may cancel the scope, and the cleanup still runs on this one. If another thread does so
    /// while the future is held, the cleanup may have to wait until the future is polled or dropped.
    pub fn launch_local<R>(&self, routine: R) -> LocalLaunch<<R::Returns as RootOutput>::Value>
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        let launch = launch_local(routine);
        self.admit(launch.inner());
        launch
    }

    fn admit<T>(&self, launch: &Launch<T>) {
        match request::shard_in_flight(&self.0.common) {
            Some(shard) => launch.launched().join(&shard, true),
            None => launch.launched().join(self.shard(), false),
        }
    }

    /// Starts a routine that this scope owns, and that runs without being polled: as a task of the
    /// current tokio runtime, or else on one of shajara's own threads.
    ///
    /// Its failure is reported. It does not belong to the process that calls this, which neither waits
    /// for it nor cancels it. If it is cancelled before it starts, it still runs its opening `defer!`s.
    /// After [`drain`](Self::drain) or [`cancel`](Self::cancel), the routine is
    /// dropped without starting.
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
        self.launch(routine).spawn();
    }

    /// Like [`spawn`](Self::spawn), for a routine that need not be `Send`. It runs on this thread, where
    /// the cleanup of a dropped [`launch_local`] would. If the thread ends first, it is cancelled.
    pub fn spawn_local<R>(&self, routine: R)
    where
        R: IntoRoutine<Routine: 'static, Returns: RootOutput<Value: 'static>>,
    {
        self.launch_local(routine).spawn();
    }

    /// How many launches the scope owns, including those that are cleaning up.
    pub fn len(&self) -> usize {
        self.0.shards.iter().map(|shard| shard.len()).sum()
    }

    /// Whether the scope owns no launch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Admits nothing new, from this call on. The future waits for the launches until `when`, which is
    /// a duration or an instant. It then does what [`cancel`](Self::cancel) does.
    ///
    /// It also waits for the requests that are in flight under the scope's layer, and still admits
    /// their launches, such as that of a streamed reply.
    ///
    /// # Errors
    ///
    /// As `cancel`. A failure before the cancellation goes to the report hook at once.
    pub fn drain<D: Deadline>(
        &self,
        when: D,
    ) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<D> {
        let shards = self.0.shards.iter();
        let emptied = Vec::from_iter(shards.map(|shard| shard.close(Phase::Draining)));
        let (scope, timer) = (self.clone(), Timer::on(self.0.common.clock(), when));
        async move {
            let drained = async {
                for shard in emptied {
                    shard.await;
                }
            };
            stranded::run_during(or(drained, timer)).await;
            scope.cancel().await
        }
    }

    /// Cancels every launch, now and from now on. The future waits until all have cleaned up,
    /// whether or not their own futures are being polled.
    ///
    /// # Errors
    ///
    /// The failures of dropped launches that end between this call and the end of the wait. If
    /// the future is dropped first, they go to the report hook. A launch whose future is still held
    /// returns its error through that future.
    pub fn cancel(&self) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<> {
        let waiter = CancelWaiter::new(self.0.common.clone());
        let emptied = self.0.cancel();
        async move {
            for shard in emptied {
                stranded::run_during(shard).await;
            }
            waiter.take_errors()
        }
    }

    /// Returns the live trees of the launches, for a debug endpoint.
    ///
    /// This waits for trees that are being polled on other threads, but for no more than a quarter
    /// of a second in all.
    pub fn snapshot(&self) -> Snapshot {
        let launches = self.0.shards.iter().flat_map(|shard| shard.launches());
        let trees = launches.map(|launched| launched as _).collect();
        PartialSnapshot::owner(NAME, self.shard().phase() != Phase::Open, trees).complete()
    }

    /// The shard for this thread's launches.
    pub(super) fn shard(&self) -> &Arc<Shard> {
        self.0.shards.local()
    }
}

impl Shards {
    /// Returns a future for each shard, which is ready when that has no launches left.
    fn cancel(&self) -> Vec<Wait> {
        let emptied = self.shards.iter().map(|shard| shard.close(Phase::Canceled));
        let emptied = emptied.collect();
        let launches = self.shards.iter().flat_map(|shard| shard.launches());
        launches.for_each(|launched| launched.orphan());
        emptied
    }
}

impl Drop for Shards {
    fn drop(&mut self) {
        self.cancel();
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
        f.debug_struct("Scope")
            .field("launches", &self.len())
            .field("phase", &self.shard().phase())
            .finish()
    }
}
