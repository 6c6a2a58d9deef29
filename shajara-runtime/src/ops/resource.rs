//! `resource!`: a daemon that hands out one value, and then waits to be released (rule 12).

use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use super::promise::{Promise, PromiseError, Rejecter, Settle, promise};
use super::timer::{Timer, timer};
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::{RawFailure, ScopeError, StopReason, TimedOut};
use crate::kernel::{AbortHandle, Cx, Job, JoinHandle, Spawn, Start};

/// The handle through which the closure of a `resource!` provides its value.
pub struct Provider<V>(Settle<V>, TimeoutGuard);

/// A resource's timeout, which is also the waker of its timer. Holds `None` once the timeout has
/// been disarmed or has fired.
#[derive(Default)]
pub struct ResourceTimeout(Mutex<Option<(Timer, Rejecter, AbortHandle)>>);

impl ResourceTimeout {
    fn take(&self) -> Option<(Timer, Rejecter, AbortHandle)> {
        self.0.lock().take()
    }
}

impl Wake for ResourceTimeout {
    fn wake(self: Arc<Self>) {
        if let Some((_timer, promise, daemon)) = self.take()
            && promise.fail(TimedOut)
        {
            daemon.cancel();
        }
    }
}

/// Disarms the timeout when the resource ends without providing a value.
struct TimeoutGuard(Arc<ResourceTimeout>);

impl Drop for TimeoutGuard {
    fn drop(&mut self) {
        self.0.take();
    }
}

impl<V> Provider<V> {
    /// Hands out the value, and waits until the resource is released.
    ///
    /// Release is a cancellation, so this never returns: the closure's `defer!`s run instead.
    pub async fn provide(&self, value: V) -> ! {
        self.0.settle(value);
        self.1.0.take();
        match pending::<std::convert::Infallible>().await {}
    }
}

/// A future of the value of a `resource!`.
///
/// It gives an error if the resource ends without providing a value, or if its `timeout` expires
/// first. An expired timeout cancels the resource, whether or not anyone awaits it. A resource that
/// fails, before or after it provides, fails its scope like any process. Dropping this future does
/// not release the resource: the end of its scope does.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let pool = resource!(timeout = 5s, |provider| {
///     sleep!(60min);
///     provider.provide("pool").await
/// });
/// assert!(pool.await.unwrap_err().is_timeout());
/// # Ok(())
/// # })).unwrap();
/// ```
#[must_use = "the resource has been started, and its value comes from awaiting this"]
pub struct Resource<V> {
    promise: Promise<V>,
    label: Label,
}

/// Implements the first half of `resource!`: makes the provider that the closure captures, and the
/// state to pass to [`resource`].
pub fn provider<V>(cx: Cx<'_>) -> (Provider<V>, (Promise<V>, Arc<ResourceTimeout>)) {
    let ((settle, promise), timeout) = (promise(cx), Arc::<ResourceTimeout>::default());
    let provider = Provider(settle, TimeoutGuard(timeout.clone()));
    (provider, (promise, timeout))
}

/// Implements the second half of `resource!`: starts the daemon.
pub fn resource<'env, W: 'env, T: 'env, V>(
    cx: Cx<'env>,
    limit: Option<Duration>,
    (promise, timeout): (Promise<V>, Arc<ResourceTimeout>),
    job: Job<W, T>,
) -> Spawn<W, T, AsResource<V>> {
    let (timer, label) = (limit.map(|limit| timer(cx, limit)), job.label());
    let start = AsResource(Resource { promise, label }, timeout, timer);
    Spawn::new(cx, job, start)
}

/// Starts a daemon, sets its timeout, and returns its [`Resource`].
pub struct AsResource<V>(Resource<V>, Arc<ResourceTimeout>, Option<Timer>);

impl<T, V> Start<T> for AsResource<V> {
    type Handle = Resource<V>;
    const DAEMON: bool = true;

    fn started(self, daemon: JoinHandle<T>) -> Resource<V> {
        let Self(resource, timeout, timer) = self;
        if let Some(timer) = timer {
            let waker = Waker::from(timeout.clone());
            let (is_pending, promise) = (timer.notify(&waker), Rejecter::of(&resource.promise));
            *timeout.0.lock() = Some((timer, promise, daemon.abort_handle().clone()));
            if !is_pending {
                waker.wake();
            }
        }
        resource
    }
}

impl<V> Future for Resource<V> {
    type Output = Result<V, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { promise, label } = self.get_mut();
        let explain = |error: PromiseError| match error.find::<TimedOut>() {
            Some(_) => {
                let reason = StopReason::TimedOut {
                    foreign_wait: false,
                };
                ScopeError::new(label.clone(), reason, Vec::new())
            }
            None => {
                let failure = RawFailure::error("the resource ended without providing a value");
                ScopeError::of(label.clone(), failure)
            }
        };
        Pin::new(promise).poll(context).map_err(explain)
    }
}

opaque_debug!(Provider<T>);

impl<V> fmt::Debug for Resource<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.label.name()).finish()
    }
}
