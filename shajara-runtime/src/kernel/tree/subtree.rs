//! A child scope that is the root of a tree of its own, which another thread polls.

use slotmap::DefaultKey;

use super::ancestry::Ancestry;
use super::context::Bindings;
use super::open::is_spared;
use super::snapshot::PartialSnapshot;
use super::{Outcome, TreeOptions, current, with_running};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::sync::Arc;
use crate::kernel::running;
use crate::kernel::schedule::{Policy, TreeHandle};
use crate::sys::Instant;

/// What a tree needs of a subtree on another thread.
pub(crate) trait Subtree: Send + Sync {
    /// Cancels the subtree's root. This may wake an executor, so no state may be borrowed.
    fn cancel(&self);

    /// Describes the subtree, or says that it is busy if it has not replied by `deadline`.
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot;
}

/// What a subtree knows of the process that waits for it.
pub(crate) struct RemoteCaller {
    pub(super) process: ProcessId,
    pub(super) scope: ScopeId,
    pub(super) ancestry: Arc<Ancestry>,
    pub(super) bindings: Bindings,
}

impl TreeOptions {
    /// The options of a subtree of the running process, which shares the clock, the grace period,
    /// the context and the observers that follow work across threads.
    pub(crate) fn for_subtree() -> Self {
        let (process, scope, ancestry) = running::position();
        let bindings = running::bindings();
        let caller = Some(RemoteCaller {
            process,
            scope,
            ancestry,
            bindings,
        });
        let mut options = with_running(|state, key| Self {
            seed: state.queue.fork_seed(),
            policy: Policy {
                grace: state.grace(state.scope_of(key)),
                scheduler: None,
            },
            caller,
            ..Self::new(state.clock.clone())
        });
        current(|tree| {
            let shared = tree
                .observers
                .iter()
                .filter(|observer| observer.spans_trees());
            options.observers.extend(shared.cloned());
            options.idle = tree.idle.clone().inspect(|idle| idle.add());
        });
        options
    }
}

/// Ties a subtree to the running process, so that cancellations and snapshots reach it.
#[must_use]
pub(crate) struct Attachment {
    /// The subtree's key among the trees that a cancellation of the root reaches at once.
    exposure: Option<DefaultKey>,
}

impl Attachment {
    pub(crate) fn new(subtree: Arc<dyn Subtree>, handle: &Arc<TreeHandle>) -> Self {
        let is_exposed = with_running(|state, key| {
            state.side_entry(key).cold().subtree = Some(subtree);
            let process = &state.processes[key];
            state.scopes[process.scope].inherited.exposed && !is_spared(process.flags)
        });
        let exposure = is_exposed.then(|| current(|tree| tree.handle.expose(handle)));
        Self { exposure }
    }

    /// Detaches a subtree that has ended.
    pub(crate) fn end(self, outcome: &Outcome) {
        let _subtree = with_running(|state, key| state.side_entry(key).cold().subtree.take());
        current(|tree| {
            tree.idle.iter().for_each(|idle| idle.remove());
            self.exposure
                .iter()
                .for_each(|&key| tree.handle.unexpose(key));
            if outcome.is_err() {
                // The subtree may have been cancelled along with this tree, which has not yet read
                // its inbox.
                tree.apply_cancel_request();
            }
        });
    }
}
