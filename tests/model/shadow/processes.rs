//! Where processes go, and the order in which each unwinds (rules 1 to 3, 8, 9, 11 and 21).

use std::time::{Duration, Instant};

use shajara::{CancelSignal, Exit, ScopeId};

use super::trace::Event;
use super::{Id, Kind, Process, Scope, Shadow, Unstarted, Wait};

impl Shadow {
    pub fn root(&mut self) -> Id {
        self.scopes.push(Scope::default());
        let root = self.add_entry(0);
        self.start(root);
        root
    }

    pub fn open(&mut self, caller: Id, kind: Kind) -> Id {
        let scope = self.add_scope(self.processes[caller].scope, kind);
        if kind == Kind::Remote {
            // No seed orders the events of two threads.
            self.trace.end();
        }
        self.processes[caller].child = Some(scope);
        let is_spared = kind == Kind::Shield && self.unstarted(caller) != Unstarted::Yes;
        let refused = self.must_stop(caller) && !is_spared;
        (self.scopes[scope].caller, self.scopes[scope].stopped) = (Some(caller), refused);
        scope
    }

    /// A handler runs in a child scope of the asker, once the scope that failed has converged.
    pub fn handle(&mut self, asker: Id) -> Id {
        self.close_child(asker);
        let scope = self.open(asker, Kind::Plain);
        // The failure stands unless the handler answers.
        self.scopes[scope].tainted = true;
        let handler = self.add_entry(scope);
        self.processes[handler].is_called = true;
        handler
    }

    pub fn add_arm(&mut self, primitive: Id) -> Id {
        let arm = self.add_scope(primitive, Kind::Arm);
        self.scopes[arm].stopped = self.scopes[primitive].stopped;
        let entry = self.add_entry(arm);
        if let Kind::Every { limit, .. } = self.scopes[primitive].kind {
            let arms = self.arms(primitive).into_iter();
            let open = arms.filter(|&arm| self.scopes[arm].alive > 0).count();
            self.require(open <= limit, "`each!` went over its limit");
        }
        entry
    }

    pub fn add_entry(&mut self, scope: Id) -> Id {
        let caller = self
            .ancestry(scope)
            .find_map(|scope| self.scopes[scope].caller);
        let entry = self.add_process(scope, caller, false);
        self.scopes[scope].entry = Some(entry);
        entry
    }

    pub fn spawn(&mut self, spawner: Id) -> Id {
        let (scope, shielded) = (self.processes[spawner].scope, self.is_cleanup(spawner));
        let id = self.add_process(scope, Some(spawner), shielded);
        self.spawned_by(id, spawner);
        id
    }

    pub fn daemon(&mut self, spawner: Id) -> Id {
        let group = self.add_scope(self.processes[spawner].scope, Kind::Group);
        let id = self.add_process(group, Some(spawner), false);
        self.spawned_by(id, spawner);
        id
    }

    /// The daemon is a resource with this timeout.
    pub fn add_resource(&mut self, id: Id, timeout: Duration) {
        self.processes[id].expires = Some(self.now() + timeout);
        if timeout.is_zero() {
            self.abort(id);
        }
    }

    pub fn provide(&mut self, id: Id) {
        let now = self.now();
        let process = &mut self.processes[id];
        process.tied = process.expires.take_if(|expiry| now <= *expiry) == Some(now);
    }

    /// The wait for a resource is over.
    pub fn opened(&mut self, id: Id, timed_out: bool) {
        self.require(
            !timed_out || self.processes[id].aborted.is_some() || self.is_overdue(id),
            "a resource timed out with no cause",
        );
    }

    pub(super) fn add_scope(&mut self, parent: Id, kind: Kind) -> Id {
        let (id, now) = (self.scopes.len(), self.now());
        if let Kind::Arm | Kind::Group | Kind::Flow = kind {
            self.scopes[parent].parts.push(id);
        }
        let mut scope = Scope {
            kind,
            parent: Some(parent),
            ..Scope::default()
        };
        match kind {
            Kind::Timeout(limit) => scope.deadline = Some(now + limit),
            Kind::Grace(grace) => scope.grace = Some(grace),
            _ => {}
        }
        scope.grace = scope.grace.or(self.scopes[parent].grace);
        scope.forceable = scope.grace.map(|grace| now + grace);
        self.scopes.push(scope);
        id
    }

    fn add_process(&mut self, scope: Id, starter: Option<Id>, shielded: bool) -> Id {
        for above in Vec::from_iter(self.ancestry(scope)) {
            self.require(
                !self.scopes[above].closed,
                "rule 8: a scope grew after it converged",
            );
            self.scopes[above].alive += 1;
        }
        self.scopes[scope].members += 1;
        self.scopes[scope].working += usize::from(!shielded);
        let (working, canceled) = (!shielded, !shielded && self.scopes[scope].stopped);
        let inherited = starter.and_then(|starter| self.bound(starter));
        self.processes.push(Process {
            inherited,
            scope,
            shielded,
            working,
            canceled,
            ..Process::default()
        });
        self.processes.len() - 1
    }

    pub fn wait(&mut self, id: Id, wait: Wait) {
        self.note(id, Event::Wait(wait));
        self.processes[id].wait = Some(wait);
        self.require_running(id);
    }

    pub(super) fn require_running(&mut self, id: Id) {
        let process = &self.processes[id];
        self.require(
            !process.unwinding || process.cleaning > 0,
            "rules 9 and 34: a process went on after it had begun to unwind",
        );
    }

    /// Its wait is over. The wait may have been no suspension.
    pub fn go_on(&mut self, id: Id) {
        self.note(id, Event::GoOn);
        self.processes[id].wait = None;
        self.pass_wait(id);
    }

    /// It has come back from a suspension that was to last until `due`.
    pub fn wake(&mut self, id: Id, due: Instant) {
        self.go_on(id);
        self.require(!self.must_stop(id), "rule 9: a cancelled process went on");
        self.require(self.now() == due, "rule 6: a process woke early or late");
    }

    /// Its body has given a value.
    pub fn finish(&mut self, id: Id) {
        self.note(id, Event::Finish);
        self.require_running(id);
        self.processes[id].valued = true;
        if self.scopes[self.processes[id].scope].entry == Some(id) {
            self.stop_working(id);
        }
    }

    pub fn end(&mut self, id: Id) {
        self.note(id, Event::End);
        self.check_how_far_it_ran(id);
        let process = &self.processes[id];
        let (scope, aborted, whole) = (process.scope, process.aborted, self.has_value(id));
        self.require(
            process.stack.is_empty() || self.is_forceable(scope),
            "rule 9: a cleanup never ran",
        );
        self.scopes[scope].may_be_cut |= !whole && aborted != Some(true);
        self.scopes[scope].must_be_cut |= !whole && aborted.is_none();
        self.fail_if_doomed(id);
        self.processes[id].ended = true;
        self.stop_working(id);
        self.scopes[scope].members -= 1;
        self.scopes[scope].cut |= !whole;
        for above in Vec::from_iter(self.ancestry(scope)) {
            self.scopes[above].alive -= 1;
        }
    }

    pub(super) fn has_value(&self, id: Id) -> bool {
        let process = &self.processes[id];
        process.valued && !(process.doomed() || process.quit || process.unwinding)
    }

    /// The caller has been polled, so all that its child scope owned must have ended.
    pub(super) fn close_child(&mut self, caller: Id) -> Option<Id> {
        let child = self.processes[caller].child.take()?;
        self.scopes[child].closed = true;
        let signal = self.scopes[child].signal.take();
        self.require(
            signal.is_none_or(|signal| signal.is_set()),
            "a scope ended with its signal unset",
        );
        self.require(
            self.scopes[child].alive == 0,
            "rule 8: a process outlived its scope",
        );
        Some(child)
    }

    /// Records a local, or a `defer!`.
    pub fn push(&mut self, id: Id, is_cleanup: bool) -> Id {
        self.serial += 1;
        self.note(id, Event::Push(self.serial));
        self.processes[id].stack.push((self.serial, is_cleanup));
        self.serial
    }

    pub fn pop(&mut self, id: Id, place: Id) {
        self.note(id, Event::Pop(place));
        let forceable = self.is_forceable(self.processes[id].scope);
        let stack = &mut self.processes[id].stack;
        while forceable
            && stack
                .pop_if(|&mut (top, is_cleanup)| is_cleanup && top != place)
                .is_some()
        {}
        let in_order = stack.pop().is_some_and(|(top, _)| top == place);
        self.require(
            in_order,
            "rule 9: locals and cleanups did not end once each, in reverse",
        );
    }

    pub fn begin_cleanup(&mut self, id: Id, place: Id, exit: Exit) {
        self.note(id, Event::Cleanup(exit));
        self.check_exit(id, place, exit);
        let on_top = self.processes[id].stack.last() == Some(&(place, true));
        self.require(on_top, "rule 9: a cleanup ran out of its order");
        self.pop(id, place);
        self.processes[id].cleaning += 1;
    }

    pub fn end_cleanup(&mut self, id: Id, finished: bool) {
        let process = &mut self.processes[id];
        process.cleaning -= 1;
        let (quit, scope) = (process.quit, process.scope);
        self.require(
            finished || quit || self.is_forceable(scope),
            "rule 11: a cleanup was cut short",
        );
    }

    pub fn bind(&mut self, id: Id, value: Option<u8>) {
        self.processes[id].binding = value;
    }

    fn bound(&self, id: Id) -> Option<u8> {
        self.processes[id].binding.or(self.processes[id].inherited)
    }

    pub fn look(&mut self, id: Id, found: Option<u8>, here: ScopeId, signal: CancelSignal) {
        let (home, bound) = (self.home(id), self.bound(id));
        self.require(found == bound, "rule 21: `lookup!` gave the wrong value");

        let same = *self.scopes[home].id.get_or_insert(here) == here;
        let sharing = self.scopes.iter().filter(|scope| scope.id == Some(here));
        self.require(
            same && sharing.count() == 1,
            "rule 2: a process is in the wrong scope",
        );

        let (must, may) = (self.scopes[home].stopped, self.may_be_stopped(home));
        let may = may || self.scopes[home].working == 0;
        let is_set = signal.is_set();
        self.scopes[home].saw_signal |= is_set;
        self.require(is_set || !must, "a cancelled scope has its signal unset");
        self.require(!is_set || may, "an open scope has its signal set");
        self.scopes[home].signal = Some(signal);
    }
}
