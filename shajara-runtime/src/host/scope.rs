//! The public [`Scope`]: a long-lived owner for launches (rule 23).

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

/// Is dropped with the last clone. The launches hold only the register.
#[derive(Default)]
struct CancelOnDrop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<ScopeState>,
    /// Is set when the scope is cancelled and its last launch has ended.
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

/// Has the scope keep errors for a future of `cancel`. If the last such future is dropped before
/// it has taken them, they go to the hook.
struct CancelWaiter(Arc<Shared>);

/// A launch's place in its scope.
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
        let (launched, join) = Launched::new(root_job(routine));
        Launch::new(self.0.0.admit(launched), join)
    }

    /// Cancels every launch, now and from now on. The future waits until all have cleaned up,
    /// whether or not their own futures are being polled.
    ///
    /// # Errors
    ///
    /// The failures of dropped launches that end between this call and the end of the wait. If
    /// the future is dropped first, they go to the report hook. A launch whose future is still held
    /// gives its own.
    pub fn cancel(&self) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<> {
        let waiter = CancelWaiter::new(self.0.0.clone());
        waiter.0.cancel();
        async move {
            stranded::run_during(waiter.0.emptied.wait()).await;
            let errors = mem::take(&mut waiter.0.state.lock().errors);
            merge(errors)
        }
    }

    /// The live trees of its launches, for a debug endpoint.
    ///
    /// A tree that is in the middle of a turn on another thread is waited for, but for no more than
    /// a quarter of a second in all.
    pub fn snapshot(&self) -> Snapshot {
        let state = self.0.0.state.lock();
        let trees = state
            .launches
            .values()
            .map(|launched| launched.tree.clone() as _);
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
            // It will run nothing, so it is not waited for.
            launched.tree.cancel();
            return Arc::new(launched);
        }
        let key = state.launches.insert_with_key(|key| {
            launched.owner = Some(Registration(self.clone(), key));
            Arc::new(launched)
        });
        state.launches[key].clone()
    }

    fn release(&self, key: DefaultKey) {
        let mut state = self.state.lock();
        let launched = state.launches.remove(key);
        state.launches.trim();
        let emptied = state.canceled && state.launches.is_empty();
        drop((state, launched));
        if emptied {
            self.emptied.set();
        }
    }

    fn cancel(&self) {
        let mut state = self.state.lock();
        state.canceled = true;
        let launches: Vec<_> = state.launches.values().cloned().collect();
        let emptied = state.launches.is_empty();
        drop(state);
        launches.iter().for_each(Launched::orphan);
        if emptied {
            self.emptied.set();
        }
    }
}

impl CancelWaiter {
    fn new(shared: Arc<Shared>) -> Self {
        shared.state.lock().waiters += 1;
        Self(shared)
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

/// Makes one error of the errors of several launches.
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
    pub(super) fn end(&self) {
        self.0.release(self.1);
    }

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
