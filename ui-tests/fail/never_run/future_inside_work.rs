//! Rule 27.

use shajara::prelude::*;

async fn fetch() {}

async fn prepare() -> std::io::Result<impl Future<Output = ()>> {
    Ok(fetch())
}

#[routine]
fn example() -> Result<()> {
    spawn!(async { fetch() });
    all!(fetch(), prepare())?;
    blocking!(|| Ok(Box::pin(fetch())))?;
    let _ = resource!(|provider| Ok(provider.provide(1)));
    Ok(())
}

fn main() {}
