//! Describes thin scopes as a tree would describe them, without promoting them.

use super::{Place, ROOT, ThinScope, ThinScopes};
use crate::base::label::Label;
use crate::kernel::tree::PartialSnapshot;
use crate::kernel::tree::snapshot::{ProcessSnapshot, ScopeSnapshot};
use crate::sys::Stamp;

impl ThinScopes {
    /// Call this only between polls.
    pub(crate) fn partial_snapshot(&self) -> PartialSnapshot {
        let (mut partial, now) = (PartialSnapshot::default(), Stamp::new(self.clock.now()));
        partial.has_timer_outside_daemons = self.next_deadline().is_some();
        partial.progress.steps = self.polls;
        partial.progress.has_real_timer = self.next_deadline().is_some();
        let mut rest = vec![(ROOT, None::<usize>)];
        while let Some((key, parent)) = rest.pop() {
            let (place, process) = (partial.scopes.len(), self.snapshot_entry(key, now));
            let mut scope = ScopeSnapshot::new(process.name.clone(), parent);
            scope.processes.push(process);
            partial.scopes.push(scope);
            if let Some(parent) = parent {
                partial.scopes[parent].children.push(place);
            }
            rest.extend(self.children(key).rev().map(|child| (child, Some(place))));
        }
        partial
    }

    fn snapshot_entry(&self, key: Place, now: Stamp) -> ProcessSnapshot {
        let scope = &self.scopes[key];
        let label = scope.label();
        let (wait, site) = match (self.child_scope(key), scope.mark) {
            (Some(child), _) => {
                let child = self.scopes[child].label();
                (Some(format!("scope `{}`", child.name())), child.site)
            }
            _ if scope.is_queued => (None, label.site),
            (None, Some(mark)) => (Some(format!("`{}`", mark.what)), mark),
            (None, None) if scope.children > 0 => (Some("its arms".to_owned()), label.site),
            (None, None) => (Some("its future".to_owned()), label.site),
        };
        ProcessSnapshot {
            name: label.name().into_owned(),
            waited: wait.as_ref().and_then(|_| now.since(scope.since)),
            calls: scope.calls.clone(),
            failure: None,
            wait,
            site,
            cleaning: false,
            canceled: false,
            daemon: false,
            running: false,
        }
    }
}

impl ThinScope {
    fn label(&self) -> Label {
        self.task.as_ref().expect("no frame is running").label()
    }
}
