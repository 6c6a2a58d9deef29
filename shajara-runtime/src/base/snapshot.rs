//! A copy of a live tree's state, as plain data that can be inspected or drawn.
//!
//! Scopes are stored in one vector and refer to each other by index, parents before children.

use std::fmt;

use super::draw;
use super::label::{Site, Text};

/// A tree at one moment: its scopes, and what each process waits for. `Display` draws it.
///
/// ```text
/// checkout scope
/// ├─ checkout: waits for scope `charge` at src/shop.rs:12
/// └─ charge scope
///    └─ charge: waits for `receipts.recv()` at src/shop.rs:31
/// ```
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// daemon!("janitor", || sleep!(60min));
/// cede!();
/// let snapshot = snapshot!();
/// let janitor = &snapshot.scopes()[0].processes()[1];
/// assert!(janitor.is_daemon());
/// assert_eq!((janitor.name(), janitor.waits_for()), ("janitor", Some("`sleep!(60min)`")));
/// # Ok(())
/// # })).unwrap();
/// ```
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) scopes: Vec<ScopeSnapshot>,
}

/// A scope in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct ScopeSnapshot {
    pub(crate) name: String,
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    pub(crate) processes: Vec<ProcessSnapshot>,
    pub(crate) closing: bool,
    /// The scope's thread did not respond in time, so the scope's contents are unknown.
    pub(crate) busy: bool,
}

/// A process in a [`Snapshot`].
#[derive(Clone, Debug)]
pub struct ProcessSnapshot {
    pub(crate) name: String,
    pub(crate) wait: Option<String>,
    pub(crate) site: &'static Site,
    pub(crate) cleaning: bool,
    pub(crate) canceled: bool,
    pub(crate) daemon: bool,
    pub(crate) running: bool,
}

impl Snapshot {
    /// Every scope. The root is first, and a parent comes before its children.
    pub fn scopes(&self) -> &[ScopeSnapshot] {
        &self.scopes
    }
}

impl ScopeSnapshot {
    /// The scope's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The index of the scope's parent in [`Snapshot::scopes`].
    pub fn parent(&self) -> Option<usize> {
        self.parent
    }

    /// The scope's processes, oldest first, and then its daemons.
    pub fn processes(&self) -> &[ProcessSnapshot] {
        &self.processes
    }

    /// Whether the scope has begun to close.
    pub fn is_closing(&self) -> bool {
        self.closing
    }

    pub(crate) fn new(name: String, parent: Option<usize>) -> Self {
        Self {
            name,
            parent,
            children: Vec::new(),
            processes: Vec::new(),
            closing: false,
            busy: false,
        }
    }
}

impl ProcessSnapshot {
    /// The process's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the process waits for, or `None` if it is running or ready to run.
    pub fn waits_for(&self) -> Option<&str> {
        self.wait.as_deref()
    }

    /// The file and line where the process waits or, if that is unknown, where it was started.
    pub fn location(&self) -> (&'static str, u32) {
        (self.site.file, self.site.line)
    }

    /// Whether the process is suspended in cleanup.
    pub fn is_cleaning_up(&self) -> bool {
        self.cleaning
    }

    /// Whether the process has been cancelled.
    pub fn is_canceled(&self) -> bool {
        self.canceled
    }

    /// Whether the process is a daemon.
    pub fn is_daemon(&self) -> bool {
        self.daemon
    }
}

impl fmt::Display for ProcessSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Text(&self.name))?;
        let remarks = [
            self.is_daemon().then_some("daemon"),
            self.is_canceled().then_some("cancelled"),
            self.is_cleaning_up().then_some("in cleanup"),
        ];
        let remarks: Vec<_> = remarks.into_iter().flatten().collect();
        if !remarks.is_empty() {
            write!(f, " ({})", remarks.join(", "))?;
        }
        match &self.wait {
            Some(wait) => write!(f, ": waits for {} at {}", Text(wait), self.site),
            None if self.running => f.write_str(": running"),
            None => f.write_str(": ready"),
        }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        enum Line<'a> {
            Scope(&'a ScopeSnapshot),
            Process(&'a ProcessSnapshot),
        }
        let Some(root) = self.scopes.first() else {
            return f.write_str("no scope is open");
        };
        let children = |line: &_| {
            let (processes, scopes) = match *line {
                Line::Scope(scope) => (&scope.processes[..], &scope.children[..]),
                Line::Process(_) => Default::default(),
            };
            let scopes = scopes.iter().map(|&child| Line::Scope(&self.scopes[child]));
            processes.iter().map(Line::Process).chain(scopes)
        };
        draw::tree(f, Line::Scope(root), children, |f, line| match line {
            Line::Process(process) => write!(f, "{process}"),
            Line::Scope(scope) => {
                let remark = match (scope.busy, scope.closing) {
                    (true, _) => " (its thread is busy, or blocked in a process)",
                    (_, true) => " (closing)",
                    _ => "",
                };
                write!(f, "{} scope{remark}", Text(&scope.name))
            }
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
