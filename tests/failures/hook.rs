//! Where a failure goes that nobody receives (rules 17 and 23). A hook is the whole program's, so
//! each case runs in a process of its own.

use shajara::prelude::*;
use shajara_tests::fail;
use shajara_tests::rerun::Rerun;

const CASE: &str = "HOOK_CASE";

#[routine]
fn handle_an_error() {
    let handled = call!(work!(|| {
        defer!(fail("late \x1b[2J")?);
        fail("handled")
    }));
    assert!(handled.is_err());
}

#[test]
fn a_report_goes_to_the_last_hook_set_or_else_to_standard_error() {
    if let Ok(case) = std::env::var(CASE) {
        if case != "default" {
            shajara::set_report_hook(|_| eprintln!("the replaced hook ran"));
            shajara::set_report_hook(move |error| {
                assert_ne!(case, "panics");
                eprintln!("hooked: {error}");
            });
        }
        return shajara::run(handle_an_error()).unwrap();
    }

    let failure = r"scope `handle_an_error` failed: late \u{1b}[2J";
    let default = format!("shajara: a failure had nobody to receive it: {failure}");
    let hooked = format!("hooked: {failure}");
    for (case, expected) in [
        ("default", &default),
        ("set", &hooked),
        ("panics", &default),
    ] {
        let name = "a_report_goes_to_the_last_hook_set_or_else_to_standard_error";
        let output = Rerun::of(module_path!(), &[name]).env(CASE, case).output();
        let lines = output.stderr.lines();
        let reports = lines.filter(|line| line.contains("late") || line.contains("replaced"));
        assert_eq!(Vec::from_iter(reports), [expected], "{case}");
        assert!(output.passed);
    }
}
