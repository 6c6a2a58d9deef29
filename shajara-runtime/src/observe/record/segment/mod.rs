//! The log of a tree's events, in pieces that are kept or forgotten whole.
//!
//! A small tree, such as a request's, is one segment. Once a segment holds [`MAX_LIVES`] scopes and
//! processes, each new one under it starts a segment of its own. So the items of a tree that lives for
//! ever are forgotten one by one, as launches are. A segment holds on to the one above it.

mod journal;

use std::collections::HashMap;
use std::{mem, ptr};

use slotmap::DefaultKey;

use super::Dropped;
use super::entry::Moment;
use super::log::{Entry, Extra, Fault, Leaving, Life, Origin, Title, What, thin};
use super::store::{Core, Kept, Lane, Trouble};
use crate::base::label::{CLIP_BYTES, Label, Name, clip};
use crate::base::sync::{Arc, Mutex, Ordering::Relaxed};
use crate::error::PartialTrace;
use crate::kernel::{Activity, ArmMode, End, Event, Severity};
use crate::observe::Placement;
use crate::sys::Stamp;

pub(super) use self::journal::add_report;
pub(crate) use self::journal::{branch_of, is_closed};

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
    ticks: Ticks,
    lane: Arc<Lane>,
    pub(super) log: Mutex<Log>,
}

/// Whether a segment may take an event's time from the driver's tick, and not read the clock.
#[derive(Clone, Copy, PartialEq)]
enum Ticks {
    /// The driver's clock is the recording's, and is real.
    Trusted,
    Ignored,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) tree: u64,
    pub(super) entries: Vec<Entry>,
    /// What does not fit in an entry, which holds its index here.
    pub(super) extras: Vec<Extra>,
    pub(super) leaving: Vec<Leaving>,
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
        let ticks = if placement.is_virtual {
            Ticks::Ignored
        } else {
            Ticks::Trusted
        };
        let segment = Self::new(core, parent, depth, ticks, log);
        if segment.is_none() {
            core.local()?.0.seen.scopes += 1;
        }
        segment
    }

    /// Keeps a failure that has gone to the report hook. It has a segment of its own, since that of its
    /// scope may have ended as one that went well.
    pub(super) fn of_report(
        core: &Arc<Core>,
        parent: Option<Arc<Self>>,
        tree: u64,
        event: Event<'_>,
    ) {
        let mut log = Log {
            tree,
            ..Log::default()
        };
        // It follows all other events that the clock gives the same time.
        log.now.step = u64::MAX / 2;
        if let Some(segment) = Self::new(core, parent, 0, Ticks::Ignored, log) {
            let log = &mut *segment.log.lock();
            let at = segment.stamp(log, event, Stamp::default());
            segment.append(log, at, event);
            segment.retire(log, at);
        }
    }

    fn new(
        core: &Arc<Core>,
        parent: Option<Arc<Self>>,
        depth: u32,
        ticks: Ticks,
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
                ticks,
                lane,
                log,
            })
        });
        store.open.get(key).cloned()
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
            Event::Promoted(key, scope, process) => (key, What::Promoted(scope.key, process.key)),
            Event::Item(id, index) => (id.key, What::Item(index)),
            Event::ScopeClosing(id, cause, site) => (id.key, What::Closing(cause, site)),
            Event::ScopeEnded(id, end) => (id.key, What::ScopeEnded(end)),
            Event::PollBegan(id, cleaning) => (id.key, What::Is(Activity::Running(None), cleaning)),
            Event::ProcessIs(id, activity, cleaning) => (id.key, What::Is(activity, cleaning)),
            Event::ThreadBegan(id) => (id.key, What::ThreadBegan),
            Event::ThreadEnded(id) => (id.key, What::ThreadEnded),
            Event::Calls(id, calls) => {
                for &(line, callee) in calls {
                    self.push(log, at, id.key, What::Call(line, callee));
                }
                return;
            }
            Event::Failing(id, description, defer) => {
                log.leaving.retain(|it| it.description.strong_count() > 0);
                log.leaving.push(Leaving {
                    description: Arc::downgrade(description),
                    process: id.key,
                    defer,
                });
                (
                    id.key,
                    What::Failing(description.trace.as_ref().map_or(0, PartialTrace::number)),
                )
            }
            Event::ProcessMoved(id, scope, child) => {
                if let Some(child) = child {
                    self.push(log, at, child.key, What::ScopeMoved(scope.key));
                }
                (id.key, What::Moved(scope.key))
            }
            Event::ProcessCanceled(id, cause) => (id.key, What::Canceled(cause)),
            Event::ProcessEnded(id, end) => (id.key, What::ProcessEnded(end)),
            Event::Failed(id, by, description, site, severity) => {
                log.trouble = log.trouble.max(match severity {
                    Severity::Scope | Severity::Arrived | Severity::Returned => Trouble::Handled,
                    _ => Trouble::Failed,
                });
                if severity != Severity::Final && log.extras.len() >= MAX_FAILURES {
                    return;
                }
                let bytes = size_of::<Fault>() + description.bytes();
                let (description, by) = (description.clone(), by.map(|by| by.key));
                let fault = Arc::new(Fault {
                    description,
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
                let name = if name.len() > CLIP_BYTES {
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
            if wanted > before {
                log.entries.reserve_exact(wanted - log.entries.len());
            } else if !is_largest {
                log.entries.shrink_to(wanted.max(FIRST_ENTRIES));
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

/// Frees a long chain of segments in a loop (rule 28).
impl Drop for Segment {
    fn drop(&mut self) {
        self.lane.used.fetch_sub(self.log.get_mut().bytes, Relaxed);
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}
