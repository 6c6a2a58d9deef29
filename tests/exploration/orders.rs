//! `explore_all`, `choose` and shrinking: which orders run, and how a failing one is told (rule 48).

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use shajara::prelude::*;
use shajara::{Runtime, choose};
use shajara_tests::rerun::{Output, Rerun};

fn rerun(test: &str) -> Rerun {
    Rerun::of(module_path!(), &[test])
}

fn runs_in(output: &Output) -> Vec<&str> {
    let runs = output.stdout.split("run: ").skip(1);
    runs.map(|run| run.lines().next().unwrap()).collect()
}

/// Prints the order in which three processes take their steps.
#[routine]
fn three_processes(steps: usize) -> Result<()> {
    let order = RefCell::new(String::new());
    branch!(|| for name in ['a', 'b', 'c'] {
        let order = &order;
        spawn!(move || {
            order.borrow_mut().push(name);
            for _ in 1..steps {
                cede!();
                order.borrow_mut().push(name);
            }
        });
    })?;
    assert_eq!(order.borrow().len(), 3 * steps);
    println!("run: {}", order.take());
    Ok(())
}

#[shajara::test(explore_all = 20)]
fn unbounded() -> Result<()> {
    call!(three_processes(2))
}

#[shajara::test(explore_all = 1)]
fn bounded() -> Result<()> {
    call!(three_processes(1))
}

#[test]
fn every_order_runs_once() {
    let output = rerun("unbounded").output();
    let runs = runs_in(&output);
    assert_eq!((runs.len(), BTreeSet::from_iter(&runs).len()), (90, 90));
    assert!(
        output
            .stderr
            .contains("ran 90 orders, which is every order there is")
    );
}

#[test]
fn a_bound_leaves_out_the_orders_with_more_departures_and_says_so() {
    let output = rerun("bounded").output();
    assert_eq!(runs_in(&output), ["abc", "bac", "cab", "acb"]);
    assert!(output.stderr.contains("ran 4 orders, and there are more"));
}

#[shajara::test(explore_all = 5)]
#[should_panic(expected = "after 2 departures")]
fn faults() {
    let faults = [choose(2), choose(3), choose(1)];
    println!("run: {}{}{}", faults[0], faults[1], faults[2]);
    assert_ne!(faults, [1, 2, 0]);
}

#[test]
fn faults_are_injected_fewest_first() {
    let output = rerun("faults").output();
    assert_eq!(runs_in(&output), ["000", "100", "010", "020", "110", "120"]);
    assert!(
        output
            .last_panic()
            .contains("`choose(3)` at tests/exploration/orders.rs:")
    );
}

#[test]
fn choose_is_random_under_a_seed_and_otherwise_zero() {
    let under = |runtime: Runtime| runtime.run(work!(|| Ok(choose(3)))).unwrap();
    let seeded = BTreeSet::from_iter((0..30).map(|seed| under(Runtime::new().seed(seed))));
    assert_eq!(Vec::from_iter(seeded), [0, 1, 2]);
    assert_eq!((under(Runtime::new()), choose(3)), (0, 0));
}

const LINE: u32 = line!();

#[routine]
fn audit_before_deposit() -> Result<()> {
    let balance = Cell::new(0);
    branch!(|| {
        spawn!("deposit", || balance.set(10));
        spawn!("audit", || assert_eq!(balance.get(), 10));
        for _ in 0..3 {
            spawn!("noise", || cede!());
        }
    })?;
    Ok(())
}

#[shajara::test(explore_all = 3)]
#[should_panic(expected = "after 1 departure")]
fn searched() -> Result<()> {
    println!("run: ");
    call!(audit_before_deposit())
}

#[shajara::test(explore = 100)]
#[should_panic(expected = "after 1 departure")]
fn seeded() -> Result<()> {
    println!("run: ");
    call!(audit_before_deposit())
}

#[routine]
async fn racy_handler() -> Result<()> {
    let balance = AtomicUsize::new(0);
    branch!(|| {
        spawn!(|| balance.store(10, SeqCst));
        spawn!(|| assert_eq!(balance.load(SeqCst), 10));
    })?;
    Ok(())
}

#[shajara::test(explore_all = 1)]
#[should_panic(expected = "after 1 departure")]
fn the_search_reaches_a_handler_in_a_tokio_task() -> Result<()> {
    tokio::spawn(racy_handler()).await?
}

#[shajara::test(explore = 100)]
#[should_panic(expected = "after 1 departure")]
fn a_seed_reaches_a_handler_in_a_tokio_task() -> Result<()> {
    tokio::spawn(racy_handler()).await?
}

#[test]
fn a_failure_is_told_as_its_departures_and_replayed() {
    let (file, deposit, audit) = (file!(), LINE + 6, LINE + 7);
    let told = format!(
        "It failed after 1 departure from FIFO\n  \
         - `audit` at {file}:{audit} ran before `deposit` at {file}:{deposit}\n\
         To replay: SHAJARA_ORDER=0:1 cargo test"
    );
    for test in ["searched", "seeded"] {
        let replayed = rerun(test).env("SHAJARA_ORDER", "0:1").output();
        assert_eq!(runs_in(&replayed).len(), 1);
        for output in [rerun(test).output(), replayed] {
            assert!(output.last_panic().contains(&told), "{}", output.stderr);
        }
    }
}

#[test]
fn a_replay_that_does_not_fit_the_test_fails() {
    for (order, report) in [("0:9", "has no such order"), ("first", "must be what")] {
        let output = rerun("bounded").env("SHAJARA_ORDER", order).output();
        assert!(!output.passed && output.last_panic().contains(report));
    }
}

/// The short search cannot reach five faults among forty.
#[shajara::test(explore = 100)]
#[should_panic(expected = "after 5 departures")]
fn a_seed_is_shrunk_by_removing_its_departures() {
    assert!((0..40).map(|_| choose(2)).sum::<usize>() < 5);
}

#[shajara::test(explore_all = 2)]
#[should_panic(
    expected = "diverged at decision 1: an earlier run had 2 options at tests/exploration/orders.rs"
)]
fn a_test_that_does_not_repeat_itself_fails() {
    static RUNS: AtomicUsize = AtomicUsize::new(2);
    choose(RUNS.fetch_add(1, SeqCst));
}

#[shajara::test(explore_all = 2, explore_cancel)]
#[should_panic(expected = "after 2 departures from FIFO when cancelled at suspension")]
fn a_bug_that_needs_an_order_a_fault_and_a_cancellation_is_found() -> Result<()> {
    let (is_warm, leases) = (Cell::new(false), Cell::new(0));
    let request = work!(|| {
        if !is_warm.get() && choose(2) == 1 {
            leases.set(1);
            sleep!(1ms);
            leases.set(0);
        }
        cede!();
    });
    branch!(|| {
        spawn!(|| is_warm.set(true));
        spawn!(|| _ = interruptible!(request));
    })?;
    assert_eq!(leases.get(), 0);
    Ok(())
}

/// Runs that leave nothing behind may share a tokio runtime. These take turns with runs that do.
#[shajara::test(explore_all = 3)]
fn no_task_or_time_of_tokios_outlasts_a_run() {
    let tasks = || {
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };
    assert_eq!(tasks(), 0);
    for _ in 0..4 {
        choose(3);
    }
    match choose(4) {
        1 => drop(tokio::spawn(std::future::pending::<()>())),
        2 => sleep!(Duration::from_micros(300)),
        3 => {
            // tokio would round this up if the run had not begun on a whole millisecond.
            let start = now!();
            tokio::time::sleep(Duration::from_secs(60)).await;
            assert_eq!(now!() - start, Duration::from_secs(60));
        }
        _ => {}
    }
}

#[shajara::test(explore_all = 2)]
fn a_thread_of_tokios_pool_works_for_the_run_that_started_it() -> Result<()> {
    for _ in 0..4 {
        choose(3);
    }
    if choose(2) == 1 {
        sleep!(60min);
        // A thread that holds a run's clock could never see it move, so its launch keeps the real one.
        let read = work!(|| -> Result<_> { Ok(now!()) });
        let launch = || futures_lite::future::block_on(shajara::launch(read));
        assert!(tokio::task::spawn_blocking(launch).await?? < now!());
    }
    Ok(())
}
