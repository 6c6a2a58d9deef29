//! `#[shajara::test]`: makes the runs of a test, saves its recording, and panics if it has failed.

use std::process::{ExitCode, Termination};

use super::explore;
use super::options::TestOptions;
use super::trial::{TestResult, TestRuns};
use crate::error::note_panic_locations;
use crate::host::launches::root::RootOutput;
use crate::host::lifecycle::recording::Destination;
use crate::host::runs::native::run::Run;
use crate::kernel::Routine;
use crate::observe::ProgramEnd;

/// Runs the routines that `make` returns, and panics with the report if one fails.
#[track_caller]
pub fn test<R>(options: TestOptions, make: impl Fn() -> R)
where
    R: Routine<Output: RootOutput<Value: Termination>>,
{
    let body = |run: Run| match run.run(make()).map(Termination::report) {
        Ok(ExitCode::SUCCESS) => Ok(()),
        Ok(_) => Err("the test returned a failing status".to_owned()),
        Err(error) => Err(format!("{error:?}")),
    };
    if let Err(report) = run_and_save(&options, &body) {
        panic!("{report}");
    }
}

fn run_and_save(options: &TestOptions, body: &dyn Fn(Run) -> TestResult) -> TestResult {
    // No other test in the workspace has this file name.
    let TestOptions {
        package,
        target,
        path,
        ..
    } = options;
    let file_name = format!("{package}.{target}{}", path.replace("::", "."));
    note_panic_locations();
    let destination = Destination::from_env(Some(&file_name));
    let destination = destination.map_err(|error| error.to_string())?;
    let mut runs = TestRuns::new(options, body);
    runs.record = destination.is_some();
    let result = explore::run(&mut runs);
    let (Some(destination), Some(recorder)) = (destination, runs.recorder) else {
        return result;
    };
    match (destination.save(&recorder, ProgramEnd::Orderly), result) {
        (Ok(path), result) => {
            eprintln!("Recorded to {}", path.display());
            result
        }
        (Err(error), Ok(())) => Err(error.to_string()),
        (Err(error), Err(report)) => Err(format!("{report}\n{error}")),
    }
}
