//! The tree of failures behind a `ScopeError`.
//!
//! An [`ErrorNode`] says how one scope ended, and lists its raw failures in order. Some of those
//! are the nodes of child scopes. A node is immutable while shared, and caches totals for its
//! subtree. Every traversal is a loop, since the tree may be very deep (rule 28).

use std::error::Error;
use std::sync::Arc;
use std::{iter, mem, slice};

use super::errors::{Canceled, TimedOut};
use super::raw_failure::{FailureKind, Original, RawFailure};
use crate::base::label::Label;

const FOREIGN_WAIT: &str = " on the virtual clock, which did not wait for the future from outside \
    shajara that a process was waiting on; for slow I/O, plain threads or other runtimes' timers, use \
    `#[shajara::test(real_clock)]`";

pub(crate) struct ErrorNode {
    pub(super) scope: Label,
    pub(super) reason: StopReason,
    pub(super) items: Vec<NodeItem>,
    /// The subtree's first failure. This and the fields below cover every depth.
    pub(super) cause: Option<Arc<Original>>,
    pub(super) count: usize,
    pub(super) has_panic: bool,
    pub(super) has_failed_cleanup: bool,
    /// What the report adds to the failures, such as why a `retry!` was waiting.
    pub(super) notes: Notes,
}

/// The first few notes of a subtree.
#[derive(Clone, Default)]
pub(crate) struct Notes(pub(super) Vec<Arc<str>>);

impl Notes {
    /// So that a report does not grow with the number of items that were retrying.
    const KEPT: usize = 8;

    pub(crate) fn one(note: String) -> Self {
        Self(vec![note.into()])
    }

    pub(crate) fn add(&mut self, more: &Self) {
        let room = Self::KEPT - self.0.len();
        self.0.extend(more.0.iter().take(room).cloned());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What first stopped a scope.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StopReason {
    /// A failure, or a cancellation from above that a failure then outranked.
    Failed,
    Canceled {
        /// The cancellation interrupted a wait on a foreign future. The caller of a `parallel!`
        /// passes this flag on to its own scope.
        foreign_wait: bool,
    },
    /// The end of its run, or of the program, cancelled a launch.
    Outlived,
    TimedOut {
        /// The virtual clock jumped ahead while a process was waiting on a foreign future.
        foreign_wait: bool,
    },
}

impl StopReason {
    pub(super) fn error(self) -> Option<&'static (dyn Error + 'static)> {
        match self {
            Self::Failed => None,
            Self::Canceled { .. } | Self::Outlived => Some(&Canceled),
            Self::TimedOut { .. } => Some(&TimedOut),
        }
    }

    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::TimedOut { foreign_wait: true } => FOREIGN_WAIT,
            _ => "",
        }
    }
}

/// A raw failure, and the process that brought it to the scope.
#[derive(Clone)]
pub(crate) struct NodeItem {
    pub(crate) process: Option<Label>,
    pub(crate) failure: RawFailure,
}

impl NodeItem {
    /// Returns an item for a failure that no process brought to the scope.
    pub(crate) fn unattributed(failure: RawFailure) -> Self {
        let process = None;
        Self { process, failure }
    }
}

impl ErrorNode {
    pub(crate) fn new(scope: Label, reason: StopReason, items: Vec<NodeItem>) -> Arc<Self> {
        Self::with_notes(scope, reason, items, Notes::default())
    }

    pub(super) fn with_notes(
        scope: Label,
        reason: StopReason,
        items: Vec<NodeItem>,
        mut notes: Notes,
    ) -> Arc<Self> {
        let failures = || items.iter().map(|item| &item.failure);
        for failure in failures() {
            if let FailureKind::Merged { node, .. } = &failure.0.kind {
                notes.add(&node.notes);
            }
        }
        Arc::new(Self {
            notes,
            scope,
            reason,
            cause: failures().next().map(|failure| failure.cause().clone()),
            count: failures().fold(0, |sum, failure| sum.saturating_add(failure.count())),
            has_panic: failures().any(RawFailure::has_panic),
            has_failed_cleanup: failures().any(RawFailure::has_failed_cleanup),
            items,
        })
    }

    /// Returns this node if it has a failure. Otherwise returns a copy whose one failure is the
    /// timeout or cancellation, since passing either up makes it a failure (rule 18).
    pub(super) fn with_a_failure(self: Arc<Self>) -> Arc<Self> {
        let error = match self.reason {
            _ if self.count > 0 => return self,
            StopReason::TimedOut { .. } => Original::Advised(TimedOut.into(), self.reason.advice()),
            _ => Original::Boxed(Canceled.into()),
        };
        let item = NodeItem::unattributed(RawFailure::of(FailureKind::Own(Arc::new(error))));
        Self::with_notes(
            self.scope.clone(),
            self.reason,
            vec![item],
            self.notes.clone(),
        )
    }

    /// Iterates over this node, the node of its first item, and so on down to the node with the
    /// cause.
    pub(super) fn path_to_cause(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |outer| {
            match &outer.items.first()?.failure.0.kind {
                FailureKind::Own(_) => None,
                FailureKind::Merged { node, .. } => Some(node),
            }
        })
    }

    /// Returns a copy of the tree with the items that `keep` accepts, and without the scopes that
    /// this leaves empty. `keep` is also told whether the item came from cleanup.
    pub(super) fn filter(&self, mut keep: impl FnMut(&RawFailure, bool) -> bool) -> Arc<Self> {
        struct Level<'a> {
            node: &'a ErrorNode,
            /// The item of the level above that holds `node`.
            holder: Option<&'a NodeItem>,
            in_cleanup: bool,
            rest: slice::Iter<'a, NodeItem>,
            kept: Vec<NodeItem>,
        }

        fn level<'a>(node: &'a ErrorNode, holder: Option<&'a NodeItem>) -> Level<'a> {
            let (rest, kept) = (node.items.iter(), Vec::new());
            Level {
                node,
                holder,
                in_cleanup: false,
                rest,
                kept,
            }
        }

        let (mut current, mut outer) = (level(self, None), Vec::new());
        loop {
            if let Some(item) = current.rest.next() {
                let in_cleanup = current.in_cleanup || item.failure.0.in_cleanup;
                match &item.failure.0.kind {
                    _ if !keep(&item.failure, in_cleanup) => {}
                    FailureKind::Own(_) => current.kept.push(item.clone()),
                    FailureKind::Merged { node, .. } => {
                        let inner = Level {
                            in_cleanup,
                            ..level(node, Some(item))
                        };
                        outer.push(mem::replace(&mut current, inner));
                    }
                }
                continue;
            }
            let copy = Self::new(
                current.node.scope.clone(),
                current.node.reason,
                current.kept,
            );
            let (Some(holder), Some(above)) = (current.holder, outer.pop()) else {
                return copy;
            };
            current = above;
            if copy.count > 0 {
                let mut item = holder.clone();
                item.failure.0.kind = FailureKind::Merged {
                    node: copy,
                    wrapper: None,
                };
                current.kept.push(item);
            }
        }
    }

    /// Iterates over the subtree's items, depth first, each with the depth of the node that holds
    /// it.
    pub(super) fn walk(&self) -> impl Iterator<Item = (usize, &NodeItem)> {
        let mut open = vec![self.items.iter()];
        iter::from_fn(move || {
            loop {
                let Some(item) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                let depth = open.len() - 1;
                if let FailureKind::Merged { node, .. } = &item.failure.0.kind {
                    open.push(node.items.iter());
                }
                return Some((depth, item));
            }
        })
    }
}

/// Reports the failed cleanups that nobody has read, and takes the subtree apart in a loop (rule 28).
impl Drop for ErrorNode {
    fn drop(&mut self) {
        self.report_unread_cleanups();
        let mut pending = mem::take(&mut self.items);
        while let Some(item) = pending.pop() {
            if let FailureKind::Merged { node, wrapper } = item.failure.0.kind {
                // The wrapper holds a reference to the node, so drop the wrapper first.
                drop(wrapper);
                if let Some(mut node) = Arc::into_inner(node) {
                    pending.append(&mut node.items);
                }
            }
        }
    }
}
