//! The events of a run in order, to compare it with a run of the same program in another spelling.

use std::time::{Duration, Instant};

use shajara::Exit;

use super::{Id, Shadow, Wait};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Start,
    Wait(Wait),
    GoOn,
    CutShort,
    Raise(Id),
    /// These name the place of a local or a `defer!`.
    Push(Id),
    Pop(Id),
    Cleanup(Exit),
    Finish,
    End,
    /// What a child scope gave.
    Values(Vec<Id>),
    TimedOut,
    Failed(Vec<Id>),
}

#[derive(Default)]
pub struct Trace {
    began: Option<Instant>,
    /// Each event, with its time and its process.
    events: Vec<(Duration, Id, Event)>,
    has_ended: bool,
}

impl Trace {
    /// From here on, two runs may rightly differ.
    pub(super) fn end(&mut self) {
        self.has_ended = true;
    }

    /// Describes the first place where the two differ.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let length = match self.has_ended || other.has_ended {
            true => self.events.len().min(other.events.len()),
            false => self.events.len().max(other.events.len()),
        };
        let place = (0..length).find(|&at| self.events.get(at) != other.events.get(at))?;
        let before = &self.events[place.saturating_sub(5)..place];
        let (own, other) = (self.events.get(place), other.events.get(place));
        Some(format!("{own:?} in place of {other:?}, after {before:?}"))
    }
}

impl Shadow {
    pub(super) fn note(&mut self, id: Id, event: Event) {
        let now = self.now();
        let trace = &mut self.trace;
        if !trace.has_ended {
            let time = now - *trace.began.get_or_insert(now);
            trace.events.push((time, id, event));
        }
    }

    pub fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.trace)
    }
}
