//! The part of a [`Scope`](crate::Scope) that its launches keep alive, and the errors that they leave there.

use std::collections::HashMap;
use std::mem;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::owner::NAME;
use crate::base::label::{Label, Name};
use crate::base::sync::{Arc, Mutex};
use crate::error::{NodeItem, ScopeError, StopReason, report};
use crate::kernel::Latch;
use crate::observe::LaunchOwner;

/// What each launch can reach of its scope. A launch that goes well takes none of its locks.
pub(crate) struct ScopeShared {
    pub(crate) owner: LaunchOwner,
    /// Is set when a drain or a cancellation begins.
    pub(crate) closing: Arc<Latch>,
    /// How many tasks from outside the scope it has refused.
    pub(super) refusals: AtomicU64,
    /// The address of each launch that is waiting on the scope, and the number of its waits.
    pub(super) waiting: Mutex<HashMap<usize, usize>>,
    errors: Mutex<Errors>,
}

#[derive(Default)]
struct Errors {
    /// How many futures of `cancel` are waiting. With none, errors are not kept.
    waiters: usize,
    kept: Vec<ScopeError>,
}

impl ScopeShared {
    #[track_caller]
    pub(super) fn new() -> Arc<Self> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            owner: LaunchOwner(MADE.fetch_add(1, Relaxed), Location::caller()),
            closing: Arc::default(),
            refusals: AtomicU64::new(0),
            waiting: Mutex::default(),
            errors: Mutex::default(),
        })
    }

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
