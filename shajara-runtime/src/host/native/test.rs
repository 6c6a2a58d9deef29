//! `#[shajara::test]`: one run, or one for each seed and each point of cancellation.

use std::env;
use std::fmt::Write;
use std::process::{ExitCode, Termination};
use std::time::Duration;

use super::run::Run;
use super::test_state::TestState;
use crate::base::label::head;
use crate::base::sync::{Arc, Ordering};
use crate::error::note_panic_locations;
use crate::host::recording::{Destination, Recorder};
use crate::host::root::RootOutput;
use crate::host::runtime::Runtime;
use crate::host::test_options::TestOptions;
use crate::kernel::{Interruption, Routine};

/// How long a test on the virtual clock may wait with nothing due.
const STALL_LIMIT: Duration = Duration::from_secs(5);
/// The maximum size of the drawing of a tree in a report, in bytes.
const TREE_SHOWN: usize = 8192;

const UNRECEIVED: &str = "To expect such a failure, take it with `shajara::set_report_hook`.";

const SEED: &str = "SHAJARA_SEED";
const CANCEL_AT: &str = "SHAJARA_CANCEL_AT";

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
    if let Err(report) = TestRuns::run(&options, &body) {
        panic!("{report}");
    }
}

/// The result of a test. An `Err` holds the report to print.
type TestResult<T = ()> = Result<T, String>;

/// The runs of one test, up to the first that fails.
struct TestRuns<'a> {
    options: &'a TestOptions,
    body: &'a dyn Fn(Run) -> TestResult,
    state: Arc<TestState>,
    record: bool,
    /// The recording of the latest run.
    recorder: Option<Arc<Recorder>>,
}

impl<'a> TestRuns<'a> {
    fn run(options: &'a TestOptions, body: &'a dyn Fn(Run) -> TestResult) -> TestResult {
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
        let mut runs = Self {
            options,
            body,
            state: TestState::new(),
            record: destination.is_some() || options.explores(),
            recorder: None,
        };
        let result = runs.each_seed();
        let (Some(destination), Some(recorder)) = (destination, runs.recorder) else {
            return result;
        };
        match (destination.save(&recorder, false), result) {
            (Ok(path), result) => {
                eprintln!("Recorded to {}", path.display());
                result
            }
            (Err(error), Ok(())) => Err(error.to_string()),
            (Err(error), Err(report)) => Err(format!("{report}\n{error}")),
        }
    }

    fn each_seed(&mut self) -> TestResult {
        let Some(seeds) = self.options.explore else {
            return self.each_cancellation(None);
        };
        match number_in(SEED)? {
            Some(seed) => self.each_cancellation(Some(seed)),
            None if seeds == 0 => Err("`explore = 0` runs nothing: give it a seed or more".into()),
            None => (0..seeds).try_for_each(|seed| self.each_cancellation(Some(seed))),
        }
    }

    fn each_cancellation(&mut self, seed: Option<u64>) -> TestResult {
        if !self.options.explore_cancel {
            return self.run_once(seed, None);
        }
        if let Some(at) = number_in(CANCEL_AT)? {
            return match self.interrupt(seed, at)? {
                seen if seen < at => Err(format!(
                    "{CANCEL_AT} is {at}, but the work has only {seen} suspensions"
                )),
                _ => Ok(()),
            };
        }
        match self.interrupt(seed, 0)? {
            0 => Err(
                "`explore_cancel` found nothing to cancel: wrap the work under test in \
                 `interruptible!(work)`, and see that it suspends"
                    .into(),
            ),
            count => (1..=count).try_for_each(|at| self.interrupt(seed, at).map(drop)),
        }
    }

    /// Runs the test, and cancels the work at suspension number `at`, or never if `at` is 0.
    /// Returns how many suspensions the work reached.
    fn interrupt(&mut self, seed: Option<u64>, at: u64) -> TestResult<u64> {
        let interruption = Arc::new(Interruption {
            at,
            ..Interruption::default()
        });
        self.run_once(seed, Some(&interruption))?;
        Ok(interruption.seen.load(Ordering::Relaxed))
    }

    fn run_once(
        &mut self,
        seed: Option<u64>,
        interruption: Option<&Arc<Interruption>>,
    ) -> TestResult {
        let mut runtime = Runtime::new();
        if !self.options.real_clock {
            runtime = runtime.virtual_clock().stall_limit(STALL_LIMIT);
        }
        if let Some(seed) = seed {
            runtime = runtime.seed(seed);
        }
        let mut run = runtime.prepare(Some(self.state.clone()));
        run.options.interruption = interruption.cloned();
        self.recorder = self.record.then(|| run.record()).flatten();
        let result = match ((self.body)(run), self.state.take_unreceived()) {
            (result, unreceived) if unreceived.is_empty() => result,
            (Ok(()), unreceived) => Err(format!("{unreceived}{UNRECEIVED}")),
            (Err(failure), unreceived) => Err(format!("{failure}\n{}", unreceived.trim_end())),
        };
        result.map_err(|failure| {
            if !self.options.explores() {
                return failure;
            }
            let tree = self.recorder.as_deref().map(drawing).unwrap_or_default();
            let replay = self.options.replay(seed, interruption.map(Arc::as_ref));
            format!("{failure}\n\n{tree}{replay}")
        })
    }
}

impl TestOptions {
    fn explores(&self) -> bool {
        self.explore.is_some() || self.explore_cancel
    }

    /// Returns text that says which run failed, and how to repeat it.
    fn replay(&self, seed: Option<u64>, interruption: Option<&Interruption>) -> String {
        let (mut text, mut variables) = ("It failed".to_owned(), String::new());
        if let Some(seed) = seed {
            let _ = write!(text, " under seed {seed}");
            let _ = write!(variables, "{SEED}={seed} ");
        }
        if let Some(Interruption { at, place, .. }) = interruption {
            let _ = match place.get() {
                Some(place) => write!(text, " when cancelled at suspension {at}: {place}"),
                None => write!(text, " with nothing cancelled"),
            };
            let _ = write!(variables, "{CANCEL_AT}={at} ");
        }
        // The harness names a test without its crate.
        let name = (self.path.split_once("::")).map_or(self.path, |(_, name)| name);
        let Self {
            package, features, ..
        } = self;
        format!(
            "{text}\nTo replay: {variables}cargo test -p {package}{features} -- --include-ignored --exact {name}"
        )
    }
}

fn drawing(recorder: &Recorder) -> String {
    let mut tree = recorder.drawing();
    if tree.len() > TREE_SHOWN {
        tree.truncate(head(&tree, TREE_SHOWN).len());
        tree.push_str("…\n(to see it all, replay with SHAJARA_RECORD=out.html)");
    }
    tree + "\n\n"
}

/// Parses an environment variable as a number. Returns `None` if it is unset or empty.
fn number_in(variable: &str) -> TestResult<Option<u64>> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    match value.to_string_lossy().trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(format!(
            "{variable} is {value:?}, but must be a whole number"
        )),
    }
}
