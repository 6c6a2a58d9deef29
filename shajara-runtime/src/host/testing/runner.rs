//! `#[shajara::test]`: the runs of a test, each under its own order and point of cancellation.

use std::process::{ExitCode, Termination};
use std::time::Duration;

use super::explore::{self, Order, Plan, Trial};
use super::options::TestOptions;
use crate::base::label::head;
use crate::base::sync::{Arc, Ordering};
use crate::error::note_panic_locations;
use crate::host::launches::root::RootOutput;
use crate::host::lifecycle::recording::{Destination, Recorder};
use crate::host::lifecycle::test_state::TestState;
use crate::host::runs::native::SpareRuntime;
use crate::host::runs::native::run::Run;
use crate::host::runs::runtime::Runtime;
use crate::kernel::{Interruption, Routine, Script};
use crate::observe::ProgramEnd;

/// How long a test on the virtual clock may get nowhere, unless it says otherwise.
const STALL_LIMIT: Duration = Duration::from_secs(5);
/// The maximum size of the drawing of a tree in a report, in bytes.
const TREE_SHOWN: usize = 8192;

const UNRECEIVED: &str = "To expect such a failure, take it with `shajara::set_report_hook`.";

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
pub(super) type TestResult<T = ()> = Result<T, String>;

/// Makes the runs of one test.
pub(super) struct TestRuns<'a> {
    pub(super) options: &'a TestOptions,
    body: &'a dyn Fn(Run) -> TestResult,
    state: Arc<TestState>,
    spare: SpareRuntime,
    /// Whether each run is recorded.
    pub(super) record: bool,
    /// The recording to save: that of the run which is reported, or else of the latest.
    pub(super) recorder: Option<Arc<Recorder>>,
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
            spare: SpareRuntime::default(),
            record: destination.is_some(),
            recorder: None,
        };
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

    /// Runs the test once.
    pub(super) fn run_once(&mut self, plan: Plan) -> Trial {
        let (state, spare) = (self.state.clone(), self.spare.clone());
        let mut run = self.runtime(&plan.order).prepare(Some(state), Some(spare));
        let interruption = plan.cancel_at.map(|at| {
            Arc::new(Interruption {
                at,
                ..Interruption::default()
            })
        });
        run.options.interruption.clone_from(&interruption);
        self.recorder = self.record.then(|| run.record()).flatten();
        let mut script = match &plan.order {
            Order::Fifo => None,
            Order::Seed(seed) => Some(Script::under_seed(*seed)),
            Order::Departures(departures) => Some(Script::of(departures)),
        };
        run.options.is_scripted = script.is_some();
        let result = match &mut script {
            Some(script) => script.during(|| (self.body)(run)),
            None => (self.body)(run),
        };
        let failure = match (result, self.state.take_unreceived()) {
            (result, unreceived) if unreceived.is_empty() => result.err(),
            (Ok(()), unreceived) => Some(format!("{unreceived}{UNRECEIVED}")),
            (Err(failure), unreceived) => Some(format!("{failure}\n{}", unreceived.trim_end())),
        };
        let interruption = interruption.as_deref();
        Trial {
            plan,
            failure,
            script: script.unwrap_or_default(),
            suspensions: interruption.map_or(0, |it| it.seen.load(Ordering::Relaxed)),
            canceled: interruption.and_then(|it| it.place.get().cloned()),
            recorder: self.recorder.clone(),
        }
    }

    fn runtime(&self, order: &Order) -> Runtime {
        let (mut runtime, options) = (Runtime::new(), self.options);
        if !options.real_clock {
            runtime = runtime.virtual_clock().stall_limit(STALL_LIMIT);
        }
        if let Some(limit) = options.stall_limit {
            runtime = runtime.stall_limit(limit);
        }
        if let Some(wait) = options.io_wait {
            runtime = runtime.io_wait(wait);
        }
        match *order {
            Order::Seed(seed) => runtime.seed(seed),
            _ => runtime,
        }
    }
}

/// Draws the tree of a run for its report.
pub(super) fn drawing(recorder: &Recorder) -> String {
    let mut tree = recorder.drawing();
    if tree.len() > TREE_SHOWN {
        tree.truncate(head(&tree, TREE_SHOWN).len());
        tree.push_str("…\n(to see it all, replay with SHAJARA_RECORD=out.html)");
    }
    tree + "\n\n"
}
