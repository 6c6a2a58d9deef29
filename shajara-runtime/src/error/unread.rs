//! Reports a failed cleanup whose `ScopeError` is dropped before the program has read it (rule 17).
//!
//! A failure has been read once it has been displayed, listed, found or reported. Errors with no
//! failed cleanup skip all of this.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::hook::report_set_aside;
use super::node::ErrorNode;
use super::raw_failure::{FailureKind, RawFailure};
use super::scope_error::ScopeError;

#[derive(Default)]
pub(super) struct ReadMark(AtomicBool);

impl Clone for ReadMark {
    fn clone(&self) -> Self {
        Self(AtomicBool::new(self.0.load(Relaxed)))
    }
}

impl RawFailure {
    /// Returns whether the failure was unread.
    pub(super) fn mark_read(&self) -> bool {
        !self.0.read.0.swap(true, Relaxed)
    }

    fn is_merged(&self) -> bool {
        matches!(self.0.kind, FailureKind::Merged { .. })
    }
}

impl ErrorNode {
    pub(super) fn mark_cause_read(&self) {
        if self.has_failed_cleanup {
            self.first_failure().mark_read();
        }
    }

    pub(super) fn mark_all_read(&self) {
        if self.has_failed_cleanup {
            for (_, item) in self.walk() {
                item.failure.mark_read();
            }
        }
    }

    fn first_failure(&self) -> &RawFailure {
        let innermost = self.path_to_cause().last().expect("the path has this node");
        &innermost.items[0].failure
    }

    pub(super) fn report_unread_cleanups(&self) {
        self.report_cleanups(RawFailure::mark_read);
    }

    fn report_cleanups(&self, is_due: impl Fn(&RawFailure) -> bool) {
        if self.has_failed_cleanup && !self.items.is_empty() {
            let due = self
                .filter(|failure, in_cleanup| failure.is_merged() || in_cleanup && is_due(failure));
            report_set_aside(ScopeError::from_node(due));
        }
    }
}

impl ScopeError {
    /// Forgets that any of the failures has been read.
    pub(crate) fn unread(self) -> Self {
        if self.has_failed_cleanup() {
            for (_, item) in self.node().walk() {
                item.failure.0.read.0.store(false, Relaxed);
            }
        }
        self.without_cache()
    }

    /// Drops an error whose cause has been handled. Each failed cleanup behind the cause goes to the
    /// hook, and so does a cause of that kind that nobody has read.
    pub(crate) fn dismiss(self) {
        if self.has_failed_cleanup() {
            let cause = self.node().first_failure();
            self.node()
                .report_cleanups(|failure| failure.mark_read() || !ptr::eq(failure, cause));
        }
    }
}
