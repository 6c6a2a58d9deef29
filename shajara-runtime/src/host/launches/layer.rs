//! `Scope::layer`: a tower layer that makes a `Scope` the owner of each request's launches (rule 40).

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use tower_layer::Layer;
use tower_service::Service;

use super::inherit::Inheritance;
use super::scope::Scope;
use crate::base::sync::Arc;
use crate::error::{BoxError, Canceled};
use crate::host::lifecycle::scope::request::{self, Layered, Request};

impl Scope {
    /// Returns a tower layer for HTTP services, such as axum's, tonic's and hyper's. It makes this scope
    /// the owner of every launch, async routine and flow's stream that a request or its response body
    /// polls. Those inherit the context, the clock and the grace period that are in force at this call.
    ///
    /// If the scope cancels or refuses an async routine whose output cannot say so, the response is
    /// `503 Service Unavailable`. Requests that launch nothing are not affected.
    ///
    /// It needs the feature `tower`.
    ///
    /// ```
    /// use shajara::Scope;
    /// use tower_layer::Layer;
    /// # let service = ();
    ///
    /// let requests = Scope::new();
    /// let service = requests.layer().layer(service);
    /// ```
    pub fn layer(&self) -> ScopeLayer {
        ScopeLayer(Arc::new(Layered {
            scope: self.launches().clone(),
            options: Inheritance::for_scope().into_options(),
            seeded: Default::default(),
        }))
    }
}

/// The layer of [`Scope::layer`].
#[derive(Clone, Debug)]
pub struct ScopeLayer(Arc<Layered>);

impl<S> Layer<S> for ScopeLayer {
    type Service = Scoped<S>;

    fn layer(&self, inner: S) -> Scoped<S> {
        let layer = self.0.clone();
        Scoped { inner, layer }
    }
}

/// A service under [`Scope::layer`].
#[derive(Clone, Debug)]
pub struct Scoped<S> {
    inner: S,
    layer: Arc<Layered>,
}

impl<S, R, B> Service<R> for Scoped<S>
where
    S: Service<R, Response = Response<B>>,
    B: Body,
{
    type Response = Response<ScopedBody<B>>;
    type Error = S::Error;
    type Future = ScopedFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: R) -> Self::Future {
        ScopedFuture {
            request: Some(Request::begin(&self.layer)),
            inner: Some(self.inner.call(request)),
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of a [`Scoped`] service.
    pub struct ScopedFuture<F> {
        #[pin]
        inner: Option<F>,
        request: Option<Request>,
    }
}

impl<F, B, E> Future for ScopedFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body,
{
    type Output = Result<Response<ScopedBody<B>>, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let inner =
            (this.inner.as_mut().as_pin_mut()).expect("a response was polled after its end");
        let poll = request::enter(this.request, || inner.poll(context));
        if poll.is_pending() && is_abandoned(this.request) {
            this.inner.set(None);
            *this.request = None;
            let mut response = Response::new(ScopedBody::default());
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
            return Poll::Ready(Ok(response));
        }
        let (response, request) = (ready!(poll), this.request.take());
        Poll::Ready(response.map(|response| {
            response.map(|body| ScopedBody {
                // A body of a known size may still be streamed, as one from another server is.
                request: request.filter(|_| !body.is_end_stream()),
                inner: Some(body),
            })
        }))
    }
}

fn is_abandoned(request: &Option<Request>) -> bool {
    request.as_ref().is_some_and(|request| request.is_abandoned)
}

pin_project_lite::pin_project! {
    /// The response body of a [`Scoped`] service. The request is in flight until this has ended.
    pub struct ScopedBody<B> {
        #[pin]
        inner: Option<B>,
        request: Option<Request>,
    }
}

impl<B: Body<Error: Into<BoxError>>> Body for ScopedBody<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let mut this = self.project();
        let Some(inner) = this.inner.as_mut().as_pin_mut() else {
            return Poll::Ready(None);
        };
        let poll = request::enter(this.request, || inner.poll_frame(context));
        if poll.is_pending() && is_abandoned(this.request) {
            this.inner.set(None);
            *this.request = None;
            return Poll::Ready(Some(Err(Canceled.into())));
        }
        let frame = ready!(poll);
        // A reader need not poll again once the body says that it has ended.
        let has_ended = frame.is_none()
            || this
                .inner
                .as_ref()
                .as_pin_ref()
                .is_some_and(|it| it.is_end_stream());
        this.request.take_if(|_| has_ended);
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.inner
            .as_ref()
            .map_or(SizeHint::with_exact(0), B::size_hint)
    }
}

impl<B> Default for ScopedBody<B> {
    fn default() -> Self {
        let (inner, request) = (None, None);
        Self { inner, request }
    }
}

impl fmt::Debug for Layered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scope.fmt(f)
    }
}

impl<F> fmt::Debug for ScopedFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedFuture").finish_non_exhaustive()
    }
}

impl<B> fmt::Debug for ScopedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedBody").finish_non_exhaustive()
    }
}
