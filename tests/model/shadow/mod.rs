//! The model: a tree of its own, kept from what the program says that it has done.
//!
//! It does not predict the order of processes. It holds two bounds on cancellation, and checks each
//! event against them: what *must* have been cancelled may not go on, and only what *may* have been
//! can be stopped. When the clock moves, every tree was idle, so nobody can have been left
//! waiting for something that had happened.

mod cancel;
mod exits;
mod failures;
mod flows;
mod handles;
mod processes;
mod recovery;
mod starts;
mod trace;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use shajara::{CancelSignal, Exit, ScopeId};

use self::failures::Failure;
pub use self::failures::Outcome;
use self::flows::Port;
use self::handles::Channel;
pub use self::handles::{Received, Sent};
use self::starts::{IfCanceled, Unstarted};
pub use self::trace::Trace;

/// A place in one of the shadow's lists.
pub type Id = usize;

#[derive(Default)]
pub struct Shadow {
    now: Option<Instant>,
    scopes: Vec<Scope>,
    processes: Vec<Process>,
    failures: Vec<Failure>,
    channels: Vec<Channel>,
    ports: Vec<Port>,
    promises: Vec<Option<Id>>,
    /// How the block of each cleanup was left. One that is not here can only have been cancelled.
    exits: BTreeMap<Id, Exit>,
    /// The last number given to a message, a local or a cleanup.
    serial: Id,
    /// Some cleanup may have failed.
    cleanup_tainted: bool,
    trace: Trace,
    broken: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Plain,
    /// An async routine that its caller awaits.
    Awaited,
    Shield,
    Timeout(Duration),
    Grace(Duration),
    /// It is on another thread, which hears of a cancellation late.
    Remote,
    /// `all!` or `each!`.
    Every {
        limit: usize,
        arms: usize,
    },
    Race,
    Any,
    Arm,
    /// A daemon with what it spawned. To the program it is part of its parent.
    Group,
    /// The scope of a flow, within that of its reader.
    Flow,
}

#[derive(Default)]
struct Scope {
    kind: Kind,
    parent: Option<Id>,
    caller: Option<Id>,
    /// Its arms, its groups and its flow, oldest first.
    parts: Vec<Id>,
    entry: Option<Id>,
    /// How many processes are alive in it, and in its whole subtree.
    members: usize,
    alive: usize,
    /// How many of its members have yet to decide its result (rule 13).
    working: usize,
    deadline: Option<Instant>,
    grace: Option<Duration>,
    /// The earliest that its grace period can have expired.
    forceable: Option<Instant>,
    /// It must have been cancelled.
    stopped: bool,
    /// It is an `any!`, and one of its attempts may have cancelled the others.
    won: bool,
    /// It must give an error.
    barred: bool,
    /// A failure must have cancelled it, though perhaps not first.
    failure_reached: bool,
    /// Its cleanup has passed up an error with no failure of the program's own, such as a timeout.
    cleanup_passed_up: bool,
    /// It may have failed, or cancelled itself.
    tainted: bool,
    /// A process of it has ended with no value.
    cut: bool,
    /// Its caller has gone on, or is unwinding.
    closed: bool,
    /// Its failures have been looked for in its result, or have passed to its parent.
    accounted: bool,
    /// Its cancellation may have cut its work short, and must have.
    may_be_cut: bool,
    must_be_cut: bool,
    /// A process has seen its cancel signal set.
    saw_signal: bool,
    id: Option<ScopeId>,
    signal: Option<CancelSignal>,
}

#[derive(Default)]
struct Process {
    scope: Id,
    child: Option<Id>,
    wait: Option<Wait>,
    /// Its locals and its cleanups that are yet to run, each with whether it is a cleanup.
    stack: Vec<(Id, bool)>,
    /// How many cleanups it is inside.
    cleaning: usize,
    shielded: bool,
    working: bool,
    /// How many calls it is inside whose `Err` will be handled.
    trying: usize,
    /// The failures behind the `Err`s of async routines that it has passed up, each with `trying` at the time.
    behind: Vec<(usize, Id)>,
    /// Its routine is called by its entry, which could handle an `Err`.
    is_called: bool,
    started: bool,
    if_canceled: IfCanceled,
    unstarted: Unstarted,
    /// What it was bound when it started, and what it has bound since.
    inherited: Option<u8>,
    binding: Option<u8>,
    /// As a resource, when it times out unless it has provided.
    expires: Option<Instant>,
    /// As a resource, it provided at the instant of its timeout, so either may have come first.
    tied: bool,
    /// It was cancelled alone, and whether that was surely before its scope.
    aborted: Option<bool>,
    valued: bool,
    ended: bool,
    /// It must have been cancelled.
    canceled: bool,
    /// It has been cut short, and may only unwind.
    unwinding: bool,
    /// It has panicked or called `cancel!()`, which end even cleanup.
    quit: bool,
    /// The failures in the `Err` that it will end with.
    returns: Option<Vec<Id>>,
}

impl Process {
    fn doomed(&self) -> bool {
        self.returns.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Plain,
    Child,
    /// A channel and a message.
    Send(Id, Id),
    Receive(Id),
    Promise(Id),
    Join(Id),
    /// These three name a port, and `Emit` an item too.
    FirstAsk(Id),
    Emit(Id, Id),
    Read(Id),
}

impl Shadow {
    /// Comes before each event.
    pub fn advance(&mut self, now: Instant) {
        if self.now.replace(now).is_some_and(|before| before < now) {
            self.expire(|deadline| deadline < now);
            self.fail_readers_at_rest();
            self.stop_losers_at_rest();
            self.check_cancellations_at_rest();
            self.check_flows_at_rest();
            self.check_handles_at_rest();
            // Another thread's tree may be polled before it sees its own timers.
            if self.scopes.iter().all(|scope| scope.kind != Kind::Remote) {
                self.expire(|deadline| deadline == now);
            }
        }
    }

    pub fn verdict(&mut self) -> Vec<String> {
        self.check_failures_are_in(0, &[]);
        self.require(
            self.scopes[0].alive == 0,
            "rule 8: a process outlived the run",
        );
        std::mem::take(&mut self.broken)
    }

    pub fn require(&mut self, holds: bool, otherwise: &str) {
        if !holds {
            self.broken.push(otherwise.to_owned());
        }
    }

    pub fn now(&self) -> Instant {
        self.now.unwrap()
    }

    /// `scope`, then its parent, and so on to the root.
    fn ancestry(&self, scope: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    /// The scope that the process knows as its own.
    fn home(&self, process: Id) -> Id {
        let mut scopes = self.ancestry(self.processes[process].scope);
        scopes
            .find(|&scope| self.scopes[scope].kind != Kind::Group)
            .unwrap()
    }

    /// The kind of the primitive that `scope` is an arm of.
    fn contest(&self, scope: Id) -> Option<(Id, Kind)> {
        let parent = self.scopes[scope].parent?;
        (self.scopes[scope].kind == Kind::Arm).then(|| (parent, self.scopes[parent].kind))
    }

    fn arms(&self, scope: Id) -> Vec<Id> {
        let parts = self.scopes[scope].parts.iter().copied();
        parts
            .filter(|&part| self.scopes[part].kind == Kind::Arm)
            .collect()
    }
}
