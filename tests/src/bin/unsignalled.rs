//! Programs whose `main` is not shajara's, for the tests of signals. The argument chooses one.

use std::future::pending;
use std::thread;

use shajara::prelude::*;
use shajara::shutdown_signal;
use shajara_tests::ms;

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("run") => shajara::run(serve()).unwrap(),
        Some("after-main") => {
            set_up();
            wait_for_ever();
        }
        Some("after-claim") => {
            drop(shutdown_signal());
            wait_for_ever();
        }
        Some("tokio-after-main") => {
            set_up();
            use_tokios_handler();
        }
        Some("main-again") => {
            set_up();
            serve_as_main();
        }
        Some("drain") => drain(200),
        Some("drain-for-ever") => drain(3_600_000),
        other => panic!("no such behaviour: {other:?}"),
    }
}

#[routine]
fn serve() {
    defer!(println!("cleanup"));
    println!("ready");
    pending::<()>().await;
}

#[shajara::main]
fn set_up() {
    cede!();
}

#[shajara::main]
fn serve_as_main() {
    call!(serve());
}

fn wait_for_ever() {
    println!("ready");
    loop {
        thread::park();
    }
}

#[tokio::main]
async fn use_tokios_handler() {
    let mut signal = std::pin::pin!(tokio::signal::ctrl_c());
    futures_lite::future::poll_once(&mut signal).await;
    println!("ready");
    signal.await.unwrap();
    tokio::time::sleep(ms(50)).await;
    println!("tokio heard it");
}

#[tokio::main]
async fn drain(time: u64) {
    let signal = shutdown_signal();
    println!("ready");
    signal.await;
    println!("draining");
    tokio::time::sleep(ms(time)).await;
    println!("drained");
}
