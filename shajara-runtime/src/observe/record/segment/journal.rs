//! A tree's first segment is its journal: the [`Observer`] that stamps every event, and routes it to
//! its segment.

use std::any::Any;

use super::{Log, MAX_LIVES, Segment, Ticks};
use crate::base::id::ProcessId;
use crate::base::sync::{Arc, Ordering::Relaxed};
use crate::error::FailureDescription;
use crate::kernel::{Activity, Cause, Event, Observer, Role, Severity, When, Witness};
use crate::observe::Placement;
use crate::observe::record::Dropped;
use crate::observe::record::entry::Moment;
use crate::observe::record::log::{Entry, Life, What};
use crate::observe::record::store::Subject;
use crate::sys::Stamp;

impl Observer for Segment {
    fn observe(&self, event: Event<'_>, tick: Stamp) -> Option<Box<dyn Send>> {
        if !matches!(event, Event::ScopeClosing(_, Cause::Finished, _)) {
            let log = &mut *self.log.lock();
            let at = self.stamp(log, event, tick);
            self.write(log, at, event);
        }
        None
    }

    fn observe_together(&self, events: &[Option<Event<'_>>], when: When) {
        let nanos = match when {
            When::Now => self.lane.core.nanos(),
            When::WithLast => 0,
        };
        let log = &mut *self.log.lock();
        for event in events.iter().flatten() {
            let at = self.advance(log, nanos);
            log.seen.count(event);
            // A launch that is thin has too few scopes to need routes.
            self.append(log, at, *event);
        }
    }

    fn is_journal(&self) -> bool {
        true
    }

    /// Returns the segment that holds `process`, for the trees under that process to branch from.
    fn for_process(self: Arc<Self>, process: ProcessId) -> Option<Arc<dyn Observer>> {
        let log = self.log.lock();
        let route = (log.routes.as_ref()).and_then(|it| it.get(&Life::Process(process.key)));
        let segment = route.cloned().flatten();
        drop(log);
        Some(segment.unwrap_or(self))
    }

    fn is_of_program(&self) -> bool {
        self.lane.core.subject == Subject::Program
    }
}

/// Starts the journal of a tree under the journal `parent`, if there is room.
pub(crate) fn branch_of(
    parent: Arc<dyn Observer>,
    placement: Placement,
) -> Option<Arc<dyn Observer>> {
    let parent = into_segment(parent);
    Some(Segment::of_tree(
        &parent.lane.core,
        Some(parent.clone()),
        placement,
    )?)
}

/// Whether the recording that `journal` belongs to has ended.
pub(crate) fn is_closed(journal: &dyn Observer) -> bool {
    let segment: &Segment = (journal as &dyn Any).downcast_ref().expect(ONLY_JOURNAL);
    segment.lane.core.is_closed.load(Relaxed)
}

/// Adds a failure that has gone to the report hook. The journal's tree may have ended.
pub(in crate::observe::record) fn add_report(
    journal: Arc<dyn Observer>,
    witness: &Witness,
    description: &FailureDescription,
) {
    let &Witness {
        scope,
        process,
        site,
        ..
    } = witness;
    let event = Event::Failed(scope, process, description, site, Severity::Reported);
    let parent = into_segment(journal);
    Segment::of_report(&parent.lane.core, Some(parent.clone()), scope.tree, event);
}

const ONLY_JOURNAL: &str = "every journal is a segment";

fn into_segment(journal: Arc<dyn Observer>) -> Arc<Segment> {
    let journal: Arc<dyn Any + Send + Sync> = journal;
    journal.downcast().expect(ONLY_JOURNAL)
}

/// Whether a new scope or process may start a segment. An entry stays in its scope's.
#[derive(Clone, Copy, PartialEq)]
enum Split {
    IfFull,
    Never,
}

impl Dropped {
    /// Counts what an event adds to its tree.
    #[inline(always)]
    fn count(&mut self, event: &Event<'_>) {
        match event {
            Event::ScopeOpened(..) => self.scopes += 1,
            Event::ProcessCreated(..) => self.processes += 1,
            Event::PollBegan(..) | Event::ProcessIs(..) => self.spans += 1,
            Event::Failed(.., severity) => self.failures += u64::from(severity.is_counted()),
            _ => {}
        }
    }
}

impl Segment {
    #[inline]
    fn write(&self, log: &mut Log, at: Moment, event: Event<'_>) {
        let is_outcome = matches!(event, Event::Failed(..)) && log.open_lives == 0;
        if is_outcome && log.origin.is_received {
            return;
        }
        log.seen.count(&event);
        let may_route = log.lives >= MAX_LIVES;
        let life = match event {
            Event::ScopeOpened(id, _, parent) => {
                if may_route && let Some((parent, caller)) = parent {
                    let above = caller.map_or(Life::Scope(parent.key), |it| Life::Process(it.key));
                    self.route_new(log, Life::Scope(id.key), above, Split::IfFull);
                }
                Life::Scope(id.key)
            }
            Event::ProcessCreated(id, _, scope, role) => {
                if may_route {
                    let above = Life::Scope(scope.key);
                    let split = if role == Role::Entry {
                        Split::Never
                    } else {
                        Split::IfFull
                    };
                    self.route_new(log, Life::Process(id.key), above, split);
                }
                Life::Process(id.key)
            }
            Event::Failed(id, by, ..) => by.map_or(Life::Scope(id.key), |by| Life::Process(by.key)),
            Event::Item(id, _)
            | Event::Promoted(_, id, _)
            | Event::ScopeClosing(id, ..)
            | Event::ScopeEnded(id, _) => Life::Scope(id.key),
            Event::PollBegan(id, _)
            | Event::ProcessIs(id, ..)
            | Event::ThreadBegan(id)
            | Event::ThreadEnded(id)
            | Event::Calls(id, _)
            | Event::Failing(id, ..)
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

    /// Returns the moment of `event`. The clock is read only if time may have passed since the last.
    #[inline]
    pub(super) fn stamp(&self, log: &mut Log, event: Event<'_>, tick: Stamp) -> Moment {
        let core = &*self.lane.core;
        let follows_opening = || matches!(log.entries.last(), Some(Entry { what: What::Created(.., Role::Entry), at, .. }) if at.step == log.now.step);
        let nanos = match event {
            _ if self.ticks == Ticks::Ignored => core.nanos(),
            Event::ProcessCreated(.., Role::Entry)
            | Event::Item(..)
            | Event::Calls(..)
            | Event::ScopeEnded(..) => 0,
            Event::ProcessIs(_, Activity::WaitingForChild, _) if follows_opening() => 0,
            // A poll begins where the last one ended, or else with its tick.
            Event::PollBegan(..) => tick.nanos_since(core.began),
            _ => core.nanos(),
        };
        self.advance(log, nanos)
    }

    /// Returns the moment of the next event, which is no earlier than that of the last.
    #[inline]
    fn advance(&self, log: &mut Log, nanos: u64) -> Moment {
        let core = &*self.lane.core;
        log.now.nanos = log.now.nanos.max(nanos);
        if core.clock.is_virtual() {
            log.now.step = core.steps.fetch_add(1, Relaxed);
        }
        log.now.step += 1;
        log.now
    }

    /// Gives a new scope or process a segment of its own, if the one above it is full.
    #[cold]
    fn route_new(&self, log: &mut Log, life: Life, above: Life, split: Split) {
        let above = log.routes.as_ref().and_then(|it| it.get(&above)).cloned();
        let is_full = |log: &Log| split == Split::IfFull && log.lives >= MAX_LIVES;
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
            Self::new(
                &self.lane.core,
                Some(parent),
                self.depth,
                Ticks::Ignored,
                own,
            )
        });
        log.routes.get_or_insert_default().insert(life, segment);
    }
}
