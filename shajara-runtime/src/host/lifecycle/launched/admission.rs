//! Whether a [`Scope`](crate::Scope) admits a new launch (rule 40).

use std::sync::atomic::Ordering::Relaxed;

use super::Launched;
use crate::base::sync::Arc;
use crate::host::lifecycle::scope_shared::ScopeShared;
use crate::shared::{Membership, Phase, TreeSet};

pub(crate) type ScopeSet = TreeSet<Launched, Arc<ScopeShared>>;
/// A launch's place in its scope.
pub(crate) type ScopeEntry = Membership<Launched, Arc<ScopeShared>>;

/// A scope, as the calling code may add launches to it.
#[derive(Clone, Copy)]
pub(crate) struct ScopeAccess<'a> {
    pub(crate) set: &'a ScopeSet,
    /// Whether the calling code is inside one of the scope's requests in flight.
    pub(crate) is_in_request: bool,
}

/// A task's place in its scope, which it has even if it is refused, so that its cleanup is waited for.
pub(super) struct Admission {
    pub(crate) entry: ScopeEntry,
    /// The number of the refusal. That is 0 for a task that the scope's own work has spawned.
    pub(crate) refusal: Option<u64>,
}

impl ScopeAccess<'_> {
    /// Adds a launch, unless the scope has closed to the calling code.
    pub(super) fn admit(&self, launched: &Arc<Launched>) -> Option<ScopeEntry> {
        let admit = |phase| self.set.admit(launched.clone(), phase);
        match admit(Phase::Open) {
            None if self.owns_caller() => admit(Phase::Draining),
            entry => entry,
        }
    }

    pub(super) fn admit_task(&self, launched: &Arc<Launched>) -> Admission {
        if let Some(entry) = self.admit(launched) {
            let refusal = None;
            return Admission { entry, refusal };
        }
        let number = if self.owns_caller() {
            0
        } else {
            self.set.data().refusals.fetch_add(1, Relaxed) + 1
        };
        Admission {
            entry: self.set.insert(launched.clone()),
            refusal: Some(number),
        }
    }

    /// Whether the calling code is inside one of the scope's launches, or one of its requests in flight.
    fn owns_caller(&self) -> bool {
        self.is_in_request || Launched::lineage().any(|it| it.is_in_scope(self.set.data()))
    }
}
