//! Describes thin scopes as a tree would describe them, without promoting them.

use super::{Place, ROOT, ThinScope, ThinScopes};
use crate::base::label::{Label, Site};
use crate::kernel::tree::PartialSnapshot;
use crate::kernel::tree::snapshot::{ProcessSnapshot, ScopeSnapshot};
use crate::sys::Stamp;

/// No frame of the scopes may be running.
impl ThinScopes {
    /// Describes a launch that has had this many polls.
    pub(crate) fn partial_snapshot(&self, polls: u64, now: Stamp) -> PartialSnapshot {
        let mut partial = PartialSnapshot::default();
        partial.has_timer_outside_daemons = self.next_timer().is_some();
        partial.progress.steps = polls;
        partial.progress.has_real_timer = self.next_timer().is_some();
        self.describe(ROOT, None, &mut partial.scopes, now);
        partial
    }

    /// Adds the scopes of a process to a snapshot, in which the process's own has the index `parent`.
    pub(in crate::kernel::tree) fn describe_under(
        &self,
        parent: usize,
        into: &mut Vec<ScopeSnapshot>,
        now: Stamp,
    ) {
        for child in self.children(ROOT) {
            self.describe(child, Some(parent), into, now);
        }
    }

    /// The label of the child scope that the base waits for, if it is one, and when its wait began.
    pub(in crate::kernel::tree) fn wait_of_base(&self) -> (Option<Label>, Stamp) {
        let child = self.child_scope(ROOT).map(|child| self.at(child).label());
        (child, self.at(ROOT).since)
    }

    /// This recurses, but only as deep as thin scopes nest.
    fn describe(
        &self,
        place: Place,
        parent: Option<usize>,
        into: &mut Vec<ScopeSnapshot>,
        now: Stamp,
    ) {
        let (index, entry) = (into.len(), self.describe_entry(place, now));
        let mut scope = ScopeSnapshot::new(entry.name.clone(), parent);
        scope.processes.push(entry);
        into.push(scope);
        if let Some(parent) = parent {
            into[parent].children.push(index);
        }
        for child in self.children(place) {
            self.describe(child, Some(index), into, now);
        }
    }

    fn describe_entry(&self, place: Place, now: Stamp) -> ProcessSnapshot {
        let scope = self.at(place);
        let (wait, site) = self.wait_of(place);
        ProcessSnapshot {
            name: scope.label().name().into_owned(),
            waited: wait.as_ref().and_then(|_| now.since(scope.since)),
            calls: scope.calls().to_vec(),
            failure: None,
            wait,
            site,
            cleaning: false,
            canceled: false,
            daemon: false,
            running: false,
        }
    }

    fn wait_of(&self, place: Place) -> (Option<String>, &'static Site) {
        let scope = self.at(place);
        let own = scope.label().site;
        match (self.child_scope(place), scope.mark) {
            (Some(child), _) => {
                let child = self.at(child).label();
                (Some(format!("scope `{}`", child.name())), child.site)
            }
            _ if scope.is_ready() => (None, own),
            (None, Some(mark)) => (Some(format!("`{}`", mark.what)), mark),
            (None, None) if scope.first_child.is_some() => (Some("its arms".to_owned()), own),
            (None, None) => (Some("its future".to_owned()), own),
        }
    }
}

impl ThinScope {
    pub(super) fn label(&self) -> Label {
        self.task.as_ref().expect("no frame is running").label()
    }
}
