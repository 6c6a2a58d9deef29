//! `orders` cleans up after every kind of request, where the plain handler leaves its lease behind.

use std::cell::Cell;
use std::iter::successors;
use std::net::SocketAddr;
use std::process::Output;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::routing::any;
use futures_util::StreamExt;
use rustix::process::Signal;
use serde_json::Value;
use shajara::prelude::*;
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::Semaphore;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;

use crate::support::*;

/// The suppliers' prices for this item and those above it wait for the gate.
const SLOW: usize = 1_000_000;
/// They give no price for this one.
const UNPRICED: usize = 0;
/// They refuse to sell this one.
const REFUSED: usize = 101;
/// The dearer supplier's price for this one waits for the gate.
const SLOW_QUOTE: usize = 102;
/// Its purchase, and the withdrawal of that, wait for the gate.
const SLOW_PURCHASE: usize = 103;
const SUPPLIERS: usize = 2;
/// How many orders are in flight at a time. Each takes three sockets here, of perhaps 1,024.
const BATCH: usize = 50;

struct Shop {
    address: SocketAddr,
    debug: SocketAddr,
    database: SqlitePool,
    suppliers: Arc<Suppliers>,
    client: reqwest::Client,
    _directory: tempfile::TempDir,
}

struct Suppliers {
    /// Each permit lets one waiting request be answered.
    gate: Semaphore,
    waiting: AtomicUsize,
    /// The purchases and withdrawals, each with its request id.
    told: Mutex<Vec<(Method, String)>>,
}

#[routine]
async fn supply(
    State(suppliers): State<Arc<Suppliers>>,
    Path(markup): Path<usize>,
    RawQuery(query): RawQuery,
    method: Method,
    headers: HeaderMap,
) -> Result<String, StatusCode> {
    let item: usize = query.unwrap().trim_start_matches("item=").parse().unwrap();
    if let Some(id) = headers.get("x-request-id") {
        let told = (method.clone(), id.to_str().unwrap().to_owned());
        suppliers.told.lock().unwrap().push(told);
    }
    match (method.as_str(), item, markup) {
        ("GET", UNPRICED, _) => return Ok("sold out".into()),
        ("POST", REFUSED, _) => return Err(StatusCode::GONE),
        ("GET", SLOW.., _) | ("GET", SLOW_QUOTE, 20) | ("POST" | "DELETE", SLOW_PURCHASE, _) => {}
        _ => return Ok((item + markup).to_string()),
    }
    suppliers.waiting.fetch_add(1, SeqCst);
    defer!({
        suppliers.waiting.fetch_sub(1, SeqCst);
    });
    suppliers.gate.acquire().await.unwrap().forget();
    Ok((item + markup).to_string())
}

impl Shop {
    #[routine]
    fn start(timeout: &str, drain: &str) -> Result<(Child, Self)> {
        let suppliers = Arc::new(Suppliers {
            gate: Semaphore::new(0),
            waiting: AtomicUsize::new(0),
            told: Mutex::default(),
        });
        let router = Router::new().route("/{markup}", any(supply));
        let url = serve(router.with_state(suppliers.clone())).await?;
        let directory = tempfile::tempdir()?;
        let file = directory.path().join("orders.db");
        let mut command = command(env!("CARGO_BIN_EXE_orders"));
        command.args(["--timeout", timeout, "--drain", drain, "--debug-port", "0"]);
        command.arg("--database").arg(&file);
        command.args([20, 10].map(|markup| format!("{url}/{markup}")));
        let (program, addresses) = start_listeners(&mut command, 2).await?;
        let options = SqliteConnectOptions::new()
            .filename(file)
            .busy_timeout(PATIENCE);
        let shop = Self {
            address: addresses[0],
            debug: addresses[1],
            database: SqlitePool::connect_with(options).await?,
            suppliers,
            client: client(),
            _directory: directory,
        };
        Ok((program, shop))
    }

    /// The request ids of the orders that have been committed.
    async fn orders(&self) -> Vec<String> {
        let ids = sqlx::query_scalar("SELECT request FROM orders");
        ids.fetch_all(&self.database).await.unwrap()
    }

    fn told(&self) -> Vec<(Method, String)> {
        self.suppliers.told.lock().unwrap().clone()
    }

    async fn leases(&self) -> usize {
        let count = sqlx::query_scalar("SELECT count(*) FROM leases");
        let count: u32 = count.fetch_one(&self.database).await.unwrap();
        count as usize
    }

    /// Waits until exactly that many orders are waiting for every supplier.
    #[routine]
    fn until_in_flight(&self, orders: usize) {
        self.until_waiting(orders * SUPPLIERS).await;
    }

    /// Waits until exactly that many requests are at the suppliers' gate.
    #[routine]
    fn until_waiting(&self, requests: usize) {
        until(requests, async || self.suppliers.waiting.load(SeqCst)).await;
    }

    /// Waits until the program has stopped listening.
    #[routine]
    fn until_closed(&self) {
        until(0, async || {
            TcpStream::connect(self.address).await.iter().len()
        })
        .await;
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

    async fn order(&self, item: usize) -> Result<(u16, String)> {
        let url = format!("http://{}/orders/{item}", self.address);
        let response = self.client.post(url).send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    }

    /// Gives a streamed reply, once the cheaper supplier's line has been read from it.
    async fn half_read_quotes(&self) -> Result<reqwest::Response> {
        let url = format!("http://{}/quotes/{SLOW_QUOTE}", self.address);
        let mut response = self.client.get(url).send().await?;
        assert!(response.chunk().await?.unwrap().ends_with(b"/10 112\n"));
        Ok(response)
    }

    /// Opens a WebSocket, and gives it with its first message.
    async fn hold(&self, item: usize) -> Result<(WebSocketStream<TcpStream>, String)> {
        let url = format!("ws://{}/holds/{item}", self.address);
        let stream = TcpStream::connect(self.address).await?;
        let (mut socket, _) = tokio_tungstenite::client_async(url, stream).await?;
        let first = socket.next().await.unwrap()?.to_string();
        Ok((socket, first))
    }
}

/// Waits for a program that was told to stop, which must succeed and report nothing.
#[routine]
fn ends_well(end: impl Future<Output = std::io::Result<Output>>) -> Result<()> {
    let end = timeout!(PATIENCE, end)?;
    let log = String::from_utf8(end.stderr)?;
    assert_eq!((shell_status(end.status), &*log), (Some(0), ""));
    Ok(())
}

/// Hangs up on 1,000 orders, and then stops the program under load. Gives the leases that are left.
#[routine]
fn hang_up_and_stop(route: &str, leaks: bool) -> Result<usize> {
    let (program, shop) = Shop::start("10min", "50ms").await?;
    let mut leaked = 0;
    for first in (SLOW..SLOW + 1000).step_by(BATCH) {
        let clients = shop.send(route, first..first + BATCH).await?;
        shop.until_in_flight(BATCH).await;
        assert_eq!(shop.leases().await, leaked + BATCH);
        drop(clients);
        shop.until_in_flight(0).await;
        leaked += if leaks { BATCH } else { 0 };
        until(leaked, async || shop.leases().await).await;
    }

    let _waiting = shop.send(route, 2 * SLOW..2 * SLOW + BATCH).await?;
    shop.until_in_flight(BATCH).await;
    let served = Cell::new(0);
    all!(
        || each!(1..=10, |item| {
            while let Ok((200, _)) = shop.order(item).await {
                served.set(served.get() + 1);
            }
        }),
        || {
            until(1, async || usize::from(served.get() >= 100)).await;
            ends_well(stop(program, Signal::TERM)).await
        }
    )?;
    Ok(shop.leases().await)
}

#[shajara::test(real_clock)]
fn hang_ups_and_sigterm_leave_no_lease_where_a_plain_handler_leaks_every_one() -> Result<()> {
    assert_eq!(branch!(hang_up_and_stop("/orders", false))?, 0);
    assert!(branch!(hang_up_and_stop("/plain/orders", true))? >= 1000 + BATCH);
    Ok(())
}

/// These hang up while the inserts are queued or under way, which is what the shield is for.
#[shajara::test(real_clock)]
fn hanging_up_while_the_lease_is_being_taken_leaves_none() -> Result<()> {
    let (program, shop) = Shop::start("10min", "10min").await?;
    let (client, nowhere) = (client(), format!("http://{}/", shop.address));
    let mut lock = shop.database.acquire().await?;
    sqlx::query("BEGIN IMMEDIATE").execute(&mut *lock).await?;
    let clients = shop.send("/orders", SLOW..SLOW + 10).await?;
    // The server takes connections in order, so an answer shows that it has seen what came before.
    client.get(&nowhere).send().await?;
    drop(clients);
    client.get(&nowhere).send().await?;
    sqlx::query("COMMIT").execute(&mut *lock).await?;
    ends_well(stop(program, Signal::TERM)).await?;
    assert_eq!(shop.leases().await, 0);
    Ok(())
}

#[shajara::test(real_clock)]
fn an_order_gets_the_lowest_price_or_a_reason() -> Result<()> {
    let (_program, shop) = Shop::start("10min", "10min").await?;
    assert_eq!(shop.order(7).await?, (200, "17\n".into()));
    for item in [UNPRICED, REFUSED] {
        assert_eq!(shop.order(item).await?, (500, "the order failed\n".into()));
    }
    assert_eq!((shop.leases().await, shop.orders().await.len()), (0, 1));

    let _first = shop.send("/orders", SLOW..SLOW + 1).await?;
    shop.until_in_flight(1).await;
    let second = shop.order(SLOW).await?;
    assert_eq!(second, (409, "another client holds this item\n".into()));
    assert_eq!(shop.leases().await, 1);
    Ok(())
}

#[shajara::test(real_clock)]
fn the_request_id_reaches_the_client_the_supplier_and_the_database() -> Result<()> {
    let (_program, shop) = Shop::start("10min", "10min").await?;
    let url = format!("http://{}/orders/7", shop.address);
    let response = shop.client.post(url).send().await?;
    let id = response.headers()["x-request-id"].to_str()?;
    assert_eq!(shop.told(), [(Method::POST, id.into())]);
    assert_eq!(shop.orders().await, [id]);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_hang_up_in_the_transaction_rolls_it_back_and_withdraws_the_purchase() -> Result<()> {
    let (_program, shop) = Shop::start("10min", "10min").await?;
    let client = shop
        .send("/orders", SLOW_PURCHASE..SLOW_PURCHASE + 1)
        .await?;
    shop.until_waiting(1).await;
    drop(client);
    until(2, async || shop.told().len()).await;
    let id = shop.told().remove(0).1;
    assert_eq!(shop.told()[1], (Method::DELETE, id));
    shop.suppliers.gate.add_permits(2);
    until(0, async || shop.leases().await).await;
    assert!(shop.orders().await.is_empty());
    Ok(())
}

#[shajara::test(real_clock)]
fn the_deadline_answers_while_the_cleanup_goes_on_and_a_drain_waits_for_that() -> Result<()> {
    let (program, shop) = Shop::start("2s", "0s").await?;
    let answer = timeout!(PATIENCE, shop.order(SLOW_PURCHASE))?;
    assert_eq!(answer, (504, "the order took too long\n".into()));
    until(2, async || shop.told().len()).await;

    let end = stop(program, Signal::TERM);
    shop.until_closed().await;
    assert_eq!(shop.leases().await, 1);
    shop.suppliers.gate.add_permits(2);
    ends_well(end).await?;
    assert_eq!((shop.leases().await, shop.orders().await.len()), (0, 0));
    Ok(())
}

#[shajara::test(real_clock)]
fn a_hang_up_on_a_streamed_reply_stops_its_requests() -> Result<()> {
    let (program, shop) = Shop::start("10min", "10min").await?;
    let quotes = shop.half_read_quotes().await?;
    shop.until_waiting(1).await;
    drop(quotes);
    shop.until_waiting(0).await;
    ends_well(stop(program, Signal::TERM)).await
}

#[shajara::test(real_clock)]
fn a_websocket_holds_its_item_until_a_hang_up_or_sigterm() -> Result<()> {
    let (program, shop) = Shop::start("10min", "10min").await?;
    let (socket, first) = shop.hold(7).await?;
    assert_eq!((&*first, shop.order(7).await?.0), ("held", 409));
    assert_eq!(shop.hold(7).await?.1, "another client holds this item");
    drop(socket);
    until(0, async || shop.leases().await).await;

    let (mut socket, _) = shop.hold(7).await?;
    ends_well(stop(program, Signal::TERM)).await?;
    assert_eq!(socket.next().await.unwrap()?, Message::Close(None));
    assert_eq!(shop.leases().await, 0);
    Ok(())
}

#[shajara::test(real_clock)]
fn sigterm_lets_the_replies_in_flight_finish() -> Result<()> {
    let (program, shop) = Shop::start("10min", "10min").await?;
    let quotes = shop.half_read_quotes().await?;
    let impatient = shop.send("/orders", SLOW + 1..SLOW + 2).await?;
    let (answer, rest, ()) = all!(shop.order(SLOW), quotes.text(), || {
        shop.until_waiting(1 + 2 * SUPPLIERS).await;
        let end = stop(program, Signal::TERM);
        shop.until_closed().await;
        drop(impatient);
        shop.until_waiting(1 + SUPPLIERS).await;
        shop.suppliers.gate.add_permits(1 + SUPPLIERS);
        ends_well(end).await
    })?;
    assert_eq!(answer, (200, format!("{}\n", SLOW + 10)));
    assert!(rest.ends_with("/20 122\n"), "{rest}");
    assert_eq!((shop.leases().await, shop.orders().await.len()), (0, 1));
    Ok(())
}

#[shajara::test(real_clock)]
fn a_request_that_outlasts_the_drain_gets_503_and_a_stream_is_cut_off() -> Result<()> {
    let (program, shop) = Shop::start("10min", "20ms").await?;
    let quotes = shop.half_read_quotes().await?;
    let (answer, ()) = all!(shop.order(SLOW), || {
        shop.until_waiting(1 + SUPPLIERS).await;
        ends_well(stop(program, Signal::TERM)).await
    })?;
    assert_eq!((answer.0, shop.leases().await), (503, 0));
    assert!(quotes.text().await.is_err());
    Ok(())
}

#[shajara::test(real_clock)]
fn the_debug_port_shows_one_failed_request_among_twenty_thousand() -> Result<()> {
    let (_program, shop) = Shop::start("10min", "1s").await?;
    let get = async |address, path| {
        let response = shop
            .client
            .get(format!("http://{address}{path}"))
            .send()
            .await?;
        response.error_for_status()?.text().await
    };
    each!(0..20_000_usize, limit = 8, |number| -> Result<()> {
        match number {
            1000 => assert_eq!(shop.order(REFUSED).await?.0, 500),
            _ if number.is_multiple_of(50) => assert_eq!(shop.order(200 + number).await?.0, 200),
            _ => _ = get(shop.address, "/health").await?,
        }
        Ok(())
    })?;
    let _open = shop.send("/orders", SLOW..SLOW + 1).await?;
    shop.until_in_flight(1).await;

    let page = get(shop.debug, "/").await?;
    let data = page.split(r#"type="application/json">"#).nth(1).unwrap();
    let data: Value = serde_json::from_str(data.split("</script>").next().unwrap())?;
    let word = |index: &Value| {
        data["words"][index.as_u64().unwrap() as usize]
            .as_str()
            .unwrap()
    };
    // `page/model.js` in the runtime has the layout.
    let scopes = data["scopes"].as_array().unwrap();
    let path = |scope| {
        let parent = |scope: &&Value| Some(&scopes[scope[1].as_u64()? as usize]);
        Vec::from_iter(successors(Some(scope), parent).map(|scope| word(&scope[0][0]))).join(" in ")
    };
    let with_outcome =
        |outcome| Vec::from_iter(scopes.iter().filter(|scope| word(&scope[0][6]) == outcome));
    let [failed] = with_outcome("failed")[..] else {
        panic!("not one failure: {:?}", with_outcome("failed"));
    };
    assert_eq!(path(failed), "order in request_id in launches in main");
    let failure = &failed[4][0];
    assert_eq!(word(&failure[2][0]), "a supplier failed");
    assert!(word(&failure[2][1]).contains("410 Gone"));
    let file = &data["sites"][failure[3][0].as_u64().unwrap() as usize][1];
    assert!(file.as_str().unwrap().ends_with("handlers.rs"));
    assert!(
        with_outcome("open")
            .into_iter()
            .any(|open| path(open) == path(failed))
    );
    assert!(data["dropped"].is_string() && scopes.len() < 40_000);

    let metrics = get(shop.debug, "/metrics").await?;
    assert!(
        metrics.contains("\nshajara_scopes_failed_total 1\n"),
        "{metrics}"
    );
    assert!(get(shop.address, "/metrics").await.is_err());
    Ok(())
}
