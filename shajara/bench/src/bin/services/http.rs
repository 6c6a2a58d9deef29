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

async fn plain_one(State(store): State<Store>) -> String {
    let price = tokio_timeout(TIMEOUT, store.look_up(21)).await;
    price.unwrap().unwrap().to_string()
}

#[routine]
async fn routine_one(State(store): State<Store>) -> String {
    timeout!(TIMEOUT, store.look_up(21)).unwrap().to_string()
}

async fn plain_two(State(store): State<Store>) -> String {
    let both = futures::future::try_join(store.look_up(20), store.look_up(1));
    let (price, tax) = tokio_timeout(TIMEOUT, both).await.unwrap().unwrap();
    (price + tax).to_string()
}

#[routine]
async fn routine_two(State(store): State<Store>) -> String {
    let both = timeout!(TIMEOUT, || all!(store.look_up(20), store.look_up(1)));
    let (price, tax) = both.unwrap();
    (price + tax).to_string()
}

pub fn one_lookup(side: Side, requests: u32) -> Sample {
    measure(side.pick(get(plain_one), get(routine_one)), requests)
}

pub fn two_lookups(side: Side, requests: u32) -> Sample {
    measure(side.pick(get(plain_two), get(routine_two)), requests)
}

/// Any layer costs axum an allocation or two, so the peer has one that does nothing.
pub fn under_a_layer(side: Side, requests: u32) -> Sample {
    let plain = get(plain_one).layer(());
    let owned = get(routine_one).layer(Scope::new().layer());
    measure(side.pick(plain, owned), requests)
}

/// The peer is the same handler with recording off. The recording is full from its first few thousand
/// requests on, as a service's is.
pub fn recorded(side: Side, requests: u32) -> Sample {
    if let Side::Shajara = side {
        shajara::start_recording(4 << 20);
    }
    let sample = measure(get(routine_one), requests);
    shajara::stop_recording();
    sample
}

fn measure(handler: MethodRouter<Store>, requests: u32) -> Sample {
    let serve = async |Port { listener, stop }| {
        let router = Router::new()
            .route("/price", handler)
            .with_state(Store::start());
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
