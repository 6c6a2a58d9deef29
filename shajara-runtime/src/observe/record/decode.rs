//! Turns copies of segments into a [`Recording`], by replaying their events in order of time.
//!
//! Trees go on while they are copied, and some segments have been forgotten. So an event whose scope or
//! process is unknown is skipped, and a tree whose parent is unknown becomes a root.

use std::collections::{HashMap, HashSet};

use super::entry::{
    ActivityRecord, Closing, FailureRecord, Fate, Lifecycle, Moment, Place, ProcessRecord,
    ScopeKind, ScopeRecord,
};
use super::log::{Entry, Extra, Fault, Origin, Title, What};
use super::segment::Segment;
use super::{Dropped, Recording};
use crate::base::label::{Name, Site};
use crate::kernel::{Activity, Cause, End, LaunchOwner, Severity};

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
}

impl Decoder {
    /// Copies a segment. Returns what its tree has held, if no store has counted that.
    pub(super) fn add(&mut self, segment: &Segment) -> Dropped {
        let (log, index) = (segment.log.lock(), self.segments.len());
        self.entries
            .extend(log.entries.iter().map(|&entry| (entry, index)));
        self.segments.push(Copied {
            tree: log.tree,
            origin: log.origin,
            extras: log.extras.clone(),
        });
        log.seen
    }

    /// `seen` is all that the trees have held, and `nanos` is the time now.
    pub(super) fn finish(mut self, seen: Dropped, nanos: u64, virtual_clock: bool) -> Recording {
        self.entries
            .sort_by_key(|(entry, _)| (entry.at.nanos, entry.at.step));
        let mut replay = Replay::default();
        for (&(mut entry, segment), step) in self.entries.iter().zip(1..) {
            entry.at.step = step;
            replay.apply(entry, &self.segments[segment]);
        }
        replay.settle();
        let step = self.entries.len() as u64 + 1;
        Recording {
            virtual_clock,
            was_stopped: false,
            taken: Moment { nanos, step },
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
    /// The scope and the index of each error's first failure, and the last scope that it reached.
    errors: HashMap<usize, (usize, usize, usize)>,
    /// When each process began to leave with an `Err`.
    failing: HashMap<usize, Moment>,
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
                self.scopes.last_mut()?.kind = match segment.origin.is_parallel {
                    true => ScopeKind::Parallel,
                    false => ScopeKind::Root,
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
                });
            }
            What::Failed(extra) => {
                if let Extra::Failure(fault) = &segment.extras[extra] {
                    let by = fault.by.and_then(|by| process(self, by));
                    self.fail(scope(self, key)?, by, fault, at);
                }
            }
            What::Item(_) | What::Closing(..) | What::ScopeEnded(_) | What::ScopeMoved(_) => {
                let index = scope(self, key)?;
                match what {
                    What::Item(item) => self.scopes[index].item = Some(item),
                    What::Closing(cause, site) => self.scopes[index].life.close(at, cause, site),
                    What::ScopeEnded(end) => self.scopes[index].life.ended = Some((at, end)),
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
        self.scopes
            .push(ScopeRecord::new(life, parent, caller, tree));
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
                    // The process has gone back to its work, so any `Err` was handled.
                    self.failing.remove(&index);
                }
                if let Activity::Waiting(site) = activity
                    && self.on_thread.contains(&index)
                {
                    activity = Activity::OnThread(site);
                }
                next = Some((activity, cleaning));
            }
            What::OnThread(true) => {
                self.on_thread.insert(index);
                if let Some(last) = process.spans.last_mut()
                    && let Activity::Waiting(site) = last.activity
                {
                    last.activity = Activity::WaitingForThread(site);
                    next = Some((Activity::OnThread(site), last.cleaning));
                }
            }
            What::OnThread(false) => {
                self.on_thread.remove(&index);
                if let Some(last) = process.spans.last()
                    && let Activity::OnThread(site) = last.activity
                {
                    next = Some((Activity::Waiting(site), last.cleaning));
                }
            }
            What::Cut => process.cut = true,
            What::Failing => _ = self.failing.entry(index).or_insert(at),
            What::Canceled(cause) => process.life.close(at, cause, None),
            What::ProcessEnded(end) => process.life.ended = Some((at, end)),
            _ => {}
        }
        let span = |(activity, cleaning)| ActivityRecord {
            from: at,
            activity,
            cleaning,
        };
        process.spans.extend(next.map(span));
    }

    fn fail(&mut self, scope: usize, by: Option<usize>, fault: &Fault, mut at: Moment) {
        let Fault {
            account, severity, ..
        } = fault;
        let identity = account.identity();
        let first = identity.and_then(|identity| self.errors.get_mut(&identity));
        let fate = match severity {
            Severity::Final | Severity::Returned => Fate::Final(scope),
            _ if first.is_some() => Fate::PassedUp,
            Severity::Behind => Fate::Reported,
            Severity::Scope => Fate::Handled,
        };
        match first {
            Some(&mut (scope, index, _)) if *severity == Severity::Final => {
                return self.scopes[scope].failures[index].fate = fate;
            }
            Some((.., last)) => *last = scope,
            None if *severity == Severity::Final && account.messages.is_empty() => return,
            None => {
                let first = (scope, self.scopes[scope].failures.len(), scope);
                self.errors
                    .extend(identity.map(|identity| (identity, first)));
            }
        }
        self.kept.failures += u64::from(*severity != Severity::Final);
        if *severity != Severity::Behind
            && let Some(by) = by
            && let Some(since) = self.failing.remove(&by)
            && !account.is_panic
        {
            // The process was leaving already, so the failures since then did not stop it.
            at = since;
            let closings = &mut self.processes[by].life.closings;
            closings.retain(|it| it.cause != Cause::Failure || it.at.step < since.step);
        }
        if let Severity::Scope | Severity::Returned = severity {
            // The failures behind this one go where it goes.
            let behind = self.scopes[scope]
                .failures
                .iter_mut()
                .rev()
                .take_while(|it| it.process == by);
            let follows = if *severity == Severity::Returned {
                fate
            } else {
                Fate::Handled
            };
            behind
                .filter(|it| it.fate == Fate::Reported)
                .for_each(|it| it.fate = follows);
        }
        let stops = account.trail.iter().flat_map(|trail| trail.stops().clone());
        self.scopes[scope].failures.push(FailureRecord {
            at,
            process: by,
            messages: account.messages.clone(),
            panic: account.is_panic,
            stops: stops.collect(),
            site: fault.site,
            fate,
        });
    }

    /// Works out what only the end shows.
    fn settle(&mut self) {
        for &(scope, index, last) in self.errors.values() {
            let is_open = self.scopes[last].life.ended.is_none();
            let fate = &mut self.scopes[scope].failures[index].fate;
            if is_open && *fate == Fate::Handled {
                *fate = Fate::Pending;
            }
        }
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
