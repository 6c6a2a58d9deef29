//! The sets that a launch is in, and so who cancels it and who waits for it (rules 23, 38 and 40).
//!
//! From its first suspension to its end, a launch is in the set of the launch that it began inside, or
//! else in that of its run or of the program. A launch that ends passes its nested launches on to its own
//! `Scope` and its own owner, so that none is ever without one.

use std::mem;

use super::{CancelReason, LaunchStage, LaunchState, Launched, ScopeEntry};
use crate::base::sync::{Arc, Weak};
use crate::host::lifecycle::owner::{self, Ending, LaunchKind, OwnedLaunch};
use crate::host::lifecycle::platform::at_exit;
use crate::host::lifecycle::scope_shared::ScopeShared;
use crate::kernel::{ProcessLink, running};
use crate::shared::{Membership, Phase, TreeSet};

/// The fields drop in this order, so the outermost waiter is the last to hear of the end.
#[derive(Default)]
pub(super) struct LaunchLinks {
    /// The process that first polled the future, until that process ends.
    pub(super) parent: Option<ProcessLink>,
    /// The process that last polled the future or dropped it, if that is not the parent.
    pub(super) reader: Option<ProcessLink>,
    /// The launch that last polled the future or dropped it, which may be waiting for this one.
    pub(super) awaiter: Weak<Launched>,
    /// The launch that this one began inside.
    pub(super) outer: Option<Arc<Launched>>,
    /// The launches that began inside this one.
    pub(super) nested: Option<TreeSet<dyn OwnedLaunch>>,
    pub(super) scope: Option<ScopeEntry>,
    /// For a local launch, its place among its thread's launches, and among those that have a task.
    pub(super) home: Option<Membership<dyn OwnedLaunch>>,
    pub(super) home_task: Option<Membership<dyn OwnedLaunch>>,
    /// Its place in `outer`'s set, or else in that of its run or of the program.
    pub(super) owner: Option<Membership<dyn OwnedLaunch>>,
    /// The ends, of its run and of the program, that will wait for it.
    pub(super) endings: Vec<(Arc<Ending>, Membership<dyn OwnedLaunch>)>,
}

impl LaunchLinks {
    /// Drops the links of a launch that has ended, once its nested launches have new owners.
    #[inline]
    pub(super) fn pass_on_nested(self) {
        if let Some(nested) = &self.nested {
            nested.cancel(|launched| Launched::of(launched.clone()).outlive(&self));
        }
    }
}

impl Launched {
    /// Joins the set of the launch that this one began inside, or else that of its run or of the
    /// program. Returns false if its run has ended.
    pub(super) fn join_owner(self: &Arc<Self>, state: &mut LaunchState) -> bool {
        if state.links.owner.is_some() {
            return true;
        }
        let nested = state.links.outer.as_ref().and_then(|outer| outer.nested());
        state.links.owner = nested.and_then(|nested| nested.admit(self.clone(), Phase::Open));
        if state.links.owner.is_some() {
            return true;
        }
        let run = state.ambient.as_ref().and_then(|ambient| ambient.owner());
        at_exit::install_hook();
        let (membership, is_in_time) = owner::admit(run, self.clone(), state.kind);
        state.links.owner = Some(membership);
        is_in_time
    }

    fn nested(&self) -> Option<TreeSet<dyn OwnedLaunch>> {
        let mut state = self.state.lock();
        let has_ended = matches!(state.stage, LaunchStage::Ended(_));
        (!has_ended).then(|| state.links.nested.get_or_insert_default().clone())
    }

    /// Takes the owners of the launch that this one began inside, which has ended and had `outer` as its links.
    fn outlive(self: &Arc<Self>, outer: &LaunchLinks) {
        let mut state = self.state.lock();
        let Some(previous) = state.links.owner.take() else {
            return;
        };
        let left = mem::replace(&mut state.links.outer, outer.outer.clone());
        let is_in_time = self.join_owner(&mut state);
        if matches!(state.stage, LaunchStage::Ended(_)) {
            return drop((state, previous, left));
        }
        let mut stop = (!is_in_time).then_some(CancelReason::OwnerEnded);
        if let (None, Some(scope)) = (&state.links.scope, &outer.scope) {
            let (entry, phase) = scope.insert_beside(self.clone());
            state.links.scope = Some(entry);
            stop = stop.or((phase == Phase::Closed).then_some(CancelReason::Requested));
        }
        for (ending, _) in &outer.endings {
            self.join_ending(&mut state, ending);
            stop = Some(CancelReason::OwnerEnded);
        }
        match stop {
            Some(stop) => self.cancel_locked(state, stop),
            None => drop(state),
        }
    }

    /// Returns whether `ending` waits for the launch from now on, and not only after the others.
    pub(super) fn join_ending(
        self: &Arc<Self>,
        state: &mut LaunchState,
        ending: &Arc<Ending>,
    ) -> bool {
        let is_awaited = !state.is_live_daemon();
        let set = if is_awaited {
            &ending.launches
        } else {
            &ending.daemons
        };
        (state.links.endings).push((ending.clone(), set.insert(self.clone())));
        is_awaited
    }

    pub(crate) fn is_in_scope(&self, scope: &Arc<ScopeShared>) -> bool {
        let entry = &self.state.lock().links.scope;
        (entry.as_ref()).is_some_and(|entry| Arc::ptr_eq(entry.data(), scope))
    }

    /// Returns whether the calling code is inside this launch, so that it must not wait for it.
    pub(crate) fn encloses_caller(self: &Arc<Self>) -> bool {
        let Some(caller) = Self::current() else {
            return false;
        };
        // Two launches may each be about to wait for the other. In this order, at least one sees that.
        self.state.lock().links.awaiter = Arc::downgrade(&caller);
        Self::enclosing().iter().any(|it| Arc::ptr_eq(it, self))
    }

    /// Notes who is polling the future, which may be about to wait for the launch or to drop it.
    pub(super) fn note_reader(self: &Arc<Self>, state: &mut LaunchState) {
        if !running::is_process() || matches!(state.stage, LaunchStage::Ended(_)) {
            return;
        }
        let LaunchLinks { parent, reader, .. } = &state.links;
        if !(parent.iter().chain(reader)).any(ProcessLink::is_to_running_process) {
            state.links.reader = Some(ProcessLink::held(self.clone()));
            state.links.awaiter = Self::current()
                .as_ref()
                .map_or_else(Weak::new, Arc::downgrade);
        }
    }

    /// Makes the parent wait for the launch, and the running process too if it `waits`.
    pub(super) fn note_drop(self: &Arc<Self>, links: &mut LaunchLinks, waits: bool) {
        let is_parent = (links.parent.as_ref()).is_some_and(ProcessLink::is_to_running_process);
        links.parent = (links.parent.take()).map(|parent| parent.to_dropped(self.clone()));
        links.reader = (waits && !is_parent).then(|| ProcessLink::dropped(self.clone()));
    }
}

impl LaunchState {
    pub(super) fn is_live_daemon(&self) -> bool {
        self.kind == LaunchKind::Daemon && self.stage == LaunchStage::Background
    }
}
