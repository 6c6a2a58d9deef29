//! `orders` leaves no lease behind, where the plain handler does.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::routing::get;
use rustix::process::Signal;
use shajara::prelude::*;
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::Child;

use crate::support::*;

/// The suppliers never answer for this item and those above it.
const SLOW: usize = 1_000_000;
/// They give no price for this one.
const UNPRICED: usize = 0;
const SUPPLIERS: usize = 2;
/// How many orders are in flight at a time. Each takes three sockets here, of perhaps 1,024.
const BATCH: usize = 50;

struct Shop {
    address: SocketAddr,
    database: SqlitePool,
    /// Each request that a supplier leaves unanswered holds a clone.
    unanswered: Arc<()>,
    _directory: tempfile::TempDir,
}

async fn price(
    State(unanswered): State<std::sync::Weak<()>>,
    Path(markup): Path<usize>,
    RawQuery(query): RawQuery,
) -> String {
    let item: usize = query.unwrap().trim_start_matches("item=").parse().unwrap();
    match item {
        UNPRICED => "sold out".into(),
        SLOW.. => {
            let _counted = unanswered.upgrade();
            std::future::pending().await
        }
        _ => (item + markup).to_string(),
    }
}

impl Shop {
    #[routine]
    fn start(timeout: &str) -> Result<(Child, Self)> {
        let (unanswered, directory) = (Arc::new(()), tempfile::tempdir()?);
        let router = Router::new().route("/{markup}", get(price));
        let suppliers = call!(serve(router.with_state(Arc::downgrade(&unanswered))))?;
        let file = directory.path().join("orders.db");
        let mut command = command(env!("CARGO_BIN_EXE_orders"));
        command
            .args(["--timeout", timeout, "--database"])
            .arg(&file);
        command.args([20, 10].map(|markup| format!("{suppliers}/{markup}")));
        let (program, address) = call!(start_server(&mut command))?;
        let options = SqliteConnectOptions::new()
            .filename(file)
            .busy_timeout(PATIENCE);
        let database = SqlitePool::connect_with(options).await?;
        Ok((
            program,
            Self {
                address,
                database,
                unanswered,
                _directory: directory,
            },
        ))
    }

    async fn leases(&self) -> usize {
        let count = sqlx::query_scalar("SELECT count(*) FROM leases");
        let count: u32 = count.fetch_one(&self.database).await.unwrap();
        count as usize
    }

    /// Waits until exactly that many orders are waiting for every supplier.
    #[routine]
    fn until_in_flight(&self, orders: usize) {
        let unanswered = async || Arc::strong_count(&self.unanswered) - 1;
        call!(until(orders * SUPPLIERS, unanswered));
    }

    /// Sends orders and reads no answers. Dropping a stream hangs up.
    #[routine]
    fn send(&self, route: &str, items: std::ops::Range<usize>) -> Result<Vec<TcpStream>> {
        let mut streams = Vec::new();
        for item in items {
            let mut stream = TcpStream::connect(self.address).await?;
            let request = format!("POST {route}/{item} HTTP/1.1\r\nHost: shop\r\n\r\n");
            stream.write_all(request.as_bytes()).await?;
            streams.push(stream);
        }
        Ok(streams)
    }

    async fn order(&self, client: &reqwest::Client, item: usize) -> Result<(u16, String)> {
        let url = format!("http://{}/orders/{item}", self.address);
        let response = client.post(url).send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    }
}

/// Hangs up on 1,000 orders, and then stops the program under load. Gives the leases that are left.
#[routine]
fn hang_up_and_stop(route: &str, leaks: bool) -> Result<usize> {
    let (program, shop) = call!(Shop::start("10min"))?;
    let mut leaked = 0;
    for first in (SLOW..SLOW + 1000).step_by(BATCH) {
        let clients = call!(shop.send(route, first..first + BATCH))?;
        call!(shop.until_in_flight(BATCH));
        assert_eq!(shop.leases().await, leaked + BATCH);
        drop(clients);
        call!(shop.until_in_flight(0));
        leaked += if leaks { BATCH } else { 0 };
        call!(until(leaked, async || shop.leases().await));
    }

    let _waiting = call!(shop.send(route, 2 * SLOW..2 * SLOW + BATCH))?;
    call!(shop.until_in_flight(BATCH));
    let (client, served) = (client(), Cell::new(0));
    let load = |item| {
        let (shop, client, served) = (&shop, &client, &served);
        async move {
            while let Ok((200, _)) = shop.order(client, item).await {
                served.set(served.get() + 1);
            }
        }
    };
    let (_, end) = timeout!(PATIENCE, || {
        all!(|| each!(1..=10, |item| load(item).await), || {
            call!(until(1, async || usize::from(served.get() >= 100)));
            stop(program, Signal::TERM).await
        })
    })?;
    assert_eq!(
        (shell_status(end.status), &*end.stderr),
        (Some(143), &b""[..])
    );
    Ok(shop.leases().await)
}

#[shajara::test(real_clock)]
fn hang_ups_and_sigterm_leave_no_lease_where_a_plain_handler_leaks_every_one() -> Result<()> {
    assert_eq!(branch!(hang_up_and_stop("/orders", false))?, 0);
    assert_eq!(
        branch!(hang_up_and_stop("/plain/orders", true))?,
        1000 + BATCH
    );
    Ok(())
}

/// These hang up while the inserts are queued or under way, which is what the shield is for.
#[shajara::test(real_clock)]
fn hanging_up_while_the_lease_is_being_taken_leaves_none() -> Result<()> {
    let (program, shop) = call!(Shop::start("10min"))?;
    let (client, nowhere) = (client(), format!("http://{}/", shop.address));
    let mut lock = shop.database.acquire().await?;
    sqlx::query("BEGIN IMMEDIATE").execute(&mut *lock).await?;
    let clients = call!(shop.send("/orders", SLOW..SLOW + 10))?;
    // The server takes connections in order, so an answer shows that it has seen what came before.
    client.get(&nowhere).send().await?;
    drop(clients);
    client.get(&nowhere).send().await?;
    sqlx::query("COMMIT").execute(&mut *lock).await?;
    let end = timeout!(PATIENCE, stop(program, Signal::TERM))?;
    assert_eq!(
        (shell_status(end.status), shop.leases().await),
        (Some(143), 0)
    );
    Ok(())
}

#[shajara::test(real_clock)]
fn an_order_gets_the_lowest_price_or_a_reason() -> Result<()> {
    let ((_program, shop), client) = (call!(Shop::start("10min"))?, client());
    assert_eq!(shop.order(&client, 7).await?, (200, "17\n".into()));
    assert_eq!(
        shop.order(&client, UNPRICED).await?,
        (500, "the order failed\n".into())
    );
    assert_eq!(shop.leases().await, 0);

    let _first = call!(shop.send("/orders", SLOW..SLOW + 1))?;
    call!(shop.until_in_flight(1));
    let second = shop.order(&client, SLOW).await?;
    assert_eq!(second, (409, "another order holds this item\n".into()));
    assert_eq!(shop.leases().await, 1);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_slow_supplier_times_out_and_the_lease_is_back_before_the_answer() -> Result<()> {
    let (_program, shop) = call!(Shop::start("20ms"))?;
    let answer = shop.order(&client(), SLOW).await?;
    assert_eq!(answer, (504, "a supplier is too slow\n".into()));
    assert_eq!(shop.leases().await, 0);
    Ok(())
}
