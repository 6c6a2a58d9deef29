//! The database and the suppliers. This is ordinary async code, on sqlx and reqwest.

use std::time::Duration;

use reqwest::{Client, Url};
use shajara::BoxError;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use crate::Options;

pub struct Shop {
    database: SqlitePool,
    client: Client,
    pub suppliers: Vec<Url>,
    pub timeout: Duration,
}

/// A row in the table `leases`, which keeps other orders from the item.
#[must_use]
pub struct Lease(u32);

#[derive(Debug, thiserror::Error)]
#[error("item {0} is already leased")]
pub struct AlreadyLeased(u32);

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
        sqlx::query("CREATE TABLE IF NOT EXISTS leases (item INTEGER PRIMARY KEY)")
            .execute(&database)
            .await?;
        Ok(Self {
            database,
            client: shajara_programs::http_client().build()?,
            suppliers: options.suppliers.clone(),
            timeout: options.timeout,
        })
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    pub async fn lease(&self, item: u32) -> Result<Lease, BoxError> {
        let insert = sqlx::query("INSERT OR IGNORE INTO leases (item) VALUES (?)").bind(item);
        match insert.execute(&self.database).await?.rows_affected() {
            0 => Err(AlreadyLeased(item).into()),
            _ => Ok(Lease(item)),
        }
    }

    pub async fn release(&self, Lease(item): Lease) -> sqlx::Result<()> {
        let delete = sqlx::query("DELETE FROM leases WHERE item = ?").bind(item);
        delete.execute(&self.database).await.map(drop)
    }

    pub async fn price(&self, supplier: &Url, item: u32) -> Result<u64, BoxError> {
        let mut url = supplier.clone();
        url.query_pairs_mut().append_pair("item", &item.to_string());
        let response = self.client.get(url).send().await?.error_for_status()?;
        let price = response.text().await?.trim().parse();
        Ok(price.map_err(|error| format!("{supplier} gave no price: {error}"))?)
    }
}
