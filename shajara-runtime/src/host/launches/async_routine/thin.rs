//! A launch that only its future knows of, since nobody else would have anything to wait for (rule 23).
//!
//! It has no lock, no owner and no tree. It becomes an ordinary launch when it is promoted, or when it
//! suspends with a `defer!` pending.

use std::task::Waker;

use crate::base::label::{Label, Name, Site};
use crate::base::sync::Arc;
use crate::host::lifecycle::ambient::Ambient;
use crate::host::lifecycle::current::{self, EnteredLaunch};
use crate::host::lifecycle::launched::Launched;
use crate::host::lifecycle::{recording, request};
use crate::kernel::{Polled, ThinRoot, TreeHandle, running};
use crate::observe::{Subscriber, default_observers};
use crate::sys::HAS_THREADS;

const ENDED: &str = "an async routine was polled after it gave its output";

pub(super) struct ThinLaunch {
    /// `None` once it has ended or been shared.
    root: Option<ThinRoot>,
    /// Where the routine is defined.
    site: &'static Site,
    /// Is present from its promotion until it is shared.
    promoted: Option<Arc<Launched>>,
}

/// Whether a launch that starts here would have no parent, `Scope` or observer, and inherit nothing.
pub(super) fn may_start() -> bool {
    HAS_THREADS
        && is_outside_of_launches()
        && !request::is_present()
        && !recording::is_on()
        && !Ambient::has_virtual_clock()
        && default_observers(Subscriber::Current).is_empty()
        && ThinRoot::is_allowed()
}

fn is_outside_of_launches() -> bool {
    !running::is_in_tree() && current::address().is_none()
}

impl ThinLaunch {
    /// Call this only if a launch [`may_start`] thin.
    #[inline]
    pub(super) fn new(root: ThinRoot, site: &'static Site) -> Self {
        Self {
            root: Some(root),
            site,
            promoted: None,
        }
    }

    /// After `Promoted`, it must be [shared](Self::share) and polled again at once.
    pub(super) fn poll(&mut self, executor: &Waker) -> Polled {
        // A process that polls it must be able to wait for it.
        if !is_outside_of_launches() {
            return Polled::Promoted;
        }
        let polled = self.step(|root, share| root.poll(executor, share));
        if let Some(root) = &mut self.root
            && polled == Polled::Waiting
            && root.has_defer()
        {
            root.skip_next_poll();
            return Polled::Promoted;
        }
        polled
    }

    /// Drops the frames in place if it can. Otherwise returns a launch to abandon.
    #[inline]
    pub(super) fn cancel(&mut self) -> Option<Arc<Launched>> {
        self.root.as_ref()?;
        self.cancel_root()
    }

    fn cancel_root(&mut self) -> Option<Arc<Launched>> {
        if is_outside_of_launches() && self.step(ThinRoot::try_cancel) == Polled::Ended {
            return None;
        }
        let launched = self.share();
        launched.join_owner_here();
        Some(launched)
    }

    /// Turns it into an ordinary launch.
    pub(super) fn share(&mut self) -> Arc<Launched> {
        let launched = (self.promoted.take()).unwrap_or_else(|| launched_at(self.site));
        launched.receive(self.root.take().expect(ENDED));
        launched
    }

    #[inline]
    fn step(
        &mut self,
        step: impl FnOnce(&mut ThinRoot, &mut dyn FnMut() -> Arc<TreeHandle>) -> Polled,
    ) -> Polled {
        let mut _entered = None;
        let polled = step(self.root.as_mut().expect(ENDED), &mut || {
            let launched = self.promoted.insert(launched_at(self.site));
            _entered = Some(EnteredLaunch::new(Some(launched.clone())));
            launched.tree.shared_handle()
        });
        if let Some(root) = self.root.take_if(|_| polled == Polled::Ended) {
            root.finish();
        }
        polled
    }
}

fn launched_at(site: &'static Site) -> Arc<Launched> {
    let name = Some(Name::Static(site.what));
    Launched::for_thin_root(Label { name, site })
}
