//! The state of a launch, which its future, its owners and its background task share.
//!
//! One *driver* at a time may poll the tree: the future, or a background task. Cancelling the launch
//! *hands it over* to a new task, which finishes the cleanup and leaves the outcome for the future. If a
//! poll is under way, its thread starts that task afterwards, so no driver ever blocks on another.
//!
//! Launches name each other, so the files here are all parts of the one type.
//!
//! A launch's lock may be held while it takes that of a set, or of the launch that it began inside. No
//! user code runs under it.

mod admission;
mod caller;
mod driver;
mod links;
mod owned;

use std::mem;
use std::task::{Context, Poll, Waker};

use self::admission::Admission;
pub(super) use self::admission::{ScopeAccess, ScopeEntry, ScopeSet};
pub(super) use self::driver::BackgroundDriver;
use self::driver::{FIRST_TASK, FUTURE};
use self::links::LaunchLinks;
use super::current;
use super::owner::LaunchKind;
use super::platform::ambient::Ambient;
use super::platform::home::Home;
use super::recording;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::error::{Outcome, RawFailure, ScopeError, report};
use crate::kernel::{LaunchedTree, ProcessLink, ThinRoot, TreeOptions, running};
use crate::shared::IdleTracker;

pub(crate) struct Launched {
    pub(crate) tree: LaunchedTree,
    /// Is present if background tasks must run on the thread that made the tree.
    home: Option<Arc<Home>>,
    state: Mutex<LaunchState>,
}

struct LaunchState {
    kind: LaunchKind,
    stage: LaunchStage,
    claim: Claim,
    /// The number of the one driver that may poll the tree.
    driver: u64,
    is_being_polled: bool,
    /// The context of the task that last polled the future, or that started the launch.
    ambient: Option<Ambient>,
    idle: Option<Arc<IdleTracker>>,
    links: LaunchLinks,
}

impl LaunchKind {
    /// The number of the driver that polls such a launch while it is thin.
    fn thin_driver(self) -> u64 {
        if self == Self::Spawned {
            FIRST_TASK
        } else {
            FUTURE
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LaunchStage {
    Unstarted,
    /// Its future drives it.
    Foreground,
    /// A task drives it, and its future only waits.
    Background,
    /// A task drives it to its end.
    Cancelling(CancelReason),
    Ended(Option<CancelReason>),
}

/// Why a launch was cancelled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CancelReason {
    /// By its future, its `Scope` or the end of its thread.
    Requested,
    /// By the end of its run, or of the program.
    OwnerEnded,
    /// Its `Scope` had closed to it. This holds the number of that refusal.
    Refused(u64),
}

/// Which task is polling the future.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Poller {
    /// The one that polled it last.
    Same,
    New,
}

/// Who gets the outcome.
enum Claim {
    /// The future, which has this waker while it waits for a background task.
    Held(Option<Waker>),
    /// The future, which has yet to take it.
    Ready(Outcome),
    /// The process that dropped the future because it was stopping.
    Process,
    /// The `Scope`, or else the report hook.
    Nobody,
}

/// Offers a launch to the `Scope` of the request that this thread is polling, if there is a request.
type OfferToRequest = fn(&Arc<Launched>) -> Option<Option<ScopeEntry>>;

type Locked<'a> = MutexGuard<'a, LaunchState>;

/// The side of the future.
impl Launched {
    pub(crate) fn new(tree: LaunchedTree, home: Option<Arc<Home>>) -> Arc<Self> {
        let state = Mutex::new(LaunchState {
            kind: LaunchKind::Awaited,
            stage: LaunchStage::Unstarted,
            claim: Claim::Held(None),
            driver: FUTURE,
            is_being_polled: false,
            ambient: None,
            idle: None,
            links: LaunchLinks::default(),
        });
        let launched = Arc::new(Self { tree, home, state });
        if let Some(home) = &launched.home {
            launched.state.lock().links.home = Some(home.admit(launched.clone()));
        }
        launched
    }

    /// Makes the state of a launch that has started thin. Until [`receive`](Self::receive), its future or
    /// its task counts as polling it. A message to its tree wakes `poller`.
    pub(super) fn for_thin_root(
        label: Label,
        kind: LaunchKind,
        poller: Option<Waker>,
    ) -> Arc<Self> {
        let launched = Self::new(LaunchedTree::lent(label, poller), None);
        let mut state = launched.state.lock();
        (state.kind, state.driver, state.is_being_polled) = (kind, kind.thin_driver(), true);
        (state.stage, state.claim) = match kind {
            LaunchKind::Spawned => (LaunchStage::Background, Claim::Nobody),
            _ => (LaunchStage::Foreground, Claim::Held(None)),
        };
        drop(state);
        launched
    }

    pub(super) fn receive(self: &Arc<Self>, root: ThinRoot) {
        self.tree.receive(root);
        let state = self.state.lock();
        let driver = state.kind.thin_driver();
        self.finish_poll(state, driver);
    }

    /// Puts a launch that was thin in the sets of its `Scope`, and of the run in `ambient` or the program.
    pub(super) fn join_owners(self: &Arc<Self>, ambient: Ambient, scope: Option<&ScopeSet>) {
        let mut state = self.state.lock();
        state.ambient = Some(ambient);
        state.links.scope = scope.map(|scope| scope.insert(self.clone()));
        self.join_owner(&mut state);
    }

    /// Makes sure that a launch which was thin has an owner, since its future will not be polled again.
    pub(super) fn ensure_owner(self: &Arc<Self>) {
        let has_joined = self.state.lock().ambient.is_some();
        if !has_joined {
            self.join_owners(Ambient::of_launch(), None);
        }
    }

    /// Makes a `Scope` the owner of a new launch. If that refuses it, the launch will run nothing.
    pub(crate) fn join_scope(self: &Arc<Self>, scope: ScopeAccess<'_>) {
        let mut state = self.state.lock();
        state.links.scope = scope.admit(self);
        if state.links.scope.is_none() {
            self.tree.handle().cancel_root();
        }
    }

    /// Polls the future. The first poll has `options`, and calls `offer` unless the launch has a `Scope`.
    pub(crate) fn poll(
        self: &Arc<Self>,
        context: &mut Context<'_>,
        mut options: Option<&mut TreeOptions>,
        offer: OfferToRequest,
        poller: Poller,
    ) -> Poll<Outcome> {
        let mut state = self.state.lock();
        match &mut options {
            Some(options) if state.stage == LaunchStage::Unstarted => {
                self.begin(&mut state, options, offer)
            }
            _ => self.note_reader(&mut state),
        }
        if state.stage != LaunchStage::Foreground {
            drop(state);
            return self.poll_claim(context);
        }
        state.is_being_polled = true;
        drop(state);
        let poll_tree = || self.tree.poll(context, options);
        if let Poll::Ready(outcome) = current::enter(self.clone(), poll_tree) {
            let mut state = self.state.lock();
            let (outcome, links) = state.end(outcome);
            drop(state);
            links.pass_on_nested();
            return Poll::Ready(outcome);
        }
        let has_moved = poller == Poller::New;
        let mut ambient = has_moved.then(Ambient::of_launch);
        let mut state = self.state.lock();
        if has_moved {
            mem::swap(&mut state.ambient, &mut ambient);
            // A launch that ends in its first poll has nothing for an owner to wait for.
            self.join_owner(&mut state);
        }
        if self.finish_poll(state, FUTURE) {
            return Poll::Pending;
        }
        self.poll_claim(context)
    }

    /// Starts a stream's tree, which a task drives from the first.
    pub(crate) fn start_stream(self: &Arc<Self>, mut options: TreeOptions, offer: OfferToRequest) {
        // Nothing can cancel the launch before it has joined a set, and the lock covers the rest.
        let (ambient, mut state) = (Ambient::of_launch(), self.state.lock());
        self.begin(&mut state, &mut options, offer);
        (state.kind, state.stage, state.ambient) =
            (LaunchKind::Stream, LaunchStage::Background, Some(ambient));
        state.is_being_polled = true;
        self.join_owner(&mut state);
        state.driver += 1;
        drop(state);
        self.tree.local().start(options);
        self.finish_poll(self.state.lock(), FUTURE);
    }

    /// Notes that a stream is being read here. Its task follows a reader that has left a runtime which
    /// nothing may be driving now.
    pub(crate) fn visit(self: &Arc<Self>, poller: Poller) {
        if poller == Poller::Same && !running::is_process() {
            return;
        }
        let mut state = self.state.lock();
        self.note_reader(&mut state);
        if poller == Poller::New
            && state.stage == LaunchStage::Background
            && state.ambient.as_mut().is_some_and(Ambient::follow_reader)
        {
            self.hand_over(state);
        }
    }

    /// Starts the tree as a task that no process waits for. Returns false if `scope` refuses it, and it
    /// then starts cancelled.
    pub(crate) fn start_task(
        self: &Arc<Self>,
        mut options: TreeOptions,
        scope: Option<ScopeAccess<'_>>,
    ) -> bool {
        options.is_spawned = true;
        recording::place(&mut options, scope.map(|it| it.set.data().owner), None);
        let idle = options.idle.clone();
        self.tree.local().start(options);
        let (ambient, ending) = (Ambient::of_launch(), Self::ending_of_caller());
        let mut state = self.state.lock();
        state.kind = scope.map_or(LaunchKind::Daemon, |_| LaunchKind::Spawned);
        (state.stage, state.ambient, state.idle) = (LaunchStage::Background, Some(ambient), idle);
        let mut stop = None;
        if let Some(Admission { entry, refusal }) = scope.map(|scope| scope.admit_task(self)) {
            (state.links.scope, stop) = (Some(entry), refusal.map(CancelReason::Refused));
        }
        let is_admitted = stop.is_none();
        self.join_owner(&mut state);
        if let Some((ending, is_starter_stopping)) = ending {
            let is_awaited = self.join_ending(&mut state, &ending);
            stop = stop.or((is_awaited && is_starter_stopping).then_some(CancelReason::OwnerEnded));
        }
        match stop {
            Some(stop) => self.cancel_locked(state, stop),
            None => self.hand_over(state),
        }
        is_admitted
    }

    /// Takes what the launch gets from the place of its first poll.
    fn begin(
        self: &Arc<Self>,
        state: &mut LaunchState,
        options: &mut TreeOptions,
        offer: OfferToRequest,
    ) {
        state.stage = LaunchStage::Foreground;
        state.idle.clone_from(&options.idle);
        state.links.outer = Self::current();
        if options.is_run {
            return;
        }
        if state.links.scope.is_none()
            && let Some(admission) = offer(self)
        {
            if admission.is_none() {
                self.tree.handle().cancel_root();
            }
            state.links.scope = admission;
        }
        let mut shown_under = state.links.scope.as_ref().map(|it| it.data().owner);
        if running::is_process() {
            state.links.parent = Some(ProcessLink::held(self.clone()));
            shown_under = None;
        }
        recording::place(options, shown_under, None);
    }

    /// Takes the outcome that a background task has left, or waits for it.
    fn poll_claim(&self, context: &Context<'_>) -> Poll<Outcome> {
        let waiting = Claim::Held(Some(context.waker().clone()));
        let mut state = self.state.lock();
        match mem::replace(&mut state.claim, waiting) {
            Claim::Ready(outcome) => {
                let owner = state.links.owner.take();
                drop((state, owner));
                Poll::Ready(outcome)
            }
            previous => {
                drop((state, previous));
                Poll::Pending
            }
        }
    }

    /// Says that the launch will have no future. It must not have started.
    pub(crate) fn detach(&self) {
        self.state.lock().claim = Claim::Nobody;
    }

    /// Notes that the future has been dropped, and cancels the tree unless it has ended. `unclaimed` is an
    /// error that the tree has already left for the future.
    pub(crate) fn abandon(self: &Arc<Self>, unclaimed: Option<ScopeError>) {
        let is_waited_for = running::is_process() && !self.encloses_caller();
        let is_stopping = is_waited_for && running::must_stop();
        let mut state = self.state.lock();
        let has_started = state.stage != LaunchStage::Unstarted;
        let fails_process = is_stopping
            && has_started
            && matches!(state.kind, LaunchKind::Awaited | LaunchKind::Stream);
        if fails_process && running::is_doomed() {
            self.tree.handle().doom();
        }
        let claim = if fails_process {
            Claim::Process
        } else {
            Claim::Nobody
        };
        let claim = mem::replace(&mut state.claim, claim);
        let refusal =
            matches!(state.stop(), Some(CancelReason::Refused(_))).then(|| self.refusal());
        if matches!(state.stage, LaunchStage::Ended(_)) {
            let owner = state.links.owner.take();
            drop((state, owner));
        } else {
            if has_started {
                self.note_drop(&mut state.links, is_waited_for);
            }
            self.cancel_for_future(state);
        }
        let left = match claim {
            Claim::Ready(outcome) => outcome.err(),
            _ => None,
        };
        for error in [refusal, unclaimed, left].into_iter().flatten() {
            if fails_process {
                running::pass_up(error);
            } else {
                report(error);
            }
        }
    }

    /// Cancels the launch at the request of whoever holds its future.
    pub(crate) fn cancel_by_handle(self: &Arc<Self>) {
        self.cancel_for_future(self.state.lock());
    }

    /// The error of a task that its `Scope` has refused.
    pub(crate) fn refusal(&self) -> ScopeError {
        let text = "its `Scope` was draining or cancelled, so it was cancelled before it started";
        ScopeError::of(self.tree.label().clone(), RawFailure::error(text))
    }

    /// Why the launch was cancelled, if it was.
    pub(crate) fn stop(&self) -> Option<CancelReason> {
        self.state.lock().stop()
    }

    /// Whether the end of the launch's run has cancelled it, and it has ended.
    pub(crate) fn has_outlived_owner(&self) -> bool {
        self.state.lock().stage == LaunchStage::Ended(Some(CancelReason::OwnerEnded))
    }
}

impl LaunchState {
    fn stop(&self) -> Option<CancelReason> {
        match self.stage {
            LaunchStage::Cancelling(stop) => Some(stop),
            LaunchStage::Ended(stop) => stop,
            _ => None,
        }
    }

    /// Notes that the tree has ended. The owners hear of that when the links are dropped.
    fn end(&mut self, outcome: Outcome) -> (Outcome, LaunchLinks) {
        let stop = self.stop();
        self.stage = LaunchStage::Ended(stop);
        let outcome = outcome.map_err(|error| match stop {
            Some(CancelReason::OwnerEnded) if !error.has_failures() => error.as_outlived(),
            _ => error,
        });
        (outcome, mem::take(&mut self.links))
    }
}
