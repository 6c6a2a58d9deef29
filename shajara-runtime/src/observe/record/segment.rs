//! The log of a tree's events, in pieces that are kept or forgotten whole.
//!
//! A small tree, such as a request's, is one segment. Once a segment holds [`MAX_LIVES`] scopes and
//! processes, each new one under it starts a segment of its own. So the items of a tree that lives for
//! ever are forgotten one by one, as launches are. A segment holds on to the one above it.
//!
//! The tree's first segment is its [`Journal`]. It stamps every event, and routes it to its segment.

use std::collections::{HashMap, HashSet};
use std::{mem, ptr};

use slotmap::DefaultKey;

use super::Dropped;
use super::entry::Moment;
use super::store::{Core, Kept, Lane, Trouble};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Name, Site, clip};
use crate::base::sync::{Arc, Mutex, Ordering::Relaxed};
use crate::error::Account;
use crate::kernel::{
    Activity, ArmMode, Cause, End, Event, Journal, LaunchOwner, Placement, Role, Severity, Stamp,
};

const MAX_LIVES: u32 = 64;
/// The most failures that reach the scopes of one segment, and are kept.
const MAX_FAILURES: usize = 256;
/// Enough for a request with one child scope.
const FIRST_ENTRIES: usize = 16;
const FIRST_BYTES: usize =
    size_of::<Segment>() + size_of::<Kept>() + FIRST_ENTRIES * size_of::<Entry>();

pub(super) struct Segment {
    pub(super) parent: Option<Arc<Segment>>,
    /// How many trees are above this one.
    depth: u32,
    /// Whether the driver's clock is the recording's, and is real.
    trusts_ticks: bool,
    lane: Arc<Lane>,
    pub(super) log: Mutex<Log>,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) tree: u64,
    pub(super) entries: Vec<Entry>,
    /// What does not fit in an entry, which holds its index here.
    pub(super) extras: Vec<Extra>,
    /// Its key among its store's open segments.
    key: DefaultKey,
    bytes: usize,
    lives: u32,
    open_lives: u32,
    trouble: Trouble,

    // The rest is used only in a tree's first segment.
    now: Moment,
    /// Where the events of each open scope and process go, if not here. `None` drops them.
    routes: Option<Box<Routes>>,
    /// All that the tree has held, until that is added to a store's count.
    pub(super) seen: Dropped,
    pub(super) origin: Origin,
}

type Routes = HashMap<Life, Option<Arc<Segment>>>;

/// Where a tree's root belongs.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub(super) parent: Option<ScopeId>,
    /// The key of the process that the tree belongs to, in the parent's tree.
    pub(super) caller: Option<u64>,
    pub(super) owner: Option<LaunchOwner>,
    pub(super) is_parallel: bool,
    /// Whether the root's error goes to a caller, as a child scope's does.
    is_received: bool,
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
    Item(usize),
    Closing(Cause, Option<&'static Site>),
    ScopeEnded(End),
    ScopeMoved(u64),
    /// Holds the index of an [`Extra::Failure`].
    Failed(usize),
    /// Holds the key of its scope.
    Created(&'static Site, Title, u64, Role),
    Is(Activity, bool),
    /// Earlier spans of the process have been dropped.
    Cut,
    OnThread(bool),
    Failing,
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

pub(super) struct Fault {
    pub(super) account: Account,
    pub(super) by: Option<u64>,
    pub(super) site: &'static Site,
    pub(super) severity: Severity,
}

impl Segment {
    /// Starts the first segment of a tree, if there is room.
    pub(super) fn of_tree(
        core: &Arc<Core>,
        parent: Option<Arc<Self>>,
        placement: Placement,
    ) -> Option<Arc<Self>> {
        let depth = parent.as_ref().map_or(0, |it| it.depth.saturating_add(1));
        let is_alone = matches!(placement.item, Some((_, ArmMode::Alone)));
        let mut log = Log::default();
        log.origin.owner = placement.owner;
        log.origin.is_received = placement.item.is_some() && !is_alone;
        // If the clock gives two trees' events the same time, the outer tree's come first.
        log.now.step = u64::from(depth) << 44;
        log.entries.reserve_exact(FIRST_ENTRIES);
        log.origin.is_parallel = placement.item.is_some();
        // Only `parallel!` has this mode, and its one tree is no item.
        let item = placement.item.filter(|it| it.1 != ArmMode::Success);
        log.entries.extend(item.map(|(index, _)| Entry {
            at: Moment::default(),
            key: 0,
            what: What::Item(index),
        }));
        let trusts_ticks = !placement.is_virtual;
        let segment = Self::new(core, parent, depth, trusts_ticks, log);
        if segment.is_none() {
            core.local()?.0.seen.scopes += 1;
        }
        segment
    }

    fn new(
        core: &Arc<Core>,
        parent: Option<Arc<Self>>,
        depth: u32,
        trusts_ticks: bool,
        mut log: Log,
    ) -> Option<Arc<Self>> {
        let (mut store, lane) = core.local()?;
        if !store.make_room(&lane, FIRST_BYTES) {
            return None;
        }
        lane.used.fetch_add(FIRST_BYTES, Relaxed);
        log.entries.reserve_exact(FIRST_ENTRIES - log.entries.len());
        let key = store.open.insert_with_key(|key| {
            (log.key, log.bytes) = (key, FIRST_BYTES);
            let log = Mutex::new(log);
            Arc::new(Self {
                parent,
                depth,
                trusts_ticks,
                lane,
                log,
            })
        });
        store.open.get(key).cloned()
    }

    /// Returns the moment of `event`. The clock is read only if time may have passed since the last.
    #[inline]
    fn stamp(&self, log: &mut Log, event: Event<'_>, tick: Stamp) -> Moment {
        let core = &*self.lane.core;
        let follows_opening = || matches!(log.entries.last(), Some(Entry { what: What::Created(.., Role::Entry), at, .. }) if at.step == log.now.step);
        let nanos = match event {
            _ if !self.trusts_ticks => core.nanos(),
            Event::ProcessCreated(.., Role::Entry) | Event::Item(..) | Event::ScopeEnded(..) => 0,
            Event::ProcessIs(_, Activity::WaitingForChild, _) if follows_opening() => 0,
            // A poll begins where the last one ended, or else with its tick.
            Event::PollBegan(..) => tick.nanos_since(core.began),
            _ => core.nanos(),
        };
        log.now.nanos = log.now.nanos.max(nanos);
        log.now.step = match core.clock.is_virtual() {
            true => core.steps.fetch_add(1, Relaxed),
            false => log.now.step,
        } + 1;
        log.now
    }

    /// Gives a new scope or process a segment of its own, if the one above it is full.
    #[cold]
    fn route_new(&self, log: &mut Log, life: Life, above: Life, may_split: bool) {
        let above = log.routes.as_ref().and_then(|it| it.get(&above)).cloned();
        let is_full = |log: &Log| may_split && log.lives >= MAX_LIVES;
        let parent = match above {
            None if is_full(log) => self.lane.store().open.get(log.key).cloned(),
            None => return,
            Some(Some(segment)) if is_full(&segment.log.lock()) => Some(segment),
            Some(same) => return drop(log.routes.get_or_insert_default().insert(life, same)),
        };
        let segment = parent.and_then(|parent| {
            let own = Log {
                tree: log.tree,
                ..Log::default()
            };
            Self::new(&self.lane.core, Some(parent), self.depth, false, own)
        });
        log.routes.get_or_insert_default().insert(life, segment);
    }

    /// Adds an event to this segment.
    #[inline]
    fn append(&self, log: &mut Log, at: Moment, event: Event<'_>) {
        let (key, what) = match event {
            Event::ScopeOpened(id, label, parent) => {
                let title = self.begin_life(log, label);
                let what = match parent.filter(|(parent, _)| parent.tree == id.tree) {
                    Some((_, Some(caller))) => What::Called(label.site, title, caller.key),
                    Some((parent, None)) => What::ArmOpened(label.site, title, parent.key),
                    None => {
                        log.tree = id.tree;
                        log.origin.parent = parent.map(|it| it.0);
                        log.origin.caller = parent.and_then(|it| Some(it.1?.key));
                        // The index of an item under `parallel` is known first, and belongs after this.
                        let item = log.entries.pop().map(|entry| entry.what);
                        self.push(log, at, id.key, What::RootOpened(label.site, title));
                        match item {
                            Some(item) => item,
                            None => return,
                        }
                    }
                };
                (id.key, what)
            }
            Event::ProcessCreated(id, label, scope, role) => {
                let title = self.begin_life(log, label);
                (id.key, What::Created(label.site, title, scope.key, role))
            }
            Event::Item(id, index) => (id.key, What::Item(index)),
            Event::ScopeClosing(id, cause, site) => (id.key, What::Closing(cause, site)),
            Event::ScopeEnded(id, end) => (id.key, What::ScopeEnded(end)),
            Event::PollBegan(id, cleaning) => (id.key, What::Is(Activity::Running(None), cleaning)),
            Event::ProcessIs(id, activity, cleaning) => (id.key, What::Is(activity, cleaning)),
            Event::OnThread(id, is_working) => (id.key, What::OnThread(is_working)),
            Event::Failing(id) => (id.key, What::Failing),
            Event::ProcessMoved(id, scope, child) => {
                if let Some(child) = child {
                    self.push(log, at, child.key, What::ScopeMoved(scope.key));
                }
                (id.key, What::Moved(scope.key))
            }
            Event::ProcessCanceled(id, cause) => (id.key, What::Canceled(cause)),
            Event::ProcessEnded(id, end) => (id.key, What::ProcessEnded(end)),
            Event::Failed(id, by, account, site, severity) => {
                log.trouble = log.trouble.max(match severity {
                    Severity::Scope => Trouble::Handled,
                    _ => Trouble::Failed,
                });
                if severity != Severity::Final && log.extras.len() >= MAX_FAILURES {
                    return;
                }
                let text = account.messages.iter().map(|it| it.len() + size_of_val(it));
                let stops = account
                    .trail
                    .as_ref()
                    .map_or(0, |it| size_of_val(&it.stops()[..]));
                let bytes = size_of::<Fault>() + text.sum::<usize>() + stops;
                let (account, by) = (account.clone(), by.map(|by| by.key));
                let fault = Arc::new(Fault {
                    account,
                    by,
                    site,
                    severity,
                });
                (
                    id.key,
                    What::Failed(self.add_extra(log, Extra::Failure(fault), bytes)),
                )
            }
        };
        self.push(log, at, key, what);
        if let What::ScopeEnded(end) | What::ProcessEnded(end) = what {
            log.open_lives -= 1;
            if log.open_lives == 0 {
                if end == End::Failed {
                    log.trouble = Trouble::Failed;
                }
                self.retire(log, at);
            }
        }
    }

    #[inline]
    fn begin_life(&self, log: &mut Log, label: &Label) -> Title {
        log.lives += 1;
        log.open_lives += 1;
        let (name, bytes) = match &label.name {
            None => return Title(Title::PLACE),
            Some(Name::Static(name)) if ptr::eq(*name, label.site.what) => {
                return Title(Title::TEXT);
            }
            Some(Name::Static(name)) => (Name::Static(name), 0),
            Some(Name::Shared(name)) => {
                // A scope and its entry have one name.
                if let Some(Extra::Name(Name::Shared(last))) = log.extras.last()
                    && Arc::ptr_eq(last, name)
                {
                    return Title(log.extras.len() as u32 - 1);
                }
                let name = if name.len() > 4096 {
                    clip(name).into()
                } else {
                    name.clone()
                };
                let bytes = name.len();
                (Name::Shared(name), bytes)
            }
        };
        Title(self.add_extra(log, Extra::Name(name), bytes) as u32)
    }

    fn add_extra(&self, log: &mut Log, extra: Extra, bytes: usize) -> usize {
        let before = log.extras.capacity();
        log.extras.push(extra);
        self.count(
            log,
            bytes + (log.extras.capacity() - before) * size_of::<Extra>(),
        );
        log.extras.len() - 1
    }

    /// Counts more bytes. The store makes up for them when it next makes room.
    fn count(&self, log: &mut Log, bytes: usize) {
        if bytes > 0 {
            log.bytes += bytes;
            self.lane.used.fetch_add(bytes, Relaxed);
        }
    }

    #[inline]
    fn push(&self, log: &mut Log, at: Moment, key: u64, what: What) {
        if log.entries.len() == log.entries.capacity() {
            self.grow(log);
        }
        log.entries.push(Entry { at, key, what });
    }

    /// Doubles the room for entries, or else drops older spans. A segment keeps at most a quarter of the
    /// recording, and gives memory back while the recording is short of it.
    #[cold]
    fn grow(&self, log: &mut Log) {
        let before = log.entries.capacity();
        let bytes = before * size_of::<Entry>();
        let is_largest = 2 * bytes > self.lane.core.limit / 4;
        if is_largest || !self.lane.store().make_room_to_grow(&self.lane, bytes) {
            thin(&mut log.entries);
            let wanted = log.entries.len() + log.entries.len() / 2 + 1;
            match wanted > before {
                true => log.entries.reserve_exact(wanted - log.entries.len()),
                false if is_largest => {}
                false => log.entries.shrink_to(wanted.max(FIRST_ENTRIES)),
            }
        } else {
            log.entries.reserve_exact(before);
        }
        self.count(log, log.entries.capacity() * size_of::<Entry>());
        log.bytes -= bytes;
        self.lane.used.fetch_sub(bytes, Relaxed);
    }

    /// Hands a segment in which nothing is open to its store.
    fn retire(&self, log: &mut Log, at: Moment) {
        let began = log.entries.first().map_or(0, |entry| entry.at.nanos);
        let (bytes, nanos) = (log.bytes, at.nanos - began);
        log.routes = None;
        let mut store = self.lane.store();
        store.seen.add(mem::take(&mut log.seen));
        if let Some(segment) = store.open.remove(log.key) {
            store.open.trim();
            store.keep(
                Kept {
                    segment,
                    bytes,
                    nanos,
                },
                log.trouble,
            );
        }
    }
}

/// Drops the spans of the older half, except each process's last, and what repeats there.
fn thin(entries: &mut Vec<Entry>) {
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
            What::Failing | What::OnThread(_) => {
                last.get(&entry.key).is_some_and(|&last| last <= index + 1)
            }
            _ => true,
        }
    });
}

impl Journal for Segment {
    fn write(&self, event: Event<'_>, tick: Stamp) {
        if let Event::ScopeClosing(_, Cause::Finished, _) = event {
            return;
        }
        let log = &mut *self.log.lock();
        let at = self.stamp(log, event, tick);
        let may_route = log.lives >= MAX_LIVES;
        let life = match event {
            Event::ScopeOpened(id, _, parent) => {
                log.seen.scopes += 1;
                if may_route && let Some((parent, caller)) = parent {
                    let above = caller.map_or(Life::Scope(parent.key), |it| Life::Process(it.key));
                    self.route_new(log, Life::Scope(id.key), above, true);
                }
                Life::Scope(id.key)
            }
            Event::ProcessCreated(id, _, scope, role) => {
                log.seen.processes += 1;
                if may_route {
                    let above = Life::Scope(scope.key);
                    self.route_new(log, Life::Process(id.key), above, role != Role::Entry);
                }
                Life::Process(id.key)
            }
            Event::PollBegan(id, _) | Event::ProcessIs(id, ..) => {
                log.seen.spans += 1;
                Life::Process(id.key)
            }
            Event::Failed(id, by, _, _, severity) => {
                let is_outcome = log.open_lives == 0;
                if is_outcome && log.origin.is_received {
                    return;
                }
                log.seen.failures += u64::from(severity != Severity::Final);
                by.map_or(Life::Scope(id.key), |by| Life::Process(by.key))
            }
            Event::Item(id, _) | Event::ScopeClosing(id, ..) | Event::ScopeEnded(id, _) => {
                Life::Scope(id.key)
            }
            Event::OnThread(id, _)
            | Event::Failing(id)
            | Event::ProcessMoved(id, ..)
            | Event::ProcessCanceled(id, _)
            | Event::ProcessEnded(id, _) => Life::Process(id.key),
        };
        let Some(routes) = log.routes.as_mut().filter(|it| it.contains_key(&life)) else {
            return self.append(log, at, event);
        };
        if let Some(segment) = &routes[&life] {
            segment.append(&mut segment.log.lock(), at, event);
        }
        if let Event::ScopeEnded(..) | Event::ProcessEnded(..) = event {
            routes.remove(&life);
            if routes.capacity() > 16 * routes.len() + 512 {
                routes.shrink_to_fit();
            }
        }
    }

    fn part_of(self: Arc<Self>, process: ProcessId) -> Option<Arc<dyn Journal>> {
        let log = self.log.lock();
        let route = (log.routes.as_ref()).and_then(|it| it.get(&Life::Process(process.key)));
        let segment = route.cloned().flatten();
        drop(log);
        Some(segment.unwrap_or(self))
    }

    fn branch(self: Arc<Self>, placement: Placement) -> Option<Arc<dyn Journal>> {
        Some(Self::of_tree(
            &self.lane.core,
            Some(self.clone()),
            placement,
        )?)
    }

    fn is_of_program(&self) -> bool {
        self.lane.core.is_of_program
    }

    fn is_closed(&self) -> bool {
        self.lane.core.is_closed.load(Relaxed)
    }
}

/// Frees a long chain of segments in a loop (rule 28).
impl Drop for Segment {
    fn drop(&mut self) {
        self.lane.used.fetch_sub(self.log.get_mut().bytes, Relaxed);
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}
