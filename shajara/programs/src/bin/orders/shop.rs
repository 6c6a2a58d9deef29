//! The database and the suppliers. This is ordinary async code, on sqlx and reqwest.

use std::time::Duration;

use reqwest::{Client, Method, Url};
use shajara::BoxError;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqliteConnection, SqlitePool};

use crate::Options;
use crate::error::Error;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS leases (item INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS orders (request TEXT, url TEXT, price INTEGER)";

pub struct Shop {
    pub database: SqlitePool,
    client: Client,
    pub suppliers: Vec<Url>,
    pub timeout: Duration,
}

/// A row in the table `leases`, which keeps other clients from the item.
#[must_use]
pub struct Lease(u32);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Quote {
    pub price: u32,
    /// The supplier's URL for the item.
    url: Url,
}

impl Shop {
    pub async fn open(options: &Options) -> Result<Self, BoxError> {
        let file = SqliteConnectOptions::new()
            .filename(&options.database)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Normal);
        // SQLite has one writer at a time, so more connections would only contend.
        let database = SqlitePoolOptions::new()
            .max_connections(1)
            .connect_with(file)
            .await?;
        sqlx::raw_sql(SCHEMA).execute(&database).await?;
        Ok(Self {
            database,
            client: shajara_programs::http_client().build()?,
            suppliers: options.suppliers.clone(),
            timeout: options.timeout,
        })
    }

    pub async fn release(&self, Lease(item): Lease) -> sqlx::Result<()> {
        let delete = sqlx::query("DELETE FROM leases WHERE item = ?").bind(item);
        delete.execute(&self.database).await.map(drop)
    }

    pub async fn quote(&self, supplier: &Url, item: u32) -> Result<Quote, Error> {
        let mut url = supplier.clone();
        url.query_pairs_mut().append_pair("item", &item.to_string());
        let response = self.client.get(url.clone()).send().await?;
        let price = response.error_for_status()?.text().await?.trim().parse()?;
        Ok(Quote { price, url })
    }

    pub async fn buy(&self, quote: &Quote, id: &str) -> reqwest::Result<()> {
        self.tell(Method::POST, quote, id).await
    }

    pub async fn withdraw(&self, quote: &Quote, id: &str) -> reqwest::Result<()> {
        self.tell(Method::DELETE, quote, id).await
    }

    async fn tell(&self, method: Method, quote: &Quote, id: &str) -> reqwest::Result<()> {
        let request = self.client.request(method, quote.url.clone());
        let response = request.header("x-request-id", id).send().await?;
        response.error_for_status().map(drop)
    }
}

/// Gives `None` if the item is leased already. The connection goes back to the pool.
pub async fn lease(
    mut connection: PoolConnection<Sqlite>,
    item: u32,
) -> sqlx::Result<Option<Lease>> {
    let insert = sqlx::query("INSERT OR IGNORE INTO leases (item) VALUES (?)").bind(item);
    let inserted = insert.execute(&mut *connection).await?.rows_affected();
    Ok((inserted == 1).then_some(Lease(item)))
}

/// Adds a row to the table `orders`.
pub async fn record(database: &mut SqliteConnection, quote: &Quote, id: &str) -> sqlx::Result<()> {
    let insert = sqlx::query("INSERT INTO orders VALUES (?, ?, ?)");
    let insert = insert.bind(id).bind(quote.url.as_str()).bind(quote.price);
    insert.execute(database).await.map(drop)
}
