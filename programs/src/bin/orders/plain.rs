//! The same handler as a plain `async fn`. It is here to be compared, not copied.
//!
//! It gives the lease back after a success, an error and a timeout. But when the client hangs up or
//! the server stops, the future is dropped at an `.await`, and the item stays leased for ever.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use futures_util::future::try_join_all;
use shajara::BoxError;

use crate::App;
use crate::shop::Shop;

pub async fn order(State(app): State<App>, Path(item): Path<u32>) -> (StatusCode, String) {
    match lowest_price(&app.shop, item).await {
        Ok(price) => (StatusCode::OK, format!("{price}\n")),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
    }
}

async fn lowest_price(shop: &Shop, item: u32) -> Result<u64, BoxError> {
    let lease = shop.lease(item).await?;
    let asks = shop
        .suppliers
        .iter()
        .map(|supplier| shop.price(supplier, item));
    let prices = tokio::time::timeout(shop.timeout, try_join_all(asks)).await;
    shop.release(lease).await?;
    Ok(prices??.into_iter().min().ok_or("there are no suppliers")?)
}
