//! Describes thin scopes as a tree would describe them, without promoting them.
//!
//! No frame of the scopes may be running.

use super::{ThinScope, ThinScopes};
use crate::base::label::Site;
use crate::kernel::tree::PartialSnapshot;
use crate::kernel::tree::schedule::PollFlags;
use crate::kernel::tree::snapshot::{ProcessSnapshot, ScopeSnapshot};
use crate::sys::Stamp;

impl ThinScopes {
    /// Describes a launch that has had this many polls.
    pub(crate) fn partial_snapshot(&self, polls: u64, now: Stamp) -> PartialSnapshot {
        let mut partial = PartialSnapshot::default();
        partial.has_timer_outside_daemons = self.next_timer().is_some();
        partial.progress.steps = polls;
        partial.progress.has_real_timer = self.next_timer().is_some();
        self.root.describe(None, &mut partial.scopes, now);
        partial
    }
}

impl ThinScope {
    /// Adds the scope to a snapshot, in which its parent has this index. This recurses, but only as deep as
    /// thin scopes nest.
    pub(super) fn describe(
        &self,
        parent: Option<usize>,
        into: &mut Vec<ScopeSnapshot>,
        now: Stamp,
    ) {
        let (index, entry) = (into.len(), self.describe_entry(now));
        let mut scope = ScopeSnapshot::new(entry.name.clone(), parent);
        scope.closing = self.is_decided.get();
        scope.processes.push(entry);
        into.push(scope);
        if let Some(parent) = parent {
            into[parent].children.push(index);
        }
        for child in self.children() {
            child.describe(Some(index), into, now);
        }
        if let Some(source) = self.source() {
            into[index].processes.push(source.describe_entry(now));
            if let Some(flow) = source.child_scope() {
                flow.describe(Some(index), into, now);
            }
        }
    }

    fn describe_entry(&self, now: Stamp) -> ProcessSnapshot {
        let (wait, site) = self.wait();
        ProcessSnapshot {
            name: self.label().name().into_owned(),
            waited: wait.as_ref().and_then(|_| now.since(self.since.get())),
            calls: self.with_calls(<[_]>::to_vec).unwrap_or_default(),
            failure: None,
            wait,
            site,
            cleaning: self.suspension.get().contains(PollFlags::CLEANING),
            canceled: false,
            daemon: self.is_source(),
            running: false,
        }
    }

    fn wait(&self) -> (Option<String>, &'static Site) {
        let own = self.label().site;
        match (self.child_scope().map(Self::label), self.mark.get()) {
            (Some(child), _) => (Some(format!("scope `{}`", child.name())), child.site),
            _ if self.is_ready() => (None, own),
            (None, Some(mark)) => (Some(format!("`{}`", mark.what)), mark),
            (None, None) if self.has_children() => (Some("its arms".to_owned()), own),
            (None, None) => (Some("its future".to_owned()), own),
        }
    }
}
