//! The public [`Scope`]: a long-lived owner for launches (rule 23).
//!
//! A launch stays registered until its tree has converged. A cancelled scope registers no more
//! launches, so once it is empty it stays empty.

use std::{fmt, mem};

use slotmap::DefaultKey;

use super::launch::{Launch, Launched};
use super::root::{RootOutput, root_job};
use super::stranded;
use crate::base::label::{Label, Name};
use crate::base::slab::Slab;
use crate::base::snapshot::Snapshot;
use crate::base::sync::{Arc, Mutex};
use crate::error::{NodeItem, ScopeError, StopReason, report};
use crate::kernel::{Latch, PartialSnapshot, Routine, Subtree};

const NAME: &str = "launches";

/// Owns launches, such as a server's requests, so that they can be cancelled and waited for.
///
/// Clones are the same scope. One launch that fails does not disturb the others. If its future has
/// been dropped, the error goes at once to the [report hook](crate::set_report_hook), or to
/// [`cancel`](Self::cancel) if that is waiting.
///
/// Dropping the last clone cancels the launches without waiting.
///
/// ```
/// use futures_lite::future::{block_on, poll_once};
/// use shajara::{Scope, prelude::*};
///
/// let (log, lines) = std::sync::mpsc::channel();
/// block_on(async {
///     let requests = Scope::new();
///     let request = requests.launch(work!(move || {
///         defer!(log.send("cleaned up")?);
///         sleep!(60min);
///         Ok(())
///     }));
///     // The request starts, and then its client hangs up.
///     assert!(poll_once(request).await.is_none());
///
///     requests.cancel().await.unwrap();
///     assert_eq!(lines.try_recv(), Ok("cleaned up"));
/// });
/// ```
#[derive(Clone, Default)]
pub struct Scope(Arc<CancelOnDrop>);

/// Cancels the launches when the last `Scope` is dropped. The launches hold only [`Shared`], so
/// they do not keep this guard alive.
#[derive(Default)]
struct CancelOnDrop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<ScopeState>,
    /// Set when the scope is cancelled and its last launch has ended.
    emptied: Arc<Latch>,
}

#[derive(Default)]
struct ScopeState {
    launches: Slab<DefaultKey, Arc<Launched>>,
    canceled: bool,
    /// How many futures of `cancel` are waiting, and the errors that are kept for them.
    waiters: usize,
    errors: Vec<ScopeError>,
}

/// A guard that makes the scope keep errors for a future of `cancel`. If the last such future is
/// dropped before it has taken the errors, they go to the report hook.
struct CancelWaiter(Arc<Shared>);

/// A launch's entry in its scope.
pub(super) struct Registration(Arc<Shared>, DefaultKey);

impl Scope {
    /// Makes a scope with no launches.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`launch`](crate::launch), for a tree that this scope owns.
    ///
    /// After [`cancel`](Self::cancel), the routine does not start, and the launch ends cancelled.
    pub fn launch<R>(&self, routine: R) -> Launch<<R::Output as RootOutput>::Value>
    where
        R: Routine<Output: RootOutput<Value: Send + 'static>> + Send + 'static,
    {
        Launch::new(root_job(routine), |launched| self.0.0.admit(launched))
    }

    /// Cancels every launch, now and from now on. The future waits until all have cleaned up,
    /// whether or not their own futures are being polled.
    ///
    /// # Errors
    ///
    /// The failures of dropped launches that end between this call and the end of the wait. If
    /// the future is dropped first, they go to the report hook. A launch whose future is still held
    /// returns its error through that future.
    pub fn cancel(&self) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<> {
        let waiter = CancelWaiter(self.0.0.clone());
        waiter.0.state.lock().waiters += 1;
        waiter.0.cancel();
        async move {
            stranded::run_during(waiter.0.emptied.wait()).await;
            let errors = mem::take(&mut waiter.0.state.lock().errors);
            merge(errors)
        }
    }

    /// Returns the live trees of the launches, for a debug endpoint.
    ///
    /// This waits for trees that are being polled on other threads, but for no more than a quarter
    /// of a second in all.
    pub fn snapshot(&self) -> Snapshot {
        let state = self.0.0.state.lock();
        let launches = state.launches.values();
        let trees = launches.map(|launched| launched.tree.clone() as _);
        let partial = PartialSnapshot::owner(NAME, state.canceled, trees.collect());
        drop(state);
        partial.complete()
    }
}

impl Shared {
    fn admit(self: &Arc<Self>, mut launched: Launched) -> Arc<Launched> {
        let mut state = self.state.lock();
        if state.canceled {
            drop(state);
            // The tree will run nothing, so it is not registered or waited for.
            launched.tree.cancel();
            return Arc::new(launched);
        }
        let key = state.launches.insert_with_key(|key| {
            launched.owner = Some(Registration(self.clone(), key));
            Arc::new(launched)
        });
        state.launches[key].clone()
    }

    fn cancel(&self) {
        let mut state = self.state.lock();
        state.canceled = true;
        let launches: Vec<_> = state.launches.values().cloned().collect();
        drop(state);
        launches.iter().for_each(Launched::orphan);
        if launches.is_empty() {
            self.emptied.set();
        }
    }
}

impl Drop for CancelWaiter {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waiters -= 1;
        let unclaimed = (state.waiters == 0).then(|| mem::take(&mut state.errors));
        drop(state);
        unclaimed.into_iter().flatten().for_each(report);
    }
}

/// Merges the errors of several launches into one.
fn merge(errors: Vec<ScopeError>) -> Result<(), ScopeError> {
    if errors.is_empty() {
        return Ok(());
    }
    let item = |error: ScopeError| NodeItem {
        process: None,
        failure: error.into_raw(),
    };
    let items: Vec<_> = errors.into_iter().map(item).collect();
    let label = Label {
        name: Some(Name::Static(NAME)),
        ..Label::OUTSIDE
    };
    Err(ScopeError::new(label, StopReason::Failed, items))
}

impl Registration {
    /// Removes the launch from its scope, once its tree has converged.
    pub(super) fn end(&self) {
        let mut state = self.0.state.lock();
        let launched = state.launches.remove(self.1);
        state.launches.trim();
        let emptied = state.canceled && state.launches.is_empty();
        drop((state, launched));
        if emptied {
            self.0.emptied.set();
        }
    }

    /// Keeps a failure for a waiting `cancel`, or else sends the error to the report hook.
    pub(super) fn report(&self, error: ScopeError) {
        let mut state = self.0.state.lock();
        if error.has_failures() && state.waiters > 0 {
            return state.errors.push(error);
        }
        drop(state);
        report(error);
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.0.0.state.lock();
        let (launches, canceled) = (state.launches.len(), state.canceled);
        drop(state);
        f.debug_struct("Scope")
            .field("launches", &launches)
            .field("canceled", &canceled)
            .finish()
    }
}
