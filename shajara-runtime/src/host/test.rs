//! `#[shajara::test]`: one run, or one for each seed and each point of cancellation.

use std::env;
use std::fmt::Write;
use std::process::{ExitCode, Termination};
use std::time::Duration;

use super::run::{Run, Tape};
use super::{RootOutput, Runtime};
use crate::record::Destination;
use crate::sync::{Arc, Ordering};
use crate::tree::Interruption;
use crate::{Recording, Routine};

/// How long a test on the virtual clock may wait with nothing due.
const STALL_LIMIT: Duration = Duration::from_secs(5);
/// The most bytes of a tree in a report.
const TREE_SHOWN: usize = 8192;

const SEED: &str = "SHAJARA_SEED";
const CANCEL_AT: &str = "SHAJARA_CANCEL_AT";

/// What the attribute was given.
pub struct TestOptions {
    /// The test's module path and name.
    pub path: &'static str,
    /// The package that it is in.
    pub package: &'static str,
    /// `real_clock`.
    pub real_clock: bool,
    /// `explore = n`.
    pub explore: Option<u64>,
    /// `explore_cancel`.
    pub explore_cancel: bool,
}

/// Runs the routines that `make` gives, and panics with the report if one fails.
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
    if let Err(report) = Trials::run(&options, &body) {
        panic!("{report}");
    }
}

/// An error is the report to print.
type Verdict<T = ()> = Result<T, String>;

/// The runs of one test, up to the first that fails.
struct Trials<'a> {
    options: &'a TestOptions,
    body: &'a dyn Fn(Run) -> Verdict,
    record: bool,
    /// The recording of the latest run.
    tape: Option<Tape>,
}

impl<'a> Trials<'a> {
    fn run(options: &'a TestOptions, body: &'a dyn Fn(Run) -> Verdict) -> Verdict {
        let destination = Destination::from_env(Some(&options.file_name()));
        let destination = destination.map_err(|error| error.to_string())?;
        let mut trials = Self {
            options,
            body,
            record: destination.is_some() || options.explores(),
            tape: None,
        };
        let verdict = trials.each_seed();
        let (Some(destination), Some(tape)) = (destination, trials.tape) else {
            return verdict;
        };
        match (destination.save(&tape.recording()), verdict) {
            (Ok(path), verdict) => {
                eprintln!("Recorded to {}", path.display());
                verdict
            }
            (Err(error), Ok(())) => Err(error.to_string()),
            (Err(error), Err(report)) => Err(format!("{report}\n{error}")),
        }
    }

    fn each_seed(&mut self) -> Verdict {
        let Some(seeds) = self.options.explore else {
            return self.each_cancellation(None);
        };
        match number_in(SEED)? {
            Some(seed) => self.each_cancellation(Some(seed)),
            None if seeds == 0 => Err("`explore = 0` runs nothing: give it a seed or more".into()),
            None => (0..seeds).try_for_each(|seed| self.each_cancellation(Some(seed))),
        }
    }

    fn each_cancellation(&mut self, seed: Option<u64>) -> Verdict {
        if !self.options.explore_cancel {
            return self.trial(seed, None);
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

    /// Cancels the work at a suspension, or with 0 at none. Gives how many it came to.
    fn interrupt(&mut self, seed: Option<u64>, at: u64) -> Verdict<u64> {
        let interruption = Arc::new(Interruption {
            at,
            ..Interruption::default()
        });
        self.trial(seed, Some(&interruption))?;
        Ok(interruption.seen.load(Ordering::Relaxed))
    }

    fn trial(&mut self, seed: Option<u64>, interruption: Option<&Arc<Interruption>>) -> Verdict {
        let mut runtime = Runtime::new();
        if !self.options.real_clock {
            runtime = runtime.virtual_clock().stall_limit(STALL_LIMIT);
        }
        if let Some(seed) = seed {
            runtime = runtime.seed(seed);
        }
        let run = runtime.prepare(self.record, interruption.cloned());
        self.tape = run.tape();
        (self.body)(run).map_err(|failure| match &self.tape {
            Some(tape) if self.options.explores() => {
                let replay = self.options.replay(seed, interruption.map(Arc::as_ref));
                format!("{failure}\n\n{}\n\n{replay}", drawing(&tape.recording()))
            }
            _ => failure,
        })
    }
}

impl TestOptions {
    fn explores(&self) -> bool {
        self.explore.is_some() || self.explore_cancel
    }

    /// A name that no other test of the workspace has.
    fn file_name(&self) -> String {
        format!("{}.{}", self.package, self.path.replace("::", "."))
    }

    /// Says which run failed, and how to repeat it.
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
        let package = self.package;
        format!("{text}\nTo replay: {variables}cargo test -p {package} -- --exact {name}")
    }
}

fn drawing(recording: &Recording) -> String {
    let mut tree = recording.tree().with_processes().to_string();
    if tree.len() > TREE_SHOWN {
        tree.truncate(tree.floor_char_boundary(TREE_SHOWN));
        tree.push_str("…\n(to see it all, replay with SHAJARA_RECORD=out.html)");
    }
    tree
}

/// The number that a variable holds, if it is set.
fn number_in(variable: &str) -> Verdict<Option<u64>> {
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
