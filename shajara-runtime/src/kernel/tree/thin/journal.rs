//! Tells a journal what the thin scopes of a launch do, in the events that a tree would use.
//!
//! A thin scope and its entry have no keys, so a number stands for both. Promotion tells the journal the
//! keys that take its place.

use super::{MAX_SCOPES, Place, ROOT, ThinScopes};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Site};
use crate::base::sync::Arc;
use crate::kernel::tree::observer::When;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{
    Activity, Cause, End, Event, Flags, Observer, Role, State, TreeOptions, next_serial,
};

/// How many scopes a recorded launch may open while it is thin. A journal routes the events of a larger
/// tree by their keys.
const MAX_OPENED: u8 = 30;

pub(super) struct ThinJournal {
    observer: Arc<dyn Observer>,
    /// The serial number that the tree will have.
    tree: u64,
    opened: u8,
    /// The entry that the journal last heard was running, until it waits.
    running: Option<Place>,
    scopes: [Shown; MAX_SCOPES as usize],
}

#[derive(Clone, Copy, Default)]
struct Shown {
    /// Is below any key of a slot map, whose version is never 0.
    number: u8,
    /// How many items it has started, as a coordinator.
    items: u8,
    /// Whether the journal has yet to hear which routines the entry waits in.
    owes_calls: bool,
}

/// When the entry of a new scope has its first poll.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FirstPoll {
    Now,
    Later,
}

impl ThinJournal {
    pub(super) fn has_room(&self) -> bool {
        self.opened < MAX_OPENED
    }

    fn at(&mut self, place: Place) -> &mut Shown {
        &mut self.scopes[usize::from(place)]
    }

    fn ids(&self, place: Place) -> (ScopeId, ProcessId) {
        let (tree, key) = (self.tree, self.scopes[usize::from(place)].number.into());
        (ScopeId { tree, key }, ProcessId { tree, key })
    }

    /// Numbers a new scope, and returns the events of its opening.
    fn open<'a>(
        &mut self,
        place: Place,
        label: &'a Label,
        parent: Option<(ScopeId, Option<ProcessId>)>,
    ) -> [Option<Event<'a>>; 2] {
        self.opened += 1;
        *self.at(place) = Shown {
            number: self.opened,
            ..Shown::default()
        };
        let (scope, process) = self.ids(place);
        let opened = Event::ScopeOpened(scope, label, parent);
        let created = Event::ProcessCreated(process, label, scope, Role::Entry);
        [Some(opened), Some(created)]
    }

    /// Returns the event, if one is due, that has the running entry wait.
    fn suspend(&mut self, activity: Activity) -> Option<Event<'static>> {
        let place = self.running.take()?;
        self.at(place).owes_calls = true;
        Some(Event::ProcessIs(self.ids(place).1, activity, false))
    }

    fn run(&mut self, place: Place) -> Event<'static> {
        self.running = Some(place);
        Event::ProcessIs(self.ids(place).1, Activity::Running(None), false)
    }

    fn write(&self, when: When, events: &[Option<Event<'_>>]) {
        if events.iter().any(Option::is_some) {
            self.observer.observe_together(events, when);
        }
    }
}

/// Each of these does nothing unless the scopes are recorded.
impl ThinScopes {
    /// Takes the journal out of the options of a launch whose root has just opened.
    pub(crate) fn start_journal(&mut self, options: &mut TreeOptions) {
        let Some(observer) = options.take_journal() else {
            return;
        };
        let label = self.at(ROOT).label();
        let journal = self.journal.insert(ThinJournal {
            observer,
            tree: next_serial(),
            opened: 0,
            running: None,
            scopes: Default::default(),
        });
        let events = journal.open(ROOT, &label, options.parent_of_root());
        journal.write(When::Now, &events);
    }

    #[inline(always)]
    pub(in crate::kernel::tree) fn is_recorded(&self) -> bool {
        self.journal.is_some()
    }

    #[cold]
    pub(super) fn record_opening(&mut self, place: Place, label: &Label, first_poll: FirstPoll) {
        let (parent, is_arm) = (self.at(place).parent, self.at(place).is_arm());
        let Some(journal) = &mut self.journal else {
            return;
        };
        let (outer, caller) = journal.ids(parent);
        let above = Some((outer, Some(caller).filter(|_| !is_arm)));
        let [opened, created] = journal.open(place, label, above);
        if first_poll == FirstPoll::Later {
            return journal.write(When::Now, &[opened, created]);
        }
        // Of the arms, only items have their first polls at once.
        let item = is_arm.then(|| {
            journal.at(parent).items += 1;
            Event::Item(journal.ids(place).0, (journal.at(parent).items - 1).into())
        });
        let waits = journal.suspend(Activity::WaitingForChild);
        let runs = Some(journal.run(place));
        journal.write(When::Now, &[opened, created, item, waits, runs]);
    }

    /// An entry that only passes the poll on to its child scope or its arms goes on waiting.
    #[cold]
    pub(super) fn record_poll(&mut self) {
        let (place, is_leaf) = (self.running, self.at(self.running).first_child.is_none());
        let Some(journal) = &mut self.journal else {
            return;
        };
        poll_flags::raise(PollFlags::OBSERVED);
        if journal.running != Some(place) {
            let waits = journal.suspend(Activity::WaitingForChild);
            let runs = is_leaf.then(|| journal.run(place));
            journal.write(When::Now, &[waits, runs]);
        }
    }

    #[cold]
    pub(super) fn record_suspension(&mut self) {
        let (place, scope) = (self.running, &self.scopes[usize::from(self.running)]);
        let Some(journal) = &mut self.journal else {
            return;
        };
        let waits = journal.suspend(match scope.first_child {
            Some(_) => Activity::WaitingForChild,
            None => Activity::Waiting(scope.mark),
        });
        let owes_calls = std::mem::take(&mut journal.at(place).owes_calls);
        let has_calls = !scope.calls().is_empty() && !scope.is_ready();
        let calls = Event::Calls(journal.ids(place).1, scope.calls());
        let when = waits.map_or(When::WithLast, |_| When::Now);
        journal.write(
            when,
            &[waits, Some(calls).filter(|_| owes_calls && has_calls)],
        );
    }

    /// Tells that the running entry runs the cleanup of `defer`, or else its own code again.
    pub(in crate::kernel::tree) fn record_cleanup(&mut self, defer: Option<&'static Site>) {
        if let Some(journal) = &self.journal {
            let (process, activity) = (journal.ids(self.running).1, Activity::Running(defer));
            let event = Event::ProcessIs(process, activity, defer.is_some());
            journal.write(When::Now, &[Some(event)]);
        }
    }

    /// Tells that a scope, and so each one that it waits for, has been cancelled.
    #[cold]
    pub(super) fn record_cancellation(&self, place: Place) {
        let Some(journal) = &self.journal else {
            return;
        };
        for place in self.chain(place) {
            let (scope, process) = journal.ids(place);
            let cause = self.at(place).stop.unwrap_or(Cause::Parent);
            let closing = Event::ScopeClosing(scope, cause, None);
            let canceled = Event::ProcessCanceled(process, cause);
            journal.write(When::Now, &[Some(closing), Some(canceled)]);
        }
    }

    /// Tells of the end of the running entry's scope, which has just been removed.
    #[cold]
    pub(super) fn record_end(&mut self, end: End) {
        let (place, parent) = (self.running, self.parent(self.running));
        let goes_on = parent.filter(|&it| end == End::Done && self.at(it).first_child.is_none());
        let Some(journal) = &mut self.journal else {
            return;
        };
        let (scope, process) = journal.ids(place);
        journal.running = None;
        let events = [
            Some(Event::ProcessEnded(process, end)),
            Some(Event::ScopeEnded(scope, end)),
            goes_on.map(|parent| journal.run(parent)),
        ];
        journal.write(When::Now, &events);
        if place == ROOT {
            self.journal = None;
        }
    }
}

impl State {
    /// Takes over the journal of scopes that have just been given their slots.
    pub(super) fn adopt_thin_journal(&mut self, thin: &mut ThinScopes) {
        let Some(journal) = thin.journal.take() else {
            return;
        };
        self.serial = journal.tree;
        for place in thin.open_places() {
            let (key, number) = (thin.at(place).process, journal.ids(place).0.key);
            let process = &mut self.processes[key];
            process.flags |= Flags::OBSERVED;
            let scope = process.scope;
            self.scopes[scope].inherited.flags |= Flags::OBSERVED;
            let event = Event::Promoted(number, self.scope_id(scope), self.process_id(key));
            journal.write(When::WithLast, &[Some(event)]);
        }
        self.observers.push(journal.observer);
    }
}
