//! A process's slot. Cache misses bound the speed of a large tree, so it is kept small.

use super::context::ProcessContext;
use super::{ProcessKey, ScopeKey, State};
use crate::ScopeError;
use crate::failure::Fault;
use crate::host::Hosted;
use crate::label::Site;
use crate::list::{Linked, Links};
use crate::raw::Task;
use crate::schedule::Bell;
use crate::schedule::turn::Signals;
use crate::sync::{Arc, AtomicBool};

pub(crate) struct Process {
    /// Is taken out for each turn. A `FRAMELESS` member has none.
    pub(crate) task: Option<Task>,
    pub(crate) scope: ScopeKey,
    pub(crate) links: Links<ProcessKey>,
    pub(crate) flags: Flags,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    pub(crate) struct Flags: u32 {
        // How it is suspended: see `Signals`.
        const GUARDED = Signals::GUARDED.bits() as u32;
        const CLEANING = Signals::CLEANING.bits() as u32;
        const ATTENTIVE = Signals::ATTENTIVE.bits() as u32;
        const ERRING = Signals::ERRING.bits() as u32;

        // What it is.
        /// Its value is its scope's.
        const ENTRY = 1 << 8;
        /// Was started by cleanup, so its scope's cancellation passes it by (rule 11).
        const SHIELDED = 1 << 9;
        /// Only holds a place in its scope for a child scope.
        const FRAMELESS = 1 << 10;
        /// Is in no scope's list: it stands in the queue for the processes of a scheduler.
        const PROXY = 1 << 11;
        /// Is under a scheduler.
        const STEERED = 1 << 12;
        /// Its turns are recorded or traced.
        const WATCHED = 1 << 13;
        /// Was started by `daemon!` or `resource!`.
        const DAEMON = 1 << 14;

        // What has happened to it.
        const QUEUED = 1 << 16;
        /// Is in the queue twice, and its earlier place no longer counts (rule 10).
        const REQUEUED = 1 << 17;
        /// Counts in its scope's `working`.
        const WORKING = 1 << 18;
        const CANCELED = 1 << 19;
        /// Must be dropped, cleanup and all.
        const FORCED = 1 << 20;
        /// Has a result to take, so it gets its next turn even if cancelled (rule 5).
        const OWED = 1 << 21;
        /// Its cancellation has waited for a shield, and will not wait for another.
        const WAITED = 1 << 22;
        const FAILED = 1 << 23;
        /// Has a child scope. Until that has converged, the process gets no turn.
        const WAITING = 1 << 15;
        /// Has yet to start, and its scope's timeout is held back until it does.
        const UNTIMED = 1 << 28;
        /// Was spawned, or is a daemon, and has had no turn.
        const UNSTARTED = 1 << 29;
        /// Is queued because what it waited for has happened, and not because it is new or ceded.
        const WOKEN = 1 << 30;
        /// Was cancelled through its handle, before any cancellation of its scope reached it.
        const ABORTED = 1 << 31;
        /// The `Err` that it is returning came from a cleanup.
        const CLEANUP_FAILED = 1 << 4;

        // What its notes hold.
        const NOTED = 1 << 24;
        const BELL = 1 << 25;
        const LATE = 1 << 26;
        const ERROR = 1 << 27;
        const BOUND = 1 << 5;
        const TRACKED = 1 << 6;

        const SUSPENSION = Self::GUARDED.bits()
            | Self::CLEANING.bits()
            | Self::ATTENTIVE.bits()
            | Self::ERRING.bits();
    }
}

impl Flags {
    /// Whether the process's next turn is for unwinding.
    #[inline]
    pub(crate) fn must_stop(self) -> bool {
        if self.contains(Self::FORCED) {
            return !self.contains(Self::ATTENTIVE);
        }
        let spared = Self::CLEANING | Self::ATTENTIVE | Self::OWED;
        self.contains(Self::CANCELED) && !self.intersects(spared)
    }
}

#[derive(Default)]
pub(crate) struct Notes {
    /// Its waker's, while a future holds that.
    pub(crate) bell: Option<Arc<Bell>>,
    /// The last wait that it came to.
    pub(crate) mark: Option<&'static Site>,
    pub(crate) rare: Option<Box<RareNotes>>,
}

#[derive(Default)]
pub(crate) struct RareNotes {
    /// Errors of cleanups that ran behind an `Err`, to follow it if it fails the process (rule 17).
    pub(crate) late: Vec<Fault>,
    /// How its child scope ended, until it takes that.
    pub(crate) error: Option<ScopeError>,
    /// The tree of the `parallel!` that it waits for.
    pub(crate) subtree: Option<Arc<Hosted>>,
    pub(super) context: ProcessContext,
    /// What a [`Suspension`](super::Suspension) reads, and the wait that it was made in.
    pub(super) suspension: Option<(Arc<AtomicBool>, Option<&'static Site>)>,
}

impl Notes {
    pub(crate) fn rare(&mut self) -> &mut RareNotes {
        self.rare.get_or_insert_default()
    }
}

impl Process {
    #[inline(always)]
    pub(crate) fn new(task: Option<Task>, scope: ScopeKey, flags: Flags) -> Self {
        let links = Links::default();
        Self {
            task,
            scope,
            links,
            flags,
        }
    }

    /// A member with no frame, for a child scope to hang from.
    pub(super) fn holder(scope: ScopeKey) -> Self {
        Self::new(None, scope, Flags::FRAMELESS | Flags::WAITING)
    }

    #[inline(always)]
    pub(crate) fn begin_turn(&mut self, dequeued: Flags) -> Task {
        self.flags -= dequeued | Flags::SUSPENSION | Flags::OWED | Flags::UNSTARTED | Flags::WOKEN;
        self.task
            .take()
            .expect("only a process with a frame is ready")
    }

    /// Ends a turn that raised `signals`.
    #[inline(always)]
    pub(super) fn put_back(&mut self, task: Task, signals: Signals, more: Flags) {
        // The place is empty. Forgetting spares the test of that.
        std::mem::forget(self.task.replace(task));
        self.flags |= more | (Flags::from_bits_retain(signals.bits().into()) & Flags::SUSPENSION);
    }
}

impl Linked<ProcessKey> for Process {
    #[inline(always)]
    fn links(&mut self) -> &mut Links<ProcessKey> {
        &mut self.links
    }
}

impl State {
    #[inline]
    pub(crate) fn child(&self, key: ProcessKey) -> Option<ScopeKey> {
        let waiting = self.processes[key].flags.contains(Flags::WAITING);
        waiting.then(|| {
            *self
                .children
                .get(key)
                .expect("a waiting process has a child")
        })
    }

    #[inline(always)]
    pub(super) fn set_child(&mut self, key: ProcessKey, child: ScopeKey) {
        *self.children.entry(key, &self.processes) = child;
    }

    #[inline]
    pub(crate) fn notes_of(&mut self, key: ProcessKey) -> &mut Notes {
        self.processes[key].flags |= Flags::NOTED;
        self.notes.entry(key, &self.processes)
    }
}
