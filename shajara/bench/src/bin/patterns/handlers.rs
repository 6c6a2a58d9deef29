//! Async routines that plain async code polls, as a web framework polls its handlers.

use std::hint::black_box;
use std::time::Duration;

use shajara::prelude::*;
use tokio::task::JoinSet;

use crate::server::{Store, requests, serve};

/// An async routine that never waits, as a health check or a cache hit.
pub mod handler_ready {
    use super::*;
    requests!(640_000);

    #[routine]
    async fn routine(_store: Store) -> u64 {
        black_box(1)
    }

    async fn plain(_store: Store) -> u64 {
        black_box(1)
    }
}

/// An async routine with one lookup under a timeout, which suspends once.
pub mod handler_timeout {
    use super::*;
    requests!(128_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        timeout!(30s, store.look_up(1)).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        tokio::time::timeout(Duration::from_secs(30), store.look_up(1))
            .await
            .unwrap()
    }
}

/// A handler that calls another, which makes four lookups in turn under a timeout.
pub mod handler_steps {
    use super::*;
    requests!(32_000);

    async fn in_turn(store: Store) -> u64 {
        let mut value = 1;
        for _ in 0..4 {
            value = store.look_up(value).await;
        }
        value
    }

    #[routine]
    async fn routine(store: Store) -> u64 {
        service(store).await
    }

    #[routine]
    async fn service(store: Store) -> u64 {
        timeout!(30s, in_turn(store)).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        tokio::time::timeout(Duration::from_secs(30), in_turn(store))
            .await
            .unwrap()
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
    requests!(96_000);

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
}

/// Three async routines that await each other. The first binds the request's id, the second has a `defer!`,
/// and the third reads the id and makes one lookup.
pub mod handler_nested {
    use super::*;
    requests!(64_000);

    static REQUEST: ContextKey<u64> = ContextKey::new("request");
    tokio::task_local!(static TASK_REQUEST: u64);

    #[routine]
    async fn routine(store: Store) -> u64 {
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

    async fn plain(store: Store) -> u64 {
        TASK_REQUEST.scope(1, plain_service(store)).await
    }

    async fn plain_service(store: Store) -> u64 {
        let _guard = Guard;
        plain_repository(store).await
    }

    async fn plain_repository(store: Store) -> u64 {
        store.look_up(TASK_REQUEST.get()).await
    }
}

/// A request that looks eight keys up at once. The peer spawns a task for each, and so needs an `Arc`.
pub mod handler_fan_out {
    use std::sync::Arc;

    use super::*;
    requests!(32_000);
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
    use crate::server::spawn_look_up as plain;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        spawn!(move || store.look_up(1).await).await.unwrap()
    }
}

/// A request that asks two replicas, and takes the first answer.
pub mod handler_any {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        any!([1, 1], |key| store.try_look_up(key)).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        let attempts = [1, 1].map(|key| Box::pin(store.try_look_up(key)));
        futures::future::select_ok(attempts).await.unwrap().0
    }
}
