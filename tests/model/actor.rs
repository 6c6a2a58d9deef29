//! What a running program holds, so that the shadow hears of all its events, drops included.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use std::{fmt, panic};

use shajara::Timer;
use shajara::prelude::*;
use shajara_tests::Reports;

use super::entries::Spelling;
use super::flows::{Inlet, Outlet};
use super::shadow::{Id, Kind, Shadow, Wait};
use super::wires::Wires;

/// One run of one program.
pub struct World {
    /// Is in the message of each failure, for the hook to tell this run's from others'.
    name: String,
    spelling: Spelling,
    reports: Reports,
    /// Tells the time where `now!` cannot be used.
    clock: OnceLock<Timer>,
    shadow: Mutex<Shadow>,
}

impl World {
    pub fn new(spelling: Spelling) -> Self {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let name = format!("model {}", RUNS.fetch_add(1, Relaxed));
        let (reports, (clock, shadow)) = (Reports::about(&name), Default::default());
        Self {
            name,
            spelling,
            reports,
            clock,
            shadow,
        }
    }

    /// The shadow, brought up to the present.
    pub fn shadow(&self) -> MutexGuard<'_, Shadow> {
        let mut shadow = self.shadow.lock().unwrap();
        let clock = self.clock.get().unwrap();
        clock.reset(Duration::ZERO);
        shadow.advance(clock.deadline().unwrap());
        shadow
    }

    /// The failures that have reached the hook since this was last asked.
    pub fn reported(&self) -> Vec<Id> {
        let messages = self.reports.take();
        messages
            .iter()
            .filter_map(|message| failure_in(message))
            .collect()
    }

    /// The rules that were broken.
    pub fn verdict(&self) -> Vec<String> {
        let mut shadow = self.shadow();
        shadow.receive(&self.reported());
        shadow.verdict()
    }
}

/// An error of the program's own.
pub struct Numbered(Arc<World>, Id);

impl fmt::Display for Numbered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}# of `{}`", self.1, self.0.name)
    }
}

impl fmt::Debug for Numbered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for Numbered {}

fn failure_in(message: &str) -> Option<Id> {
    message.split('#').nth(1)?.parse().ok()
}

/// The first failure in `error`, if it is the program's own.
pub fn cause_of(error: &ScopeError) -> Option<Id> {
    failure_in(&error.failures().first()?.error().to_string())
}

fn failures_in(error: &(dyn Error + 'static)) -> Vec<Id> {
    let number = |error: &dyn Error| failure_in(&error.to_string());
    match error.downcast_ref::<ScopeError>() {
        Some(error) => (error.failures().iter())
            .filter_map(|failure| number(failure.error()))
            .collect(),
        None => Vec::from_iter(number(error)),
    }
}

/// What a process gives.
pub struct Value {
    pub of: Id,
    _world: Arc<World>,
}

/// A process. It is made with the work, and dropped with the frame.
pub struct Actor {
    pub world: Arc<World>,
    pub wires: Arc<Wires>,
    pub id: Id,
    /// The innermost flow that it runs in.
    pub outlet: Option<Outlet>,
    /// The flow that it reads. What it starts does not inherit this.
    pub inlet: Option<Inlet>,
}

impl Actor {
    #[routine]
    pub fn root(world: Arc<World>) -> Self {
        world.clock.set(timer!(0ms)).unwrap();
        let wires = call!(Wires::new(world.clone()));
        let id = world.shadow().root();
        Self {
            world,
            wires,
            id,
            outlet: None,
            inlet: None,
        }
    }

    pub fn shadow(&self) -> MutexGuard<'_, Shadow> {
        self.world.shadow()
    }

    pub fn spelling(&self) -> Spelling {
        self.world.spelling
    }

    /// Lists the program's own failures in `error`. They then count as read (rule 17).
    pub fn read(&self, error: &(dyn Error + 'static)) -> Vec<Id> {
        let failures = failures_in(error);
        if error.is::<ScopeError>() {
            self.shadow().mark_read(&failures);
        }
        failures
    }

    /// The actor of the process that `add` gives to the shadow.
    pub fn other(&self, add: impl FnOnce(&mut Shadow) -> Id) -> Self {
        let (world, wires, id) = (
            self.world.clone(),
            self.wires.clone(),
            add(&mut self.shadow()),
        );
        Self {
            world,
            wires,
            id,
            outlet: self.outlet.clone(),
            inlet: None,
        }
    }

    /// The entry of a new child scope.
    pub fn entry(&self, kind: Kind) -> Self {
        self.other(|shadow| {
            let scope = shadow.open(self.id, kind);
            shadow.add_entry(scope)
        })
    }

    pub fn value(&self) -> Value {
        self.shadow().finish(self.id);
        let (of, _world) = (self.id, self.world.clone());
        Value { of, _world }
    }

    pub fn error(&self) -> Numbered {
        Numbered(self.world.clone(), self.shadow().raise(self.id, false))
    }

    /// Panics without the panic hook, which would print.
    pub fn panic(&self) -> ! {
        let failure = Numbered(self.world.clone(), self.shadow().raise(self.id, true));
        panic::resume_unwind(Box::new(failure.to_string()))
    }

    /// Runs `end` if the result is dropped before it is defused.
    pub fn unless_defused<F: FnOnce(&Self)>(&self, end: F) -> Fuse<'_, F> {
        Fuse(self, Some(end))
    }

    /// Records a wait. Defuse the result when the wait is over: dropping it says it was cut short.
    pub fn waits(&self, wait: Wait) -> Fuse<'_, impl FnOnce(&Self) + use<>> {
        self.shadow().wait(self.id, wait);
        self.unless_defused(|actor| actor.shadow().cut_short(actor.id))
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        self.shadow().end(self.id);
    }
}

pub struct Fuse<'a, F: FnOnce(&Actor)>(&'a Actor, Option<F>);

impl<'a, F: FnOnce(&Actor)> Fuse<'a, F> {
    pub fn defuse(mut self) -> MutexGuard<'a, Shadow> {
        self.1 = None;
        self.0.shadow()
    }
}

impl<F: FnOnce(&Actor)> Drop for Fuse<'_, F> {
    fn drop(&mut self) {
        if let Some(end) = self.1.take() {
            end(self.0);
        }
    }
}
