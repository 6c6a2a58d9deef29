//! The request that this thread is polling under a `Scope`'s layer, which owns the launches that are
//! first polled in it (rule 40). Without the feature `tower` there never is one.

#[cfg(not(feature = "tower"))]
pub(super) use self::absent::*;
#[cfg(feature = "tower")]
pub(super) use self::present::*;

#[cfg(feature = "tower")]
mod present {
    use std::cell::RefCell;

    use crate::base::sync::Arc;
    use crate::host::Scope;
    use crate::host::launched::Launched;
    use crate::host::scope_shard::{Common, Registration, Shard};

    thread_local! {
        static CURRENT: RefCell<Option<Request>> = const { RefCell::new(None) };
    }

    pub(in crate::host) struct Request {
        /// Dropping the scope would cancel the request's launches.
        _scope: Scope,
        shard: Arc<Shard>,
        /// Whether it began before the scope closed, so that a drain waits for it.
        is_in_flight: bool,
        /// Whether a launch of the request is being polled. What that polls belongs to its processes.
        is_hidden: bool,
        /// Whether an async routine in it was cancelled, and has no output to give.
        pub(in crate::host) is_abandoned: bool,
    }

    impl Request {
        pub(in crate::host) fn begin(scope: &Scope) -> Self {
            let shard = scope.shard().clone();
            Self {
                _scope: scope.clone(),
                is_in_flight: shard.begin_request(),
                shard,
                is_hidden: false,
                is_abandoned: false,
            }
        }
    }

    impl Drop for Request {
        fn drop(&mut self) {
            if self.is_in_flight {
                self.shard.end_request();
            }
        }
    }

    /// Makes `request` this thread's for the duration of `poll`.
    #[inline]
    pub(in crate::host) fn enter<R>(request: &mut Option<Request>, poll: impl FnOnce() -> R) -> R {
        struct Entered<'a>(&'a mut Option<Request>);

        impl Entered<'_> {
            #[inline]
            fn swap(&mut self) {
                let _ =
                    CURRENT.try_with(|current| std::mem::swap(&mut *current.borrow_mut(), self.0));
            }
        }

        impl Drop for Entered<'_> {
            #[inline]
            fn drop(&mut self) {
                self.swap();
            }
        }

        let mut entered = Entered(request);
        entered.swap();
        poll()
    }

    #[inline]
    pub(in crate::host) fn hide<R>(poll: impl FnOnce() -> R) -> R {
        struct Hidden(bool);

        impl Drop for Hidden {
            fn drop(&mut self) {
                self.0
                    .then(|| with_hidden(|request| request.is_hidden = false));
            }
        }

        let _hidden = Hidden(with(|request| request.is_hidden = true).is_some());
        poll()
    }

    fn with<R>(read: impl FnOnce(&mut Request) -> R) -> Option<R> {
        with_hidden(|request| (!request.is_hidden).then(|| read(request)))?
    }

    fn with_hidden<R>(read: impl FnOnce(&mut Request) -> R) -> Option<R> {
        CURRENT
            .try_with(|current| current.borrow_mut().as_mut().map(read))
            .ok()?
    }

    /// Offers a launch to the scope of the request, if there is a request.
    pub(in crate::host) fn admit(launched: &Arc<Launched>) -> Option<Option<Registration>> {
        with(|request| request.shard.admit(launched, request.is_in_flight))
    }

    /// The same, for a launch that has outlived its process in one of the request's launches.
    pub(in crate::host) fn take_over(launched: &Arc<Launched>) -> Option<Registration> {
        with_hidden(|request| request.shard.admit(launched, request.is_in_flight))?
    }

    /// Returns the shard of the request, if that is in flight in the scope that has `common`.
    pub(in crate::host) fn shard_in_flight(common: &Arc<Common>) -> Option<Arc<Shard>> {
        with(|it| {
            (it.is_in_flight && Arc::ptr_eq(&it.shard.common, common)).then(|| it.shard.clone())
        })?
    }

    /// Tells the layer to give up on the request. Returns whether there is one.
    pub(in crate::host) fn abandon() -> bool {
        with(|request| request.is_abandoned = true).is_some()
    }
}

#[cfg(not(feature = "tower"))]
mod absent {
    use crate::base::sync::Arc;
    use crate::host::launched::Launched;
    use crate::host::scope_shard::{Common, Registration, Shard};

    pub(in crate::host) fn hide<R>(poll: impl FnOnce() -> R) -> R {
        poll()
    }

    pub(in crate::host) fn admit(_: &Arc<Launched>) -> Option<Option<Registration>> {
        None
    }

    pub(in crate::host) fn take_over(_: &Arc<Launched>) -> Option<Registration> {
        None
    }

    pub(in crate::host) fn shard_in_flight(_: &Arc<Common>) -> Option<Arc<Shard>> {
        None
    }

    pub(in crate::host) fn abandon() -> bool {
        false
    }
}
