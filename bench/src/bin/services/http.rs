//! An axum handler that asks another task for one or two values, under a timeout.
//!
//! The other task stands for a database's connection, and answers at once. So a request is as cheap
//! as one that waits can be, and the cost of a launch shows as much as it can.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::{MethodRouter, get};
use axum::serve::ListenerExt;
use shajara::Scope;
use shajara::prelude::*;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout as tokio_timeout;

use crate::load::{self, Exchange, Port};
use crate::{Sample, Side};

const TIMEOUT: Duration = Duration::from_secs(60);
const EXCHANGE: Exchange = Exchange {
    request: b"GET /price HTTP/1.1\r\nHost: localhost\r\n\r\n",
    start: b"HTTP/1.1 200 ",
    end: b"\r\n\r\n42",
};

#[derive(Clone)]
struct Store(mpsc::UnboundedSender<(u32, oneshot::Sender<u32>)>);

impl Store {
    fn start() -> Self {
        let (store, mut queries) = mpsc::unbounded_channel::<(u32, oneshot::Sender<u32>)>();
        tokio::spawn(async move {
            while let Some((key, reply)) = queries.recv().await {
                let _ = reply.send(2 * key);
            }
        });
        Self(store)
    }

    async fn look_up(&self, key: u32) -> Result<u32> {
        let (reply, value) = oneshot::channel();
        self.0.send((key, reply))?;
        Ok(value.await?)
    }
}

pub fn one_lookup(side: Side, requests: u32) -> Sample {
    async fn plain(store: Store) -> Result<u32> {
        tokio_timeout(TIMEOUT, store.look_up(21)).await?
    }
    #[routine]
    fn structured(store: Store) -> Result<u32> {
        Ok(timeout!(TIMEOUT, store.look_up(21))?)
    }
    match side {
        Side::Peer => measure(
            get(async |State(store)| respond(plain(store).await)),
            |store| store,
            requests,
        ),
        Side::Shajara => measure(launching(structured), with_scope, requests),
    }
}

pub fn two_lookups(side: Side, requests: u32) -> Sample {
    async fn plain(store: Store) -> Result<u32> {
        let both = futures::future::try_join(store.look_up(20), store.look_up(1));
        let (price, tax) = tokio_timeout(TIMEOUT, both).await??;
        Ok(price + tax)
    }
    #[routine]
    fn structured(store: Store) -> Result<u32> {
        let (price, tax) = timeout!(TIMEOUT, || all!(store.look_up(20), store.look_up(1)))?;
        Ok(price + tax)
    }
    match side {
        Side::Peer => measure(
            get(async |State(store)| respond(plain(store).await)),
            |store| store,
            requests,
        ),
        Side::Shajara => measure(launching(structured), with_scope, requests),
    }
}

fn with_scope(store: Store) -> (Store, Scope) {
    (store, Scope::new())
}

fn launching<R>(routine: fn(Store) -> R) -> MethodRouter<(Store, Scope)>
where
    R: Routine<Output = Result<u32>> + Send + 'static,
{
    get(
        move |State((store, requests)): State<(Store, Scope)>| async move {
            respond(requests.launch(routine(store)).await)
        },
    )
}

fn respond(price: Result<u32, impl std::fmt::Debug>) -> String {
    price.unwrap().to_string()
}

fn measure<S: Clone + Send + Sync + 'static>(
    handler: MethodRouter<S>,
    state: fn(Store) -> S,
    requests: u32,
) -> Sample {
    let serve = async |Port { listener, stop }| {
        let router = Router::new()
            .route("/price", handler)
            .with_state(state(Store::start()));
        let listener = TcpListener::from_std(listener).unwrap();
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        let _ = stop.await;
    };
    load::measure(
        |port| load::runtime().block_on(serve(port)),
        &EXCHANGE,
        requests,
    )
}
