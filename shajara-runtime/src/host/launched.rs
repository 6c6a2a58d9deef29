//! The state of a launch, which its future, its owners and the background task share.
//!
//! The future drives the tree until it is dropped, or an owner cancels it. Then the tree is
//! *orphaned*: it finishes in the background, and its outcome goes to the future, unless that has been
//! dropped. The owners are a `Scope`, the process that first polled the future, or both (rule 38).

use std::mem;
use std::task::{Context, Poll, Waker};

use super::ambient::Ambient;
use super::home::{Duty, Resident};
use super::scope_shard::{Registration, Shard};
use super::{background, recording, request};
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::{ScopeError, report};
use crate::kernel::{
    Adoption, ChildLaunch, IdleTracker, LaunchedTree, Observer, Outcome, PartialSnapshot, Subtree,
    Tracked, TreeOptions, running,
};
use crate::sys::Instant;

pub(super) struct Launched {
    pub(super) tree: LaunchedTree,
    /// Is present if background tasks must run on the thread that made the tree.
    home: Option<Resident>,
    orphaned: AtomicBool,
    /// Whether a background task drives the tree from the start, and the future only waits.
    is_detached: AtomicBool,
    /// Whether the next poll is the first, or the first since the launch outlived its process.
    needs_owner: AtomicBool,
    /// Whether the latest poll was inside a process.
    is_in_process: AtomicBool,
    handover: Mutex<Handover>,
}

#[derive(Default)]
struct Handover {
    has_started: bool,
    has_ended: bool,
    /// Whether no future is left to take the outcome.
    is_dropped: bool,
    /// Whether it has ever belonged to a process.
    had_parent: bool,
    /// The context of the task that polls the future.
    ambient: Option<Ambient>,
    /// The future's waker, while it waits for the background task.
    waker: Option<Waker>,
    outcome: Option<Outcome>,
    idle: Option<Arc<IdleTracker>>,
    owners: Owners,
}

/// The launch's entries in the lists of those who wait for it. Dropping them wakes those.
#[derive(Default)]
struct Owners {
    scope: Option<Registration>,
    parent: Option<Adoption>,
    /// The process that dropped the future, if that is not the parent.
    dropper: Option<Adoption>,
    /// Whether the process that dropped the future was stopping, so that the failures are its own.
    fails_dropper: bool,
}

impl Owners {
    /// Delivers an error that no future is left to take.
    fn receive(&self, error: ScopeError) {
        let dropper = self.dropper.as_ref().or(self.parent.as_ref());
        match (dropper.filter(|_| self.fails_dropper), &self.scope) {
            (Some(dropper), _) => dropper.fail(error),
            (None, Some(scope)) => scope.report(error),
            (None, None) => report(error),
        }
    }
}

impl Launched {
    pub(super) fn new(tree: LaunchedTree, home: Option<Resident>) -> Self {
        Self {
            tree,
            home,
            orphaned: AtomicBool::new(false),
            is_detached: AtomicBool::new(false),
            needs_owner: AtomicBool::new(true),
            is_in_process: AtomicBool::new(false),
            handover: Mutex::default(),
        }
    }

    pub(super) fn start_alone(&self, options: TreeOptions) {
        self.needs_owner.store(false, Relaxed);
        let mut handover = self.handover.lock();
        (handover.has_started, handover.idle) = (true, options.idle.clone());
        drop(handover);
        self.tree.local().start(options);
    }

    pub(super) fn is_orphaned(&self) -> bool {
        self.orphaned.load(SeqCst)
    }

    /// Counts a new background task, if the tree has a home.
    fn duty(&self) -> Option<Duty> {
        self.home.as_ref().map(Resident::duty)
    }

    /// Makes a `Scope` the owner of a new launch. If that refuses it, the launch is cancelled.
    pub(super) fn join(self: &Arc<Self>, shard: &Arc<Shard>, is_in_flight: bool) {
        let mut handover = self.handover.lock();
        handover.owners.scope = shard.admit(self, is_in_flight);
        if handover.owners.scope.is_none() {
            drop(handover);
            self.tree.handle().cancel_root();
        }
    }

    /// Is called before each poll. The first call starts the tree, with what it inherits there.
    #[inline]
    pub(super) fn find_owner(self: &Arc<Self>, observers: &mut Vec<Arc<dyn Observer>>) {
        let is_in_process = running::is_process();
        self.is_in_process.store(is_in_process, Relaxed);
        if self.needs_owner.load(Acquire) {
            self.needs_owner.store(false, Relaxed);
            self.take_owner(is_in_process, true, mem::take(observers));
        }
    }

    fn take_owner(
        self: &Arc<Self>,
        is_in_process: bool,
        is_polled: bool,
        observers: Vec<Arc<dyn Observer>>,
    ) {
        let mut handover = self.handover.lock();
        if handover.has_ended || self.orphaned.load(Acquire) {
            return;
        }
        let mut is_refused = false;
        if is_polled
            && handover.owners.scope.is_none()
            && let Some(admission) = request::admit(self)
        {
            is_refused = admission.is_none();
            handover.owners.scope = admission;
        }
        if is_in_process {
            handover.owners.parent = Some(Adoption::new(self.clone(), true));
            handover.had_parent = true;
        }
        let options = (!mem::replace(&mut handover.has_started, true)).then(|| {
            let mut options = match &handover.owners.scope {
                _ if is_in_process => TreeOptions::of_launch(),
                Some(scope) => scope.options(),
                None => TreeOptions::default(),
            };
            options.observers.extend(observers);
            options.is_spawned = !is_polled;
            let scope = handover.owners.scope.as_ref().filter(|_| !is_in_process);
            recording::place(&mut options, scope.map(Registration::owner), None);
            handover.idle.clone_from(&options.idle);
            options
        });
        drop(handover);
        if is_refused {
            self.tree.handle().cancel_root();
        }
        match options {
            Some(options) => self.tree.local().start(options),
            None if is_in_process => self.tree.handle().set_outer_deadline(running::deadline()),
            None => {}
        }
    }

    /// Polls the tree for its future. `has_moved` is whether another task polled it last.
    pub(super) fn poll_in_foreground(
        &self,
        context: &mut Context<'_>,
        has_moved: bool,
    ) -> Poll<Outcome> {
        let attached = || !self.orphaned.load(SeqCst);
        if !self.is_detached.load(Relaxed) && attached() {
            // The launches in the tree belong to its processes, and not to the request.
            match request::hide(|| self.tree.poll(context, attached)) {
                Some(Poll::Ready(outcome)) => {
                    let mut handover = self.handover.lock();
                    handover.has_ended = true;
                    let owners = mem::take(&mut handover.owners);
                    drop((handover, owners));
                    return Poll::Ready(outcome);
                }
                Some(Poll::Pending) if has_moved => {
                    let ambient = Ambient::current();
                    let _previous = self.handover.lock().ambient.replace(ambient);
                }
                _ => {}
            }
            // An orphaning after this sends the tree a message, which wakes the future.
            if attached() {
                return Poll::Pending;
            }
        }
        let waker = context.waker().clone();
        let mut handover = self.handover.lock();
        let (outcome, previous) = (handover.outcome.take(), handover.waker.replace(waker));
        drop((handover, previous));
        outcome.map_or(Poll::Pending, Poll::Ready)
    }

    /// Hands a started tree to a background task, which drives it until it ends or is orphaned.
    pub(super) fn drive_in_background(self: &Arc<Self>) {
        self.is_detached.store(true, Relaxed);
        let (ambient, tracked) = self.detach();
        let launched = self.clone();
        background::drive(ambient, move |context| {
            launched.poll_until_orphaned(&tracked, context)
        });
    }

    /// Runs the tree as a task with no future. If the task is dropped, the tree is orphaned.
    pub(super) fn spawn(self: Arc<Self>, observers: Vec<Arc<dyn Observer>>) {
        struct OrphanOnDrop(Arc<Launched>);

        impl Drop for OrphanOnDrop {
            fn drop(&mut self) {
                self.0.drop_future(None);
            }
        }

        if self.tree.handle().is_cancel_requested() {
            return self.drop_future(None);
        }
        self.take_owner(false, false, observers);
        let (ambient, tracked) = self.detach();
        self.handover.lock().is_dropped = true;
        let (duty, task) = (self.duty(), OrphanOnDrop(self));
        let poll = move |context: &mut Context<'_>| {
            let OrphanOnDrop(launched) = &task;
            launched.poll_until_orphaned(&tracked, context)
        };
        match duty {
            Some(duty) => background::drive_at_home(duty, ambient, poll),
            None => background::spawn_task(ambient, poll),
        }
    }

    fn detach(&self) -> (Ambient, Tracked) {
        let (ambient, mut handover) = (Ambient::current(), self.handover.lock());
        handover.ambient = Some(ambient.clone());
        (ambient, Tracked::new(handover.idle.as_ref()))
    }

    fn poll_until_orphaned(&self, tracked: &Tracked, context: &mut Context<'_>) -> Poll<()> {
        tracked.poll(context, |context| {
            self.poll_in_background(context, || !self.orphaned.load(SeqCst))
        })
    }

    /// Notes that nothing will take the outcome, and orphans the tree unless it has ended. `unclaimed`
    /// is an error that the tree has already left for the future.
    pub(super) fn drop_future(self: &Arc<Self>, unclaimed: Option<ScopeError>) {
        let is_stopping = running::is_process() && running::must_stop();
        if is_stopping && running::is_doomed() {
            self.tree.handle().doom();
        }
        let mut handover = self.handover.lock();
        handover.is_dropped = true;
        let (has_ended, outcome) = (handover.has_ended, handover.outcome.take());
        let fails_dropper = is_stopping && handover.had_parent;
        handover.owners.fails_dropper = fails_dropper;
        drop(handover);
        for error in unclaimed.into_iter().chain(outcome.and_then(Result::err)) {
            match fails_dropper {
                true => running::pass_up(error),
                false => report(error),
            }
        }
        if has_ended {
            return;
        }
        let mut handover = self.handover.lock();
        let is_parent =
            (handover.owners.parent.as_ref()).is_some_and(Adoption::is_of_running_process);
        if handover.had_parent && running::is_process() && !is_parent {
            let dropper = Adoption::new(self.clone(), handover.owners.parent.is_none());
            handover.owners.dropper.insert(dropper).begin_cleanup();
        }
        drop(handover);
        self.orphan();
    }

    /// Cancels the tree, and moves it to the background to finish without its future.
    pub(super) fn orphan(self: &Arc<Self>) {
        let handover = self.handover.lock();
        handover
            .owners
            .parent
            .iter()
            .for_each(Adoption::begin_cleanup);
        if handover.has_ended || self.is_orphaned() {
            return;
        }
        // Whoever sees that the launch is orphaned must also see that its home has work to do.
        let duty = self.duty();
        self.orphaned.store(true, SeqCst);
        let (ambient, tracked) = (
            handover.ambient.clone(),
            Tracked::new(handover.idle.as_ref()),
        );
        let is_unpolled = handover.is_dropped && !handover.has_started && self.tree.is_here();
        drop(handover);
        self.tree.handle().cancel_root();
        // A dropped launch that was never polled has only its entry to drop, so try that inline.
        let mut context = Context::from_waker(Waker::noop());
        if !is_unpolled || self.poll_in_background(&mut context, || true).is_pending() {
            let launched = self.clone();
            let ambient = ambient.unwrap_or_else(Ambient::current);
            background::finish(duty, ambient, move |context| {
                tracked.poll(context, |context| {
                    launched.poll_in_background(context, || true)
                })
            });
        }
    }

    fn poll_in_background(
        &self,
        context: &mut Context<'_>,
        allowed: impl FnOnce() -> bool,
    ) -> Poll<()> {
        // `None` means that another task has finished the tree, or will.
        let poll = self.tree.poll(context, allowed);
        poll.map_or(Poll::Ready(()), |poll| {
            poll.map(|outcome| self.end(outcome))
        })
    }

    /// Gives the outcome to the future, or else reports it. Only then do the owners hear of the end.
    fn end(&self, outcome: Outcome) {
        let mut handover = self.handover.lock();
        handover.has_ended = true;
        let (owners, waker) = (mem::take(&mut handover.owners), handover.waker.take());
        if !handover.is_dropped {
            handover.outcome = Some(outcome);
            drop(handover);
            return waker.into_iter().for_each(Waker::wake);
        }
        drop(handover);
        if let Err(error) = outcome {
            owners.receive(error);
        }
    }
}

impl Subtree for Launched {
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        self.tree.partial_snapshot(deadline)
    }
}

impl ChildLaunch for Launched {
    fn force(&self) {
        self.tree.handle().force_root();
    }

    /// A launch that the process only borrowed, as in `timeout!(1s, stream.next())`, must go on. So
    /// only one that has moved to another task is cancelled along with the process.
    fn outlive(self: Arc<Self>, with_value: bool) {
        if !with_value && !self.is_in_process.load(Relaxed) {
            return self.orphan();
        }
        let mut handover = self.handover.lock();
        let parent = handover
            .owners
            .parent
            .take_if(|_| !self.orphaned.load(SeqCst));
        if parent.is_some() && handover.owners.scope.is_none() {
            handover.owners.scope = request::take_over(&self);
        }
        drop(handover);
        if parent.is_some() {
            self.needs_owner.store(true, Release);
            self.tree.handle().set_outer_deadline(None);
        }
    }
}
