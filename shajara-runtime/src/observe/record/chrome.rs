//! A recording in the Trace Event format.
//!
//! The format's processes and threads stand for our trees and processes. A process is one slice on
//! its thread, with its spans nested inside. Scopes overlap freely, so they are async slices.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use serde_json::{Value, json};

use super::Recording;
use super::entry::{Moment, ProcessRecord, ScopeRecord};

pub(super) struct Trace<'a>(pub(super) &'a Recording);

impl Display for Trace<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let recording = self.0;
        f.write_str(r#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        let mut events = Events {
            recording,
            f,
            separator: "",
        };

        let mut pids = HashMap::new();
        for (id, scope) in recording.scopes.iter().enumerate() {
            let unused = pids.len() + 1;
            let pid = *pids.entry(scope.tree_id).or_insert(unused);
            if pid == unused {
                events.name("process_name", Track::of(pid, None), &scope.life.name)?;
            }
            events.scope(pid, id, scope)?;
        }
        for (index, process) in recording.processes.iter().enumerate() {
            let pid = pids[&recording.scopes[process.scope].tree_id];
            events.process(Track::of(pid, Some(index)), process)?;
        }

        let dropped = (!recording.dropped.is_empty()).then(|| recording.dropped.to_string());
        let other = json!({"virtualClock": recording.virtual_clock, "dropped": dropped});
        writeln!(f, "\n],\"otherData\":{other}}}")
    }
}

/// Writes the events one at a time, so that only one is ever held as a [`Value`].
struct Events<'a, 'f> {
    recording: &'a Recording,
    f: &'a mut Formatter<'f>,
    separator: &'static str,
}

impl Events<'_, '_> {
    fn scope(&mut self, pid: usize, id: usize, scope: &ScopeRecord) -> fmt::Result {
        let (life, recording) = (&scope.life, self.recording);
        let mut mark = |phase: char, name: &str, at, args: Value| {
            let id2 = json!({"local": format!("{id:#x}")});
            let event = json!({"ph": phase, "name": name, "cat": "scope", "id2": id2});
            self.write(Track::of(pid, None), at, None, event, args)
        };

        let (outcome, parent, source) = (life.outcome(), scope.parent, life.site.to_string());
        let args = json!({"outcome": outcome, "scope": id, "parent": parent, "source": source});
        mark('b', &life.name, life.began, args)?;
        for closing in &life.closings {
            let args = json!({"source": closing.site.map(ToString::to_string)});
            mark('n', closing.cause.sentence(), closing.at, args)?;
        }
        mark('e', &life.name, life.until(recording.taken), json!({}))?;

        let lane_of = |index: usize| recording.scopes[recording.processes[index].scope].tree_id;
        for failure in &scope.failures {
            let name = if failure.panic { "panic" } else { "failure" };
            let event = json!({"ph": "i", "name": name, "cat": "failure", "s": "t"});
            let source = failure.site.to_string();
            let args = json!({"message": *failure.message, "scope": id, "source": source});
            // A failure is marked on its process only if that process is in this tree.
            let process = (failure.process).filter(|&index| lane_of(index) == scope.tree_id);
            self.write(Track::of(pid, process), failure.at, None, event, args)?;
        }
        Ok(())
    }

    fn process(&mut self, track: Track, process: &ProcessRecord) -> fmt::Result {
        let life = &process.life;
        let until = life.until(self.recording.taken);
        self.name("thread_name", track, &life.name)?;

        let (outcome, role, scope) = (life.outcome(), process.role.word(), process.scope);
        let source = life.site.to_string();
        let event = json!({"ph": "X", "name": *life.name, "cat": "process"});
        let args = json!({"outcome": outcome, "role": role, "scope": scope, "source": source});
        self.write(track, life.began, Some(until), event, args)?;

        let ends = process.spans.iter().skip(1).map(|span| span.from);
        for (span, end) in process.spans.iter().zip(ends.chain([until])) {
            let site = span.activity.site();
            let what = site.map_or(span.activity.word(), |site| site.what);
            let event = if span.cleaning {
                json!({"ph": "X", "name": format!("cleanup: {what}"), "cat": "cleanup"})
            } else {
                json!({"ph": "X", "name": what, "cat": "work"})
            };
            let args = json!({"source": site.map(ToString::to_string)});
            self.write(track, span.from, Some(end), event, args)?;
        }
        for closing in &life.closings {
            let name = closing.cause.sentence();
            let event = json!({"ph": "i", "name": name, "cat": "cancellation", "s": "t"});
            self.write(track, closing.at, None, event, json!({}))?;
        }
        Ok(())
    }

    fn name(&mut self, of: &str, track: Track, name: &str) -> fmt::Result {
        let event = json!({"ph": "M", "name": of, "cat": "__metadata"});
        self.write(track, Moment::default(), None, event, json!({"name": name}))
    }

    /// Writes the fields of `event`, with its track, times and arguments. Only a slice has an `end`.
    fn write(
        &mut self,
        Track { pid, tid }: Track,
        at: Moment,
        end: Option<Moment>,
        event: Value,
        args: Value,
    ) -> fmt::Result {
        let separator = std::mem::replace(&mut self.separator, ",");
        let ts = Micros(self.nanos(at));
        write!(self.f, "{separator}\n{{")?;
        for (key, value) in event.as_object().into_iter().flatten() {
            write!(self.f, r#""{key}":{value},"#)?;
        }
        if let Some(end) = end {
            write!(self.f, r#""dur":{},"#, Micros(self.nanos(end) - ts.0))?;
        }
        write!(
            self.f,
            r#""pid":{pid},"tid":{tid},"ts":{ts},"args":{args}}}"#
        )
    }

    fn nanos(&self, at: Moment) -> u64 {
        if self.recording.virtual_clock {
            at.nanos.saturating_add(at.step)
        } else {
            at.nanos
        }
    }
}

#[derive(Clone, Copy)]
struct Track {
    pid: usize,
    tid: usize,
}

impl Track {
    /// A process's track, or else the tree's own.
    fn of(pid: usize, process: Option<usize>) -> Self {
        let tid = process.map_or(0, |index| index + 1);
        Self { pid, tid }
    }
}

/// Nanoseconds, written as microseconds. A [`Value`] would round a long run's times to an `f64`.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}
