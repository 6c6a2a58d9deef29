//! The order as a plain `async fn`. It is here to be compared, not copied.
//!
//! It gives the lease back after a success and an error. But after a hang-up, a missed deadline or a
//! shutdown, the future is dropped at an `.await`, and the item stays leased for ever.

use std::sync::Arc;

use axum::extract::{Path, State};
use futures_util::future::try_join_all;

use crate::error::Error;
use crate::shop::{Shop, lease, record};

pub async fn order(State(shop): State<Arc<Shop>>, Path(item): Path<u32>) -> Result<String, Error> {
    let connection = shop.database.acquire().await?;
    let lease = lease(connection, item).await?.ok_or(Error::Leased)?;
    let answer = buy(&shop, item).await;
    shop.release(lease).await?;
    answer
}

async fn buy(shop: &Shop, item: u32) -> Result<String, Error> {
    let quotes = try_join_all(shop.suppliers.iter().map(|it| shop.quote(it, item))).await?;
    let best = quotes.iter().min().expect("there is a supplier");
    let mut transaction = shop.database.begin().await?;
    record(&mut transaction, best, "plain").await?;
    shop.buy(best, "plain").await?;
    transaction.commit().await?;
    Ok(format!("{}\n", best.price))
}
