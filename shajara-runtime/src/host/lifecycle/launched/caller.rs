//! The launches that the calling code is inside.

use std::any::Any;
use std::iter;

use super::Launched;
use crate::base::sync::Arc;
use crate::host::lifecycle::current;
use crate::host::lifecycle::owner::{Ending, OwnedLaunch};
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::ops;

impl Launched {
    /// Returns the launch behind an owner's view of it.
    #[inline]
    pub(super) fn of(owned: Arc<dyn OwnedLaunch>) -> Arc<Self> {
        let any: Arc<dyn Any + Send + Sync> = owned;
        any.downcast().expect("no other type is an `OwnedLaunch`")
    }

    #[inline]
    pub(super) fn current() -> Option<Arc<Self>> {
        current::launch().map(Self::of)
    }

    /// This thread's launch, the launch that it began inside, and so on outward.
    pub(super) fn lineage() -> impl Iterator<Item = Arc<Self>> {
        iter::successors(Self::current(), |it| it.state.lock().links.outer.clone())
    }

    /// The launches that cannot end before the calling code has, which must therefore not wait for them.
    pub(crate) fn enclosing() -> Vec<Arc<Self>> {
        let enclosing = current::enclosing(Ambient::launch_around_run());
        enclosing.into_iter().map(Self::of).collect()
    }

    /// Returns the end of a run, or of the program, that is waiting for the calling code, and whether that
    /// code is about to be stopped.
    pub(crate) fn ending_of_caller() -> Option<(Arc<Ending>, bool)> {
        let (ending, is_canceled) = Self::lineage().find_map(|launch| launch.ending())?;
        Some((ending, is_canceled && ops::cleanup_depth() == 0))
    }

    /// Returns the end that is waiting for this launch, and whether the launch has been cancelled.
    fn ending(&self) -> Option<(Arc<Ending>, bool)> {
        let state = self.state.lock();
        let (ending, _) = (state.links.endings.last()).filter(|_| !state.is_live_daemon())?;
        Some((ending.clone(), state.stop().is_some()))
    }
}
