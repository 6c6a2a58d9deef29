//! A default test neither passes over a failure nor spins for ever.

#![allow(unnameable_test_items)]

use std::future::pending;
use std::panic::catch_unwind;
use std::process::Command;

use shajara::prelude::*;
use shajara::{Runtime, Stalled};
use shajara_tests::{Fault, alone, fail, ms};

#[test]
fn a_failure_that_reaches_the_default_hook_fails_the_test_from_any_thread() {
    #[routine]
    fn pay() -> Result<(), Fault> {
        defer!(fail("rollback failed")?);
        fail("card declined")
    }
    #[shajara::test]
    fn handled() {
        assert!(call!(pay()).is_err());
    }
    #[shajara::test]
    fn served() -> Result<()> {
        Ok(serve!([()], parallel, |()| call!(pay()).is_err())?)
    }
    #[shajara::test]
    fn set_aside() {
        assert!(branch!(pay()).unwrap_err().downcast::<Fault>().is_ok());
    }
    alone(|| {
        for test in [handled, served] {
            let report = catch_unwind(test)
                .unwrap_err()
                .downcast::<String>()
                .unwrap();
            assert!(report.contains("rollback failed"), "{report}");
        }
        set_aside();
        shajara::set_report_hook(|_| ());
        handled();
    });
}

#[routine]
fn heartbeat() {
    loop {
        sleep!(30s);
    }
}

#[test]
fn a_run_that_is_stuck_beside_a_heartbeat_stalls_with_its_snapshot() {
    let beside_a_daemon = work!(|| {
        daemon!(|| parallel!(heartbeat()));
        Ok(branch!("stuck", pending::<()>())?)
    });
    let beside_an_arm = work!(|| race!(heartbeat(), || branch!("stuck", pending::<()>())));
    let runtime = || Runtime::new().virtual_clock().stall_limit(ms(50));
    for outcome in [runtime().run(beside_a_daemon), runtime().run(beside_an_arm)] {
        let error = outcome.unwrap_err();
        assert!(
            error
                .find::<Stalled>()
                .unwrap()
                .snapshot()
                .to_string()
                .contains("stuck")
        );
    }
}

#[test]
fn a_long_wait_that_a_timer_or_other_work_will_end_is_no_stall() {
    let long = work!(|| {
        daemon!(heartbeat());
        sleep!(ms(30_000 * 5000));
        assert!(timeout!(ms(30_000 * 5000), pending::<()>()).is_err());
        let steps = spawn!(|| {
            for _ in 0..5000 {
                sleep!(1s);
            }
        });
        steps.await
    });
    Runtime::new()
        .virtual_clock()
        .stall_limit(ms(10))
        .run(long)
        .unwrap();
}

#[test]
fn what_pool_threads_print_goes_to_their_own_test() {
    let mut suite = Command::new(std::env::current_exe().unwrap());
    suite
        .args(["--ignored", "--test-threads=1", "tests::printing::"])
        .env_remove("RUST_TEST_NOCAPTURE");
    let output = String::from_utf8(suite.output().unwrap().stdout).unwrap();
    assert!(
        output.contains("1 passed; 1 failed") && !output.contains("first"),
        "{output}"
    );
    assert!(
        output.contains("second, blocking") && output.contains("second, parallel"),
        "{output}"
    );
}

mod printing {
    use shajara::prelude::*;

    #[routine]
    fn print(name: &str) -> Result<()> {
        blocking!(|| println!("{name}, blocking"))?;
        Ok(parallel!(|| println!("{name}, parallel"))?)
    }

    #[shajara::test]
    #[ignore = "another test runs it"]
    fn a_passes() -> Result<()> {
        call!(print("first"))
    }

    #[shajara::test]
    #[ignore = "another test runs it, and expects it to fail"]
    fn b_fails() -> Result<()> {
        call!(print("second"))?;
        Err("on purpose".into())
    }
}
