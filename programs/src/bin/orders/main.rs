//! An axum service whose cleanup finishes when a client hangs up, and at shutdown.
//!
//! `POST /orders/{item}` leases the item in the database, asks every supplier for its price, and
//! gives the lease back. `POST /plain/orders/{item}` is the same without shajara, for comparison.

mod plain;
mod shop;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use clap::Parser;
use shajara::prelude::*;
use shajara::{Scope, TimedOut};
use tokio::net::TcpListener;

use crate::shop::{AlreadyLeased, Shop};

/// Takes orders over HTTP, and finds the lowest price for each.
#[derive(Parser)]
struct Options {
    /// The address to listen on.
    #[arg(long, default_value = "127.0.0.1:3000")]
    listen: SocketAddr,
    /// The SQLite file, which is made if it is missing.
    #[arg(long, default_value = "orders.db")]
    database: PathBuf,
    /// How long an order waits for the suppliers.
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The suppliers' URLs. Each answers `GET <url>?item=<number>` with a whole number.
    #[arg(required = true)]
    suppliers: Vec<reqwest::Url>,
}

#[derive(Clone)]
struct App {
    shop: Arc<Shop>,
    requests: Scope,
}

#[shajara::main]
fn main() -> Result<()> {
    let options = Options::parse();
    let shop = Arc::new(Shop::open(&options).await?);
    defer!(shop.close().await);

    // SIGTERM cancels `main`. Cleanup runs in reverse, so every request has given its lease back
    // before the database closes.
    let requests = Scope::new();
    defer!(requests.cancel().await?);

    let app = App {
        shop: shop.clone(),
        requests: requests.clone(),
    };
    let router = Router::new()
        .route("/orders/{item}", post(order))
        .route("/plain/orders/{item}", post(plain::order))
        .with_state(app);
    let listener = TcpListener::bind(options.listen).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, router).await?)
}

/// When the client hangs up, axum drops this future. That cancels the launch, which cleans up.
async fn order(State(app): State<App>, Path(item): Path<u32>) -> (StatusCode, String) {
    match app.requests.launch(lowest_price(app.shop, item)).await {
        Ok(price) => (StatusCode::OK, format!("{price}\n")),
        Err(error) => explain(&error),
    }
}

#[routine]
fn lowest_price(shop: Arc<Shop>, item: u32) -> Result<u64> {
    // Without the shield, a cancellation could come after the insert and before its reply.
    let lease = shield!(shop.lease(item))?;
    defer!(shop.release(lease).await?);

    let prices = timeout!(shop.timeout, "suppliers", || {
        each!(&shop.suppliers, |supplier| shop.price(supplier, item).await)
    })?;
    Ok(prices.into_iter().min().ok_or("there are no suppliers")?)
}

fn explain(error: &ScopeError) -> (StatusCode, String) {
    let (status, why) = if error.is_canceled() {
        (StatusCode::SERVICE_UNAVAILABLE, "the shop is closing")
    } else if error.find::<AlreadyLeased>().is_some() {
        (StatusCode::CONFLICT, "another order holds this item")
    } else {
        // The report has every failure, a failed release included. It is not for the client.
        eprintln!("{error:?}");
        match error.find::<TimedOut>() {
            Some(_) => (StatusCode::GATEWAY_TIMEOUT, "a supplier is too slow"),
            None => (StatusCode::INTERNAL_SERVER_ERROR, "the order failed"),
        }
    };
    (status, format!("{why}\n"))
}
