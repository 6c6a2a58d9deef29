//! A recording in the Trace Event format.
//!
//! The format's processes and threads stand for our trees and processes. A process is one slice on
//! its thread, with its spans nested inside. Scopes overlap freely, so they are async slices.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use super::Recording;
use super::entry::{Moment, Process, Scope};
use super::json::{OrNull, Quoted};
use crate::base::label::Site;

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
            let pid = *pids.entry(scope.lane).or_insert(unused);
            if pid == unused {
                events.name("process_name", Track { pid, tid: 0 }, &scope.life.name)?;
            }
            events.scope(pid, id, scope)?;
        }
        for (index, process) in recording.processes.iter().enumerate() {
            let pid = pids[&recording.scopes[process.scope].lane];
            events.process(Track::of(pid, Some(index)), process)?;
        }

        let dropped = (!recording.dropped.is_empty()).then_some(Quoted(recording.dropped));
        write!(
            f,
            "\n],\"otherData\":{{\"virtualClock\":{},\"dropped\":{}}}}}\n",
            recording.virtual_clock,
            OrNull(dropped),
        )
    }
}

struct Events<'a, 'f> {
    recording: &'a Recording,
    f: &'a mut Formatter<'f>,
    separator: &'static str,
}

impl Events<'_, '_> {
    fn scope(&mut self, pid: usize, id: usize, scope: &Scope) -> fmt::Result {
        let life = &scope.life;
        let track = Track::of(pid, None);
        let key = format_args!(r#""cat":"scope","id2":{{"local":"{id:#x}"}}"#);

        let (outcome, parent) = (life.outcome(), OrNull(scope.parent));
        let source = Source(Some(life.site));
        let args = format_args!(r#""outcome":"{outcome}","scope":{id},"parent":{parent},{source}"#);
        self.event('b', &life.name, track, life.began, key, args)?;
        for closing in &life.closings {
            let cause = closing.cause.sentence();
            self.event('n', cause, track, closing.at, key, Source(closing.site))?;
        }
        let until = life.until(self.recording.taken);
        self.event('e', &life.name, track, until, key, "")?;

        for failure in &scope.failures {
            let name = if failure.panic { "panic" } else { "failure" };
            let (message, source) = (Quoted(&failure.message), Source(Some(failure.site)));
            let args = format_args!(r#""message":{message},"scope":{id},{source}"#);
            // It is marked on its process only if that is in this tree.
            let lane_of = |index: usize| {
                let process = &self.recording.processes[index];
                self.recording.scopes[process.scope].lane
            };
            let process = (failure.process).filter(|&index| lane_of(index) == scope.lane);
            let fields = r#""cat":"failure","s":"t""#;
            self.event('i', name, Track::of(pid, process), failure.at, fields, args)?;
        }
        Ok(())
    }

    fn process(&mut self, track: Track, process: &Process) -> fmt::Result {
        let life = &process.life;
        let until = life.until(self.recording.taken);
        self.name("thread_name", track, &life.name)?;

        let (outcome, role, scope) = (life.outcome(), process.role.word(), process.scope);
        let source = Source(Some(life.site));
        let args =
            format_args!(r#""outcome":"{outcome}","role":"{role}","scope":{scope},{source}"#);
        self.slice("process", &life.name, track, (life.began, until), args)?;

        let ends = process.spans.iter().skip(1).map(|span| span.from);
        for (span, end) in process.spans.iter().zip(ends.chain([until])) {
            let site = span.activity.site();
            let what = site.map_or(span.activity.word(), |site| site.what);
            let (category, prefix) = if span.cleaning {
                ("cleanup", "cleanup: ")
            } else {
                ("work", "")
            };
            let name = format_args!("{prefix}{what}");
            self.slice(category, name, track, (span.from, end), Source(site))?;
        }
        for closing in &life.closings {
            let fields = r#""cat":"cancellation","s":"t""#;
            self.event('i', closing.cause.sentence(), track, closing.at, fields, "")?;
        }
        Ok(())
    }

    fn name(&mut self, of: &str, track: Track, name: &str) -> fmt::Result {
        let args = format_args!(r#""name":{}"#, Quoted(name));
        let fields = r#""cat":"__metadata""#;
        self.event('M', of, track, Moment::default(), fields, args)
    }

    fn slice(
        &mut self,
        category: &str,
        name: impl Display,
        track: Track,
        (from, to): (Moment, Moment),
        args: impl Display,
    ) -> fmt::Result {
        let duration = Micros(self.nanos(to) - self.nanos(from));
        let fields = format_args!(r#""cat":"{category}","dur":{duration}"#);
        self.event('X', name, track, from, fields, args)
    }

    fn event(
        &mut self,
        phase: char,
        name: impl Display,
        Track { pid, tid }: Track,
        at: Moment,
        fields: impl Display,
        args: impl Display,
    ) -> fmt::Result {
        let separator = std::mem::replace(&mut self.separator, ",");
        let (name, ts) = (Quoted(name), Micros(self.nanos(at)));
        writeln!(self.f, "{separator}")?;
        write!(
            self.f,
            r#"{{"ph":"{phase}","name":{name},"pid":{pid},"tid":{tid},"ts":{ts},{fields},"args":{{{args}}}}}"#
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

/// Nanoseconds, in the format's unit.
struct Micros(u64);

impl Display for Micros {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// The `source` field of an event's arguments.
struct Source(Option<&'static Site>);

impl Display for Source {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let place = self.0;
        write!(f, r#""source":{}"#, OrNull(place.map(Quoted)))
    }
}
