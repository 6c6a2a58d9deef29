//! A launch as its owners see it, a run or the program as such an owner, and the end of those (rule 23).

use std::any::Any;
use std::future::poll_fn;
use std::sync::LazyLock;

use crate::base::sync::Arc;
use crate::kernel::snapshot::Snapshot;
use crate::kernel::{ChildLaunch, PartialSnapshot, budgeted};
use crate::shared::{Membership, Phase, TreeSet};

/// The name of an owner of launches, in snapshots and errors.
pub(super) const NAME: &str = "launches";

/// What a run, a thread and the program need of a launch. Only `Launched` implements it.
pub(crate) trait OwnedLaunch: ChildLaunch + Any {
    /// Cancels the tree, and has a background task finish it.
    fn cancel(self: Arc<Self>);

    /// Has `ending` cancel the launch and wait for it: now, or for a daemon when its turn comes.
    fn end_with(self: Arc<Self>, ending: &Arc<Ending>);

    /// Cancels a daemon whose turn has come, and has `ending` wait for it.
    fn release(self: Arc<Self>, ending: &Arc<Ending>);

    /// Reports a failure that the future has left untaken until the end of the launch's owner.
    fn report_untaken(&self);

    /// Gives a tree that a task drives to a new task, whose place is chosen afresh.
    fn move_task(self: Arc<Self>);

    /// Returns the launches that began inside this one, and have not ended.
    fn nested_launches(&self) -> Vec<Arc<dyn OwnedLaunch>>;

    /// Returns the launch that this one began inside, and the one that last polled or dropped its future.
    fn waiters(&self) -> Vec<Arc<dyn OwnedLaunch>>;

    /// Whether this thread may poll the tree.
    fn is_here(&self) -> bool;

    /// Whether no snapshot shows the launch under a process.
    fn is_background_work(&self) -> bool;
}

/// What a run or the program needs of a shard of thin launches.
pub(super) trait OwnedShard: Send + Sync {
    /// Turns each launch into an ordinary one.
    fn share_all(&self);

    /// The same, and makes the next launch ask its run or the program to admit the shard again.
    fn leave_owner(&self);
}

/// How a launch was started.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LaunchKind {
    /// By a poll of its future.
    Awaited,
    /// By a poll of `into_stream`'s stream.
    Stream,
    /// By `Scope::spawn` or `Scope::start`.
    Spawned,
    /// By `shajara::start`.
    Daemon,
}

pub(crate) static PROGRAM: LazyLock<RootOwner> = LazyLock::new(RootOwner::new);

/// Holds each launch that did not begin inside another, or that has outlived that other.
pub(crate) struct RootOwner {
    launches: TreeSet<dyn OwnedLaunch>,
    /// Those of `shajara::start`, in order.
    daemons: TreeSet<dyn OwnedLaunch>,
    /// The shards that hold its thin launches.
    thin: TreeSet<dyn OwnedShard>,
}

/// Adds a launch to `run`, or else to the program. The flag is false if `run` has ended.
pub(super) fn admit(
    run: Option<&RootOwner>,
    launched: Arc<dyn OwnedLaunch>,
    kind: LaunchKind,
) -> (Membership<dyn OwnedLaunch>, bool) {
    match run.and_then(|run| run.set(kind).admit(launched.clone(), Phase::Open)) {
        Some(membership) => (membership, true),
        None => (PROGRAM.set(kind).insert(launched), run.is_none()),
    }
}

impl RootOwner {
    pub(crate) fn new() -> Self {
        Self {
            launches: TreeSet::sharded(()),
            daemons: TreeSet::default(),
            thin: TreeSet::default(),
        }
    }

    /// Makes one that costs the same on any number of cores, for a test that makes thousands of runs.
    pub(crate) fn unsharded() -> Self {
        let (launches, daemons, thin) = Default::default();
        Self {
            launches,
            daemons,
            thin,
        }
    }

    fn set(&self, kind: LaunchKind) -> &TreeSet<dyn OwnedLaunch> {
        if kind == LaunchKind::Daemon {
            &self.daemons
        } else {
            &self.launches
        }
    }

    /// Becomes the owner of the thin launches in `shard`, unless it has closed.
    pub(super) fn admit_shard(
        &self,
        shard: Arc<dyn OwnedShard>,
    ) -> Option<Membership<dyn OwnedShard>> {
        self.thin.admit(shard, Phase::Open)
    }

    pub(super) fn has_shard(&self, membership: &Membership<dyn OwnedShard>) -> bool {
        self.thin.contains(membership)
    }

    /// Leaves later launches to the program.
    pub(crate) fn close(&self) {
        self.thin.cancel(|shard| shard.leave_owner());
        self.launches.close(Phase::Closed);
        self.daemons.close(Phase::Closed);
    }

    /// Returns the launches, once the thin ones have been shared. The daemons come last, oldest first.
    pub(crate) fn list(&self) -> Vec<Arc<dyn OwnedLaunch>> {
        for shard in self.thin.list() {
            shard.share_all();
        }
        let mut launches = self.launches.list();
        launches.extend(self.daemons.list());
        launches
    }

    /// Reports the failures that futures have left untaken.
    pub(crate) fn report_untaken(&self) {
        for launched in self.list() {
            launched.report_untaken();
        }
    }
}

/// Describes launches as the children of one scope.
pub(crate) fn snapshot(launches: Vec<Arc<dyn OwnedLaunch>>, phase: Phase) -> Snapshot {
    let trees = launches.into_iter().map(|launched| launched as _);
    PartialSnapshot::owner(NAME, phase, trees.collect()).complete()
}

/// Waits until `set` has no member left that `counts`, and no hold.
pub(crate) async fn emptied<T: ?Sized, D>(set: &TreeSet<T, D>, counts: impl Fn(&Arc<T>) -> bool) {
    let mut poll_empty = set.poller(counts);
    poll_fn(move |context| budgeted(context, || poll_empty(context.waker()))).await;
}

/// The cancellation of some launches, and the wait for them.
///
/// It also takes in whatever they start or leave behind, and nothing else. So other code that keeps
/// making launches cannot prolong it.
#[derive(Default)]
pub(crate) struct Ending {
    /// The launches that it is waiting for.
    pub(crate) launches: TreeSet<dyn OwnedLaunch>,
    /// The daemons that it has yet to cancel, in order.
    pub(crate) daemons: TreeSet<dyn OwnedLaunch>,
}

impl Ending {
    /// Cancels `launches`, except for the daemons.
    pub(crate) fn begin(launches: &[Arc<dyn OwnedLaunch>]) -> Arc<Self> {
        let ending = Arc::<Self>::default();
        for launched in launches {
            launched.clone().end_with(&ending);
        }
        ending
    }

    /// Cancels the newest daemon, and returns whether there was one. Call it once the others have ended.
    pub(crate) fn release_daemon(self: &Arc<Self>) -> bool {
        let Some((daemon, _)) = self.daemons.newest() else {
            return false;
        };
        daemon.release(self);
        true
    }
}
