//! Recordings: what they hold, their exports, their bounds, and `SHAJARA_RECORD`.

mod bounds;
mod events;
mod failures;
mod files;
mod tree;

use serde_json::Value;
use shajara::{Recording, RootOutput, Routine, Runtime};

fn record(routine: impl Routine<Output: RootOutput>) -> Recording {
    Runtime::new().virtual_clock().record(routine).1
}

/// The events of a Chrome trace.
struct Trace(Vec<Value>);

impl Trace {
    fn of(recording: &Recording) -> Self {
        Self::parse(&recording.chrome_trace())
    }

    fn parse(json: &str) -> Self {
        let mut trace: Value = serde_json::from_str(json).unwrap();
        Self(serde_json::from_value(trace["traceEvents"].take()).unwrap())
    }

    fn category(&self, category: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |event| event["cat"] == category)
    }

    /// "name: outcome" of each scope or process, in the order they began.
    fn outcomes(&self, category: &str) -> Vec<String> {
        let line = |event: &Value| {
            let outcome = event["args"]["outcome"].as_str()?;
            Some(format!("{}: {outcome}", event["name"].as_str()?))
        };
        self.category(category).filter_map(line).collect()
    }

    /// All that happened to a process, in order, with the millisecond of each.
    fn story(&self, process: &str) -> Vec<String> {
        let mut processes = self.category("process");
        let tid = &processes.find(|event| event["name"] == process).unwrap()["tid"];
        let mut events: Vec<_> = (self.0.iter())
            .filter(|event| event["tid"] == *tid && event["ph"] != "M" && event["cat"] != "process")
            .map(|event| {
                (
                    event["ts"].as_f64().unwrap(),
                    event["name"].as_str().unwrap(),
                )
            })
            .collect();
        events.sort_by(|a, b| a.0.total_cmp(&b.0));
        let line = |(micros, name): (f64, _)| format!("{:.0} {name}", micros / 1000.0);
        events.into_iter().map(line).collect()
    }
}
