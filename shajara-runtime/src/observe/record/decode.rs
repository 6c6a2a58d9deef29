//! Turns copies of segments into a [`Recording`], by replaying their events in order of time.
//!
//! Trees go on while they are copied, and some segments have been forgotten. So an event whose scope or
//! process is unknown is skipped, and a tree whose parent is unknown becomes a root.

use std::collections::{HashMap, HashSet};

use super::entry::{
    ActivityRecord, Closing, Lifecycle, Moment, Place, ProcessRecord, ScopeKind, ScopeRecord,
};
use super::failures::{Failures, Sighting};
use super::log::{Entry, Extra, Fault, Origin, Title, What};
use super::segment::Segment;
use super::store::Core;
use super::{Dropped, Recording};
use crate::base::label::{Line, Name, Site};
use crate::base::sync::Arc;
use crate::kernel::{Activity, Cause, End, Severity};
use crate::observe::LaunchOwner;

#[derive(Default)]
pub(super) struct Decoder {
    /// Each entry, with the index of its segment.
    entries: Vec<(Entry, usize)>,
    segments: Vec<Copied>,
}

struct Copied {
    tree: u64,
    origin: Origin,
    extras: Vec<Extra>,
    /// The `Err`s that wait for a `defer!`.
    leaving: Vec<Fault>,
}

impl Decoder {
    /// Copies a segment. Returns what its tree has held, if no store has counted that.
    pub(super) fn add(&mut self, segment: &Segment) -> Dropped {
        let (log, index) = (segment.log.lock(), self.segments.len());
        self.entries
            .extend(log.entries.iter().map(|&entry| (entry, index)));
        let leaving = log.leaving.iter().filter_map(|leaving| {
            Some(Fault {
                description: Arc::unwrap_or_clone(leaving.description.upgrade()?),
                by: Some(leaving.process),
                site: leaving.defer,
                severity: Severity::Leaving,
            })
        });
        self.segments.push(Copied {
            leaving: leaving.collect(),
            tree: log.tree,
            origin: log.origin,
            extras: log.extras.clone(),
        });
        log.seen
    }

    /// `seen` is all that the trees have held.
    pub(super) fn finish(mut self, seen: Dropped, core: &Core) -> Recording {
        let nanos = core.nanos();
        self.entries
            .sort_by_key(|(entry, _)| (entry.at.nanos, entry.at.step));
        let mut replay = Replay::default();
        let mut step = 0;
        for &(mut entry, segment) in &self.entries {
            step += u64::from(!matches!(entry.what, What::Call(..)));
            entry.at.step = step;
            replay.apply(entry, &self.segments[segment]);
        }
        let taken = Moment {
            nanos,
            step: step + 1,
        };
        for segment in &self.segments {
            for fault in &segment.leaving {
                replay.leave(segment.tree, fault, taken);
            }
        }
        replay.settle();
        Recording {
            virtual_clock: core.clock.is_virtual(),
            was_stopped: false,
            taken,
            scopes: replay.scopes,
            processes: replay.processes,
            dropped: seen.without(replay.kept),
        }
    }
}

#[derive(Default)]
struct Replay {
    scopes: Vec<ScopeRecord>,
    processes: Vec<ProcessRecord>,
    /// Indices by tree and key.
    scope_index: HashMap<(u64, u64), usize>,
    process_index: HashMap<(u64, u64), usize>,
    /// The row of each `Scope`.
    owners: HashMap<u64, usize>,
    /// The row of the reports that have no scope.
    reports: Option<usize>,
    failures: Failures,
    /// The processes that a pool thread is working for.
    on_thread: HashSet<usize>,
    kept: Dropped,
}

impl Replay {
    fn apply(&mut self, Entry { at, key, what }: Entry, segment: &Copied) -> Option<()> {
        let tree = segment.tree;
        let scope = |this: &Self, key| this.scope_index.get(&(tree, key)).copied();
        let process = |this: &Self, key| this.process_index.get(&(tree, key)).copied();
        let life = |site, title| Lifecycle::new(segment.name(site, title), Place::of(site), at);
        match what {
            What::RootOpened(site, title) => {
                let Origin {
                    parent,
                    caller,
                    owner,
                    ..
                } = segment.origin;
                let caller = parent.zip(caller).map(|(parent, key)| (parent.tree, key));
                let caller = caller.and_then(|id| self.process_index.get(&id).copied());
                let parent =
                    parent.and_then(|it| self.scope_index.get(&(it.tree, it.key)).copied());
                let parent = match owner {
                    Some(owner) => Some(self.row_of(owner, parent, tree, at)),
                    None => parent,
                };
                self.open(tree, key, life(site, title), parent, caller);
                self.scopes.last_mut()?.kind = if segment.origin.is_parallel {
                    ScopeKind::Parallel
                } else {
                    ScopeKind::Root
                };
            }
            What::Called(site, title, caller) => {
                let caller = process(self, caller)?;
                let parent = Some(self.processes[caller].scope);
                self.open(tree, key, life(site, title), parent, Some(caller));
            }
            What::ArmOpened(site, title, parent) => {
                let parent = Some(scope(self, parent)?);
                self.open(tree, key, life(site, title), parent, None);
            }
            What::Created(site, title, owner, role) => {
                let scope = scope(self, owner)?;
                self.process_index.insert((tree, key), self.processes.len());
                self.kept.processes += 1;
                let (life, spans, cut) = (life(site, title), Vec::new(), false);
                self.processes.push(ProcessRecord {
                    life,
                    scope,
                    role,
                    spans,
                    cut,
                    calls: Vec::new(),
                });
            }
            What::Promoted(new_scope, new_process) => {
                let (scope, process) = (scope(self, key)?, process(self, key)?);
                self.scope_index.insert((tree, new_scope), scope);
                self.process_index.insert((tree, new_process), process);
            }
            What::Failed(extra) => {
                if let Extra::Failure(fault) = &segment.extras[extra] {
                    self.fail(tree, key, fault, at);
                }
            }
            What::Item(_) | What::Closing(..) | What::ScopeEnded(_) | What::ScopeMoved(_) => {
                let index = scope(self, key)?;
                match what {
                    What::Item(item) => self.scopes[index].item = Some(item),
                    What::Closing(cause, site) => self.scopes[index].life.close(at, cause, site),
                    What::ScopeEnded(end) => {
                        self.scopes[index].life.ended = Some((at, end));
                        self.failures.note_end(index, self.scopes[index].caller);
                    }
                    What::ScopeMoved(to) => self.scopes[index].parent = Some(scope(self, to)?),
                    _ => {}
                }
            }
            What::Moved(to) => {
                let (index, to) = (process(self, key)?, scope(self, to)?);
                self.processes[index].scope = to;
            }
            _ => self.change_process(process(self, key)?, at, what),
        }
        Some(())
    }

    fn open(
        &mut self,
        tree: u64,
        key: u64,
        life: Lifecycle,
        parent: Option<usize>,
        caller: Option<usize>,
    ) {
        self.scope_index.insert((tree, key), self.scopes.len());
        self.kept.scopes += 1;
        let mut scope = ScopeRecord::new(life, parent, caller, tree);
        let span = caller.and_then(|caller| self.processes[caller].spans.last());
        scope.is_cleanup = span.is_some_and(|span| span.cleaning)
            || parent.is_some_and(|parent| self.scopes[parent].is_cleanup);
        self.scopes.push(scope);
    }

    /// Returns the row of a `Scope`, which begins with its first launch.
    fn row_of(
        &mut self,
        LaunchOwner(id, location): LaunchOwner,
        parent: Option<usize>,
        tree: u64,
        at: Moment,
    ) -> usize {
        *self.owners.entry(id).or_insert_with(|| {
            let place = Place {
                what: "Scope::new()",
                file: location.file(),
                line: location.line(),
            };
            let life = Lifecycle::new("launches".into(), place, at);
            let tree = parent.map_or(tree, |parent| self.scopes[parent].tree_id);
            let mut row = ScopeRecord::new(life, parent, None, tree);
            row.kind = ScopeKind::Owner;
            self.scopes.push(row);
            self.scopes.len() - 1
        })
    }

    fn change_process(&mut self, index: usize, at: Moment, what: What) {
        let process = &mut self.processes[index];
        if process.life.ended.is_some() {
            return;
        }
        let mut next = None;
        match what {
            What::Is(mut activity, cleaning) => {
                self.kept.spans += 1;
                if !cleaning && !matches!(activity, Activity::Running(_)) {
                    self.failures.note_wait(index);
                }
                if let Activity::Waiting(site) = activity
                    && self.on_thread.contains(&index)
                {
                    activity = Activity::OnThread(site);
                }
                next = Some((activity, cleaning, process.calls.len()..process.calls.len()));
            }
            What::ThreadBegan => {
                self.on_thread.insert(index);
                if let Some(last) = process.spans.last_mut()
                    && let Activity::Waiting(site) = last.activity
                {
                    last.activity = Activity::WaitingForThread(site);
                    next = Some((Activity::OnThread(site), last.cleaning, last.calls.clone()));
                }
            }
            What::ThreadEnded => {
                self.on_thread.remove(&index);
                if let Some(last) = process.spans.last()
                    && let Activity::OnThread(site) = last.activity
                {
                    next = Some((Activity::Waiting(site), last.cleaning, last.calls.clone()));
                }
            }
            What::Cut => process.cut = true,
            What::Call(&Line(file, line, _), callee) => {
                if let Some(span) = process.spans.last_mut() {
                    let what = if callee.what.is_empty() {
                        "work!"
                    } else {
                        callee.what
                    };
                    process.calls.push(Place { what, file, line });
                    span.calls.end = process.calls.len();
                }
            }
            What::Failing(trace) => self.failures.note_failing(index, trace, at),
            What::Canceled(cause) => process.life.close(at, cause, None),
            What::ProcessEnded(end) => process.life.ended = Some((at, end)),
            _ => {}
        }
        let span = |(activity, cleaning, calls)| ActivityRecord {
            from: at,
            activity,
            cleaning,
            calls,
        };
        process.spans.extend(next.map(span));
    }

    /// Adds a fault of the scope with this key.
    fn fail(&mut self, tree: u64, key: u64, fault: &Fault, at: Moment) {
        let is_report = fault.severity == Severity::Reported;
        if is_report
            && self
                .failures
                .note_report(&fault.description, &mut self.scopes)
        {
            return;
        }
        let scope = match self.scope_index.get(&(tree, key)) {
            Some(&scope) => scope,
            None if is_report => self.row_of_reports(at),
            None => return,
        };
        let process = self.process_of(tree, fault);
        self.kept.failures += u64::from(fault.severity.is_counted());
        self.add_sighting(fault, at, scope, process);
    }

    /// Adds an `Err` that still waits for a `defer!`.
    fn leave(&mut self, tree: u64, fault: &Fault, at: Moment) {
        let process = self.process_of(tree, fault);
        if let Some(scope) = process.map(|index| self.processes[index].scope) {
            self.add_sighting(fault, at, scope, process);
        }
    }

    /// The index of the process that brought `fault`, if the recording has it.
    fn process_of(&self, tree: u64, fault: &Fault) -> Option<usize> {
        self.process_index.get(&(tree, fault.by?)).copied()
    }

    fn add_sighting(&mut self, fault: &Fault, at: Moment, scope: usize, process: Option<usize>) {
        let sighting = Sighting {
            fault,
            at,
            scope,
            process,
        };
        self.failures
            .add(sighting, &mut self.scopes, &mut self.processes);
    }

    /// Returns the row of the reports that have no scope, which lasts until the one at `at`.
    fn row_of_reports(&mut self, at: Moment) -> usize {
        let row = *self.reports.get_or_insert_with(|| {
            let life = Lifecycle::new("report hook".into(), Place::of(Site::NOWHERE), at);
            let mut row = ScopeRecord::new(life, None, None, u64::MAX);
            row.kind = ScopeKind::Reports;
            self.scopes.push(row);
            self.scopes.len() - 1
        });
        self.scopes[row].life.ended = Some((at, End::Failed));
        row
    }

    /// Works out what only the end shows.
    fn settle(&mut self) {
        self.failures.settle(&mut self.scopes);
        // A `Scope`'s row lasts for as long as its launches.
        for &owner in self.owners.values() {
            self.scopes[owner].life.ended = Some((self.scopes[owner].life.began, End::Done));
        }
        for index in 0..self.scopes.len() {
            let (ended, parent) = (self.scopes[index].life.ended, self.scopes[index].parent);
            if let Some(owner) = parent
                .map(|it| &mut self.scopes[it])
                .filter(|it| it.kind == ScopeKind::Owner)
            {
                let later = |(a, b): ((Moment, End), (Moment, End))| {
                    if a.0.step < b.0.step { b.0 } else { a.0 }
                };
                owner.life.ended = owner
                    .life
                    .ended
                    .zip(ended)
                    .map(|both| (later(both), End::Done));
            }
        }
    }
}

impl Copied {
    fn name(&self, site: &Site, Title(title): Title) -> Box<str> {
        match self.extras.get(title as usize) {
            Some(Extra::Name(Name::Static(name))) => crate::base::label::clip(name),
            Some(Extra::Name(Name::Shared(name))) => (**name).into(),
            _ if title == Title::TEXT => site.what.into(),
            _ => site.to_string().into(),
        }
    }
}

impl Lifecycle {
    fn new(name: Box<str>, site: Place, began: Moment) -> Self {
        let (closings, ended) = (Vec::new(), None);
        Self {
            name,
            site,
            began,
            closings,
            ended,
        }
    }

    /// Records a closing. Each cause is kept once.
    fn close(&mut self, at: Moment, cause: Cause, site: Option<&'static Site>) {
        if self.closings.iter().all(|closing| closing.cause != cause) {
            self.closings.reserve_exact(1);
            self.closings.push(Closing { at, cause, site });
        }
    }
}
