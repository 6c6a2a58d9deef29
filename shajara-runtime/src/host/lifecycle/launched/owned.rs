//! What an owner, or a process, may do with a launch.

use std::mem;

use super::{CancelReason, Claim, LaunchStage, Launched};
use crate::base::sync::Arc;
use crate::error::report;
use crate::host::lifecycle::owner::{Ending, LaunchKind, OwnedLaunch};
use crate::kernel::{ChildLaunch, Parent, PartialSnapshot, Subtree};
use crate::sys::Instant;

impl OwnedLaunch for Launched {
    fn cancel(self: Arc<Self>) {
        self.cancel_locked(self.state.lock(), CancelReason::Requested);
    }

    fn end_with(self: Arc<Self>, ending: &Arc<Ending>) {
        let mut state = self.state.lock();
        if !matches!(state.stage, LaunchStage::Ended(_)) && self.join_ending(&mut state, ending) {
            self.cancel_locked(state, CancelReason::OwnerEnded);
        }
    }

    fn release(self: Arc<Self>, ending: &Arc<Ending>) {
        let mut state = self.state.lock();
        let mut endings = state.links.endings.iter_mut();
        if let Some((_, place)) = endings.find(|(own, _)| Arc::ptr_eq(own, ending)) {
            *place = ending.launches.insert(self.clone());
            self.cancel_locked(state, CancelReason::OwnerEnded);
        }
    }

    fn report_untaken(&self) {
        let mut state = self.state.lock();
        if let Claim::Ready(Err(error)) = &mut state.claim
            && error.has_failures()
        {
            let error = mem::replace(error, error.as_outlived());
            let owner = state.links.owner.take();
            drop((state, owner));
            report(error);
        }
    }

    fn move_task(self: Arc<Self>) {
        let state = self.state.lock();
        if matches!(
            state.stage,
            LaunchStage::Background | LaunchStage::Cancelling(_)
        ) {
            self.hand_over(state);
        }
    }

    fn nested_launches(&self) -> Vec<Arc<dyn OwnedLaunch>> {
        let nested = self.state.lock().links.nested.clone();
        nested.map(|nested| nested.list()).unwrap_or_default()
    }

    fn waiters(&self) -> Vec<Arc<dyn OwnedLaunch>> {
        let state = self.state.lock();
        let (outer, awaiter) = (state.links.outer.clone(), state.links.awaiter.upgrade());
        outer.into_iter().chain(awaiter).map(|it| it as _).collect()
    }

    fn is_here(&self) -> bool {
        self.tree.is_here()
    }

    fn is_background_work(&self) -> bool {
        let state = self.state.lock();
        state.links.parent.is_none()
            && (state.links.reader.is_none() || state.kind != LaunchKind::Awaited)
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
        if matches!(state.claim, Claim::Process | Claim::Nobody) {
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
