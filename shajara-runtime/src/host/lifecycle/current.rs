//! The launch that this thread is working for, and the launches around it.

use std::cell::RefCell;
use std::iter;
use std::mem::ManuallyDrop;

use super::ambient::Ambient;
use super::launched::Launched;
use super::owner::Ending;
use crate::base::sync::Arc;
use crate::kernel::running;
use crate::ops;

thread_local! {
    /// Has no destructor, so that the destructors of other thread-locals can poll and drop launches.
    static LAUNCH: ManuallyDrop<RefCell<Option<Arc<Launched>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Makes a launch, or none, this thread's until the guard is dropped.
pub(crate) struct EnteredLaunch(Option<Arc<Launched>>);

impl EnteredLaunch {
    #[inline]
    pub(crate) fn new(launch: Option<Arc<Launched>>) -> Self {
        // A thin launch enters itself when it is promoted, which must not come in between.
        running::promote();
        Self(LAUNCH.with(|current| current.replace(launch)))
    }
}

impl Drop for EnteredLaunch {
    #[inline]
    fn drop(&mut self) {
        let _left = LAUNCH.with(|current| current.replace(self.0.take()));
    }
}

#[inline]
pub(crate) fn enter<R>(launch: Arc<Launched>, work: impl FnOnce() -> R) -> R {
    let _entered = EnteredLaunch::new(Some(launch));
    work()
}

#[inline]
pub(crate) fn launch() -> Option<Arc<Launched>> {
    running::promote();
    LAUNCH.with(|current| current.borrow().clone())
}

/// Tells this thread's launch from any other that is alive.
#[inline]
pub(crate) fn address() -> Option<usize> {
    running::promote();
    LAUNCH.with(|current| Some(Arc::as_ptr(current.borrow().as_ref()?).addr()))
}

/// This thread's launch, the launch that it began inside, and so on outward.
pub(crate) fn lineage() -> impl Iterator<Item = Arc<Launched>> {
    iter::successors(launch(), |launch| launch.outer())
}

/// The launches that cannot end before the calling code has, which must therefore not wait for them.
pub(super) fn enclosing() -> Vec<Arc<Launched>> {
    let mut found: Vec<Arc<Launched>> = Vec::new();
    let mut next = Vec::from_iter(launch().into_iter().chain(Ambient::launch_around_run()));
    while let Some(launch) = next.pop() {
        if !found.iter().any(|known| Arc::ptr_eq(known, &launch)) {
            next.extend(launch.outer().into_iter().chain(launch.awaiter()));
            found.push(launch);
        }
    }
    found
}

/// Returns the end of a run, or of the program, that is waiting for the calling code, and whether that
/// code is about to be stopped.
pub(crate) fn ending() -> Option<(Arc<Ending>, bool)> {
    let (ending, is_canceled) = lineage().find_map(|launch| launch.ending())?;
    Some((ending, is_canceled && ops::cleanup_depth() == 0))
}
