//! The entries of a segment's log: a tree's events, in the compact form in which they are kept.

use std::collections::{HashMap, HashSet};

use super::entry::Moment;
use crate::base::id::ScopeId;
use crate::base::label::{Line, Name, Site};
use crate::base::sync::{Arc, Weak};
use crate::error::FailureDescription;
use crate::kernel::{Activity, Cause, End, Role, Severity};
use crate::observe::LaunchOwner;

/// Where a tree's root belongs.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub(super) parent: Option<ScopeId>,
    /// The key of the process that the tree belongs to, in the parent's tree.
    pub(super) caller: Option<u64>,
    pub(super) owner: Option<LaunchOwner>,
    pub(super) is_parallel: bool,
    /// Whether the root's error goes to a caller, as a child scope's does.
    pub(super) is_received: bool,
}

/// A scope or a process, by its key in its tree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Life {
    Scope(u64),
    Process(u64),
}

/// An event. It owns nothing, so forgetting a segment does not read its entries.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) at: Moment,
    /// The key of a scope or of a process, as `what` implies.
    pub(super) key: u64,
    pub(super) what: What,
}

#[derive(Clone, Copy)]
pub(super) enum What {
    RootOpened(&'static Site, Title),
    /// Holds the key of the caller.
    Called(&'static Site, Title, u64),
    /// Holds the key of the parent scope.
    ArmOpened(&'static Site, Title, u64),
    /// Holds the keys that a thin scope and its entry have been given.
    Promoted(u64, u64),
    Item(usize),
    Closing(Cause, Option<&'static Site>),
    ScopeEnded(End),
    ScopeMoved(u64),
    /// Holds the index of an [`Extra::Failure`].
    Failed(usize),
    /// Holds the key of its scope.
    Created(&'static Site, Title, u64, Role),
    Is(Activity, bool),
    /// A routine that the span before it waits in. The innermost comes first.
    Call(&'static Line, &'static Site),
    /// Earlier spans of the process have been dropped.
    Cut,
    ThreadBegan,
    ThreadEnded,
    /// Holds the number of the trace of an `Err` that has reached a `defer!`.
    Failing(u64),
    Moved(u64),
    Canceled(Cause),
    ProcessEnded(End),
}

/// A name: its site's place, its site's text, or an [`Extra::Name`].
#[derive(Clone, Copy)]
pub(super) struct Title(pub(super) u32);

impl Title {
    pub(super) const PLACE: u32 = u32::MAX;
    pub(super) const TEXT: u32 = u32::MAX - 1;
}

#[derive(Clone)]
pub(super) enum Extra {
    Name(Name),
    Failure(Arc<Fault>),
}

/// An `Err` that has reached a `defer!`. It still waits there if its description is alive.
pub(super) struct Leaving {
    pub(super) description: Weak<FailureDescription>,
    pub(super) process: u64,
    pub(super) defer: &'static Site,
}

pub(super) struct Fault {
    pub(super) description: FailureDescription,
    pub(super) by: Option<u64>,
    pub(super) site: &'static Site,
    pub(super) severity: Severity,
}

/// Drops the spans of the older half, except each process's last, and what repeats there.
pub(super) fn thin(entries: &mut Vec<Entry>) {
    let half = entries.len() / 2;
    let is_span = |entry: &Entry| matches!(entry.what, What::Is(..));
    let spans = entries[..half]
        .iter()
        .enumerate()
        .filter(|(_, it)| is_span(it));
    let last: HashMap<_, _> = spans.map(|(index, entry)| (entry.key, index)).collect();
    let (mut cut, mut closed, mut indices) = (HashSet::new(), HashSet::new(), 0..);
    entries.retain_mut(|entry| {
        let Some(index) = indices.next().filter(|&index| index < half) else {
            return true;
        };
        match entry.what {
            What::Is(..) if last[&entry.key] == index => true,
            What::Is(..) | What::Cut => {
                entry.what = What::Cut;
                cut.insert(entry.key)
            }
            What::Closing(cause, _) => closed.insert((entry.key, cause as u8)),
            What::Call(..) => last.get(&entry.key).is_some_and(|&last| last < index),
            What::Failing(_) | What::ThreadBegan | What::ThreadEnded => {
                last.get(&entry.key).is_some_and(|&last| last <= index + 1)
            }
            _ => true,
        }
    });
}
