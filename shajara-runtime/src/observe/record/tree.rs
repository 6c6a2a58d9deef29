//! A recording's scopes, drawn as text.

use std::fmt;

use super::Recording;
use crate::base::draw;
use crate::base::label::Text;

/// The scopes of a [`Recording`]. `Display` draws them, each under its parent, in the order they
/// opened.
///
/// ```text
/// render_page scope
/// ├─ render_profile scope
/// │  └─ render_avatar scope
/// └─ render_timeline scope
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a tree does nothing until it is displayed"]
pub struct RecordedTree<'a> {
    pub(super) recording: &'a Recording,
    pub(super) with_processes: bool,
}

impl RecordedTree<'_> {
    /// Adds each scope's processes to its line, in the order they were created:
    /// `[entry, spawned, ..]`.
    pub fn with_processes(mut self) -> Self {
        self.with_processes = true;
        self
    }
}

impl fmt::Display for RecordedTree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scopes, dropped) = (&self.recording.scopes, self.recording.dropped);
        let mut roots = Vec::new();
        let mut children = vec![Vec::new(); scopes.len()];
        for (index, scope) in scopes.iter().enumerate() {
            match scope.parent {
                Some(parent) => children[parent].push(index),
                None => roots.push(index),
            }
        }
        let mut members = vec![Vec::new(); scopes.len()];
        let processes = self.recording.processes.iter();
        for process in processes.filter(|_| self.with_processes) {
            members[process.scope].push(&*process.life.name);
        }

        let line = |f: &mut fmt::Formatter<'_>, &scope: &usize| {
            write!(f, "{} scope", Text(&scopes[scope].life.name))?;
            if !members[scope].is_empty() {
                write!(f, " [{}]", Text(&members[scope].join(", ")))?;
            }
            Ok(())
        };
        for root in roots {
            if root > 0 {
                f.write_str("\n")?;
            }
            draw::tree(f, root, |&scope| children[scope].iter().copied(), line)?;
        }
        if dropped.scopes > 0 || (self.with_processes && dropped.processes > 0) {
            write!(f, "\n({dropped})")?;
        }
        Ok(())
    }
}
