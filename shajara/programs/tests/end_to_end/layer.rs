//! `Scope::layer` under axum and under bare hyper (rules 37, 38 and 40).

use std::convert::Infallible;
use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{FutureExt, StreamExt, stream};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use shajara::Scope;
use shajara::prelude::*;
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt, service_fn};

use crate::support::*;

static USER: ContextKey<&str> = ContextKey::new("user");

/// Pauses in its work, and again in its cleanup.
#[routine]
async fn slow(State(probe): State<Probe>) -> &'static str {
    defer!(probe.pause("cleanup").await);
    probe.pause("work").await;
    "done"
}

/// Pauses between its two items, and again in its cleanup.
#[routine(yields = &'static str)]
fn items(probe: Probe) {
    defer!(probe.pause("stream cleanup").await);
    emit!("one ");
    probe.pause("stream").await;
    emit!("two");
}

async fn streamed(State(probe): State<Probe>) -> Body {
    Body::from_stream(items(probe).into_stream())
}

/// A streamed body that knows its size, as one passed on from another server does.
struct KnownSize(Body);

impl HttpBody for KnownSize {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact("one two".len() as u64)
    }
}

async fn sized(probe: State<Probe>) -> Body {
    Body::new(KnownSize(streamed(probe).await))
}

#[routine]
async fn peeked(State(probe): State<Probe>) -> Body {
    let mut items = items(probe).into_stream();
    let first = items.next().await;
    Body::from_stream(stream::iter(first).chain(items))
}

/// Launches nothing until it is resumed.
async fn late(State(probe): State<Probe>) -> Body {
    probe.pause("plain").await;
    let first = shajara::launch(work!(|| Ok("launch "))).await;
    let rest = flow!(|| emit!("stream")).into_stream();
    Body::from_stream(stream::iter([first]).chain(rest))
}

#[routine]
async fn user() -> &'static str {
    lookup!(USER).unwrap_or("nobody")
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Teapot(#[from] ScopeError);

impl IntoResponse for Teapot {
    fn into_response(self) -> Response {
        let why = match self.0.failures().first() {
            Some(failure) => failure.error().to_string(),
            None => String::from("cancelled"),
        };
        (StatusCode::IM_A_TEAPOT, why).into_response()
    }
}

#[routine]
async fn converts(State(probe): State<Probe>) -> Result<(), Teapot> {
    spawn!(move || -> Result<()> {
        probe.pause("child").await;
        Err("the child failed".into())
    });
    pending().await
}

#[routine]
async fn log_in(State(probe): State<Probe>, request: Request, next: Next) -> Response {
    bind!(USER, "ada");
    defer!(probe.note("middleware cleanup"));
    next.run(request).await
}

fn router(requests: &Scope, probe: &Probe) -> Router {
    let routes = Router::new()
        .route("/slow", get(slow))
        .route("/streamed", get(streamed))
        .route("/sized", get(sized))
        .route("/peeked", get(peeked))
        .route("/late", get(late))
        .route("/user", get(user))
        .route("/converts", get(converts))
        .route("/plain", get(async || "plain"));
    let logged_in = routes
        .clone()
        .layer(from_fn_with_state(probe.clone(), log_in));
    let routes = routes.nest("/ada", logged_in);
    routes.layer(requests.layer()).with_state(probe.clone())
}

#[routine]
fn start() -> Result<(Scope, Probe, String)> {
    let (requests, probe) = (Scope::new(), Probe::default());
    let url = serve(router(&requests, &probe)).await?;
    Ok((requests, probe, url))
}

/// Gives the status and the body. Dropping the future hangs up.
async fn fetch(url: String) -> reqwest::Result<String> {
    let response = client().get(url).timeout(PATIENCE).send().await?;
    let status = response.status().as_u16();
    Ok(format!("{status} {}", response.text().await?))
}

/// Checks that `end` waits for a cleanup that has paused, and no longer.
#[routine]
fn waits_for(probe: &Probe, end: impl Future<Output = Result<(), ScopeError>>) -> Result<()> {
    let mut end = Box::pin(end);
    let has_waited = timeout!(20ms, &mut end).is_err_and(|error| error.is_timeout());
    probe.resume();
    assert!(has_waited);
    Ok(timeout!(PATIENCE, end)?)
}

#[shajara::test(real_clock)]
fn the_scope_owns_a_handler_or_a_stream_until_it_has_cleaned_up() -> Result<()> {
    for (path, work, cleanup) in [
        ("slow", "work", "cleanup"),
        ("streamed", "stream", "stream cleanup"),
        ("sized", "stream", "stream cleanup"),
        ("peeked", "stream", "stream cleanup"),
    ] {
        let (requests, probe, url) = start().await?;
        let client = spawn!(fetch(format!("{url}/{path}")));
        probe.expect(&[work]).await;
        let working = requests.len();
        client.cancel();
        probe.expect(&[cleanup]).await;
        let cleaning = requests.len();
        waits_for(&probe, requests.drain(PATIENCE)).await?;
        assert_eq!([working, cleaning, requests.len()], [1, 1, 0], "{path}");
    }
    Ok(())
}

#[shajara::test(real_clock)]
fn a_stream_that_the_handler_peeked_goes_on_as_the_body_through_a_drain() -> Result<()> {
    let (requests, probe, url) = start().await?;
    let client = spawn!(fetch(format!("{url}/ada/peeked")));
    probe.expect(&["middleware cleanup", "stream"]).await;
    let drained = requests.drain(PATIENCE);
    probe.resume();
    probe.expect(&["stream cleanup"]).await;
    waits_for(&probe, drained).await?;
    assert_eq!(client.await?, "200 one two");
    Ok(())
}

/// This is what a hang-up does between the handler's end and the first poll of the body.
#[shajara::test(real_clock)]
fn the_scope_owns_a_peeked_stream_whose_body_is_never_polled() -> Result<()> {
    let (requests, probe) = (Scope::new(), Probe::default());
    let request = Request::get("/peeked").body(Body::empty())?;
    let response = router(&requests, &probe).oneshot(request);
    tokio::spawn(response.map(drop)).await?;
    probe.expect(&["stream cleanup"]).await;
    let owned = requests.len();
    probe.resume();
    assert_eq!(owned, 1);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_drain_admits_the_launches_of_a_request_in_flight_and_refuses_others() -> Result<()> {
    let (requests, probe, url) = start().await?;
    let client = spawn!(fetch(format!("{url}/late")));
    probe.expect(&["plain"]).await;
    assert!(requests.is_empty());

    let drained = requests.drain(PATIENCE);
    assert_eq!(fetch(format!("{url}/slow")).await?, "503 ");
    assert_eq!(fetch(format!("{url}/converts")).await?, "418 cancelled");
    assert!(fetch(format!("{url}/streamed")).await.is_err());
    assert_eq!(fetch(format!("{url}/plain")).await?, "200 plain");
    waits_for(&probe, drained).await?;
    assert_eq!(client.await?, "200 launch stream");
    probe.expect(&[]).await;
    Ok(())
}

#[shajara::test(real_clock)]
fn a_cancelled_handler_gives_503_after_its_cleanup_and_the_server_stays_up() -> Result<()> {
    for path in ["slow", "ada/slow"] {
        let (requests, probe, url) = start().await?;
        let client = spawn!(fetch(format!("{url}/{path}")));
        probe.expect(&["work"]).await;
        let drained = spawn!(requests.drain(Duration::from_millis(1)));
        probe.expect(&["cleanup"]).await;
        probe.resume();
        drained.await?;
        assert_eq!(client.await?, "503 ");
        assert_eq!(fetch(format!("{url}/user")).await?, "503 ");
        assert_eq!(fetch(format!("{url}/plain")).await?, "200 plain");
    }
    Ok(())
}

#[shajara::test(real_clock)]
fn a_cancelled_stream_breaks_its_body() -> Result<()> {
    for path in ["streamed", "peeked"] {
        let (requests, probe, url) = start().await?;
        let response = client().get(format!("{url}/{path}")).send().await?;
        probe.expect(&["stream"]).await;
        let canceled = requests.cancel();
        probe.expect(&["stream cleanup"]).await;
        waits_for(&probe, canceled).await?;
        assert!(timeout!(PATIENCE, || Ok(response.text().await.is_err()))?);
    }
    Ok(())
}

#[shajara::test(real_clock)]
fn a_childs_failure_or_a_cancellation_is_the_err_of_a_handler_that_converts_it() -> Result<()> {
    let (requests, probe, url) = start().await?;
    let client = spawn!(fetch(format!("{url}/converts")));
    probe.expect(&["child"]).await;
    probe.resume();
    assert_eq!(client.await?, "418 the child failed");

    let client = spawn!(fetch(format!("{url}/converts")));
    probe.expect(&["child"]).await;
    requests.cancel().await?;
    assert_eq!(client.await?, "418 cancelled");
    Ok(())
}

#[shajara::test(real_clock)]
fn a_handler_sees_the_bindings_of_its_middleware_or_else_of_its_scope() -> Result<()> {
    bind!(USER, "guest");
    let (_requests, _, url) = start().await?;
    assert_eq!(fetch(format!("{url}/ada/user")).await?, "200 ada");
    assert_eq!(fetch(format!("{url}/user")).await?, "200 guest");
    Ok(())
}

#[shajara::test(real_clock)]
fn after_a_hang_up_the_middleware_cleans_up_after_the_handler() -> Result<()> {
    let (requests, probe, url) = start().await?;
    let client = spawn!(fetch(format!("{url}/ada/slow")));
    probe.expect(&["work"]).await;
    assert_eq!(requests.len(), 1);
    client.cancel();
    probe.expect(&["cleanup"]).await;
    sleep!(20ms);
    probe.expect(&[]).await;
    waits_for(&probe, requests.drain(PATIENCE)).await?;
    probe.expect(&["middleware cleanup"]).await;
    Ok(())
}

#[shajara::test(real_clock)]
fn a_bare_hyper_service_works_under_the_layer() -> Result<()> {
    #[routine]
    async fn answer(probe: Probe, _: Request<Incoming>) -> Result<Response<String>, Infallible> {
        Ok(Response::new(slow(State(probe)).await.to_owned()))
    }

    let (requests, probe) = (Scope::new(), Probe::default());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let state = probe.clone();
    let service = service_fn(move |request| answer(state.clone(), request));
    let service = TowerToHyperService::new(requests.layer().layer(service));
    // In tasks, the requests have no owner but the layer.
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let http = hyper::server::conn::http1::Builder::new();
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    defer!(server.abort());

    let client = spawn!(fetch(url.clone()));
    probe.expect(&["work"]).await;
    probe.resume();
    probe.expect(&["cleanup"]).await;
    probe.resume();
    assert_eq!(client.await?, "200 done");

    let client = spawn!(fetch(url.clone()));
    probe.expect(&["work"]).await;
    client.cancel();
    probe.expect(&["cleanup"]).await;
    waits_for(&probe, requests.drain(PATIENCE)).await?;
    assert_eq!(fetch(url).await?, "503 ");
    Ok(())
}
