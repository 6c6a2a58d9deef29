//! A launch that has no [`Launched`] and no tree, since nobody has needed either yet (rule 23).
//!
//! An async routine with no `Scope`, and no `defer!` or shield pending, is known only to its future. Any other
//! thin launch is in a [`ThinSet`], where its owners can find it. It is *shared*, and so becomes an ordinary launch,
//! when it is promoted, when an owner looks for it, or when its future moves to another task.

mod set;
mod task;

use std::task::Waker;

use self::set::{Parked, UNSCOPED};
pub(crate) use self::set::{ThinMembership, ThinSet};
pub(crate) use self::task::spawn;
use super::current::{self, EnteredLaunch};
use super::launched::Launched;
use super::owner::LaunchKind;
use super::platform::ambient::Ambient;
use crate::base::label::{Label, Name, Site};
use crate::base::sync::Arc;
use crate::kernel::{Polled, ThinRoot, TreeHandle, running};
use crate::observe::is_traced;
use crate::sys::HAS_THREADS;

const ENDED: &str = "an async routine was polled after it gave its output";

pub(crate) struct ThinLaunch {
    /// `None` while it is parked in its set, and once it has ended or been shared.
    root: Option<ThinRoot>,
    /// Where the routine is defined.
    site: &'static Site,
    membership: Option<ThinMembership>,
    /// Is present from its promotion until it is shared.
    promoted: Option<Arc<Launched>>,
}

/// Whether the launch of the work at `site` may start thin on this thread: on the real clock, and not traced.
pub(crate) fn may_start(site: &'static Site) -> bool {
    HAS_THREADS && !Ambient::has_virtual_clock() && !is_traced() && ThinRoot::is_worthwhile(site)
}

/// Whether a launch may be polled here while it is thin. A process, or another launch, must be able to wait for it.
pub(crate) fn may_poll() -> bool {
    !running::is_in_tree() && current::address().is_none()
}

impl ThinLaunch {
    /// Makes the launch of an async routine, which must be polled at once.
    #[inline]
    pub(crate) fn new(
        root: ThinRoot,
        site: &'static Site,
        membership: Option<ThinMembership>,
    ) -> Self {
        Self {
            root: Some(root),
            site,
            membership,
            promoted: None,
        }
    }

    /// After `Promoted`, it must be [shared](Self::share) and polled again at once.
    pub(crate) fn poll(&mut self, executor: &Waker) -> Polled {
        if !may_poll() {
            return Polled::Promoted;
        }
        if self.membership.is_some() {
            return self.poll_in_set(executor);
        }
        let polled = self.step(|root, _, share| root.poll(executor, &|| false, share));
        if polled == Polled::Waiting && self.root.as_ref().is_some_and(ThinRoot::has_cleanup) {
            return self.park(executor.clone());
        }
        polled
    }

    #[inline(never)]
    fn poll_in_set(&mut self, executor: &Waker) -> Polled {
        let waker = self.unpark();
        let has_moved = waker.as_ref().is_some_and(|it| !it.will_wake(executor));
        if self.root.is_none() || has_moved {
            return Polled::Promoted;
        }
        match self.step(|root, is_shared, share| root.poll(executor, is_shared, share)) {
            Polled::Waiting => self.park(waker.unwrap_or_else(|| executor.clone())),
            polled => polled,
        }
    }

    /// Drops the frames in place if it can. Otherwise returns a launch to abandon.
    #[inline]
    pub(crate) fn cancel(&mut self) -> Option<Arc<Launched>> {
        if self.has_ended() {
            return None;
        }
        self.cancel_root()
    }

    fn cancel_root(&mut self) -> Option<Arc<Launched>> {
        self.unpark();
        if self.root.is_some()
            && may_poll()
            && self.step(|root, _, share| root.try_cancel(share)) == Polled::Ended
        {
            return None;
        }
        let launched = self.share();
        launched.ensure_owner();
        Some(launched)
    }

    /// Turns it into an ordinary launch.
    pub(crate) fn share(&mut self) -> Arc<Launched> {
        assert!(!self.has_ended(), "{ENDED}");
        let membership = self.membership.take();
        let launched = (self.promoted.take()).unwrap_or_else(|| launched(&membership, self.site));
        if let Some(root) = self.root.take() {
            launched.receive(root);
        }
        launched
    }

    #[inline]
    fn has_ended(&self) -> bool {
        self.root.is_none() && self.membership.is_none()
    }

    /// Takes the root back from the set, unless an owner has taken it. Returns the waker of the last poll.
    #[inline]
    fn unpark(&mut self) -> Option<Waker> {
        if self.root.is_some() {
            return None;
        }
        let Parked { root, waker } = self.membership.as_ref()?.unpark()?;
        self.root = Some(root);
        waker
    }

    /// Leaves the root in its set until the next poll. A launch with no `Scope` joins a set here.
    #[inline(never)]
    fn park(&mut self, waker: Waker) -> Polled {
        let (mut root, waker) = (self.root.take().expect(ENDED), Some(waker));
        root.stamp_waits();
        let parked = Parked { root, waker };
        let result = match &self.membership {
            Some(membership) => membership.park(parked),
            None => self.join_owner(parked),
        };
        let Err(Parked { root, .. }) = result else {
            return Polled::Waiting;
        };
        self.root.insert(root).skip_next_poll();
        Polled::Promoted
    }

    fn join_owner(&mut self, parked: Parked) -> Result<(), Parked> {
        let Some(vacancy) = UNSCOPED.vacancy() else {
            return Err(parked);
        };
        self.membership = Some(vacancy.park(label_at(self.site), LaunchKind::Awaited, parked));
        Ok(())
    }

    #[inline]
    fn step(
        &mut self,
        step: impl FnOnce(
            &mut ThinRoot,
            &dyn Fn() -> bool,
            &mut dyn FnMut() -> Arc<TreeHandle>,
        ) -> Polled,
    ) -> Polled {
        let mut _entered = None;
        let is_shared = || (self.membership.as_ref()).is_some_and(ThinMembership::is_shared);
        let polled = step(self.root.as_mut().expect(ENDED), &is_shared, &mut || {
            let launched = self.promoted.insert(launched(&self.membership, self.site));
            _entered = Some(EnteredLaunch::new(Some(launched.clone())));
            launched.tree.shared_handle()
        });
        if polled == Polled::Ended {
            return self.finish();
        }
        polled
    }

    /// Gives up a root that has ended. If an owner is waiting for it, it has to end as an ordinary launch.
    #[inline(always)]
    fn finish(&mut self) -> Polled {
        if let Some(membership) = &self.membership {
            if !membership.try_leave() {
                return Polled::Promoted;
            }
            self.membership = None;
        }
        self.root.take().expect(ENDED).finish();
        Polled::Ended
    }
}

/// Returns the state that a thin launch has from its promotion, or its sharing, on.
fn launched(membership: &Option<ThinMembership>, site: &'static Site) -> Arc<Launched> {
    match membership {
        Some(membership) => membership.share(),
        None => Launched::for_thin_root(label_at(site), LaunchKind::Awaited, None),
    }
}

/// The label of the async routine that is defined at `site`.
fn label_at(site: &'static Site) -> Label {
    let name = Some(Name::Static(site.what));
    Label { name, site }
}
