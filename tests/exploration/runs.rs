//! Which runs a test makes, and what it prints.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use shajara::Runtime;
use shajara::prelude::*;
use shajara_tests::fail;
use shajara_tests::rerun::Rerun;

#[routine]
fn three_in_any_order() -> Result<String> {
    let order = RefCell::new(String::new());
    each!(['a', 'b', 'c'], |name| {
        sleep!(1ms);
        order.borrow_mut().push(name);
    })?;
    Ok(order.take())
}

fn order_under(seed: u64) -> String {
    let runtime = Runtime::new().virtual_clock().seed(seed);
    runtime.run(three_in_any_order()).unwrap()
}

/// What the runs of a test of this module printed.
fn runs_of(test: Rerun) -> Vec<String> {
    let output = test.output();
    assert!(output.passed, "{}", output.stderr);
    let runs = output.stdout.split("run: ").skip(1);
    runs.map(|run| run.lines().next().unwrap().to_owned())
        .collect()
}

fn rerun(test: &str) -> Rerun {
    Rerun::of(module_path!(), &[test])
}

#[test]
fn seeds_reach_every_order() {
    let orders: BTreeSet<_> = (0..100).map(order_under).collect();
    assert_eq!(
        Vec::from_iter(orders),
        ["abc", "acb", "bac", "bca", "cab", "cba"]
    );
}

#[test]
fn one_seed_gives_one_run() {
    let trace = |seed| {
        let runtime = Runtime::new().virtual_clock().seed(seed);
        runtime.record(three_in_any_order()).1.chrome_trace()
    };
    for seed in [0, 1, u64::MAX] {
        assert_eq!(trace(seed), trace(seed));
    }
}

// Rule 6.
#[shajara::test(explore = 100)]
fn no_seed_reorders_timers() -> Result<()> {
    let order = RefCell::new(Vec::new());
    each!([3, 1, 2], |millis| {
        sleep!(shajara_tests::ms(millis));
        order.borrow_mut().push(millis);
    })?;
    assert_eq!(order.take(), [1, 2, 3]);
    Ok(())
}

#[shajara::test(explore = 5)]
fn five_seeds() -> Result<()> {
    let order = call!(three_in_any_order())?;
    assert_eq!(order.len(), 3);
    println!("run: {order}");
    Ok(())
}

#[test]
fn explore_runs_each_seed_from_zero() {
    let expected: Vec<_> = (0..5).map(order_under).collect();
    assert_eq!(runs_of(rerun("five_seeds")), expected);
}

#[test]
fn the_variable_picks_any_one_seed() {
    let runs = runs_of(rerun("five_seeds").env("SHAJARA_SEED", "987654321"));
    assert_eq!(runs, [order_under(987_654_321)]);
}

#[shajara::test(explore_cancel)]
fn three_suspensions() {
    sleep!(1ms);
    let mut passed = 0;
    let result = interruptible!(|| {
        for _ in 0..3 {
            cede!();
            passed += 1;
        }
    });
    assert_eq!(result.is_err_and(|error| error.is_canceled()), passed < 3);
    println!("run: {passed}");
}

#[test]
fn explore_cancel_runs_whole_and_then_cancels_at_each_suspension() {
    assert_eq!(
        runs_of(rerun("three_suspensions")),
        ["3", "0", "1", "2", "3"]
    );
    let one = rerun("three_suspensions").env("SHAJARA_CANCEL_AT", "2");
    assert_eq!(runs_of(one), ["1"]);
}

#[test]
fn a_bad_variable_fails_the_test() {
    for (test, variable, value, report) in [
        (
            "five_seeds",
            "SHAJARA_SEED",
            "-1",
            "SHAJARA_SEED is \"-1\", but must be a whole number",
        ),
        (
            "three_suspensions",
            "SHAJARA_CANCEL_AT",
            "4",
            "SHAJARA_CANCEL_AT is 4, but the work has only 3 suspensions",
        ),
    ] {
        let output = rerun(test).env(variable, value).output();
        assert_eq!((output.passed, output.last_panic()), (false, report));
    }
}

const CEDE_LINE: u32 = line!() + 7;

#[shajara::test(explore = 3, explore_cancel)]
#[should_panic(expected = "left half done")]
fn both() -> Result<()> {
    let result = interruptible!("work", || {
        spawn!("helper", || {
            cede!();
        });
    });
    result.or_else(|_| fail("left half done"))?;
    Ok(())
}

#[test]
fn a_report_has_the_failure_the_tree_and_the_command() {
    let output = rerun("both").output();
    let (failure, rest) = output.last_panic().split_once("\n\n").unwrap();
    assert!(failure.starts_with("scope `both` failed: left half done"));
    let expected = format!(
        "both scope [both]\n\
         └─ work scope [work, helper]\n\n\
         This run was shrunk from that of SHAJARA_SEED=0.\n\
         It failed in FIFO order when cancelled at suspension 1: \
         `helper`, in `cede!()` at {}:{CEDE_LINE}\n\
         To replay: SHAJARA_ORDER=fifo SHAJARA_CANCEL_AT=1 \
         cargo test -p shajara-tests -- --include-ignored --exact exploration::runs::both",
        file!()
    );
    assert_eq!(rest, expected);
}

#[shajara::test(explore_cancel)]
#[should_panic(expected = "a lease was leaked")]
fn explore_cancel_reaches_points_that_its_first_run_did_not_have() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    let (reads, mut leases) = (if HAS_RUN.swap(true, SeqCst) { 4 } else { 1 }, 0);
    let _ = interruptible!(|| {
        for _ in 0..reads {
            cede!();
        }
        leases += 1;
        sleep!(1ms);
        defer!(leases -= 1);
    });
    assert_eq!(leases, 0, "a lease was leaked");
}

#[shajara::test(explore_cancel)]
#[should_panic(expected = "found nothing to cancel")]
fn explore_cancel_without_interruptible_work_fails() {
    sleep!(1ms);
}

#[shajara::test]
#[should_panic(expected = "failing status")]
fn a_failing_status_fails_the_test() -> ExitCode {
    ExitCode::FAILURE
}
