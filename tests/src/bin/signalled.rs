//! A `#[shajara::main]` program for the tests of signals and exit statuses. Its argument says how
//! it behaves, and it prints each step.

use std::future::pending;
use std::process::ExitCode;

use shajara::prelude::*;
use shajara_tests::{fail, ms};

#[shajara::main]
fn main() -> Result<ExitCode> {
    defer!(println!("root's cleanup"));
    match std::env::args().nth(1).as_deref() {
        Some("succeed") => drop(tokio::net::TcpListener::bind("127.0.0.1:0").await?),
        Some("exit-7") => return Ok(ExitCode::from(7)),
        Some("fail") => branch!("load", || fail("no such table"))?,
        Some("panic") => panic!("bang"),
        Some("serve") => parallel!(serve(|| Ok(())))?,
        Some("fail-in-cleanup") => branch!(serve(|| Ok(fail("no rollback")?)))?,
        Some("stick-in-cleanup") => branch!(stick_in_cleanup())?,
        Some("block") => {
            println!("ready");
            loop {
                std::thread::park();
            }
        }
        Some("slow-cleanup") => {
            defer!(sleep!(200ms));
            branch!(serve(|| Ok(())))?;
        }
        Some("flood") => {
            println!("ready");
            loop {
                eprintln!("nobody reads this");
                cede!();
            }
        }
        Some("launch") => shajara::launch(serve(|| Ok(()))).await?,
        Some("launch-and-stick") => shajara::launch(stick_in_cleanup()).await?,
        #[cfg(unix)]
        Some("reload") => {
            use tokio::signal::unix::{SignalKind, signal};
            let mut hangups = signal(SignalKind::hangup())?;
            println!("ready");
            hangups.recv().await;
            sleep!(100ms);
            println!("reloaded");
        }
        Some("drain") => call!(drain(false)),
        Some("drain-for-ever") => call!(drain(true)),
        Some("give-back") => {
            drop(shajara::shutdown_signal());
            branch!(serve(|| Ok(())))?;
        }
        other => return Err(format!("no such behaviour: {other:?}").into()),
    }
    Ok(ExitCode::SUCCESS)
}

#[routine]
fn serve(finish: fn() -> Result<()>) -> Result<()> {
    defer!({
        tokio::time::sleep(ms(5)).await;
        println!("child's cleanup");
        finish()?;
    });
    println!("ready");
    pending().await
}

#[routine]
fn stick_in_cleanup() {
    defer!({
        println!("stuck");
        pending::<()>().await;
    });
    println!("ready");
    pending::<()>().await;
}

#[routine]
fn drain(for_ever: bool) {
    let signal = shajara::shutdown_signal();
    println!("ready");
    signal.await;
    println!("draining");
    sleep!(if for_ever { 60min } else { 5ms });
    println!("drained");
}
