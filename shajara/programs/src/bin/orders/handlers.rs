//! An order in a transaction, a streamed reply and a WebSocket.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::response::Response;
use shajara::prelude::*;
use shajara::{Exit, Scope};

use crate::error::Error;
use crate::middleware::REQUEST_ID;
use crate::shop::{Shop, lease, record};

/// Buys the item from its cheapest supplier, and answers with the price.
#[routine]
pub async fn order(State(shop): State<Arc<Shop>>, Path(item): Path<u32>) -> Result<String, Error> {
    // The wait for a connection can be cancelled. The insert cannot, or its lease would leak.
    let connection = shop.database.acquire().await?;
    let lease = shield!(lease(connection, item))?.ok_or(Error::Leased)?;
    defer!(shop.release(lease).await?);

    let quotes = each!(&shop.suppliers, |supplier| shop.quote(supplier, item))?;
    let best = quotes.iter().min().expect("there is a supplier");
    let id = lookup!(REQUEST_ID).expect("the middleware has bound it");

    let mut transaction = shop.database.begin().await?;
    defer!(|exit| if exit == Exit::Done {
        transaction.commit().await?;
    } else {
        transaction.rollback().await?;
        timeout!(1min, shop.withdraw(best, &id))?;
    });
    record(&mut transaction, best, &id).await?;
    shop.buy(best, &id).await?;
    Ok(format!("{}\n", best.price))
}

/// Streams a line for each supplier, as soon as that has answered.
pub async fn quotes(State(shop): State<Arc<Shop>>, Path(item): Path<u32>) -> Body {
    Body::from_stream(quote_lines(shop, item).into_stream())
}

#[routine(yields = String)]
fn quote_lines(shop: Arc<Shop>, item: u32) -> Result<(), ScopeError> {
    each!(&shop.suppliers, |supplier| {
        match timeout!(shop.timeout, shop.quote(supplier, item)) {
            Ok(quote) => emit!(format!("{supplier} {}\n", quote.price)),
            Err(_) => emit!(format!("{supplier} gave no price\n")),
        }
    })?;
    Ok(())
}

/// Keeps orders from the item for as long as a WebSocket is open.
pub async fn hold(
    State(shop): State<Arc<Shop>>,
    Path(item): Path<u32>,
    Extension(sockets): Extension<Scope>,
    upgrade: WebSocketUpgrade,
) -> Response {
    // axum runs this callback in a task of its own, which no layer reaches.
    upgrade.on_upgrade(async move |socket| sockets.spawn(hold_while_open(shop, item, socket)))
}

#[routine]
fn hold_while_open(shop: Arc<Shop>, item: u32, mut socket: WebSocket) -> Result<()> {
    defer!({
        // The client may have gone, or may not be reading. Neither is the server's failure.
        let _ = timeout!(1s, socket.send(Message::Close(None)));
    });
    let connection = shop.database.acquire().await?;
    let Some(lease) = shield!(lease(connection, item))? else {
        return Ok(socket.send(Error::Leased.to_string().into()).await?);
    };
    defer!(shop.release(lease).await?);

    socket.send("held".into()).await?;
    while let Some(Ok(_)) = socket.recv().await {}
    Ok(())
}
