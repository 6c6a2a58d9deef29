//! Records a few runs into the directory that it is given, for the tests in `browser/`.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use shajara::Runtime;
use shajara::prelude::*;

fn main() -> Result<()> {
    let directory = PathBuf::from(env::args_os().nth(1).ok_or("usage: sample_pages DIR")?);
    let runtime = || Runtime::new().virtual_clock();
    for (name, recording) in [
        ("checkout", runtime().record(checkout()).1),
        ("hostile", runtime().record(hostile()).1),
        ("instant", runtime().record(instant()).1),
        ("wide", runtime().record(wide()).1),
        ("deep", runtime().record(deep(20_000)).1),
    ] {
        fs::write(directory.join(format!("{name}.html")), recording.html())?;
    }
    Ok(())
}

#[routine]
fn checkout() -> Result<()> {
    daemon!(heartbeat());
    shield!("take_lease", || sleep!(12ms))?;
    defer!(sleep!(14ms));
    all!(load_cart(), quote_shipping(), recommend())?;
    spawn!("write_audit_log", || sleep!(26ms));
    let declined = branch!(charge());
    assert!(declined.is_err());
    branch!("offer_invoice", || sleep!(16ms))?;
    Ok(())
}

#[routine]
fn heartbeat() {
    loop {
        sleep!(25ms);
    }
}

#[routine]
fn load_cart() -> Result<()> {
    sleep!(10ms);
    each!([22, 38, 18], limit = 2, |millis| call!(price_item(
        Duration::from_millis(millis)
    )))?;
    Ok(())
}

#[routine]
fn price_item(query: Duration) {
    sleep!(query);
}

#[routine]
fn quote_shipping() -> Result<()> {
    race!(ask_post(), ask_courier())?;
    Ok(())
}

#[routine]
fn ask_post() {
    sleep!(34ms);
}

#[routine]
fn ask_courier() {
    defer!(sleep!(26ms));
    sleep!(90ms);
}

#[routine]
fn recommend() {
    let _optional = timeout!(45ms, "rank_products", || sleep!(2s));
}

#[routine]
fn charge() -> Result<()> {
    spawn!("hold_stock", || {
        defer!(sleep!(28ms));
        sleep!(5s);
    });
    spawn!("authorize_card", || -> Result<()> {
        sleep!(30ms);
        Err("card declined: insufficient funds".into())
    });
    Ok(())
}

/// `browser/page.test.mjs` has the same list.
const HOSTILE: [&str; 5] = [
    "</script><script>window.broken = true</script>",
    "<img src=x onerror=\"window.broken = true\">",
    "<!--<script>",
    "\"quoted\" \\ &amp; ${x} \u{2028} \0 \u{1b}[31m\nnext line",
    "__proto__ شجرة 🌳",
];

#[routine]
fn hostile() {
    for text in HOSTILE {
        let _failed = branch!(text, || -> Result<()> { Err(text.into()) });
    }
}

#[routine]
fn instant() {
    spawn!("first", || cede!());
    spawn!("second", || cede!());
}

#[routine]
fn wide() {
    for index in 0..100_000 {
        spawn!(format!("job {index}"), move || {
            sleep!(Duration::from_micros(index));
        });
    }
}

#[routine(Send)]
fn deep(levels: u32) -> Result<()> {
    if levels > 0 {
        branch!(deep(levels - 1))?;
    }
    Ok(())
}
