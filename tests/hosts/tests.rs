//! A default test passes over no failure, and shows what its threads print.

#![allow(unnameable_test_items)]

use std::panic::catch_unwind;
use std::process::Command;

use shajara::prelude::*;
use shajara_tests::{Fault, alone, fail};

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
