//! Records a few runs into the directory that it is given, for the tests in `browser/`.

use std::future::pending;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, io, thread};

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Recording, Runtime, Scope};

fn main() -> Result<()> {
    let directory = PathBuf::from(env::args_os().nth(1).ok_or("usage: sample_pages DIR")?);
    let runtime = || Runtime::new().virtual_clock();
    for (name, recording) in [
        ("checkout", runtime().record(checkout()).1),
        ("hostile", runtime().record(hostile()).1),
        ("instant", runtime().record(instant()).1),
        ("wide", runtime().record(wide()).1),
        ("deep", runtime().record(deep(20_000)).1),
        ("rollback", runtime().record(rollback()).1),
        ("passed", runtime().record(passed()).1),
        ("leaving", runtime().record(leaving()).1),
        ("late", runtime().record(late()).1),
        ("nested", runtime().record(nested(9)).1),
        ("items", runtime().record(items()).1),
        ("blocking", Runtime::new().record(compress()).1),
        ("busy", runtime().record(busy()).1),
        ("invisible", runtime().record(invisible()).1),
        ("launches", runtime().record(launches()).1),
        ("calls", runtime().record(show_profile()).1),
        ("straggler", runtime().record(straggler()).1),
        ("precise", runtime().record(precise()).1),
        ("arm", runtime().record(arms()).1),
        ("service", service()),
        ("reported", reported()),
        ("hang", hang()),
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

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(&'static str, #[source] io::Error);

fn refuse(message: &'static str) -> Result<(), Refusal> {
    Err(Refusal(message, io::Error::other("connection reset")))
}

#[routine]
fn rollback() -> Result<()> {
    branch!("pay", || -> Result<()> {
        defer!(refuse("rollback failed")?);
        refuse("card declined")?;
        Ok(())
    })?;
    Ok(())
}

#[routine]
fn passed() -> Result<()> {
    let _handled = branch!("cache", || refuse("cache miss"));
    branch!(pass_up(7))?;
    Ok(())
}

#[routine(Send)]
fn pass_up(levels: u32) -> Result<()> {
    match levels {
        0 => refuse("disk full")?,
        _ => branch!(pass_up(levels - 1))?,
    }
    Ok(())
}

#[routine]
fn leaving() {
    spawn!("writer", || -> Result<()> {
        defer!(sleep!(20ms));
        sleep!(10ms);
        Err("bad row".into())
    });
    spawn!("watcher", || -> Result<()> {
        defer!({
            sleep!(5ms);
            Err("the writer has gone")?;
        });
        sleep!(1s);
        Ok(())
    });
}

#[routine]
fn late() -> Result<()> {
    sleep!(100s);
    branch!("request", || {
        sleep!(12ms);
        sleep!(56ms);
    })?;
    Ok(())
}

#[routine(Send)]
fn nested(levels: u32) -> Result<()> {
    match levels {
        1 => _ = spawn!("refresh_exchange_rates_from_the_bank", || sleep!(1ms)),
        _ => branch!(nested(levels - 1))?,
    }
    Ok(())
}

#[routine]
fn items() -> Result<()> {
    each!(0..50, |_| branch!("fetch", || sleep!(1ms)))?;
    Ok(())
}

#[routine]
fn compress() -> Result<()> {
    blocking!("deflate", || thread::sleep(Duration::from_millis(200)))?;
    Ok(())
}

#[routine]
fn busy() {
    for round in 0..500 {
        match round {
            250 => sleep!(3s),
            _ => sleep!(1ms),
        }
    }
}

#[routine]
fn invisible() {
    for name in ["", "invoice\u{202e}fdp.exe"] {
        let _done = branch!(name, || ());
    }
}

#[routine]
async fn order(item: u32) -> Result<(), Refusal> {
    if item == 7 {
        refuse("out of stock")?;
    }
    Ok(())
}

#[routine(Send)]
fn relay(levels: u32, message: &'static str) -> Result<()> {
    match levels {
        0 => refuse(message)?,
        _ => shajara::launch(relay(levels - 1, message)).await?,
    }
    Ok(())
}

#[routine]
fn launches() -> Result<()> {
    let _handled = relay(3, "cache miss").await;
    relay(3, "disk full").await
}

#[routine]
fn read_row() {
    sleep!(7ms);
}

#[routine]
fn load_user() {
    read_row().await;
}

#[routine]
fn show_profile() {
    spawn!("bystander", || sleep!(1ms));
    load_user().await;
}

#[routine]
fn straggler() -> Result<()> {
    each!(0..500, |item| match item {
        371 => sleep!(2s),
        _ => sleep!(10ms),
    })?;
    Ok(())
}

#[routine]
fn precise() {
    sleep!(Duration::from_nanos(1_088_775_640));
    sleep!(Duration::from_nanos(130));
}

#[routine]
fn arms() {
    let _failed = timeout!(5ms, "limit", || all!(write_row(), || sleep!(1s)));
}

#[routine]
fn write_row() -> Result<()> {
    defer!(sleep!(20ms));
    Err("bad row".into())
}

#[routine(Send)]
fn descend(levels: u32) -> Result<()> {
    match levels {
        0 => branch!("commit", || -> Result<()> {
            defer!(pending::<()>().await);
            Ok(refuse("deadlock")?)
        })?,
        _ => branch!(descend(levels - 1))?,
    }
    Ok(())
}

/// A cleanup that hangs after a failure, twelve scopes deep and beside a daemon.
fn hang() -> Recording {
    shajara::stop_recording();
    shajara::start_recording(1 << 20);
    let (stuck, is_stuck) = mpsc::channel();
    // The end of the program does not wait for a `run` on another thread.
    thread::spawn(|| {
        shajara::run(work!("import", move || {
            daemon!("heartbeat", move || {
                sleep!(20ms);
                let _ = stuck.send(());
                pending::<()>().await;
            });
            descend(11).await
        }))
    });
    is_stuck.recv().expect("the daemon keeps its sender");
    shajara::recording()
}

/// Work that fails after its launch has ended.
fn reported() -> Recording {
    let (report, reported) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    shajara::set_report_hook(move |_| _ = report.send(()));
    shajara::stop_recording();
    shajara::start_recording(1 << 20);
    let request = work!("request", move || {
        let (started, has_started) = future!();
        let resolve = move || {
            started.settle(());
            let _ = released.recv();
            refuse("no such host")
        };
        race!(|| _ = blocking!(abandon, "resolve", resolve), || _ =
            has_started.await)
    });
    block_on(shajara::launch(request)).expect("the second arm wins");
    drop(release);
    reported.recv().expect("the hook keeps its sender");
    shajara::recording()
}

/// Some launches that have ended, and one that is still open.
fn service() -> Recording {
    let requests = Scope::new();
    shajara::start_recording(1 << 20);
    for item in 0..10 {
        let request = work!("request", move || drop(order(item).await));
        block_on(requests.launch(request)).expect("the request handles its error");
    }
    let mut stuck = requests.launch(work!("upload", || pending::<()>().await));
    block_on(poll_once(&mut stuck));
    thread::sleep(Duration::from_millis(20));
    shajara::recording()
}
