//! The insides of a [`Scope`](crate::Scope): which launches it admits, and which a wait includes (rule 40).

use std::collections::HashMap;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::{fmt, mem};

use super::launched::{CancelReason, Launched};
use super::thin::ThinSet;
use super::{current, owner, request, stranded};
use crate::base::label::{Label, Name};
use crate::base::sync::{Arc, Mutex};
use crate::error::{NodeItem, ScopeError, StopReason, report};
use crate::kernel::snapshot::Snapshot;
use crate::kernel::{Latch, Membership, Phase, TreeSet, running};
use crate::observe::LaunchOwner;

/// The name of a `Scope`, in snapshots and errors.
pub(super) const NAME: &str = "launches";

pub(super) type ScopeSet = TreeSet<Launched, Arc<ScopeShared>>;
/// A launch's place in its scope.
pub(super) type ScopeEntry = Membership<Launched, Arc<ScopeShared>>;

/// The launches of a scope. They are cancelled when this is dropped, and do not keep it alive.
pub(crate) struct ScopeLaunches {
    pub(super) set: ScopeSet,
    /// Closes before `set` does, so that a drain or a cancellation deals only with ordinary launches.
    pub(crate) thin: ThinSet,
}

/// What each launch can reach of its scope. A launch that goes well takes none of its locks.
pub(crate) struct ScopeShared {
    pub(crate) owner: LaunchOwner,
    /// Is set when a drain or a cancellation begins.
    pub(crate) closing: Arc<Latch>,
    /// How many tasks from outside the scope it has refused.
    refusals: AtomicU64,
    /// The address of each launch that is waiting on the scope, and the number of its waits.
    waiting: Mutex<HashMap<usize, usize>>,
    errors: Mutex<Errors>,
}

#[derive(Default)]
struct Errors {
    /// How many futures of `cancel` are waiting. With none, errors are not kept.
    waiters: usize,
    kept: Vec<ScopeError>,
}

/// A task's place in its scope, which it has even if it is refused, so that its cleanup is waited for.
pub(super) struct Admission {
    pub(crate) entry: ScopeEntry,
    /// The number of the refusal. That is 0 for a task that the scope's own work has spawned.
    pub(crate) refusal: Option<u64>,
}

impl ScopeLaunches {
    #[track_caller]
    pub(crate) fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let set = TreeSet::sharded(Arc::new(ScopeShared {
            owner: LaunchOwner(MADE.fetch_add(1, Relaxed), Location::caller()),
            closing: Arc::default(),
            refusals: AtomicU64::new(0),
            waiting: Mutex::default(),
            errors: Mutex::default(),
        }));
        let thin = ThinSet::new(Some(&set));
        Self { set, thin }
    }

    pub(crate) fn shared(&self) -> &Arc<ScopeShared> {
        self.set.data()
    }

    pub(crate) fn owner(&self) -> LaunchOwner {
        self.shared().owner
    }

    pub(crate) fn len(&self) -> usize {
        self.thin.len_plus(|| self.set.len())
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.thin.share_all();
        owner::snapshot(self.set.list(), self.set.phase())
    }

    /// Adds a launch, unless the scope has closed to the calling code.
    pub(super) fn admit(&self, launched: &Arc<Launched>) -> Option<ScopeEntry> {
        let admit = |phase| self.set.admit(launched.clone(), phase);
        match admit(Phase::Open) {
            None if self.owns_caller() => admit(Phase::Draining),
            entry => entry,
        }
    }

    pub(super) fn admit_task(&self, launched: &Arc<Launched>) -> Admission {
        if let Some(entry) = self.admit(launched) {
            let refusal = None;
            return Admission { entry, refusal };
        }
        let number = if self.owns_caller() {
            0
        } else {
            self.shared().refusals.fetch_add(1, Relaxed) + 1
        };
        Admission {
            entry: self.set.insert(launched.clone()),
            refusal: Some(number),
        }
    }

    /// Whether the calling code is inside one of the scope's launches, or one of its requests in flight.
    fn owns_caller(&self) -> bool {
        request::is_in_flight(self) || current::lineage().any(|it| it.is_in_scope(self.shared()))
    }

    pub(crate) fn begin_drain(&self) {
        self.thin.close();
        self.set.close(Phase::Draining);
        self.shared().closing.set();
    }

    pub(crate) fn cancel(&self) {
        self.thin.close();
        self.set
            .cancel(|launched| launched.cancel(CancelReason::Requested));
        self.shared().closing.set();
    }

    /// Waits for the launches and requests, except those that could be waiting for the caller.
    pub(crate) async fn wait(&self) {
        request::stop_counting(self);
        let inside = InsideWait::begin(self);
        // Outside code could go on spawning for ever, so later refusals do not count.
        let refusals = self.shared().refusals.load(Relaxed);
        let counts = |launched: &Arc<Launched>| {
            let is_late =
                matches!(launched.stop(), Some(CancelReason::Refused(it)) if it > refusals);
            !is_late && !inside.as_ref().is_some_and(|wait| wait.skips(launched))
        };
        stranded::run_during(self.set.wait(counts)).await;
        if inside.is_some() {
            // The caller may just have cancelled itself, and must then stop here.
            std::future::poll_fn(|context| {
                if running::is_process() && running::is_stopping() {
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Poll::Ready(())
            })
            .await;
        }
    }
}

impl fmt::Debug for ScopeLaunches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("launches", &self.len())
            .field("phase", &self.set.phase())
            .finish()
    }
}

impl Drop for ScopeLaunches {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// A wait on a scope from inside its own launches, which no such wait includes while this lives.
struct InsideWait<'a>(&'a ScopeShared, Vec<Arc<Launched>>);

impl<'a> InsideWait<'a> {
    fn begin(scope: &'a ScopeLaunches) -> Option<Self> {
        let (shared, mut own) = (scope.shared(), current::enclosing());
        own.retain(|launched| launched.is_in_scope(shared));
        if own.is_empty() {
            return None;
        }
        let mut waiting = shared.waiting.lock();
        for launched in &own {
            *waiting.entry(address(launched)).or_default() += 1;
        }
        drop(waiting);
        scope.set.notify();
        Some(Self(shared, own))
    }

    fn skips(&self, launched: &Arc<Launched>) -> bool {
        self.0.waiting.lock().contains_key(&address(launched))
    }
}

impl Drop for InsideWait<'_> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        for launched in &self.1 {
            if let Some(waits) = waiting.remove(&address(launched)).filter(|&it| it > 1) {
                waiting.insert(address(launched), waits - 1);
            }
        }
    }
}

fn address(launched: &Arc<Launched>) -> usize {
    Arc::as_ptr(launched).addr()
}

impl ScopeShared {
    /// Keeps a failure for a waiting `cancel`, or else sends the error to the report hook.
    pub(crate) fn report(&self, error: ScopeError) {
        if !error.has_failures() {
            return;
        }
        let mut errors = self.errors.lock();
        if errors.waiters > 0 {
            return errors.kept.push(error);
        }
        drop(errors);
        report(error);
    }
}

/// A guard that makes the scope keep errors for a future of `cancel`. If the last such future is
/// dropped before it has taken the errors, they go to the report hook.
pub(crate) struct CancelWaiter(Arc<ScopeShared>);

impl CancelWaiter {
    pub(crate) fn new(shared: Arc<ScopeShared>) -> Self {
        shared.errors.lock().waiters += 1;
        Self(shared)
    }

    /// Merges the errors so far into one.
    pub(crate) fn take_errors(self) -> Result<(), ScopeError> {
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
        if errors.waiters == 0 {
            let unclaimed = mem::take(&mut errors.kept);
            drop(errors);
            for error in unclaimed {
                report(error);
            }
        }
    }
}
