//! A server with no sockets, which calls a handler as a web framework does.

use std::hint::black_box;
use std::io;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::one_thread;

/// Another task that answers at once, as a database's connection would. Waiting for it keeps the waker.
#[derive(Clone)]
pub struct Store(mpsc::UnboundedSender<(u64, oneshot::Sender<u64>)>);

impl Store {
    pub async fn look_up(&self, key: u64) -> u64 {
        let (reply, value) = oneshot::channel();
        self.0.send((key, reply)).unwrap();
        value.await.unwrap()
    }

    /// Fails for the key 0.
    pub async fn try_look_up(&self, key: u64) -> io::Result<u64> {
        match self.look_up(key).await {
            0 => Err(io::ErrorKind::NotFound.into()),
            value => Ok(value),
        }
    }
}

/// A handler that makes its one lookup in a task of its own.
pub async fn spawn_look_up(store: Store) -> u64 {
    let task = tokio::spawn(async move { store.look_up(1).await });
    task.await.unwrap()
}

/// Thirty-two connections, each a tokio task that calls `handler` for one request after another.
pub fn serve<F: Future<Output = u64> + Send + 'static>(
    requests: u64,
    handler: fn(Store) -> F,
) -> u64 {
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

/// Makes the two sides of a workload from its handlers, `routine` and `plain`. An operation is a request.
macro_rules! requests {
    ($count:literal) => {
        pub const OPS: u64 = $count;

        pub fn shajara() -> u64 {
            $crate::server::serve(OPS, routine)
        }

        pub fn peer() -> u64 {
            $crate::server::serve(OPS, plain)
        }
    };
}

pub(crate) use requests;
