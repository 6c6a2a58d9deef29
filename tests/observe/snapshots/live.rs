//! `snapshot!()` and `Scope::snapshot()`.

use std::sync::mpsc;

use futures_lite::future::{block_on, poll_once};
use shajara::prelude::*;
use shajara::{Receiver, Scope};

use super::shape;

const RECV_LINE: u32 = line!() + 4;

#[routine]
fn consumer(orders: Receiver<()>) {
    let _ = orders.recv().await;
}

#[shajara::test]
fn each_process_shows_what_it_waits_for() {
    let (_open, orders) = channel!();
    daemon!("pulse", || sleep!(1min));
    spawn!("fan_out", move || race!(consumer(orders), || timeout!(
        1s,
        "slow",
        || {
            defer!(sleep!(5s));
            sleep!(1min);
        }
    ))
    .is_ok());
    sleep!(2s);
    spawn!("fresh", || ());

    let snapshot = snapshot!();
    let arm = snapshot.scopes()[3].name();
    let expected = format!(
        "\
each_process_shows_what_it_waits_for scope
├─ each_process_shows_what_it_waits_for: running
├─ fan_out: waits for scope `race`
├─ fresh: ready
├─ pulse (daemon): waits for `sleep!(1min)`
└─ race scope
   ├─ race: waits for its arms
   ├─ consumer scope
   │  └─ consumer: waits for `orders.recv()`
   └─ {arm} scope
      ├─ {arm}: waits for scope `slow`
      └─ slow scope (closing)
         └─ slow (cancelled, in cleanup): waits for `sleep!(5s)`"
    );
    assert_eq!(shape(&snapshot), expected);
}

#[shajara::test]
fn a_wait_has_its_own_line_inside_a_called_routine() {
    let (_open, orders) = channel!();
    daemon!("worker", move || call!(consumer(orders)));
    cede!();

    let snapshot = snapshot!();
    let worker = &snapshot.scopes()[0].processes()[1];
    assert_eq!(
        (worker.name(), worker.waits_for()),
        ("worker", Some("`orders.recv()`"))
    );
    assert_eq!(worker.location(), (file!(), RECV_LINE));
}

#[shajara::test]
fn threads() -> Result<()> {
    let (release, orders) = channel!();
    spawn!("spread", move || parallel!(consumer(orders)));
    sleep!(1s);
    let (unblock, blocked) = mpsc::channel();
    spawn!("save", move || blocking!("write", move || blocked.recv()));
    cede!();

    let snapshot = snapshot!();
    release.close();
    unblock.send(())?;
    let expected = "\
threads scope
├─ threads: running
├─ spread: waits for `parallel!(consumer(orders))`
├─ save: waits for scope `write`
├─ write scope
│  └─ write: waits for `blocking!`
└─ consumer scope
   └─ consumer: waits for `orders.recv()`";
    assert_eq!(shape(&snapshot), expected);
    Ok(())
}

#[routine]
fn request() {
    sleep!(1min);
}

#[test]
fn an_owner_shows_its_launches_until_they_end() {
    let server = Scope::new();
    let mut launches = [server.launch(request()), server.launch(request())];
    for launch in &mut launches {
        assert!(block_on(poll_once(launch)).is_none());
    }
    let expected = "\
launches scope
├─ request scope
│  └─ request: waits for `sleep!(1min)`
└─ request scope
   └─ request: waits for `sleep!(1min)`";
    let from_a_thread = std::thread::scope(|threads| threads.spawn(|| server.snapshot()).join());
    assert_eq!(shape(&from_a_thread.unwrap()), expected);

    block_on(server.cancel()).unwrap();
    assert_eq!(shape(&server.snapshot()), "launches scope (closing)");
}

#[test]
fn a_launch_may_ask_its_own_owner() {
    #[routine]
    fn debug_endpoint(server: Scope) -> Result<String> {
        Ok(shape(&server.snapshot()))
    }

    let server = Scope::new();
    let drawing = block_on(server.launch(debug_endpoint(server.clone()))).unwrap();
    assert_eq!(
        drawing,
        "launches scope\n└─ debug_endpoint scope\n   └─ debug_endpoint: running"
    );
}
