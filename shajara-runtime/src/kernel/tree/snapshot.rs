//! A copy of a live tree's state, as plain data that can be inspected or drawn.
//!
//! Scopes are stored in one vector and refer to each other by index, parents before children.

use std::fmt;
use std::time::Duration;

use crate::base::draw;
use crate::base::label::{Line, Site, Text};

/// A tree at one moment: its scopes, and what each process waits for. `Display` draws it.
///
/// ```text
/// checkout scope
/// ├─ checkout: waits for scope `charge` at src/shop.rs:12 (for 4s)
/// └─ charge scope
///    └─ charge: waits for `receipts.recv()` at src/bank.rs:31, in `settle` called at src/shop.rs:20 (for 4s)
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
    /// Whether a timer is set that will wake or stop a process outside any daemon.
    pub(crate) has_timer_outside_daemons: bool,
    pub(crate) progress: Progress,
}

/// Differs between two snapshots of the same trees if any of them has run or been woken meanwhile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) steps: u64,
    /// How many trees have a wake-up that they have yet to act on.
    pub(crate) woken: usize,
    pub(crate) has_real_timer: bool,
}

impl Progress {
    pub(crate) fn add(&mut self, other: Self) {
        self.steps += other.steps;
        self.woken += other.woken;
        self.has_real_timer |= other.has_real_timer;
    }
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
    pub(crate) failure: Option<String>,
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
    pub(crate) waited: Option<Duration>,
    /// Each call that it waits in, innermost first, and where the callee is defined.
    pub(crate) calls: Vec<(&'static Line, &'static Site)>,
    pub(crate) failure: Option<String>,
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

    /// The first line of the scope's first failure, if the scope has failed and is waiting for cleanup.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    pub(crate) fn new(name: String, parent: Option<usize>) -> Self {
        Self {
            name,
            parent,
            children: Vec::new(),
            processes: Vec::new(),
            closing: false,
            busy: false,
            failure: None,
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

    /// How long the process has waited, on its tree's clock, or `None` if that is not known.
    ///
    /// The wait is timed to within the batch of polls in which it began.
    pub fn waited(&self) -> Option<Duration> {
        self.waited
    }

    /// The routines that the process awaits, innermost first: each one's name, and the
    /// file and line of its `.await`. The innermost 32 are known.
    pub fn calls(&self) -> impl Iterator<Item = (&'static str, (&'static str, u32))> {
        (self.calls.iter()).map(|&(&Line(file, line, _), callee)| (callee.what, (file, line)))
    }

    /// Whether the process is suspended in cleanup.
    pub fn is_cleaning_up(&self) -> bool {
        self.cleaning
    }

    /// The first line of the `Err` that the process will return once its `defer!` has ended.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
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
        self.write_state(f)?;
        write_failure(f, self.failure())
    }
}

fn write_failure(f: &mut fmt::Formatter<'_>, failure: Option<&str>) -> fmt::Result {
    match failure {
        Some(message) => write!(f, ", after the error: {}", Text(message)),
        None => Ok(()),
    }
}

impl ProcessSnapshot {
    fn write_state(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
            Some(wait) => write!(f, ": waits for {} at {}", Text(wait), self.site)?,
            None if self.running => return f.write_str(": running"),
            None => return f.write_str(": ready"),
        }
        for (routine, (file, line)) in self.calls() {
            let routine = if routine.is_empty() { "work!" } else { routine };
            write!(f, ", in `{}` called at {file}:{line}", Text(routine))?;
        }
        match self.waited.filter(|waited| waited.as_millis() > 0) {
            Some(waited) => write!(
                f,
                " (for {:?})",
                Duration::new(waited.as_secs(), 1_000_000 * waited.subsec_millis())
            ),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        enum Row<'a> {
            Scope(&'a ScopeSnapshot),
            Process(&'a ProcessSnapshot),
        }
        let Some(root) = self.scopes.first() else {
            return f.write_str("no scope is open");
        };
        let children = |line: &_| {
            let (processes, scopes) = match *line {
                Row::Scope(scope) => (&scope.processes[..], &scope.children[..]),
                Row::Process(_) => Default::default(),
            };
            let scopes = scopes.iter().map(|&child| Row::Scope(&self.scopes[child]));
            processes.iter().map(Row::Process).chain(scopes)
        };
        draw::tree(f, Row::Scope(root), children, |f, line| match line {
            Row::Process(process) => write!(f, "{process}"),
            Row::Scope(scope) => {
                let remark = match (scope.busy, scope.closing) {
                    (true, _) => " (its thread is busy, or blocked in a process)",
                    (_, true) => " (closing)",
                    _ => "",
                };
                write!(f, "{} scope{remark}", Text(&scope.name))?;
                write_failure(f, scope.failure())
            }
        })
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
