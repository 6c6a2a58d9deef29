//! Tells a journal what the thin scopes of a launch do, in the events that a tree would use.
//!
//! A thin scope and its entry have no keys, so a number stands for both. Promotion tells the journal the
//! keys that take its place.

use std::cell::Cell;

use super::{ThinPoll, ThinScope, ThinScopes};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::{Label, Site};
use crate::base::sync::Arc;
use crate::kernel::task::Task;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{
    Activity, Cause, End, Event, Flags, Observer, Role, State, TreeOptions, When, next_serial,
};

/// How many scopes a recorded launch may open while it is thin. A journal splits a larger tree by its keys,
/// so that it can forget the parts one at a time.
const MAX_OPENED: u8 = 30;

pub(super) struct ThinJournal {
    observer: Arc<dyn Observer>,
    /// The serial number that the tree will have.
    tree: u64,
    opened: Cell<u8>,
}

/// What the journal has been told of a scope.
#[derive(Default)]
pub(super) struct Shown {
    /// Is below any key of a slot map, whose version is never 0.
    number: Cell<u8>,
    /// How many items it has started, as a coordinator.
    items: Cell<u8>,
    entry: Cell<ShownAs>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum ShownAs {
    Running,
    /// The routines that it waits in are known only once it has suspended.
    WaitingInUnknownCalls,
    #[default]
    Waiting,
}

/// When the entry of a new scope has its first poll.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FirstPoll {
    Now,
    Later,
}

impl ThinScopes {
    /// Takes the journal, if there is one, out of the options of a launch whose root has just opened.
    pub(crate) fn start_journal(&mut self, options: &mut TreeOptions) {
        if let Some(observer) = options.take_journal() {
            let (tree, opened) = (next_serial(), Cell::new(0));
            let journal = self.journal.insert(ThinJournal {
                observer,
                tree,
                opened,
            });
            let label = self.root.label();
            let events = journal.open(&self.root, &label, options.parent_of_root());
            journal.write(When::Now, &events);
        }
    }
}

impl ThinPoll<'_> {
    pub(in crate::kernel::tree) fn is_recorded(&self) -> bool {
        self.scopes.journal.is_some()
    }

    /// Tells that the running entry runs the cleanup of `defer`, or else its own code again.
    pub(in crate::kernel::tree) fn note_cleanup(&self, defer: Option<&'static Site>) {
        if let Some(journal) = &self.scopes.journal {
            let (process, activity) = (journal.ids(self.running.get()).1, Activity::Running(defer));
            let event = Event::ProcessIs(process, activity, defer.is_some());
            journal.write(When::Now, &[Some(event)]);
        }
    }
}

impl ThinJournal {
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.opened.get() >= MAX_OPENED
    }

    #[inline(never)]
    pub(super) fn note_opening(
        &self,
        parent: &ThinScope,
        scope: &ThinScope,
        entry: &Task,
        first_poll: FirstPoll,
    ) {
        let ((outer, caller), label) = (self.ids(parent), entry.label());
        let above = Some((outer, Some(caller).filter(|_| !scope.is_arm())));
        let [opened, created] = self.open(scope, &label, above);
        if first_poll == FirstPoll::Later {
            return self.write(When::Now, &[opened, created]);
        }
        // Of the arms, only items have their first polls at once.
        let item = scope.is_arm().then(|| {
            let index = parent.shown.items.replace(parent.shown.items.get() + 1);
            Event::Item(self.ids(scope).0, index.into())
        });
        let waits = self.wait(parent, Activity::WaitingForChild);
        self.write(When::Now, &[opened, created, item, waits, self.run(scope)]);
    }

    /// An entry that only passes the poll on to its child scope or its arms goes on waiting. So does one in
    /// a `sleep!`, whose timer cannot fire before it is promoted.
    #[inline(never)]
    pub(super) fn note_poll(&self, caller: &ThinScope, scope: &ThinScope) {
        poll_flags::raise(PollFlags::OBSERVED);
        if scope.shown.entry.get() != ShownAs::Running {
            let waits = self.wait(caller, Activity::WaitingForChild);
            let is_asleep = scope.if_cold(|cold| cold.sleep.is_some());
            let runs = (!is_asleep).then(|| self.run(scope)).flatten();
            self.write(When::Now, &[waits, runs]);
        }
    }

    #[inline(never)]
    pub(super) fn note_suspension(&self, scope: &ThinScope) {
        let activity = if scope.has_children() {
            Activity::WaitingForChild
        } else {
            Activity::Waiting(scope.mark.get())
        };
        self.write(When::Now, &[self.wait(scope, activity)]);
        if scope.shown.entry.replace(ShownAs::Waiting) != ShownAs::Waiting && !scope.is_ready() {
            let process = self.ids(scope).1;
            scope.with_calls(|it| self.write(When::WithLast, &[Some(Event::Calls(process, it))]));
        }
    }

    /// Tells that a scope, and so each one below it, has been cancelled.
    #[cold]
    pub(super) fn note_cancellation(&self, outermost: &ThinScope) {
        let cause = outermost.stop.get().expect("it has been cancelled");
        outermost.for_each(&mut |scope| {
            let (own, (scope, process)) = (scope.stop.get(), self.ids(scope));
            let closing = Event::ScopeClosing(scope, own.unwrap_or(Cause::Parent), None);
            let canceled = Event::ProcessCanceled(process, cause);
            self.write(When::Now, &[Some(closing), Some(canceled)]);
        });
    }

    /// Tells of the end of a scope that has just been removed.
    #[inline(never)]
    pub(super) fn note_end(&self, parent: Option<&ThinScope>, scope: &ThinScope, end: End) {
        let (scope, process) = self.ids(scope);
        let events = [
            Some(Event::ProcessEnded(process, end)),
            Some(Event::ScopeEnded(scope, end)),
            (parent.filter(|_| end == End::Done)).and_then(|parent| self.run(parent)),
        ];
        self.write(When::Now, &events);
    }

    fn ids(&self, scope: &ThinScope) -> (ScopeId, ProcessId) {
        let (tree, key) = (self.tree, scope.shown.number.get().into());
        (ScopeId { tree, key }, ProcessId { tree, key })
    }

    /// Numbers a new scope, and returns the events of its opening.
    #[inline(always)]
    fn open<'a>(
        &self,
        scope: &ThinScope,
        label: &'a Label,
        parent: Option<(ScopeId, Option<ProcessId>)>,
    ) -> [Option<Event<'a>>; 2] {
        self.opened.set(self.opened.get() + 1);
        scope.shown.number.set(self.opened.get());
        scope.shown.items.set(0);
        scope.shown.entry.set(ShownAs::Waiting);
        let (scope, process) = self.ids(scope);
        let opened = Event::ScopeOpened(scope, label, parent);
        let created = Event::ProcessCreated(process, label, scope, Role::Entry);
        [Some(opened), Some(created)]
    }

    /// Returns the event that has an entry wait, if it is running.
    #[inline(always)]
    fn wait(&self, scope: &ThinScope, activity: Activity) -> Option<Event<'static>> {
        (scope.shown.entry.get() == ShownAs::Running).then(|| {
            scope.shown.entry.set(ShownAs::WaitingInUnknownCalls);
            Event::ProcessIs(self.ids(scope).1, activity, false)
        })
    }

    /// Returns the event that has an entry run, unless it has scopes below it.
    #[inline(always)]
    fn run(&self, scope: &ThinScope) -> Option<Event<'static>> {
        (!scope.has_children()).then(|| {
            scope.shown.entry.set(ShownAs::Running);
            Event::ProcessIs(self.ids(scope).1, Activity::Running(None), false)
        })
    }

    #[inline(always)]
    fn write(&self, when: When, events: &[Option<Event<'_>>]) {
        if events.iter().any(Option::is_some) {
            self.observer.observe_together(events, when);
        }
    }
}

impl State {
    /// Takes over the journal of scopes that have just been given their slots.
    pub(super) fn adopt_thin_journal(&mut self, thin: &ThinScopes) {
        let Some(journal) = &thin.journal else {
            return;
        };
        self.serial = journal.tree;
        self.observers.push(journal.observer.clone());
        thin.root.for_each(&mut |thin| {
            let (key, number) = (thin.process.get(), journal.ids(thin).0.key);
            let process = &mut self.processes[key];
            process.flags |= Flags::OBSERVED;
            let scope = process.scope;
            self.scopes[scope].inherited.flags |= Flags::OBSERVED;
            let event = Event::Promoted(number, self.scope_id(scope), self.process_id(key));
            journal.write(When::WithLast, &[Some(event)]);
        });
    }
}
