//! An axum handler that asks another task for one or two values, under a timeout.
//!
//! The other task stands for a database's connection, and answers at once. So a request is as cheap
//! as one that waits can be, and the cost of a launch shows as much as it can.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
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
    measure(side, plain, structured, requests)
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
    measure(side, plain, structured, requests)
}

fn measure<F, R>(
    side: Side,
    plain: fn(Store) -> F,
    structured: fn(Store) -> R,
    requests: u32,
) -> Sample
where
    F: Future<Output = Result<u32>> + Send + 'static,
    R: Routine<Output = Result<u32>> + Send + 'static,
{
    let plain = move |State(store)| async move { plain(store).await.unwrap().to_string() };
    let launching = move |State((store, scope)): State<(Store, Scope)>| async move {
        scope.launch(structured(store)).await.unwrap().to_string()
    };
    let serve = async |Port { listener, stop }| {
        let store = Store::start();
        let handler = match side {
            Side::Peer => get(plain).with_state(store),
            Side::Shajara => get(launching).with_state((store, Scope::new())),
        };
        let listener = TcpListener::from_std(listener).unwrap();
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        tokio::spawn(axum::serve(listener, Router::new().route("/price", handler)).into_future());
        let _ = stop.await;
    };
    load::measure(
        |port| load::runtime().block_on(serve(port)),
        &EXCHANGE,
        requests,
    )
}
