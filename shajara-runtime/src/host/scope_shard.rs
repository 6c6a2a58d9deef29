//! The insides of a [`Scope`](super::Scope), which has a list of launches for each core.
//!
//! A launch stays in its shard until its tree has converged. A shard that has closed admits only the
//! launches of its own requests in flight. So once it is empty it stays empty, and the shards can be
//! waited for one after another.

use std::mem;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use slotmap::{DefaultKey, Key};

use super::launched::Launched;
use crate::base::label::{Label, Name};
use crate::base::slab::Slab;
use crate::base::sync::{Arc, Mutex};
use crate::error::{NodeItem, ScopeError, StopReason, report};
use crate::kernel::{Clock, Latch, LaunchOwner, TreeOptions, Wait, running};

/// The name of a `Scope`, in snapshots and errors.
pub(super) const NAME: &str = "launches";

/// What the shards of a scope share. Only a failure takes its lock.
pub(super) struct Common {
    /// What was in force where the scope was made.
    inherited: Inherited,
    owner: LaunchOwner,
    errors: Mutex<Errors>,
}

#[derive(Default)]
struct Errors {
    /// How many futures of `cancel` are waiting. With none, errors are not kept.
    waiters: usize,
    kept: Vec<ScopeError>,
}

#[derive(Default)]
struct Inherited {
    options: TreeOptions,
    /// Is set when the scope that the deadline belongs to begins to close.
    deadline_is_over: Option<Arc<Latch>>,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Phase {
    Open,
    Draining,
    Canceled,
}

#[repr(align(128))]
pub(super) struct Shard {
    pub(super) common: Arc<Common>,
    state: Mutex<ShardState>,
}

struct ShardState {
    phase: Phase,
    launches: Slab<DefaultKey, Arc<Launched>>,
    /// How many requests that began while the shard was open have not ended.
    requests: usize,
    /// Is set when the shard has closed, and has nothing left to wait for.
    emptied: Option<Arc<Latch>>,
}

/// A launch's entry in its scope. Dropping it takes the launch out.
pub(super) struct Registration(Arc<Shard>, DefaultKey);

impl Common {
    #[track_caller]
    pub(super) fn here() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let inherited = running::is_process().then(|| {
            let options = TreeOptions::of_scope();
            let deadline_is_over = options.deadline.map(|_| running::closing_latch().0);
            Inherited {
                options,
                deadline_is_over,
            }
        });
        Self {
            inherited: inherited.unwrap_or_default(),
            owner: LaunchOwner(MADE.fetch_add(1, Relaxed), Location::caller()),
            errors: Mutex::default(),
        }
    }

    pub(super) fn clock(&self) -> Clock {
        self.inherited.options.clock.clone()
    }
}

impl Shard {
    pub(super) fn new(common: Arc<Common>) -> Arc<Self> {
        let state = Mutex::new(ShardState {
            phase: Phase::Open,
            launches: Slab::default(),
            requests: 0,
            emptied: None,
        });
        Arc::new(Self { common, state })
    }

    /// Adds a launch, unless the shard has closed to it. `is_in_flight` is whether it belongs to one of
    /// the shard's requests.
    pub(super) fn admit(
        self: &Arc<Self>,
        launched: &Arc<Launched>,
        is_in_flight: bool,
    ) -> Option<Registration> {
        let mut state = self.state.lock();
        let is_admitted =
            state.phase == Phase::Open || state.phase == Phase::Draining && is_in_flight;
        is_admitted.then(|| Registration(self.clone(), state.launches.insert(launched.clone())))
    }

    /// Counts a request as in flight, and returns true, unless the shard has closed.
    #[cfg(feature = "tower")]
    pub(super) fn begin_request(&self) -> bool {
        let mut state = self.state.lock();
        let is_open = state.phase == Phase::Open;
        state.requests += usize::from(is_open);
        is_open
    }

    #[cfg(feature = "tower")]
    pub(super) fn end_request(&self) {
        self.change(|state| state.requests -= 1);
    }

    /// Moves on to `phase`, and returns a future that is ready when the shard is empty.
    pub(super) fn close(&self, phase: Phase) -> Wait {
        self.change(|state| {
            if state.phase < phase {
                state.phase = phase;
            }
            state.emptied.get_or_insert_default().wait()
        })
    }

    pub(super) fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub(super) fn len(&self) -> usize {
        self.state.lock().launches.len()
    }

    pub(super) fn launches(&self) -> Vec<Arc<Launched>> {
        self.state.lock().launches.values().cloned().collect()
    }

    fn change<R>(&self, change: impl FnOnce(&mut ShardState) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        // A request that has no launch is not shajara's to cancel, so `cancel` does not wait for it.
        let is_empty =
            state.launches.is_empty() && (state.requests == 0 || state.phase == Phase::Canceled);
        let emptied = state.emptied.as_ref().filter(|_| is_empty).cloned();
        drop(state);
        emptied.iter().for_each(|emptied| emptied.set());
        result
    }
}

impl Registration {
    pub(super) fn owner(&self) -> LaunchOwner {
        self.0.common.owner
    }

    /// What the launch inherits from its scope.
    pub(super) fn options(&self) -> TreeOptions {
        let Inherited {
            options,
            deadline_is_over,
        } = &self.0.common.inherited;
        let mut options = options.fork(self.1.data().as_ffi() as usize);
        options
            .deadline
            .take_if(|_| deadline_is_over.as_ref().is_some_and(|it| it.is_set()));
        options
    }

    /// Keeps a failure for a waiting `cancel`, or else sends the error to the report hook.
    pub(super) fn report(&self, error: ScopeError) {
        if !error.has_failures() {
            return;
        }
        let mut errors = self.0.common.errors.lock();
        if errors.waiters > 0 {
            return errors.kept.push(error);
        }
        drop(errors);
        report(error);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.change(|state| {
            let launched = state.launches.remove(self.1);
            state.launches.trim();
            launched
        });
    }
}

/// A guard that makes the scope keep errors for a future of `cancel`. If the last such future is
/// dropped before it has taken the errors, they go to the report hook.
pub(super) struct CancelWaiter(Arc<Common>);

impl CancelWaiter {
    pub(super) fn new(common: Arc<Common>) -> Self {
        common.errors.lock().waiters += 1;
        Self(common)
    }

    /// Merges the errors so far into one.
    pub(super) fn take_errors(self) -> Result<(), ScopeError> {
        let errors = mem::take(&mut self.0.errors.lock().kept);
        if errors.is_empty() {
            return Ok(());
        }
        let label = Label {
            name: Some(Name::Static(NAME)),
            ..Label::OUTSIDE
        };
        let items = errors.into_iter().map(NodeItem::from).collect();
        Err(ScopeError::new(label, StopReason::Failed, items))
    }
}

impl Drop for CancelWaiter {
    fn drop(&mut self) {
        let mut errors = self.0.errors.lock();
        errors.waiters -= 1;
        let unclaimed = (errors.waiters == 0).then(|| mem::take(&mut errors.kept));
        drop(errors);
        unclaimed.into_iter().flatten().for_each(report);
    }
}
