//! The heap memory of a handler that waits under a timeout: `cargo run --release --bin handler_memory`.

use std::future::pending;
use std::time::Duration;

use bench::{CountingAlloc, live, set_counting};
use shajara::prelude::*;

#[global_allocator]
static ALLOC: CountingAlloc = CountingAlloc;

const REQUESTS: i64 = 10_000;

#[routine]
async fn routine() -> bool {
    timeout!(30s, pending::<()>()).is_ok()
}

async fn plain() -> bool {
    let limit = Duration::from_secs(30);
    tokio::time::timeout(limit, pending::<()>()).await.is_ok()
}

/// Boxes each future, as axum does, and polls it once.
async fn bytes_of<F: Future>(handler: fn() -> F) -> i64 {
    let mut requests = Vec::with_capacity(REQUESTS as usize);
    let (before, _) = live();
    for _ in 0..REQUESTS {
        let mut request = Box::pin(handler());
        assert!(futures::poll!(request.as_mut()).is_pending());
        requests.push(request);
    }
    (live().0 - before) / REQUESTS
}

fn main() {
    set_counting(true);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().build().unwrap().block_on(async {
        println!("An `async fn`: {} B", bytes_of(plain).await);
        println!("An async routine: {} B", bytes_of(routine).await);
    });
}
