//! One run of a test, under its own order and point of cancellation.

use std::time::Duration;

use super::options::TestOptions;
use crate::base::label::head;
use crate::base::sync::{Arc, Ordering};
use crate::error::on_default_report;
use crate::host::lifecycle::platform::run_state::RunState;
use crate::host::lifecycle::platform::test_state::TestState;
use crate::host::lifecycle::recording::Recorder;
use crate::host::runs::native::SpareRuntime;
use crate::host::runs::native::run::Run;
use crate::host::runs::runtime::Runtime;
use crate::kernel::{Departure, Interruption, Script};

/// How long a test on the virtual clock may get nowhere, unless it says otherwise.
const STALL_LIMIT: Duration = Duration::from_secs(5);
/// The maximum size of the drawing of a tree in a report, in bytes.
const TREE_SHOWN: usize = 8192;

const UNRECEIVED: &str = "To expect such a failure, take it with `shajara::set_report_hook`.";

/// What one run is to do.
pub(super) struct Plan {
    pub(super) order: Order,
    /// The suspension to cancel at, counted from 1. With 0 they are only counted.
    pub(super) cancel_at: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Order {
    Fifo,
    Seed(u64),
    Departures(Vec<Departure>),
}

/// What one run did.
pub(super) struct Trial {
    pub(super) plan: Plan,
    pub(super) failure: Option<String>,
    pub(super) script: Script,
    /// How many suspensions the interruptible work reached.
    pub(super) suspensions: u64,
    /// Where that work was cancelled.
    pub(super) canceled: Option<String>,
    pub(super) recorder: Option<Arc<Recorder>>,
}

impl Trial {
    pub(super) fn departures(&self) -> Vec<Departure> {
        let departures = self.script.departures.iter();
        departures.map(|(departure, _)| *departure).collect()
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
    pub(super) fn new(options: &'a TestOptions, body: &'a dyn Fn(Run) -> TestResult) -> Self {
        on_default_report(|report| {
            if let Some(test) = RunState::current_test() {
                test.add_unreceived(report);
            }
        });
        Self {
            options,
            body,
            state: TestState::new(),
            spare: SpareRuntime::default(),
            record: false,
            recorder: None,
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
