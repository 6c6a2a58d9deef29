//! A launch that only its future knows of, since nobody else would have anything to wait for (rule 23).
//!
//! It has no lock, no owner and no tree. It becomes an ordinary [`Launch`] when it is promoted, or when it
//! suspends with a `defer!` pending.

use std::task::Waker;

use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::host::current::{self, Entered};
use crate::host::launch::Launch;
use crate::host::launched::Launched;
use crate::host::{recording, request};
use crate::kernel::{Job, Join, Polled, Share, ThinRoot, always_promotes, running};
use crate::observe::default_observers;
use crate::sys::{HAS_THREADS, SendIfThreaded};

pub(super) struct ThinLaunch<T> {
    root: ThinRoot,
    join: Join<T>,
    label: Label,
}

/// What has become of a thin launch.
pub(super) enum Became<T> {
    Thin(ThinLaunch<T>),
    /// Holds the claim on its value, which it has unless it was cancelled.
    Ended(Join<T>),
    Shared(Launch<T>),
}

/// Whether a launch that starts here would have no parent, `Scope` or observer, and inherit nothing.
#[inline]
pub(super) fn may_start() -> bool {
    HAS_THREADS
        && is_outside_of_launches()
        && !request::is_present()
        && !recording::is_on()
        && default_observers(false).is_empty()
        && !always_promotes()
}

#[inline]
fn is_outside_of_launches() -> bool {
    !running::is_in_tree() && current::address().is_none()
}

impl<T: SendIfThreaded + 'static> ThinLaunch<T> {
    /// Call this only if a launch [`may_start`] thin.
    #[inline]
    pub(super) fn new(job: Job<(), T>) -> Self {
        let label = job.label();
        let (root, join) = job.into_thin_root();
        Self { root, join, label }
    }
}

impl<T> ThinLaunch<T> {
    /// A shared launch that this returns must be polled at once.
    #[inline]
    pub(super) fn poll(self, executor: &Waker) -> Became<T> {
        if !is_outside_of_launches() {
            // The process that polls it must be able to wait for it.
            return Became::Shared(self.share(None));
        }
        match self.step(|root, share| root.poll(executor, share)) {
            Became::Thin(mut thin) if thin.root.has_defer() => {
                thin.root.skip_next_poll();
                Became::Shared(thin.share(None))
            }
            became => became,
        }
    }

    /// Drops the frames in place if it can. Otherwise returns a launch to abandon.
    pub(super) fn cancel(self) -> Option<Launch<T>> {
        let became = match is_outside_of_launches() {
            true => self.step(ThinRoot::try_cancel),
            false => Became::Thin(self),
        };
        let launch = match became {
            Became::Thin(thin) => thin.share(None),
            Became::Shared(launch) => launch,
            Became::Ended(_) => return None,
        };
        launch.launched().join_owner_here();
        Some(launch)
    }

    #[inline]
    fn step(mut self, step: impl FnOnce(&mut ThinRoot, Share<'_>) -> Polled) -> Became<T> {
        let mut promoted = None;
        let polled = step(&mut self.root, &mut || {
            let launched = Launched::for_thin_root(self.label.clone());
            let handle = launched.tree.shared_handle();
            promoted = Some((Entered::new(Some(launched.clone())), launched));
            handle
        });
        let launched = promoted.map(|(_entered, launched)| launched);
        match polled {
            Polled::Waiting => Became::Thin(self),
            Polled::Promoted => Became::Shared(self.share(launched)),
            Polled::Ended => {
                self.root.finish();
                Became::Ended(self.join)
            }
        }
    }

    #[cold]
    fn share(self, launched: Option<Arc<Launched>>) -> Launch<T> {
        let launched = launched.unwrap_or_else(|| Launched::for_thin_root(self.label));
        launched.receive(self.root);
        Launch::started(launched, self.join)
    }
}
