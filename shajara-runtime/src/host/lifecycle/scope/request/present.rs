//! The thread-local that holds the request.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::host::lifecycle::current;
use crate::host::lifecycle::launched::{Launched, ScopeEntry};
use crate::host::lifecycle::scope::ScopeLaunches;
use crate::host::lifecycle::scope_shared::ScopeShared;
use crate::host::lifecycle::thin::ThinMembership;
use crate::kernel::TreeOptions;
use crate::shared::{Hold, Phase};

thread_local! {
    static CURRENT: RefCell<Option<Request>> = const { RefCell::new(None) };
}

/// What the requests of one layer share.
pub(crate) struct Layered {
    /// Dropping the scope would cancel the requests' launches.
    pub(crate) scope: Arc<ScopeLaunches>,
    /// What was in force where the layer was made.
    pub(crate) options: Option<Box<TreeOptions>>,
    /// Gives each launch of a seeded run a seed of its own.
    pub(crate) seeded: AtomicUsize,
}

pub(crate) struct Request {
    layer: Arc<Layered>,
    /// Makes a drain wait for the request.
    hold: Option<Hold<Launched, Arc<ScopeShared>>>,
    /// Whether it began before the scope closed, so that a drain admits its launches.
    is_in_flight: bool,
    /// The launch that is polling the request. Any other is inside the request, and owns what it polls.
    polled_in: Option<usize>,
    /// Whether an async routine in it was cancelled, and has no output to give.
    pub(crate) is_abandoned: bool,
}

impl Request {
    pub(crate) fn begin(layer: &Arc<Layered>) -> Self {
        let hold = layer.scope.set.hold();
        Self {
            layer: layer.clone(),
            is_in_flight: hold.is_some(),
            hold,
            polled_in: None,
            is_abandoned: false,
        }
    }

    fn is_of(&self, scope: &ScopeLaunches) -> bool {
        std::ptr::eq(&*self.layer.scope, scope)
    }
}

/// Makes `request` this thread's for the duration of `poll`.
#[inline]
pub(crate) fn enter<R>(request: &mut Option<Request>, poll: impl FnOnce() -> R) -> R {
    struct EnteredRequest<'a>(&'a mut Option<Request>);

    impl EnteredRequest<'_> {
        #[inline]
        fn swap(&mut self) {
            let _ = CURRENT.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), self.0));
        }
    }

    impl Drop for EnteredRequest<'_> {
        #[inline]
        fn drop(&mut self) {
            self.swap();
        }
    }

    if let Some(request) = request {
        request.polled_in = current::address();
    }
    let mut entered = EnteredRequest(request);
    entered.swap();
    poll()
}

/// Reads the request, unless the calling code is inside one of its launches.
fn with<R>(read: impl FnOnce(&mut Request) -> R) -> Option<R> {
    with_any(|request| {
        if request.polled_in == current::address() {
            Some(read(request))
        } else {
            None
        }
    })?
}

fn with_any<R>(read: impl FnOnce(&mut Request) -> R) -> Option<R> {
    CURRENT
        .try_with(|current| current.borrow_mut().as_mut().map(read))
        .ok()?
}

#[inline]
pub(crate) fn is_present() -> bool {
    with_any(|_| ()).is_some()
}

/// Offers a launch to the scope of the request, if there is a request.
pub(crate) fn admit(launched: &Arc<Launched>) -> Option<Option<ScopeEntry>> {
    with(|request| {
        let phase = if request.is_in_flight {
            Phase::Draining
        } else {
            Phase::Open
        };
        request.layer.scope.set.admit(launched.clone(), phase)
    })
}

/// Gives the async routine that is defined at `site` a place among the thin launches of the request's scope,
/// if it can have one.
pub(crate) fn admit_thin(site: &'static Site) -> Option<ThinMembership> {
    with(|request| {
        let Layered { scope, options, .. } = &*request.layer;
        if options.as_ref().is_some_and(|it| !it.may_stay_thin()) {
            return None;
        }
        Some(scope.thin.vacancy()?.admit(site))
    })?
}

/// What a launch inherits from the request's layer.
pub(crate) fn options() -> Option<Box<TreeOptions>> {
    with(|request| {
        let Layered {
            options, seeded, ..
        } = &*request.layer;
        let options = options.as_ref()?;
        let number = options.seed.map_or(0, |_| seeded.fetch_add(1, Relaxed));
        Some(Box::new(options.fork(number)))
    })?
}

/// Whether the calling code is inside a request that is in flight in `scope`.
pub(crate) fn is_in_flight(scope: &ScopeLaunches) -> bool {
    with_any(|request| request.is_in_flight && request.is_of(scope)).unwrap_or(false)
}

/// Says that the request, if it is `scope`'s, is about to wait on that scope.
pub(crate) fn stop_counting(scope: &ScopeLaunches) {
    let _hold = with_any(|request| {
        if request.is_of(scope) {
            request.hold.take()
        } else {
            None
        }
    });
}

/// Tells the layer to give up on the request. Returns whether there is one.
pub(crate) fn abandon() -> bool {
    with(|request| request.is_abandoned = true).is_some()
}
