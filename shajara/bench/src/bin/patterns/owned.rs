//! Work that a request starts beside itself, and owns. A tokio user spawns a task for each.

use futures::StreamExt;
use shajara::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::server::{Store, requests, spawn_look_up};

/// A heartbeat that runs for as long as one lookup does.
pub mod daemon {
    use std::future::pending;

    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        daemon!(pending::<()>());
        store.look_up(1).await
    }

    async fn plain(store: Store) -> u64 {
        let _heartbeat = AbortOnDropHandle::new(tokio::spawn(pending::<()>()));
        store.look_up(1).await
    }
}

/// A value that takes one lookup to open, and another to close when the request ends.
pub mod resource {
    use super::*;
    requests!(32_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let lease = resource!(move |provider| {
            let lease = store.look_up(1).await;
            defer!(_ = store.look_up(0).await);
            provider.provide(lease).await
        });
        lease.await.unwrap()
    }

    async fn plain(store: Store) -> u64 {
        let ((provider, lease), (in_use, released)) =
            (oneshot::channel(), oneshot::channel::<()>());
        let keeper = tokio::spawn(async move {
            provider.send(store.look_up(1).await).unwrap();
            let _ = released.await;
            store.look_up(0).await;
        });
        let lease = lease.await.unwrap();
        drop(in_use);
        keeper.await.unwrap();
        lease
    }
}

/// A request that gives foreign code a way to see that it has ended.
pub mod signalled {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let signal = cancel_signal!();
        store.look_up(1).await - u64::from(signal.is_set())
    }

    async fn plain(store: Store) -> u64 {
        let token = CancellationToken::new();
        let _guard = token.clone().drop_guard();
        store.look_up(1).await - u64::from(token.is_cancelled())
    }
}

/// How many values a producer looks up. Only the first is 1.
const VALUES: u64 = 4;

fn key(place: u64) -> u64 {
    (place == 0).into()
}

/// A task that sends its values through a channel.
fn spawn_producer(store: Store) -> mpsc::Receiver<u64> {
    let (to, from) = mpsc::channel(1);
    tokio::spawn(async move {
        for place in 0..VALUES {
            to.send(store.look_up(key(place)).await).await.unwrap();
        }
    });
    from
}

async fn read_producer(store: Store) -> u64 {
    let (mut from, mut total) = (spawn_producer(store), 0);
    while let Some(value) = from.recv().await {
        total += value;
    }
    total
}

/// A request that spawns a producer, and reads its channel.
pub mod handler_channel {
    use super::{read_producer as plain, *};
    requests!(32_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let ((to, from), mut total) = (channel!(1), 0);
        spawn!(move || for place in 0..VALUES {
            to.send(store.look_up(key(place)).await).await.unwrap();
        });
        while let Ok(value) = from.recv().await {
            total += value;
        }
        total
    }
}

#[routine(yields = u64)]
fn values(store: Store) {
    for place in 0..VALUES {
        emit!(store.look_up(key(place)).await);
    }
}

/// A request that reads the same values from a flow.
pub mod handler_flow {
    use super::*;
    requests!(32_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let total = consume!(values(store), |values| -> u64 {
            values.fold(0, async |sum, value| sum + value).await
        });
        total.unwrap()
    }

    async fn plain(store: Store) -> u64 {
        let values = async_stream::stream!(for place in 0..VALUES {
            yield store.look_up(key(place)).await;
        });
        values.fold(0, async |sum, value| sum + value).await
    }
}

/// Plain async code reads that flow, as it would a response's body.
pub mod streamed {
    use super::{read_producer as plain, *};
    requests!(32_000);

    async fn routine(store: Store) -> u64 {
        let values = values(store).into_stream();
        values
            .fold(0, async |sum, value| sum + value.unwrap())
            .await
    }
}

#[routine]
fn look_up(store: Store) -> Result<u64> {
    Ok(store.look_up(1).await)
}

/// Plain async code launches a routine, and awaits it.
pub mod launched {
    use super::{spawn_look_up as plain, *};
    requests!(64_000);

    async fn routine(store: Store) -> u64 {
        shajara::launch(look_up(store)).await.unwrap()
    }
}

/// The same with `start`, which runs the routine in the background.
pub mod started {
    use super::{spawn_look_up as plain, *};
    requests!(64_000);

    async fn routine(store: Store) -> u64 {
        shajara::start(look_up(store)).await.unwrap()
    }
}

async fn spawn_blocking(_store: Store) -> u64 {
    tokio::task::spawn_blocking(|| 1).await.unwrap()
}

/// A request that makes one blocking call, which returns at once.
pub mod blocking_call {
    use super::{spawn_blocking as plain, *};
    requests!(16_000);

    #[routine]
    async fn routine(_store: Store) -> u64 {
        blocking!(|| 1).unwrap()
    }
}

/// A request that sends one small computation to another core.
pub mod parallel_call {
    use super::{spawn_blocking as plain, *};
    requests!(16_000);

    #[routine]
    async fn routine(_store: Store) -> u64 {
        parallel!(|| 1).unwrap()
    }
}
