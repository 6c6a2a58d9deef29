//! A run, or the program, as the owner of the launches that began in it, and the end of those (rule 23).

use std::sync::LazyLock;

use super::at_exit;
use super::launched::{LaunchKind, Launched};
use super::thin::ThinShard;
use crate::base::sync::Arc;
use crate::kernel::snapshot::Snapshot;
use crate::kernel::{Membership, PartialSnapshot, Phase, TreeSet};

pub(crate) static PROGRAM: LazyLock<RootOwner> = LazyLock::new(RootOwner::new);

/// Holds each launch that did not begin inside another, or that has outlived that other.
pub(crate) struct RootOwner {
    launches: TreeSet<Launched>,
    /// Those of `shajara::start`, in order.
    daemons: TreeSet<Launched>,
    /// The shards that hold its thin launches.
    thin: TreeSet<ThinShard>,
}

/// Adds a launch to `run`, or else to the program. The flag is false if `run` has ended.
pub(super) fn admit(
    run: Option<&RootOwner>,
    launched: &Arc<Launched>,
    kind: LaunchKind,
) -> (Membership<Launched>, bool) {
    at_exit::install_hook();
    match run.and_then(|run| run.set(kind).admit(launched.clone(), Phase::Open)) {
        Some(membership) => (membership, true),
        None => (PROGRAM.set(kind).insert(launched.clone()), run.is_none()),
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

    fn set(&self, kind: LaunchKind) -> &TreeSet<Launched> {
        if kind == LaunchKind::Daemon {
            &self.daemons
        } else {
            &self.launches
        }
    }

    /// Becomes the owner of the thin launches in `shard`, unless it has closed.
    pub(super) fn admit_shard(&self, shard: Arc<ThinShard>) -> Option<Membership<ThinShard>> {
        at_exit::install_hook();
        self.thin.admit(shard, Phase::Open)
    }

    pub(super) fn has_shard(&self, membership: &Membership<ThinShard>) -> bool {
        self.thin.contains(membership)
    }

    /// Leaves later launches to the program.
    pub(crate) fn close(&self) {
        self.thin.cancel(|shard| shard.leave_owner());
        self.launches.close(Phase::Closed);
        self.daemons.close(Phase::Closed);
    }

    /// Returns the launches, once the thin ones have been shared. The daemons come last, oldest first.
    pub(crate) fn list(&self) -> Vec<Arc<Launched>> {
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
pub(crate) fn snapshot(launches: Vec<Arc<Launched>>, phase: Phase) -> Snapshot {
    let trees = launches.into_iter().map(|launched| launched as _);
    PartialSnapshot::owner(super::scope_state::NAME, phase, trees.collect()).complete()
}

/// The cancellation of some launches, and the wait for them.
///
/// It also takes in whatever they start or leave behind, and nothing else. So other code that keeps
/// making launches cannot prolong it.
#[derive(Default)]
pub(crate) struct Ending {
    /// The launches that it is waiting for.
    pub(crate) launches: TreeSet<Launched>,
    /// The daemons that it has yet to cancel, in order.
    pub(crate) daemons: TreeSet<Launched>,
}

impl Ending {
    /// Cancels `launches`, except for the daemons.
    pub(crate) fn begin(launches: &[Arc<Launched>]) -> Arc<Self> {
        let ending = Arc::<Self>::default();
        for launched in launches {
            launched.end_with(&ending);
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
