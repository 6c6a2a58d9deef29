//! The tokio runtime that last polled a dropped launch.
//!
//! That runtime may go idle or shut down at any moment. So each poll of the cleanup waits in a
//! shared slot, and goes to whichever takes it first: a task on that runtime, or shajara's own
//! runtime (the *library*).

use std::sync::OnceLock;
use std::time::Duration;

use async_task::Runnable;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::ambient::Ambient;
use super::background::{run, send_to_library};
use super::tokio_runtime::library_runtime;
use crate::base::sync::{Arc, Mutex};
use crate::sys::Instant;

/// How long a current-thread runtime may leave a poll waiting before it counts as idle.
const IDLE_AFTER: Duration = Duration::from_millis(20);

pub(super) struct LastRuntime {
    runtime: Handle,
    /// Whether a `run` drives the runtime until the cleanup has ended.
    driven: bool,
    /// Whether a test has paused the runtime's clock, which the cleanup's timers must then follow.
    paused: bool,
    slot: Mutex<Slot>,
    /// An empty task, spawned when the program begins to exit, to see if the runtime is driven.
    probe: OnceLock<tokio::task::JoinHandle<()>>,
}

#[derive(Default)]
struct Slot {
    /// The poll that is on offer to the runtime.
    poll: Option<Runnable>,
    /// How many polls have been offered, which identifies the latest offer.
    offers: u64,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Running,
    /// The runtime has not reached the last offer, which the library took instead.
    Idle,
    /// The program is ending, so the runtime may never get to another offer.
    Left,
    ShutDown,
}

impl LastRuntime {
    pub(super) fn of(ambient: &Ambient) -> Option<Arc<Self>> {
        let runtime = ambient.runtime.clone()?;
        let of_run = ambient
            .run
            .as_ref()
            .and_then(|run| run.runtime.get().copied());
        Some(Arc::new(Self {
            driven: of_run == Some(runtime.id()),
            paused: is_paused(&runtime),
            runtime,
            slot: Mutex::default(),
            probe: OnceLock::new(),
        }))
    }

    /// Offers `poll` to the runtime. The library runs the poll if the runtime does not.
    pub(super) fn offer(self: &Arc<Self>, poll: Runnable) {
        let mut slot = self.slot.lock();
        if slot.state != State::Running {
            drop(slot);
            return send_to_library(poll);
        }
        (slot.poll, slot.offers) = (Some(poll), slot.offers + 1);
        let number = slot.offers;
        drop(slot);
        let offer = Offer(Some(self.clone()));
        // A runtime that has shut down drops the task, here or later.
        self.runtime.spawn(async move { offer.accept() });
        if !self.driven
            && self.runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
            && let Ok(library) = library_runtime()
        {
            library.spawn(self.clone().take_if_idle(number));
        }
    }

    async fn take_if_idle(self: Arc<Self>, offer: u64) {
        tokio::time::sleep(IDLE_AFTER).await;
        let mut slot = self.slot.lock();
        if slot.offers == offer
            && let Some(poll) = slot.poll.take()
        {
            slot.state = State::Idle;
            drop(slot);
            run(poll);
        }
    }

    /// Sends the pending poll and all later ones to the library, because the program is ending, and
    /// spawns the probe. Later calls do nothing.
    pub(super) fn leave(&self) {
        if self.probe.get().is_none() {
            self.give_up(State::Left);
            let _ = self.probe.set(self.runtime.spawn(async {}));
        }
    }

    /// Whether the probe that [`leave`](Self::leave) spawned has yet to run.
    pub(super) fn is_undriven(self: &Arc<Self>) -> bool {
        self.probe.get().is_some_and(|probe| !probe.is_finished())
    }

    fn give_up(&self, state: State) {
        let mut slot = self.slot.lock();
        if slot.state != State::ShutDown {
            slot.state = state;
        }
        let poll = slot.poll.take();
        drop(slot);
        poll.into_iter().for_each(send_to_library);
    }
}

/// Returns the runtime in which a cleanup makes new sockets, timers and tasks.
///
/// This is normally the library's runtime. Resources of the last runtime fail when it shuts down,
/// as it does at the end of `#[tokio::main]`, and never become ready while it is idle. The last
/// runtime is used only if a `run` drives it, its clock is paused, or the library's cannot start.
pub(super) fn context(last_runtime: Option<&LastRuntime>) -> Option<Handle> {
    if !can_enter() {
        return None;
    }
    let alive = last_runtime.filter(|last| last.slot.lock().state != State::ShutDown);
    let chosen = alive.filter(|last| last.driven || last.paused);
    let runtime = chosen.map(|last| &last.runtime);
    let runtime = runtime.or_else(|| library_runtime().ok());
    runtime.or(last_runtime.map(|last| &last.runtime)).cloned()
}

/// Returns false on a thread that is ending, where `Handle::enter` would panic.
fn can_enter() -> bool {
    !Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed())
}

/// Returns whether `tokio::time::pause` has made the clock of `runtime` differ from the real one.
fn is_paused(runtime: &Handle) -> bool {
    can_enter() && {
        let (_entered, before) = (runtime.enter(), Instant::now());
        let its_own = tokio::time::Instant::now().into_std();
        !(before..=Instant::now()).contains(&its_own)
    }
}

/// A task on the last runtime, which runs the poll that is on offer. If the task is dropped without
/// running, the runtime has shut down.
struct Offer(Option<Arc<LastRuntime>>);

impl Offer {
    fn accept(mut self) {
        let Some(last_runtime) = self.0.take() else {
            return;
        };
        let mut slot = last_runtime.slot.lock();
        if slot.state == State::Idle {
            slot.state = State::Running;
        }
        let poll = slot.poll.take();
        drop(slot);
        poll.into_iter().for_each(run);
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        if let Some(last_runtime) = self.0.take() {
            last_runtime.give_up(State::ShutDown);
        }
    }
}
