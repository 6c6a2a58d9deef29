//! The launch that this thread is working for, and the launches around it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::owner::OwnedLaunch;
use crate::base::sync::Arc;
use crate::kernel::running;

thread_local! {
    /// Has no destructor, so that the destructors of other thread-locals can poll and drop launches.
    static LAUNCH: ManuallyDrop<RefCell<Option<Arc<dyn OwnedLaunch>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Makes a launch, or none, this thread's until the guard is dropped.
pub(crate) struct EnteredLaunch(Option<Arc<dyn OwnedLaunch>>);

impl EnteredLaunch {
    #[inline]
    pub(crate) fn new(launch: Option<Arc<dyn OwnedLaunch>>) -> Self {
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
pub(crate) fn enter<R>(launch: Arc<dyn OwnedLaunch>, work: impl FnOnce() -> R) -> R {
    let _entered = EnteredLaunch::new(Some(launch));
    work()
}

#[inline]
pub(crate) fn launch() -> Option<Arc<dyn OwnedLaunch>> {
    running::promote();
    LAUNCH.with(|current| current.borrow().clone())
}

/// Tells this thread's launch from any other that is alive.
#[inline]
pub(crate) fn address() -> Option<usize> {
    running::promote();
    LAUNCH.with(|current| Some(Arc::as_ptr(current.borrow().as_ref()?).addr()))
}

/// The launches that cannot end before the calling code has, which must therefore not wait for them.
/// `around_run` is the launch whose `blocking!` closure has called this thread's run.
pub(super) fn enclosing(around_run: Option<Arc<dyn OwnedLaunch>>) -> Vec<Arc<dyn OwnedLaunch>> {
    let mut found: Vec<Arc<dyn OwnedLaunch>> = Vec::new();
    let mut next = Vec::from_iter(launch().into_iter().chain(around_run));
    while let Some(launch) = next.pop() {
        if !found.iter().any(|known| Arc::ptr_eq(known, &launch)) {
            next.extend(launch.waiters());
            found.push(launch);
        }
    }
    found
}
