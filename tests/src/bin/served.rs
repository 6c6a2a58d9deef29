//! A program whose `main` is tokio's, for the tests of `SHAJARA_RECORD`.

use futures_lite::future::poll_once;
use shajara::Scope;
use shajara::prelude::*;

#[routine]
async fn handle() -> Result<(), &'static str> {
    Err("no such item")
}

#[tokio::main]
async fn main() {
    let requests = Scope::new();
    let request = requests.launch(work!("request", || _ = handle().await));
    request.await.expect("the request handles its error");
    // Its cleanup goes on after `main` has returned.
    poll_once(shajara::launch(work!("dropped", || {
        defer!(sleep!(50ms));
        sleep!(60min);
    })))
    .await;
}
