//! The report of a run that failed, and the environment variables that repeat that run.

use std::env;
use std::fmt::Write;

use crate::host::testing::options::TestOptions;
use crate::host::testing::trial::{Order, TestResult, TestRuns, Trial, drawing};
use crate::kernel::Departure;

const SEED: &str = "SHAJARA_SEED";
const ORDER: &str = "SHAJARA_ORDER";
const CANCEL_AT: &str = "SHAJARA_CANCEL_AT";
/// The value of [`ORDER`] for a run with no departure.
const FIFO: &str = "fifo";

/// Reports `trial`, and makes its recording the one to save. `seeded` is the run that it was shrunk from.
pub(super) fn report(runs: &mut TestRuns<'_>, trial: &Trial, seeded: Option<&Trial>) -> String {
    runs.recorder.clone_from(&trial.recorder);
    let mut text = format!("{}\n\n", trial.failure.as_deref().unwrap_or_default());
    text.extend(trial.recorder.as_deref().map(drawing));
    if let Some(Trial { plan, failure, .. }) = seeded
        && let Order::Seed(seed) = plan.order
    {
        let _ = match failure.as_ref().filter(|_| *failure != trial.failure) {
            Some(other) => writeln!(
                text,
                "This run was shrunk from that of {SEED}={seed}, which gave:\n{other}\n"
            ),
            None => writeln!(text, "This run was shrunk from that of {SEED}={seed}."),
        };
    }
    let (mut variables, mut deeds) = (String::new(), String::new());
    text.push_str("It failed");
    match trial.plan.order {
        Order::Fifo => {}
        Order::Seed(seed) => {
            let _ = write!(text, " under seed {seed}");
            let _ = write!(variables, "{SEED}={seed} ");
        }
        Order::Departures(_) => {
            let _ = match trial.script.departures.len() {
                0 => write!(text, " in FIFO order"),
                1 => write!(text, " after 1 departure from FIFO"),
                count => write!(text, " after {count} departures from FIFO"),
            };
            for (_, deed) in &trial.script.departures {
                let _ = write!(deeds, "\n  - {deed}");
            }
            let _ = write!(variables, "{ORDER}={} ", encode(&trial.departures()));
        }
    }
    if let Some(at) = trial.plan.cancel_at {
        let _ = match &trial.canceled {
            Some(place) => write!(text, " when cancelled at suspension {at}: {place}"),
            None => write!(text, " with nothing cancelled"),
        };
        let _ = write!(variables, "{CANCEL_AT}={at} ");
    }
    let TestOptions {
        path,
        package,
        features,
        ..
    } = *runs.options;
    // The harness names a test without its crate.
    let name = path.split_once("::").map_or(path, |(_, name)| name);
    format!(
        "{text}{deeds}\nTo replay: {variables}cargo test -p {package}{features} -- --include-ignored --exact {name}"
    )
}

/// Returns the one order that the environment asks of a test that explores orders.
pub(super) fn order(options: &TestOptions) -> TestResult<Option<Order>> {
    if options.explore.is_none() && options.explore_all.is_none() {
        return Ok(None);
    }
    if let Some(value) = variable(ORDER) {
        let bad = || {
            format!(
                "{ORDER} is {value:?}, but must be what a failed test printed, such as `3:1,8:2`"
            )
        };
        return Ok(Some(Order::Departures(decode(&value).ok_or_else(bad)?)));
    }
    match options.explore {
        Some(_) => Ok(number_in(SEED)?.map(Order::Seed)),
        None => Ok(None),
    }
}

/// Returns the one point of cancellation that the environment asks of a test with `explore_cancel`.
pub(super) fn cancel_at(options: &TestOptions) -> TestResult<Option<u64>> {
    if options.explore_cancel {
        number_in(CANCEL_AT)
    } else {
        Ok(None)
    }
}

/// Fails if a replay could not make its departures, since its passing would then say nothing.
pub(super) fn check_departures(trial: &Trial) -> TestResult {
    match &trial.plan.order {
        Order::Departures(planned) if *planned != trial.departures() => Err(format!(
            "{ORDER} is {}, but the test has no such order: it has changed, or does not repeat itself",
            encode(planned)
        )),
        _ => Ok(()),
    }
}

/// Fails if a replay ended before its point of cancellation.
pub(super) fn check_cancellation(trial: &Trial) -> TestResult {
    match (trial.plan.cancel_at, trial.suspensions) {
        (Some(at), seen) if seen < at => Err(format!(
            "{CANCEL_AT} is {at}, but the work has only {seen} suspensions"
        )),
        _ => Ok(()),
    }
}

fn encode(departures: &[Departure]) -> String {
    if departures.is_empty() {
        return FIFO.to_owned();
    }
    let pairs = departures
        .iter()
        .map(|it| format!("{}:{}", it.at, it.option));
    Vec::from_iter(pairs).join(",")
}

fn decode(text: &str) -> Option<Vec<Departure>> {
    if text == FIFO {
        return Some(Vec::new());
    }
    let pair = |pair: &str| {
        let (at, option) = pair.split_once(':')?;
        let (at, option) = (at.parse().ok()?, option.parse().ok()?);
        Some(Departure { at, option })
    };
    text.split(',').map(pair).collect()
}

/// Returns `None` if the variable is unset or empty.
fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().trim().to_owned())
}

fn number_in(name: &str) -> TestResult<Option<u64>> {
    let parse = |value: String| {
        let bad = |_| format!("{name} is {value:?}, but must be a whole number");
        value.parse().map_err(bad)
    };
    variable(name).map(parse).transpose()
}
