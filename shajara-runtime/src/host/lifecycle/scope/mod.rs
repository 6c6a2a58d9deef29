//! The insides of a [`Scope`](crate::Scope): its sets, and which launches a wait includes (rule 40).
//!
//! This and `request` name each other: a request keeps its scope alive, and a scope that is closing treats the
//! code in its own requests differently from other code.

pub(crate) mod request;

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use super::launched::{CancelReason, Launched, ScopeAccess, ScopeSet};
use super::owner::{self, OwnedLaunch};
use super::platform::home;
use super::scope_shared::ScopeShared;
use super::thin::ThinSet;
use crate::base::sync::Arc;
use crate::kernel::running;
use crate::kernel::snapshot::Snapshot;
use crate::shared::{Phase, TreeSet};

/// The launches of a scope. They are cancelled when this is dropped, and do not keep it alive.
pub(crate) struct ScopeLaunches {
    pub(super) set: ScopeSet,
    /// Closes before `set` does, so that a drain or a cancellation deals only with ordinary launches.
    pub(crate) thin: ThinSet,
}

impl ScopeLaunches {
    #[track_caller]
    pub(crate) fn new() -> Self {
        let set = TreeSet::sharded(ScopeShared::new());
        let thin = ThinSet::new(Some(&set));
        Self { set, thin }
    }

    pub(crate) fn shared(&self) -> &Arc<ScopeShared> {
        self.set.data()
    }

    pub(crate) fn len(&self) -> usize {
        self.thin.len_plus(|| self.set.len())
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.thin.share_all();
        let launches = self.set.list().into_iter().map(|launched| launched as _);
        owner::snapshot(launches.collect(), self.set.phase())
    }

    /// Returns the scope, as the calling code may add launches to it.
    pub(crate) fn access(&self) -> ScopeAccess<'_> {
        ScopeAccess {
            set: &self.set,
            is_in_request: request::is_in_flight(self),
        }
    }

    pub(crate) fn begin_drain(&self) {
        self.thin.close();
        self.set.close(Phase::Draining);
        self.shared().closing.set();
    }

    pub(crate) fn cancel(&self) {
        self.thin.close();
        self.set.cancel(|launched| launched.clone().cancel());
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
        home::wait_for_cleanup(owner::emptied(&self.set, counts)).await;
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
        let (shared, mut own) = (scope.shared(), Launched::enclosing());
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
