//! `resource!`: a daemon that hands out one value, and then waits to be released (rule 12).

use std::fmt;
use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::failure::{Ending, Fault};
use crate::handle::{Spawned, Switch, promise};
use crate::label::Label;
use crate::lower::Job;
use crate::raw::Cx;
use crate::time::timer;
use crate::{Promise, ScopeError, Settle, Timer};

/// What the closure of a `resource!` hands its value to.
pub struct Provider<V>(Settle<V>);

impl<V> Provider<V> {
    /// Hands out the value, and waits until the resource is released.
    ///
    /// Release is a cancellation, so this never returns: the closure's `defer!`s run instead.
    pub async fn provide(&self, value: V) -> ! {
        self.0.settle(value);
        match pending::<std::convert::Infallible>().await {}
    }
}

/// Awaits to the value of a `resource!`.
///
/// It gives an error if the resource ends without providing one, or if its `timeout` expires first,
/// which also cancels the resource. A resource that fails, before or after it provides, fails its
/// scope like any process. Dropping this does not release the resource: the end of its scope does.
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
    timer: Option<Timer>,
    daemon: Switch,
    label: Label,
}

/// The first half of `resource!`.
pub fn provider<V>(cx: Cx<'_>) -> (Provider<V>, Promise<V>) {
    let (settle, promise) = promise(cx);
    (Provider(settle), promise)
}

/// The second half of `resource!`.
pub fn resource<'env, W: 'env, T: 'env, V>(
    cx: Cx<'env>,
    timeout: Option<Duration>,
    promise: Promise<V>,
    job: Job<W, T>,
) -> Spawned<(W, T), Resource<V>> {
    let (timer, label) = (timeout.map(|timeout| timer(cx, timeout)), job.task.label());
    Spawned::new(Resource {
        promise,
        timer,
        daemon: Switch::daemon(job.task),
        label,
    })
}

impl<V> Future for Resource<V> {
    type Output = Result<V, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self {
            promise,
            timer,
            daemon,
            label,
        } = self.get_mut();
        if let Poll::Ready(provided) = Pin::new(promise).poll(context) {
            let unprovided = || Fault::error("the resource ended without providing a value");
            return Poll::Ready(provided.map_err(|_| ScopeError::of(label.clone(), unprovided())));
        }
        let Some(timer) = timer else {
            return Poll::Pending;
        };
        ready!(Pin::new(timer).poll(context));
        daemon.cancel();
        let ending = Ending::TimedOut {
            foreign_wait: false,
        };
        Poll::Ready(Err(ScopeError::new(label.clone(), ending, Vec::new())))
    }
}

impl<V> fmt::Debug for Provider<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider").finish_non_exhaustive()
    }
}

impl<V> fmt::Debug for Resource<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.label.name()).finish()
    }
}
