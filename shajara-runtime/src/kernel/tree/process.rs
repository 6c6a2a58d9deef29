//! A process's slot. Cache misses bound the speed of a large tree, so it is kept small.

use super::State;
use super::fail::Failing;
use super::flags::Flags;
use super::launches::Parent;
use super::schedule::{PollFlags, WakerState};
use super::subtree::ParallelTrees;
use super::traces::CallTraces;
use crate::base::label::Site;
use crate::base::list::{Linked, Links};
use crate::base::sync::{Arc, AtomicBool, Weak};
use crate::error::{FailureDescription, ScopeError};
use crate::kernel::task::{ProcessKey, ScopeKey, ShelvedTask, Task};
use crate::sys::Stamp;

pub(crate) struct ProcessNode {
    /// The frame, which is taken out for each poll, and while it is a thin emitter. Anchors and proxies have none.
    pub(crate) task: Option<Task>,
    pub(crate) scope: ScopeKey,
    pub(crate) links: Links<ProcessKey>,
    pub(crate) flags: Flags,
}

#[derive(Default)]
pub(crate) struct SideEntry {
    /// The process's waker state, while a future holds a clone of its waker.
    pub(crate) waker: Option<Arc<WakerState>>,
    /// Where the process last waited.
    pub(crate) mark: Option<&'static Site>,
    /// When it began that wait.
    pub(crate) since: Stamp,
    pub(crate) cold: Option<Box<ColdProcess>>,
}

#[derive(Default)]
pub(crate) struct ColdProcess {
    /// The place that the process has kept among its scope's failures, for the `Err` that it is returning.
    pub(super) failing: Option<Failing>,
    /// The `Err` that waits for the process's cleanup, for snapshots.
    pub(super) leaving: Weak<FailureDescription>,
    /// The error of the child scope, until the process takes it.
    pub(crate) error: Option<ScopeError>,
    /// The trees on other threads that the process waits for.
    pub(super) subtrees: Option<Arc<ParallelTrees>>,
    /// The list of the process's launches.
    pub(super) parent: Option<Arc<Parent>>,
    /// The process's own task, which has stopped, while another waits for its launches.
    pub(super) shelved: Option<ShelvedTask>,
    /// The trace of the latest `Err` of each call, by its key.
    pub(super) traces: CallTraces,
    /// The flag that a [`Suspension`](super::Suspension) reads, and the site of the wait that made
    /// it.
    pub(super) suspension: Option<(Arc<AtomicBool>, Option<&'static Site>)>,
}

impl SideEntry {
    pub(crate) fn cold(&mut self) -> &mut ColdProcess {
        self.cold.get_or_insert_default()
    }
}

impl ProcessNode {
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

    /// Makes an anchor: a member with no frame, which the scope of an arm or a daemon group belongs
    /// to.
    pub(super) fn anchor(scope: ScopeKey) -> Self {
        Self::new(None, scope, Flags::FRAMELESS | Flags::WAITING)
    }

    #[inline(always)]
    pub(crate) fn begin_poll(&mut self, dequeued: Flags) -> Task {
        self.flags.debug_check();
        self.flags -= dequeued
            | Flags::SUSPENSION
            | Flags::RESULT_PENDING
            | Flags::UNSTARTED
            | Flags::WOKEN
            | Flags::HAS_CALLS;
        self.task
            .take()
            .expect("only a process with a frame is ready")
    }

    /// Stores the frame again, after a poll that has `raised` these flags.
    #[inline(always)]
    pub(super) fn put_back(&mut self, task: Task, raised: PollFlags, more: Flags) {
        // The old value is `None`, and forgetting it saves the check for that.
        std::mem::forget(self.task.replace(task));
        self.flags |= more | Flags::of_suspension(raised);
        self.flags.debug_check();
    }
}

impl Linked<ProcessKey> for ProcessNode {
    #[inline(always)]
    fn links(&mut self) -> &mut Links<ProcessKey> {
        &mut self.links
    }
}

impl State {
    #[inline]
    pub(crate) fn child(&self, key: ProcessKey) -> Option<ScopeKey> {
        let waiting = self.processes[key].flags.contains(Flags::WAITING);
        waiting.then(|| *self.children.get(key).expect("`set_child` has run"))
    }

    #[inline(always)]
    pub(super) fn set_child(&mut self, key: ProcessKey, child: ScopeKey) {
        *self.children.entry(key) = child;
    }

    pub(super) fn cold_of(&self, key: ProcessKey) -> Option<&ColdProcess> {
        self.side_table.get(key)?.cold.as_deref()
    }

    #[inline]
    pub(crate) fn side_entry(&mut self, key: ProcessKey) -> &mut SideEntry {
        self.processes[key].flags |= Flags::HAS_SIDE_ENTRY;
        self.side_table.entry(key)
    }
}
