//! Seeds, `explore`, `explore_all` and `explore_cancel`: planted bugs are found, replayed, and gone once fixed.

mod interruptions;
mod laggards;
mod launches;
mod orders;
mod races;
mod runs;

use shajara_tests::rerun::Rerun;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Buggy,
    Corrected,
}

/// Four tests of each program.
macro_rules! planted {
    (#[$explore:meta] $module:ident: $program:ident $(, $rest:ident)*) => {
        mod $program {
            use shajara::prelude::*;

            use super::Version::{Buggy, Corrected};
            use super::$module::$program;

            #[shajara::test]
            fn passes_a_plain_test() -> Result<()> {
                call!($program(Buggy))
            }

            #[$explore]
            #[should_panic(expected = "To replay: ")]
            fn is_found() -> Result<()> {
                println!("a run begins");
                call!($program(Buggy))
            }

            #[test]
            fn is_replayed() {
                super::check_replay(module_path!());
            }

            #[$explore]
            fn passes_once_corrected() -> Result<()> {
                call!($program(Corrected))
            }
        }
        planted!(#[$explore] $module: $($rest),*);
    };
    (#[$explore:meta] $module:ident:) => {};
}

planted! {
    #[shajara::test(explore = 1000)]
    races: lost_update, check_then_act, lock_order, lost_wake_up, use_before_load,
        reordered_writes, stale_cache, early_close
}

planted! {
    #[shajara::test(explore_cancel)]
    interruptions: leak_on_cancel, lease_taken_in_flight, half_a_transfer, dropped_message
}

planted! {
    #[shajara::test(explore = 1000)]
    launches: race_between_handlers
}

planted! {
    #[shajara::test(explore_cancel)]
    launches: leak_in_a_nested_handler
}

/// The command that a failure prints gives the same failure and departures, in one run.
fn check_replay(module: &str) {
    let found = Rerun::of(module, &["is_found"]).output();
    let (_, command) = found.stderr.split_once("To replay: ").unwrap();
    let command = command.lines().next().unwrap();
    let (variables, name) = command
        .split_once(" cargo test -p shajara-tests -- --include-ignored --exact ")
        .unwrap();
    assert_eq!(format!("main::{name}"), format!("{module}::is_found"));

    let (variable, value) = variables.split_once('=').unwrap();
    let replayed = Rerun::of(module, &["is_found"])
        .env(variable, value)
        .output();
    assert_eq!(replayed.stdout.matches("a run begins").count(), 1);
    let (run, verdict) = replayed.last_panic().rsplit_once("It failed").unwrap();
    assert!(found.last_panic().starts_with(run), "{}", found.stderr);
    assert!(found.last_panic().ends_with(verdict), "{}", found.stderr);
}
