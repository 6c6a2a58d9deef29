//! Requests that fail, clean up, time out or are dropped.

use std::future::pending;
use std::io;
use std::time::Duration;

use shajara::prelude::*;
use tokio::sync::oneshot;

use crate::one_thread;
use crate::server::{Store, requests, serve};

const LIMIT: Duration = Duration::from_secs(30);

/// A handler whose lookup, under a timeout, finds nothing. It passes that error on with `?`.
pub mod handler_failing {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn find(store: Store) -> io::Result<u64> {
        Ok(timeout!(LIMIT, store.try_look_up(0))?)
    }

    async fn plain_find(store: Store) -> io::Result<u64> {
        tokio::time::timeout(LIMIT, store.try_look_up(0)).await?
    }

    async fn routine(store: Store) -> u64 {
        find(store).await.is_err().into()
    }

    async fn plain(store: Store) -> u64 {
        plain_find(store).await.is_err().into()
    }
}

/// One arm of `all!` fails while the other waits, and the handler falls back to a default.
pub mod arm_failing {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let both = all!(store.try_look_up(0), pending::<io::Result<u64>>());
        both.is_err().into()
    }

    async fn plain(store: Store) -> u64 {
        let both = futures::try_join!(store.try_look_up(0), pending::<io::Result<u64>>());
        both.is_err().into()
    }
}

/// A lookup that fails once, and is tried again with no delay.
pub mod second_try {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        let mut keys = 0..;
        retry!([Duration::ZERO], || store.try_look_up(keys.next().unwrap())).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        match store.try_look_up(0).await {
            Ok(value) => value,
            Err(_) => store.try_look_up(1).await.unwrap(),
        }
    }
}

/// A lookup that fails, and whose caller supplies a value in its place.
pub mod substitute {
    use super::*;
    requests!(32_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        guard!(|_| Ok(Some(1u64)), || resumable!(store.try_look_up(0))).unwrap()
    }

    async fn plain(store: Store) -> u64 {
        store.try_look_up(0).await.unwrap_or(1)
    }
}

/// One lookup, and another in a `defer!`. The peer's second one is lost if the request is dropped.
pub mod cleanup {
    use super::*;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        defer!(_ = store.look_up(0).await);
        store.look_up(1).await
    }

    async fn plain(store: Store) -> u64 {
        let value = store.look_up(1).await;
        store.look_up(0).await;
        value
    }
}

/// A lookup that a hang-up must not cut short.
pub mod shielded {
    use super::*;
    use crate::server::spawn_look_up as plain;
    requests!(64_000);

    #[routine]
    async fn routine(store: Store) -> u64 {
        shield!(store.look_up(1)).unwrap()
    }
}

/// Polls a request once, and drops it.
async fn start_and_drop(request: impl Future) {
    let mut request = Box::pin(request);
    assert!(futures::poll!(request.as_mut()).is_pending());
}

/// A client hangs up while its handler waits under a timeout.
pub mod hang_up {
    use super::*;
    pub const OPS: u64 = 64_000;

    #[routine]
    async fn routine(reply: oneshot::Receiver<u64>) -> u64 {
        timeout!(LIMIT, reply).unwrap_or(0)
    }

    async fn plain(reply: oneshot::Receiver<u64>) -> u64 {
        let reply = tokio::time::timeout(LIMIT, reply).await;
        reply.map_or(0, |reply| reply.unwrap_or(0))
    }

    pub(super) fn hang_up<F: Future>(handler: fn(oneshot::Receiver<u64>) -> F) -> u64 {
        one_thread(async {
            let mut dropped = 0;
            for _ in 0..OPS {
                let (_sender, reply) = oneshot::channel();
                start_and_drop(handler(reply)).await;
                dropped += 1;
            }
            dropped
        })
    }

    pub fn shajara() -> u64 {
        hang_up(routine)
    }

    pub fn peer() -> u64 {
        hang_up(plain)
    }
}

/// The same while the handler waits in `all!`.
pub mod hang_up_in_arms {
    pub use super::hang_up::OPS;
    use super::hang_up::hang_up;
    use super::*;

    #[routine]
    async fn routine(reply: oneshot::Receiver<u64>) -> u64 {
        timeout!(LIMIT, || all!(reply, pending::<()>())).map_or(0, |both| both.0)
    }

    async fn plain(reply: oneshot::Receiver<u64>) -> u64 {
        let both = async { futures::try_join!(reply, pending::<Result<(), _>>()) };
        let both = tokio::time::timeout(LIMIT, both).await;
        both.map_or(0, |both| both.map_or(0, |both| both.0))
    }

    pub fn shajara() -> u64 {
        hang_up(routine)
    }

    pub fn peer() -> u64 {
        hang_up(plain)
    }
}

/// A client hangs up, and the handler's cleanup makes a lookup. The peer spawns that from a `Drop`.
pub mod hang_up_with_cleanup {
    use super::*;
    pub const OPS: u64 = 32_000;

    async fn release(store: Store, done: oneshot::Sender<u64>) {
        done.send(store.look_up(1).await).unwrap();
    }

    #[routine]
    async fn routine(store: Store, done: oneshot::Sender<u64>) {
        defer!(release(store, done).await);
        pending().await
    }

    struct Guard(Option<(Store, oneshot::Sender<u64>)>);

    impl Drop for Guard {
        fn drop(&mut self) {
            let (store, done) = self.0.take().unwrap();
            tokio::spawn(release(store, done));
        }
    }

    async fn plain(store: Store, done: oneshot::Sender<u64>) {
        let _guard = Guard(Some((store, done)));
        pending().await
    }

    async fn hang_up<F: Future>(
        store: Store,
        handler: fn(Store, oneshot::Sender<u64>) -> F,
    ) -> u64 {
        let (done, released) = oneshot::channel();
        start_and_drop(handler(store, done)).await;
        released.await.unwrap()
    }

    pub fn shajara() -> u64 {
        serve(OPS, |store| hang_up(store, routine))
    }

    pub fn peer() -> u64 {
        serve(OPS, |store| hang_up(store, plain))
    }
}

/// Every request waits until its timeout expires.
pub mod timeouts_expire {
    use super::*;
    requests!(1_600);
    const SHORT: Duration = Duration::from_millis(1);

    #[routine]
    async fn routine(_store: Store) -> u64 {
        timeout!(SHORT, pending::<()>()).is_err().into()
    }

    async fn plain(_store: Store) -> u64 {
        let waited = tokio::time::timeout(SHORT, pending::<()>()).await;
        waited.is_err().into()
    }
}
