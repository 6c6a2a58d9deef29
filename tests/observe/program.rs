//! The recording of a whole program. There is only one, so these tests have a program of their own, and
//! take turns.

use std::future::pending;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use futures_lite::future::{block_on, poll_once};
use serde_json::Value;
use shajara::prelude::*;
use shajara::{Scope, launch, recording, start_recording, stop_recording};
use shajara_tests::fail;
use shajara_time_limit as _;

const SIZE: usize = 256 << 10;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    stop_recording();
    turn
}

fn tree() -> String {
    recording().tree().to_string()
}

fn events(category: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&recording().chrome_trace()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(|it| it["cat"] == category).cloned().collect()
}

#[routine]
fn request(number: u32) -> Result<()> {
    match number {
        500 => _ = launch(work!("lookup", || fail("no such item"))).await,
        600 => branch!("slow", || sleep!(500ms))?,
        _ => branch!("quick", || ())?,
    }
    Ok(())
}

#[test]
fn it_catches_the_launches_of_an_earlier_scope() {
    let _turn = take_turn();
    let (requests, line) = (Scope::new(), line!());
    block_on(requests.launch(work!("before", || ()))).unwrap();
    start_recording(SIZE);
    block_on(requests.launch(request(500))).unwrap();
    let mut open = requests.launch(work!("open", || pending::<()>().await));
    block_on(poll_once(&mut open));

    let expected = "\
launches scope
├─ request scope
│  └─ lookup scope
└─ open scope";
    assert_eq!(tree(), expected);
    let row = &events("scope")[0]["args"];
    assert_eq!(row["source"], format!("{}:{line}", file!()));
    assert_eq!(row["outcome"], "open");
}

#[test]
fn it_takes_in_the_tree_that_starts_it() {
    #[routine]
    fn server() -> Result<()> {
        let requests = Scope::new();
        daemon!("clock", || timeout!(1min, "tick", || pending::<()>().await));
        cede!();
        each!([()], |()| start_recording(SIZE))?;
        requests.spawn(work!("job", || ()));
        requests.drain(std::time::Duration::MAX).await?;
        Ok(())
    }

    let _turn = take_turn();
    shajara::run(server()).unwrap();
    let (tree, scopes) = (
        recording().tree().with_processes().to_string(),
        events("scope"),
    );
    assert!(tree.starts_with("server scope [server, clock]\n"), "{tree}");
    assert!(
        tree.contains("├─ tick scope [tick]\n") && tree.contains("├─ each scope [each]\n"),
        "{tree}"
    );
    assert!(
        tree.ends_with("└─ launches scope\n   └─ job scope [job]"),
        "{tree}"
    );
    assert!(scopes.iter().all(|it| it["args"]["outcome"] != "open"));
}

fn assert_keeps_the_failed_and_the_slowest() {
    let (tree, dropped) = (tree(), recording().dropped());
    assert!(
        dropped.scopes > 30_000 && dropped.failures == 0,
        "{dropped}"
    );
    let lines = Vec::from_iter(tree.lines());
    assert!((100..1000).contains(&lines.len()), "{}", lines.len());
    for name in ["lookup scope", "slow scope"] {
        let line = lines.iter().position(|line| line.ends_with(name));
        assert!(lines[line.expect(name) - 1].ends_with("─ request scope"));
    }
}

#[test]
fn it_keeps_the_failed_and_the_slowest_launches_with_their_ancestors() {
    let _turn = take_turn();
    start_recording(SIZE);
    let requests = Scope::new();
    let serve = |numbers: std::ops::Range<u32>| {
        numbers.for_each(|number| block_on(requests.launch(request(number))).unwrap());
    };
    serve(0..10_000);
    thread::scope(|threads| {
        threads.spawn(|| serve(10_000..15_000));
        threads.spawn(|| serve(15_000..20_000));
    });
    assert_keeps_the_failed_and_the_slowest();
}

#[test]
fn it_does_the_same_for_the_items_of_one_tree() {
    let _turn = take_turn();
    start_recording(SIZE);
    shajara::run(work!(|| serve!(0..20_000, limit = 4, |number| branch!(
        request(number)
    ))))
    .unwrap();
    assert_keeps_the_failed_and_the_slowest();
}

#[test]
fn a_flood_of_failures_leaves_room_for_the_newest() {
    let _turn = take_turn();
    start_recording(SIZE);
    for _ in 0..5000 {
        block_on(launch(work!("bad", || fail("no")))).unwrap_err();
    }
    block_on(launch(work!("good", || ()))).unwrap();
    block_on(launch(work!("last", || ()))).unwrap();
    let tree = tree();
    assert!(tree.contains("bad scope\ngood scope\nlast scope") && tree.lines().count() < 300);
}

#[test]
fn handled_failures_do_not_crowd_out_one_that_was_not() {
    let _turn = take_turn();
    start_recording(SIZE);
    block_on(launch(work!("bad", || fail("no")))).unwrap_err();
    for _ in 0..5000 {
        block_on(launch(work!(|| _ = branch!(|| fail("cache miss"))))).unwrap();
    }
    assert!(tree().starts_with("bad scope\n"));
}

#[test]
fn a_tree_may_stop_it_and_start_it_again() {
    #[routine]
    fn toggle() -> Result<()> {
        start_recording(SIZE);
        each!(0..200, |item| {
            cede!();
            if item == 100 {
                stop_recording();
            }
            branch!(|| cede!())
        })?;
        start_recording(SIZE);
        Ok(branch!("after", || ())?)
    }

    let _turn = take_turn();
    shajara::run(toggle()).unwrap();
    assert_eq!(tree(), "toggle scope\n└─ after scope");
}

#[test]
fn its_memory_stays_within_its_size() {
    #[routine]
    fn busy() -> Result<()> {
        for _ in 0..20 {
            daemon!(|| loop {
                cede!();
            });
        }
        for number in 0..20_000 {
            let _ = branch!(format!("{number}"), || fail("no"));
            cede!();
        }
        Ok(())
    }

    let _turn = take_turn();
    let memory = allocation_counter::measure(|| {
        start_recording(SIZE);
        shajara::run(busy()).unwrap();
    });
    assert!(memory.bytes_max < 2 * SIZE as u64, "{memory:?}");
    assert!(tree().contains("19999 scope"));
    let freed = allocation_counter::measure(stop_recording).bytes_current;
    assert!(
        (SIZE / 2..SIZE * 5 / 4).contains(&(-freed as usize)),
        "{freed}"
    );
}

#[test]
fn it_can_be_taken_while_threads_are_busy() {
    let _turn = take_turn();
    start_recording(SIZE);
    thread::scope(|threads| {
        let worker = threads
            .spawn(|| (0..20_000).for_each(|number| block_on(launch(request(number))).unwrap()));
        while !worker.is_finished() {
            assert!(recording().html().starts_with("<!doctype html>"));
        }
    });
    assert!(tree().contains("request scope\n└─ lookup scope"));
}

#[test]
fn no_room_at_all_harms_nothing() {
    let _turn = take_turn();
    start_recording(0);
    block_on(launch(request(1))).unwrap();
    assert_eq!(recording().dropped().scopes, 1);
}

#[test]
fn an_async_routines_own_err_is_a_failure_with_its_line_and_message() {
    struct Mute;
    const LINE: u32 = line!() + 3;
    #[routine]
    async fn give<E: Send + 'static>(error: E) -> Result<(), E> {
        Err(error)
    }
    #[routine]
    async fn error() -> Result<u8, std::num::ParseIntError> {
        "".parse()
    }
    #[routine]
    async fn boxed() -> Result<()> {
        Err("boxed".into())
    }
    #[routine]
    async fn chained() -> anyhow::Result<()> {
        Err(anyhow::anyhow!("inner").context("outer"))
    }
    #[routine]
    async fn debugged() -> Result<(), (u16, &'static str)> {
        Err((404, "gone"))
    }

    let _turn = take_turn();
    start_recording(SIZE);
    block_on(async {
        assert!(give(Mute).await.is_err() && error().await.is_err() && boxed().await.is_err());
        assert!(chained().await.is_err() && debugged().await.is_err());
    });
    let failures = events("failure");
    assert_eq!(
        Vec::from_iter(failures.iter().map(|it| &it["args"]["message"])),
        [
            "an error with no text",
            "cannot parse integer from empty string",
            "boxed",
            "outer: inner",
            "(404, \"gone\")"
        ]
    );
    assert_eq!(failures[0]["args"]["source"], format!("{}:{LINE}", file!()));
    assert_eq!(events("scope")[0]["args"]["outcome"], "failed");
}
