//! Exports a recording in Chrome's Trace Event format.
//!
//! A shajara tree becomes a trace process (`pid`), and a shajara process a trace thread (`tid`). A
//! process is one slice on its thread, with its spans nested inside. Scopes overlap freely, so they
//! are async slices.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::Recording;
use super::entry::{Moment, ProcessRecord, ScopeRecord};
use crate::kernel::Activity;

/// Returns the whole trace as JSON.
pub(super) fn trace(recording: &Recording) -> String {
    let out = r#"{"displayTimeUnit":"ns","traceEvents":["#.to_owned();
    let mut events = Events { recording, out };

    let mut pids = HashMap::new();
    for (id, scope) in recording.scopes.iter().enumerate() {
        let unused = pids.len() + 1;
        let pid = *pids.entry(scope.tree_id).or_insert(unused);
        if pid == unused {
            events.name("process_name", Track(pid, None), &scope.life.name);
        }
        events.scope(pid, id, scope);
    }
    for (index, process) in recording.processes.iter().enumerate() {
        let pid = pids[&recording.scopes[process.scope].tree_id];
        events.process(Track(pid, Some(index)), process);
    }

    let dropped = (!recording.dropped.is_empty()).then(|| recording.dropped.to_string());
    let other = json!({"virtualClock": recording.virtual_clock, "dropped": dropped});
    events.out + &format!("\n],\"otherData\":{other}}}\n")
}

/// Writes the events one at a time, so that only one is ever held as a [`Value`].
struct Events<'a> {
    recording: &'a Recording,
    out: String,
}

impl Events<'_> {
    fn scope(&mut self, pid: usize, id: usize, scope: &ScopeRecord) {
        let (life, recording) = (&scope.life, self.recording);
        let mut mark = |phase: char, name: &str, at, args: Value| {
            let id2 = json!({"local": format!("{id:#x}")});
            let event = json!({"ph": phase, "name": name, "cat": "scope", "id2": id2});
            self.write(Track(pid, None), at, None, event, args)
        };

        let (outcome, parent, source) = (life.outcome(), scope.parent, life.site.to_string());
        let args = json!({"outcome": outcome, "scope": id, "parent": parent, "item": scope.item, "source": source});
        mark('b', &life.name, life.began, args);
        for closing in &life.closings {
            let args = json!({"source": closing.site.map(ToString::to_string)});
            mark('n', closing.cause.sentence(), closing.at, args);
        }
        mark('e', &life.name, life.until(recording.taken), json!({}));

        let tree_of = |index: usize| recording.scopes[recording.processes[index].scope].tree_id;
        for failure in &scope.failures {
            let name = if failure.panic { "panic" } else { "failure" };
            let event = json!({"ph": "i", "name": name, "cat": "failure", "s": "t"});
            let source = failure
                .lines()
                .next()
                .map(|(_, file, line)| format!("{file}:{line}"));
            let args = json!({"message": failure.message(), "fate": failure.fate.word(), "defer": failure.is_of_cleanup, "reported": failure.is_reported, "scope": id, "source": source});
            // A failure is marked on its process only if that process is in this tree.
            let process = (failure.process).filter(|&index| tree_of(index) == scope.tree_id);
            self.write(Track(pid, process), failure.at, None, event, args);
        }
    }

    fn process(&mut self, track: Track, process: &ProcessRecord) {
        let life = &process.life;
        let until = life.until(self.recording.taken);
        self.name("thread_name", track, &life.name);

        let (outcome, role, scope) = (life.outcome(), process.role.word(), process.scope);
        let source = life.site.to_string();
        let event = json!({"ph": "X", "name": *life.name, "cat": "process"});
        let args = json!({"outcome": outcome, "role": role, "scope": scope, "source": source});
        self.write(track, life.began, Some(until), event, args);

        let ends = process.spans.iter().skip(1).map(|span| span.from);
        for (span, end) in process.spans.iter().zip(ends.chain([until])) {
            let site = span.activity.site();
            let what = match (span.activity, site) {
                (Activity::Running(_) | Activity::Waiting(_), Some(site)) => site.what,
                (activity, _) => activity.word(),
            };
            let event = if span.cleaning {
                json!({"ph": "X", "name": format!("cleanup: {what}"), "cat": "cleanup"})
            } else {
                json!({"ph": "X", "name": what, "cat": "work"})
            };
            let mut args = json!({"source": site.map(ToString::to_string)});
            if !span.calls.is_empty() {
                let calls = process.calls[span.calls.clone()].iter();
                args["calls"] = calls
                    .map(|call| format!("{} at {call}", call.what))
                    .collect();
            }
            self.write(track, span.from, Some(end), event, args);
        }
        for closing in &life.closings {
            let name = closing.cause.sentence();
            let event = json!({"ph": "i", "name": name, "cat": "cancellation", "s": "t"});
            self.write(track, closing.at, None, event, json!({}));
        }
    }

    fn name(&mut self, of: &str, track: Track, name: &str) {
        let event = json!({"ph": "M", "name": of, "cat": "__metadata"});
        self.write(track, Moment::default(), None, event, json!({"name": name}))
    }

    /// Writes the fields of `event`, with its track, times and arguments. Only a slice has an `end`.
    fn write(&mut self, track: Track, at: Moment, end: Option<Moment>, event: Value, args: Value) {
        let Track(pid, process) = track;
        let (tid, start) = (process.map_or(0, |index| index + 1), self.nanos(at));
        let is_first = self.out.ends_with('[');
        self.out += if is_first { "\n{" } else { ",\n{" };
        for (key, value) in event.as_object().into_iter().flatten() {
            self.out += &format!(r#""{key}":{value},"#);
        }
        if let Some(end) = end {
            self.out += &format!(r#""dur":{},"#, micros(self.nanos(end) - start));
        }
        let ts = micros(start);
        self.out += &format!(r#""pid":{pid},"tid":{tid},"ts":{ts},"args":{args}}}"#);
    }

    /// Returns an event's timestamp. On the virtual clock each event adds a nanosecond, for order.
    fn nanos(&self, at: Moment) -> u64 {
        if self.recording.virtual_clock {
            at.nanos.saturating_add(at.step)
        } else {
            at.nanos
        }
    }
}

/// A row of the trace: a tree's `pid`, and the index of a process, or `None` for the tree's own row.
#[derive(Clone, Copy)]
struct Track(usize, Option<usize>);

/// Formats nanoseconds as microseconds. A [`Value`] would round a long run's times to an `f64`.
fn micros(nanos: u64) -> String {
    format!("{}.{:03}", nanos / 1000, nanos % 1000)
}
