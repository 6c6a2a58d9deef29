//! Async routines that plain async code polls, as a web framework polls its handlers.

use std::hint::black_box;
use std::time::Duration;

use shajara::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::one_thread;

/// Another task that answers at once, as a database's connection would. Waiting for it keeps the waker.
#[derive(Clone)]
struct Store(mpsc::UnboundedSender<(u64, oneshot::Sender<u64>)>);

impl Store {
    async fn look_up(&self, key: u64) -> u64 {
        let (reply, value) = oneshot::channel();
        self.0.send((key, reply)).unwrap();
        value.await.unwrap()
    }
}

/// Thirty-two connections, each a tokio task that calls `handler` for one request after another.
fn serve<F: Future<Output = u64> + Send + 'static>(requests: u64, handler: fn(Store) -> F) -> u64 {
    one_thread(async {
        let (store, mut queries) = mpsc::unbounded_channel::<(u64, oneshot::Sender<u64>)>();
        tokio::spawn(async move {
            while let Some((key, reply)) = queries.recv().await {
                let _ = reply.send(key);
            }
        });
        let connection = |store: Store| async move {
            let mut total = 0;
            for _ in 0..requests / 32 {
                // axum boxes the future of every handler.
                total += black_box(Box::pin(handler(store.clone()))).await;
            }
            total
        };
        vec![Store(store); 32]
            .into_iter()
            .map(connection)
            .collect::<JoinSet<_>>()
            .join_all()
            .await
            .iter()
            .sum()
    })
}

/// An async routine that never waits, as a health check or a cache hit.
pub mod handler_ready {
    use super::*;
    pub const OPS: u64 = 640_000;

    #[routine]
    async fn routine(_store: Store) -> u64 {
        black_box(1)
    }

    async fn plain(_store: Store) -> u64 {
        black_box(1)
    }

    pub fn shajara() -> u64 {
        serve(OPS, routine)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain)
    }
}

/// An async routine with one lookup under a timeout, which suspends once.
pub mod handler_timeout {
    use super::*;
    pub const OPS: u64 = 128_000;

    #[routine]
    async fn routine(store: Store) -> u64 {
        timeout!(30s, store.look_up(1)).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        tokio::time::timeout(Duration::from_secs(30), store.look_up(1))
            .await
            .unwrap()
    }

    pub fn shajara() -> u64 {
        serve(OPS, routine)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain)
    }
}

/// The same while the program is recorded. The peer is that handler with recording off.
pub mod handler_recorded {
    use super::*;
    pub const OPS: u64 = handler_timeout::OPS;

    pub fn shajara() -> u64 {
        shajara::start_recording(4 << 20);
        let total = peer();
        shajara::stop_recording();
        total
    }

    pub fn peer() -> u64 {
        handler_timeout::shajara()
    }
}

/// Two lookups side by side, under a timeout.
pub mod handler_all {
    use super::*;
    pub const OPS: u64 = 96_000;

    async fn look_up(store: &Store, key: u64) -> Result<u64> {
        Ok(store.look_up(key).await)
    }

    #[routine]
    async fn routine(store: Store) -> u64 {
        let (price, tax) = timeout!(30s, || all!(look_up(&store, 1), look_up(&store, 0))).unwrap();
        price + tax
    }

    async fn plain(store: Store) -> u64 {
        let both = async { futures::try_join!(look_up(&store, 1), look_up(&store, 0)) };
        let (price, tax) = tokio::time::timeout(Duration::from_secs(30), both)
            .await
            .unwrap()
            .unwrap();
        price + tax
    }

    pub fn shajara() -> u64 {
        serve(OPS, routine)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain)
    }
}

/// Three async routines that await each other. The first binds the request's id, the second has a `defer!`,
/// and the third reads the id and makes one lookup.
pub mod handler_nested {
    use super::*;
    pub const OPS: u64 = 64_000;

    static REQUEST: ContextKey<u64> = ContextKey::new("request");
    tokio::task_local!(static TASK_REQUEST: u64);

    #[routine]
    async fn middleware(store: Store) -> u64 {
        bind!(REQUEST, 1);
        service(store).await
    }

    #[routine]
    async fn service(store: Store) -> u64 {
        defer!(_ = black_box(0));
        repository(store).await
    }

    #[routine]
    async fn repository(store: Store) -> u64 {
        store.look_up(lookup!(REQUEST).unwrap()).await
    }

    struct Guard;

    impl Drop for Guard {
        fn drop(&mut self) {
            black_box(0);
        }
    }

    async fn plain_middleware(store: Store) -> u64 {
        TASK_REQUEST.scope(1, plain_service(store)).await
    }

    async fn plain_service(store: Store) -> u64 {
        let _guard = Guard;
        plain_repository(store).await
    }

    async fn plain_repository(store: Store) -> u64 {
        store.look_up(TASK_REQUEST.get()).await
    }

    pub fn shajara() -> u64 {
        serve(OPS, middleware)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain_middleware)
    }
}

/// A request that looks eight keys up at once. The peer spawns a task for each, and so needs an `Arc`.
pub mod handler_fan_out {
    use std::sync::Arc;

    use super::*;
    pub const OPS: u64 = 32_000;
    const KEYS: [u64; 8] = [1, 0, 0, 0, 0, 0, 0, 0];

    #[routine]
    async fn routine(store: Store) -> u64 {
        each!(KEYS, |key| store.look_up(key)).unwrap().iter().sum()
    }

    async fn plain(store: Store) -> u64 {
        let store = Arc::new(store);
        let look_up = |key| {
            let store = store.clone();
            async move { store.look_up(key).await }
        };
        KEYS.map(look_up)
            .into_iter()
            .collect::<JoinSet<_>>()
            .join_all()
            .await
            .iter()
            .sum()
    }

    pub fn shajara() -> u64 {
        serve(OPS, routine)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain)
    }
}

/// A request that looks many keys up, 32 at a time.
pub mod each_lookups {
    use futures::{StreamExt, stream};

    use super::*;
    pub const OPS: u64 = 32 * KEYS;
    const KEYS: u64 = 4_000;

    #[routine]
    async fn routine(store: Store) -> u64 {
        let values = each!(0..KEYS, limit = 32, |_| store.look_up(1));
        values.unwrap().iter().sum()
    }

    async fn plain(store: Store) -> u64 {
        let lookups = stream::iter(0..KEYS).map(|_| store.look_up(1));
        lookups.buffered(32).collect::<Vec<_>>().await.iter().sum()
    }

    pub fn shajara() -> u64 {
        serve(32, routine)
    }

    pub fn peer() -> u64 {
        serve(32, plain)
    }
}

/// A request that spawns its lookup, and so needs a whole tree.
pub mod handler_spawning {
    use super::*;
    pub const OPS: u64 = 64_000;

    #[routine]
    async fn routine(store: Store) -> u64 {
        spawn!(move || store.look_up(1).await).await.unwrap()
    }

    async fn plain(store: Store) -> u64 {
        let task = tokio::spawn(async move { store.look_up(1).await });
        task.await.unwrap()
    }

    pub fn shajara() -> u64 {
        serve(OPS, routine)
    }

    pub fn peer() -> u64 {
        serve(OPS, plain)
    }
}

/// A handler that waits under a timeout for a reply that never comes.
pub mod waiting {
    use super::*;

    #[routine]
    pub async fn routine(reply: oneshot::Receiver<u64>) -> u64 {
        timeout!(30s, reply).unwrap_or(0)
    }

    pub async fn plain(reply: oneshot::Receiver<u64>) -> u64 {
        let reply = tokio::time::timeout(Duration::from_secs(30), reply).await;
        reply.map_or(0, |reply| reply.unwrap_or(0))
    }

    /// Starts a request, and returns it with the other end of its reply.
    pub async fn start<F: Future>(handler: fn(oneshot::Receiver<u64>) -> F) -> impl Sized {
        let (sender, reply) = oneshot::channel();
        let mut request = Box::pin(handler(reply));
        assert!(futures::poll!(request.as_mut()).is_pending());
        (request, sender)
    }
}

/// A client hangs up while its handler waits.
pub mod hang_up {
    use super::*;
    pub const OPS: u64 = 64_000;

    fn hang_up<F: Future>(handler: fn(oneshot::Receiver<u64>) -> F) -> u64 {
        one_thread(async {
            let mut dropped = 0;
            for _ in 0..OPS {
                drop(waiting::start(handler).await);
                dropped += 1;
            }
            dropped
        })
    }

    pub fn shajara() -> u64 {
        hang_up(waiting::routine)
    }

    pub fn peer() -> u64 {
        hang_up(waiting::plain)
    }
}
