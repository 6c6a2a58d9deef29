//! The sets that a launch is in, and so who cancels it and who waits for it (rules 23, 38 and 40).
//!
//! From its first suspension to its end, a launch is in the set of the launch that it began inside, or
//! else in that of its run or of the program. A launch that ends passes its nested launches on to its own
//! `Scope` and its own owner, so that none is ever without one.

use std::mem;

use super::{CancelReason, LaunchKind, LaunchStage, LaunchState, Launched};
use crate::base::sync::{Arc, Weak};
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{self, Ending};
use crate::host::lifecycle::scope_state::{ScopeEntry, ScopeShared};
use crate::kernel::{
    ChildLaunch, Membership, Parent, PartialSnapshot, Phase, ProcessLink, Subtree, TreeSet, running,
};
use crate::sys::Instant;

/// The fields drop in this order, so the outermost waiter is the last to hear of the end.
#[derive(Default)]
pub(super) struct LaunchLinks {
    /// The process that first polled the future, until that process ends.
    pub(super) parent: Option<ProcessLink>,
    /// The process that last polled the future or dropped it, if that is not the parent.
    pub(super) reader: Option<ProcessLink>,
    /// The launch that last polled the future or dropped it, which may be waiting for this one.
    awaiter: Weak<Launched>,
    /// The launch that this one began inside.
    pub(super) outer: Option<Arc<Launched>>,
    /// The launches that began inside this one.
    nested: Option<TreeSet<Launched>>,
    pub(super) scope: Option<ScopeEntry>,
    /// For a local launch, its place among its thread's launches, and among those that have a task.
    pub(super) home: Option<Membership<Launched>>,
    pub(super) home_task: Option<Membership<Launched>>,
    /// Its place in `outer`'s set, or else in that of its run or of the program.
    pub(super) owner: Option<Membership<Launched>>,
    /// The ends, of its run and of the program, that will wait for it.
    pub(super) endings: Vec<(Arc<Ending>, Membership<Launched>)>,
}

impl LaunchLinks {
    /// Drops the links of a launch that has ended, once its nested launches have new owners.
    #[inline]
    pub(super) fn pass_on_nested(self) {
        if let Some(nested) = &self.nested {
            nested.cancel(|launched| launched.outlive(&self));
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
        let (membership, is_in_time) = owner::admit(run, self, state.kind);
        state.links.owner = Some(membership);
        is_in_time
    }

    fn nested(&self) -> Option<TreeSet<Self>> {
        let mut state = self.state.lock();
        let has_ended = matches!(state.stage, LaunchStage::Ended(_));
        (!has_ended).then(|| state.links.nested.get_or_insert_default().clone())
    }

    /// Returns the launches that began inside this one, and have not ended.
    pub(crate) fn nested_launches(&self) -> Vec<Arc<Self>> {
        let nested = self.state.lock().links.nested.clone();
        nested.map(|nested| nested.list()).unwrap_or_default()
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

    /// Has `ending` cancel the launch and wait for it: now, or for a daemon when its turn comes.
    pub(crate) fn end_with(self: &Arc<Self>, ending: &Arc<Ending>) {
        let mut state = self.state.lock();
        if !matches!(state.stage, LaunchStage::Ended(_)) && self.join_ending(&mut state, ending) {
            self.cancel_locked(state, CancelReason::OwnerEnded);
        }
    }

    /// Cancels a daemon whose turn has come, and has `ending` wait for it.
    pub(crate) fn release(self: &Arc<Self>, ending: &Arc<Ending>) {
        let mut state = self.state.lock();
        let mut endings = state.links.endings.iter_mut();
        if let Some((_, place)) = endings.find(|(own, _)| Arc::ptr_eq(own, ending)) {
            *place = ending.launches.insert(self.clone());
            self.cancel_locked(state, CancelReason::OwnerEnded);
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

    /// Returns the end that is waiting for this launch, and whether the launch has been cancelled.
    pub(crate) fn ending(&self) -> Option<(Arc<Ending>, bool)> {
        let state = self.state.lock();
        let (ending, _) = (state.links.endings.last()).filter(|_| !state.is_live_daemon())?;
        Some((ending.clone(), state.stop().is_some()))
    }

    pub(crate) fn is_in_scope(&self, scope: &Arc<ScopeShared>) -> bool {
        let entry = &self.state.lock().links.scope;
        (entry.as_ref()).is_some_and(|entry| Arc::ptr_eq(entry.data(), scope))
    }

    /// Whether no snapshot shows the launch under a process.
    pub(crate) fn is_background_work(&self) -> bool {
        let state = self.state.lock();
        state.links.parent.is_none()
            && (state.links.reader.is_none() || state.kind != LaunchKind::Awaited)
    }

    pub(crate) fn outer(&self) -> Option<Arc<Self>> {
        self.state.lock().links.outer.clone()
    }

    pub(crate) fn awaiter(&self) -> Option<Arc<Self>> {
        self.state.lock().links.awaiter.upgrade()
    }

    /// Returns whether the calling code is inside this launch, so that it must not wait for it.
    pub(crate) fn encloses_caller(self: &Arc<Self>) -> bool {
        let Some(caller) = current::launch() else {
            return false;
        };
        // Two launches may each be about to wait for the other. In this order, at least one sees that.
        self.state.lock().links.awaiter = Arc::downgrade(&caller);
        current::enclosing().iter().any(|it| Arc::ptr_eq(it, self))
    }

    /// Notes who is polling the future, which may be about to wait for the launch or to drop it.
    pub(super) fn note_reader(self: &Arc<Self>, state: &mut LaunchState) {
        if !running::is_process() || matches!(state.stage, LaunchStage::Ended(_)) {
            return;
        }
        let LaunchLinks { parent, reader, .. } = &state.links;
        if !(parent.iter().chain(reader)).any(ProcessLink::is_to_running_process) {
            state.links.reader = Some(ProcessLink::held(self.clone()));
            state.links.awaiter = current::launch()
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
    fn is_live_daemon(&self) -> bool {
        self.kind == LaunchKind::Daemon && self.stage == LaunchStage::Background
    }
}

impl Subtree for Launched {
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        self.tree.partial_snapshot(deadline)
    }
}

impl ChildLaunch for Launched {
    fn force(&self) {
        self.tree.handle().force_root();
    }

    fn unlink(&self, process: &Parent) {
        let mut state = self.state.lock();
        // If the future was dropped meanwhile, the process has yet to wait for it.
        if matches!(state.claim, super::Claim::Process | super::Claim::Nobody) {
            return;
        }
        let parent = state.links.parent.take_if(|link| link.is_to(process));
        let reader = state.links.reader.take_if(|link| link.is_to(process));
        drop((state, reader));
        if parent.is_some() {
            self.tree.handle().clear_outer_deadline();
        }
    }

    fn is_shown_under(&self, process: &Parent) -> bool {
        let state = self.state.lock();
        // A task may await or drop the handle of any other, even its own, and a snapshot has no cycles.
        let reader = (state.links.reader.as_ref()).filter(|_| state.kind == LaunchKind::Awaited);
        (state.links.parent.as_ref().or(reader)).is_some_and(|link| link.is_to(process))
    }
}
