//! The part of a failure's trace that lies in one process: the lines of the routines that it has left.
//!
//! It grows as the failure travels. [`Failure`](super::Failure) joins these parts, and the scopes
//! between them, into the trace that users see.

use std::any::Any;
use std::borrow::Cow;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::raw_failure::RawFailure;
use crate::base::label::{Label, Line, Site};

/// The most routines that a trace lists, so that an error costs the same in any depth of recursion.
const MAX_STOPS: usize = 64;

/// The lines that a failure has passed, innermost first, and what cleanup did on its way.
///
/// Clones share them. A panic fails its process before any cleanup, and leaves the outer routines later.
#[derive(Clone, Default)]
pub(crate) struct PartialTrace(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stops: Mutex<Vec<Stop>>,
    /// The scopes that the failure has come out of since its last stop.
    left: Mutex<Vec<Place>>,
    /// Whether the failure is a cleanup's.
    is_of_cleanup: AtomicBool,
    /// The failures that happened while this one was on its way out (rule 17).
    behind: Mutex<Vec<RawFailure>>,
    /// Is unset if the error is known to be a new one, or the tree is not recorded.
    provenance: OnceLock<Provenance>,
    /// Is 0 until a recording asks for it.
    number: AtomicU64,
    /// Where a recording first saw the failure. The kernel knows the type.
    witness: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// What an error may have been made from, although its trace is a new one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provenance {
    /// The error of a launch, which plain async code has handed on.
    Launch,
    /// The error of any call or launch.
    AnyCall,
}

/// How a failure leaves a routine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LeftBy {
    Error,
    Panic,
}

#[derive(Clone)]
pub(crate) struct Stop {
    pub(crate) file: Cow<'static, str>,
    pub(crate) line: u32,
    /// The routine that the line is in. It is empty for closure work, and until that has been left.
    pub(crate) routine: &'static str,
    /// What the failure came out of to get here, innermost first, if it left a scope as a plain `Err`.
    pub(super) left: Vec<Place>,
}

/// A scope or a process in a trace.
#[derive(Clone)]
pub(crate) enum Place {
    Scope(Label),
    Process(Label),
}

impl Stop {
    pub(super) fn at(file: impl Into<Cow<'static, str>>, line: u32) -> Self {
        let (file, routine) = (file.into(), "");
        Self {
            file,
            line,
            routine,
            left: Vec::new(),
        }
    }
}

impl PartialTrace {
    pub(crate) fn at(line: &Line) -> Self {
        let trace = Self::default();
        trace.push(line);
        trace
    }

    pub(crate) fn push(&self, &Line(file, line, _): &Line) {
        self.add(Stop::at(file, line));
    }

    fn add(&self, mut stop: Stop) {
        let (mut stops, mut left) = (self.stops(), lock(&self.0.left));
        stop.left.append(&mut left);
        if stops.len() <= MAX_STOPS {
            stops.push(stop);
        }
    }

    /// Goes on with an earlier trace of the same failure.
    pub(super) fn continue_from(&self, earlier: &Self) {
        for stop in earlier.stops().clone() {
            self.add(stop);
        }
        self.0
            .number
            .fetch_max(earlier.0.number.load(Relaxed), Relaxed);
    }

    /// Whether nothing is known yet of the failure.
    pub(crate) fn is_blank(&self) -> bool {
        self.stops().is_empty() && !self.is_marked()
    }

    /// Returns a number that only the traces of this failure have.
    pub(crate) fn number(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.0.number.load(Relaxed) == 0 {
            let unused = NEXT.fetch_add(1, Relaxed);
            // If another thread has been quicker, its number stands.
            let _ = self.0.number.compare_exchange(0, unused, Relaxed, Relaxed);
        }
        self.0.number.load(Relaxed)
    }

    pub(crate) fn set_provenance(&self, provenance: Provenance) {
        self.0.provenance.get_or_init(|| provenance);
    }

    pub(crate) fn provenance(&self) -> Option<Provenance> {
        self.0.provenance.get().copied()
    }

    /// Leaves a value with the failure for when it is reported, unless it has one.
    pub(crate) fn set_witness<W: Any + Send + Sync>(&self, witness: impl FnOnce() -> W) {
        self.0.witness.get_or_init(|| Box::new(witness()));
    }

    pub(super) fn witness(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.witness.get().map(Box::as_ref)
    }

    /// Notes that the failure has come out of a process or a scope, and is a plain `Err` again.
    pub(crate) fn come_out_of(&self, place: Place) {
        let mut left = lock(&self.0.left);
        if left.len() <= MAX_STOPS {
            left.push(place);
        }
    }

    pub(crate) fn mark_as_cleanup(&self) {
        self.0.is_of_cleanup.store(true, Relaxed);
    }

    pub(crate) fn is_of_cleanup(&self) -> bool {
        self.0.is_of_cleanup.load(Relaxed)
    }

    pub(crate) fn put_behind(&self, failure: RawFailure) {
        lock(&self.0.behind).push(failure);
    }

    pub(super) fn behind(&self) -> MutexGuard<'_, Vec<RawFailure>> {
        lock(&self.0.behind)
    }

    pub(crate) fn take_behind(&self) -> Vec<RawFailure> {
        mem::take(&mut lock(&self.0.behind))
    }

    /// Whether the failure is a cleanup's, or has others behind it.
    pub(crate) fn is_marked(&self) -> bool {
        self.is_of_cleanup() || !lock(&self.0.behind).is_empty()
    }

    /// Takes over the marks of `other`, whose failure this one may have been made from.
    pub(crate) fn inherit_marks(&self, other: &Self) {
        self.0
            .is_of_cleanup
            .fetch_or(other.is_of_cleanup(), Relaxed);
        let behind = other.take_behind();
        lock(&self.0.behind).extend(behind);
    }

    /// Notes that the failure has left the routine defined at `site`. If the trace is empty, it starts
    /// at the routine's last expression, or else at its definition.
    pub(crate) fn leave(&self, site: &'static Site, by: LeftBy) {
        let mut stops = self.stops();
        if stops.is_empty() {
            let tail = Some(site.tail).filter(|&line| line > 0 && by == LeftBy::Error);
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

    /// The memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        let stops = self.stops();
        let places: usize = stops.iter().map(|stop| stop.left.capacity()).sum();
        size_of::<Shared>() + stops.capacity() * size_of::<Stop>() + places * size_of::<Place>()
    }

    pub(crate) fn stops(&self) -> MutexGuard<'_, Vec<Stop>> {
        lock(&self.0.stops)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
