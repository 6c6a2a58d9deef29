//! The way that a failure took through the routines of one process, as a stack trace would give it.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::base::label::{Line, Site};

/// The most routines that a trail lists, so that an error costs the same in any depth of recursion.
const MAX_STOPS: usize = 64;

/// The lines that a failure has passed, innermost first.
///
/// Clones share them. A panic fails its process before any cleanup, and leaves the outer routines later.
#[derive(Clone, Default)]
pub(crate) struct Trail(Arc<Mutex<Vec<Stop>>>);

#[derive(Clone)]
pub(crate) struct Stop {
    pub(crate) file: Cow<'static, str>,
    pub(crate) line: u32,
    /// The routine that the line is in. It is empty for closure work, and until that has been left.
    pub(crate) routine: &'static str,
}

impl Stop {
    pub(super) fn at(file: impl Into<Cow<'static, str>>, line: u32) -> Self {
        let (file, routine) = (file.into(), "");
        Self {
            file,
            line,
            routine,
        }
    }
}

impl Trail {
    pub(crate) fn at(line: &Line) -> Self {
        let trail = Self::default();
        trail.push(line);
        trail
    }

    pub(crate) fn push(&self, &Line(file, line, _): &Line) {
        let mut stops = self.stops();
        if stops.len() <= MAX_STOPS {
            stops.push(Stop::at(file, line));
        }
    }

    /// Notes that the failure has left the routine defined at `site`. If the trail is empty, it starts
    /// at the routine's last expression, or else at its definition.
    pub(crate) fn leave(&self, site: &'static Site, is_panic: bool) {
        let mut stops = self.stops();
        if stops.is_empty() {
            let tail = Some(site.tail).filter(|&line| line > 0 && !is_panic);
            stops.push(Stop::at(site.file, tail.unwrap_or(site.line)));
        }
        if let Some(last) = stops.last_mut().filter(|last| last.routine.is_empty()) {
            last.routine = site.what;
        }
    }

    /// Puts the place of a panic first, in place of a guess.
    pub(super) fn start_at(&self, mut place: Stop) {
        let mut stops = self.stops();
        match stops.first_mut() {
            Some(first) => {
                place.routine = first.routine;
                *first = place;
            }
            None => stops.push(place),
        }
    }

    pub(crate) fn stops(&self) -> MutexGuard<'_, Vec<Stop>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
