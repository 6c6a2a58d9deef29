use shajara::{BoxRoutine, Exit, prelude::*};
use sqlx::{PgConnection, PgPool, PgTransaction};

#[derive(Debug, thiserror::Error)]
#[error("the transaction may have committed")]
struct CommitUnknown(#[source] ScopeError);

#[routine]
fn transaction<'a, T>(
    pool: &'a PgPool,
    work: impl for<'c> Fn(&'c mut PgTransaction<'a>) -> BoxRoutine<'c, Result<T>>,
) -> Result<T, ScopeError> {
    retry!([10ms, 50ms, 250ms], when = may_retry, || -> Result<T> {
        let mut tx = pool.begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE").await?;
        defer!(|exit| if exit == Exit::Done { commit(tx).await? } else { timeout!(5s, tx.rollback())? });
        Ok(branch!(work(&mut tx))?)
    })
}

#[routine]
fn commit(tx: PgTransaction<'_>) -> Result<()> {
    let refusals = ["40001", "40P01", "23"]; // A conflict or a constraint.
    match timeout!(5s, tx.commit()) {
        Err(error) if !error.find().is_some_and(|it| has_code(it, &refusals)) => Err(CommitUnknown(error).into()),
        outcome => Ok(outcome?),
    }
}

fn may_retry(error: &ScopeError) -> bool {
    match error.failures().first().and_then(|cause| cause.find()) {
        _ if error.find::<CommitUnknown>().is_some() => false,
        Some(sqlx::Error::Io(_)) => true,
        Some(cause) => has_code(cause, &["40001", "40P01", "57P01"]), // A conflict or a killed connection.
        None => false,
    }
}

fn has_code(error: &sqlx::Error, prefixes: &[&str]) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    code.is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
}

#[routine]
fn order(pool: &PgPool, item: &str) -> Result<(), ScopeError> {
    transaction(pool, |tx| insert(tx, item).boxed()).await
}

#[routine]
fn insert(tx: &mut PgConnection, item: &str) -> Result<()> {
    sqlx::query("INSERT INTO orders VALUES ($1)").bind(item).execute(tx).await?;
    Ok(())
}
