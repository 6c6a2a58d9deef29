//! What a tree starts with, and what it inherits from a process of another tree.

use std::time::Duration;

use super::ancestry::Ancestry;
use super::schedule::Scheduler;
use super::subtree::Siblings;
use super::{Interruption, Observer, State, ThinScopes, Tree, current};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::sync::{Arc, Mutex};
use crate::kernel::task::{Bindings, ProcessKey, bindings};
use crate::shared::{Clock, IdleTracker};
use crate::sys::{ExecutorTimer, Instant};

/// By default, a tree is on the real clock and inherits nothing.
#[derive(Default)]
pub(crate) struct TreeOptions {
    pub(crate) clock: Clock,
    /// Wakes the parked tree for its timers. Only a run knows that its executor has one.
    pub(crate) timer: Option<Box<dyn ExecutorTimer>>,
    /// With a seed, ready processes are polled in a random order.
    pub(crate) seed: Option<u64>,
    /// Whether the [`Script`](crate::kernel::Script) of the polling thread has a say in that order.
    pub(crate) is_scripted: bool,
    pub(crate) grace: Option<Duration>,
    /// The lock only makes the options `Sync`.
    pub(crate) scheduler: Mutex<Option<Box<dyn Scheduler>>>,
    /// An inherited journal is the parent's, which the host must replace with a branch of it.
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) interruption: Option<Arc<Interruption>>,
    /// Present if the clock is virtual or stall detection is on.
    pub(crate) idle: Option<Arc<IdleTracker>>,
    /// When a timeout outside the tree will cancel it.
    pub(crate) deadline: Option<Instant>,
    /// Whether this is the one tree of a `run`, whose memory is not kept for another.
    pub(crate) is_run: bool,
    /// Whether the entry runs up to its first wait even if it is cancelled first, as under `spawn!`.
    pub(crate) is_spawned: bool,
    pub(crate) bindings: Bindings,
    pub(super) origin: Option<Origin>,
}

/// Where a tree stands in another.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) scope: ScopeId,
    /// The process that the tree belongs to, and the names of its scopes. Background work has none.
    pub(super) process: Option<(ProcessId, Arc<Ancestry>)>,
    /// How many cleanups that process is inside.
    pub(super) cleanups: u16,
    /// The trees that a failure of this one cancels, and this one's number among them.
    pub(super) siblings: Option<(Arc<Siblings>, usize)>,
}

impl Origin {
    pub(super) fn parent(&self) -> (ScopeId, Option<ProcessId>) {
        (self.scope, self.process.as_ref().map(|it| it.0))
    }
}

impl TreeOptions {
    /// The options of a tree that belongs to the running process. It shares the context, the
    /// deadline, the clock, the grace period, and the recording.
    pub(crate) fn of_process() -> Self {
        current(|tree| {
            let (mut state, key) = (tree.state.borrow_mut(), tree.running.get());
            let scope = state.scope_of(key);
            let inherit = |it: &Arc<dyn Observer>| it.clone().for_process(state.process_id(key));
            let observers = state.observers.iter().filter_map(inherit).collect();
            Self {
                clock: state.clock.clone(),
                seed: state.queue.fork_seed(),
                is_scripted: state.queue.is_scripted,
                grace: state.grace(scope),
                observers,
                idle: tree.tracker_of(&state, key),
                deadline: state.deadline(key),
                bindings: bindings(),
                origin: Some(Origin {
                    scope: state.scope_id(scope),
                    process: Some((state.process_id(key), state.ancestry(scope))),
                    cleanups: state.cleanup_depth(key),
                    siblings: None,
                }),
                ..Self::default()
            }
        })
    }

    /// The same, for a launch that the running process polls. `explore_cancel` reaches inside it.
    pub(crate) fn of_launch() -> Self {
        Self {
            interruption: current(|tree| tree.state.borrow().interruption.clone()),
            ..Self::of_process()
        }
    }

    /// The same, for trees that the running process will not wait for. No timeout of the process
    /// cancels them, so they have no deadline.
    pub(crate) fn of_background() -> Self {
        let mut options = Self::of_process();
        options.deadline = None;
        if let Some(origin) = &mut options.origin {
            (origin.process, origin.cleanups) = (None, 0);
        }
        // Their trees find the program's recording without it, and so share no count between cores.
        options.observers.retain(|it| !it.is_of_program());
        options
    }

    /// Copies inherited options, for the tree with this number among those that share them.
    pub(crate) fn fork(&self, number: usize) -> Self {
        let mut origin = self.origin.clone();
        if let Some((_, own)) = origin.as_mut().and_then(|it| it.siblings.as_mut()) {
            *own = number;
        }
        Self {
            clock: self.clock.clone(),
            seed: self.seed.map(|seed| seed.wrapping_add(number as u64)),
            is_scripted: self.is_scripted,
            grace: self.grace,
            observers: self.observers.clone(),
            idle: self.idle.clone(),
            deadline: self.deadline,
            bindings: self.bindings.clone(),
            origin,
            ..Self::default()
        }
    }

    /// Like [`fork`](Self::fork), in the place of a copy whose tree has ended thin. That saves the threads
    /// from passing the counts of what they share from core to core.
    pub(crate) fn fork_over(&self, mut used: Box<Self>, number: usize) -> Box<Self> {
        if let Some((_, own)) = used.origin.as_mut().and_then(|it| it.siblings.as_mut()) {
            *own = number;
        }
        used.observers.clone_from(&self.observers);
        used.bindings = self.bindings.clone();
        used
    }

    /// The scope that the root is under, and the process that waits for it.
    pub(super) fn parent_of_root(&self) -> Option<(ScopeId, Option<ProcessId>)> {
        self.origin.as_ref().map(Origin::parent)
    }

    /// How many cleanups the tree is inside.
    #[inline]
    pub(in crate::kernel) fn cleanup_depth(&self) -> u16 {
        self.origin.as_ref().map_or(0, |origin| origin.cleanups)
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.observers.iter().any(|it| it.is_journal())
    }

    #[inline]
    pub(crate) fn take_journal(&mut self) -> Option<Arc<dyn Observer>> {
        let index = self.observers.iter().position(|it| it.is_journal())?;
        Some(self.observers.swap_remove(index))
    }

    /// Whether the root may start thin. Nothing may watch or schedule its processes.
    pub(in crate::kernel) fn may_be_thin(&mut self) -> bool {
        !self.is_watched() && self.scheduler.get_mut().is_none()
    }

    /// Whether a root that inherits these options may start thin, and stay so while it waits.
    pub(crate) fn may_stay_thin(&self) -> bool {
        !self.is_watched() && self.idle.is_none() && !self.clock.is_virtual()
    }

    /// Whether a test steers the tree, or it has an observer that knows only processes. A journal also knows
    /// thin scopes, but those would give a test another order once it is recorded.
    fn is_watched(&self) -> bool {
        let knows_thin = |observer: &Arc<dyn Observer>| {
            observer.is_journal() && ThinScopes::may_wait_on(&self.clock, self.idle.is_some())
        };
        !self.observers.iter().all(knows_thin) || self.is_reordered() || self.interruption.is_some()
    }

    /// The options of a `ThinRoot` that inherits nothing. Such a root always gets its first step.
    pub(in crate::kernel) fn of_thin_root() -> Self {
        Self {
            is_spawned: true,
            ..Self::default()
        }
    }

    /// Whether the tree may take over the memory of an earlier one, and leave its own to a later one.
    pub(in crate::kernel) fn is_reusable(&self) -> bool {
        !self.is_run && self.idle.is_none() && !self.is_explored()
    }

    /// Whether the tree yields after each poll of a process. The seed or the interruption of a test
    /// can then come between any two steps of a launch, as it does for a routine that is called.
    pub(in crate::kernel) fn is_explored(&self) -> bool {
        !self.is_run && (self.is_reordered() || self.interruption.is_some())
    }

    /// Whether ready processes may be polled in another order than FIFO.
    pub(in crate::kernel) fn is_reordered(&self) -> bool {
        self.seed.is_some() || self.is_scripted
    }
}

impl Tree {
    /// The idle tracker for the threads and trees that work for a process.
    #[inline]
    pub(in crate::kernel) fn tracker_of(
        &self,
        state: &State,
        key: ProcessKey,
    ) -> Option<Arc<IdleTracker>> {
        let idle = self.idle.as_ref()?;
        Some(if state.is_in_daemon(key) {
            idle.for_daemon()
        } else {
            idle.clone()
        })
    }
}
