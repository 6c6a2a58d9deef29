//! How long a busy tree goes without looking at its clock, and without yielding to its host.

use std::cmp;
use std::time::{Duration, Instant};

/// The turns between two looks at the inbox and the clock. On the real clock their number starts
/// low, and grows for as long as turns prove short.
const FEW_TURNS: u32 = 4;
const MANY_TURNS: u32 = 256;
const SHORT: Duration = Duration::from_micros(25);
/// How long a busy tree keeps its host's thread (rule 7). On the virtual clock this is counted in
/// turns instead, so that a run does not depend on the machine's speed.
const TIME_SLICE: Duration = Duration::from_micros(200);
const VIRTUAL_TURNS: u32 = 61;
const VIRTUAL_LOOKS: u32 = 16;

/// The pace of one poll.
pub(super) struct Pace {
    is_virtual: bool,
    pub(super) turns: u32,
    looks: u32,
    /// The first look and the last.
    span: Option<(Instant, Instant)>,
}

impl Pace {
    pub(super) fn new(is_virtual: bool) -> Self {
        let turns = if is_virtual { VIRTUAL_TURNS } else { FEW_TURNS };
        Self {
            is_virtual,
            turns,
            looks: 0,
            span: None,
        }
    }

    /// Says whether it is time to yield.
    pub(super) fn look(&mut self, now: Instant) -> bool {
        self.looks += 1;
        if self.is_virtual {
            return self.looks >= VIRTUAL_LOOKS;
        }
        let (first, last) = self.span.unwrap_or((now, now));
        self.span = Some((first, now));
        let short = self.looks > 1 && now - last < SHORT;
        self.turns = if short {
            cmp::min(2 * self.turns, MANY_TURNS)
        } else {
            FEW_TURNS
        };
        now - first >= TIME_SLICE
    }
}
