//! `parallel!`: the child scope is the root of a tree of its own, which the pool of cores drives.
//!
//! The caller does what a tree does for a child scope: it passes a cancellation down, is not
//! dropped before the scope has converged, and passes failures up if it is no longer there to take
//! them.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use async_task::FallibleTask;
use slotmap::DefaultKey;

use super::Hosted;
use super::ambient::Ambient;
use super::driver::{Driver, Outcome};
use super::pool::CORES;
use crate::compose::conclude;
use crate::failure::Fault;
use crate::lower::Job;
use crate::raw::{Cx, Join, Loan, Task, Witness};
use crate::schedule::Message;
use crate::schedule::turn::{self, Signals};
use crate::sync::{Arc, AtomicBool, Mutex, Ordering::AcqRel};
use crate::tree::{Flags, Roots, Tree, current, with_running};
use crate::{Policy, ScopeError};

/// `parallel!`.
pub fn parallel<W: Send, T: Send>(_: Cx<'_>, job: Job<W, T>) -> Parallel<W, T> {
    Parallel {
        entry: Some(job.task),
        away: None,
        join: job.join,
        _witness: job.witness,
    }
}

/// The future of [`parallel`].
pub struct Parallel<W, T> {
    entry: Option<Task>,
    away: Option<Away>,
    join: Join<T>,
    _witness: Witness<W>,
}

impl<W, T> Unpin for Parallel<W, T> {}

impl<W, T> Future for Parallel<W, T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if let Some(entry) = this.entry.take_if(|_| demand().is_empty()) {
            this.away = Some(Away::start(entry));
            // Entering is a suspension however soon the work ends, so a loop of these starves
            // nobody.
            context.waker().wake_by_ref();
            turn::raise(Signals::ATTENTIVE);
            return Poll::Pending;
        }
        let outcome = ready!(Away::poll(&mut this.away, context));
        if outcome.is_err() {
            // The tree may have been cancelled along with this one, which has yet to read that.
            current(Tree::heed_doom);
        }
        match conclude(outcome, &mut this.join) {
            // The same grace may run out on both threads at once, and is told of only once.
            Err(error) if demand().contains(Flags::FORCED) && error.is_only_an_expiry() => {}
            Err(error) if !demand().is_empty() => with_running(|state, key| {
                if error.stopped_foreign_wait() {
                    state.note_foreign_wait(state.home(key));
                }
                state.pass_up(key, error);
            }),
            Ok(_) if demand().contains(Flags::FORCED) => {}
            result => return Poll::Ready(result),
        }
        Poll::Pending
    }
}

/// What has been asked of the caller that its child scope must obey: `CANCELED`, `FORCED` or
/// nothing.
fn demand() -> Flags {
    let flags = with_running(|state, key| state.processes[key].flags);
    let heeded = if turn::is_raised(Signals::IN_CLEANUP) {
        Flags::empty()
    } else {
        Flags::CANCELED
    };
    flags & (heeded | Flags::FORCED)
}

/// A tree on the pool.
struct Away {
    loan: Loan,
    tree: Arc<Hosted>,
    start: Arc<Start>,
    /// Without this, the caller polls the tree itself, which then only has to stop.
    on_pool: Option<FallibleTask<Option<Outcome>>>,
    /// Its place among the trees that a cancellation of the caller's root reaches at once.
    exposure: Option<DefaultKey>,
    forced: bool,
}

/// What the caller and the pool share.
#[derive(Default)]
struct Start {
    /// Is set by the first to poll the tree: a pool thread, or a cancelled caller.
    claimed: AtomicBool,
    /// Why the pool has given the tree up.
    refusal: Mutex<Option<io::Error>>,
}

impl Away {
    fn start(entry: Task) -> Self {
        let (label, census) = (entry.label(), current(|tree| tree.census.clone()));
        let (clock, seed, watch, roots) = with_running(|state, caller| {
            let home = state.home(caller);
            let policy = Policy {
                grace: state.grace(home),
                scheduler: None,
            };
            let roots = Roots {
                policy,
                above: Some(state.lineage(home)),
                bindings: state.bindings(caller),
            };
            (
                state.clock.clone(),
                state.queue.fork_seed(),
                state.watch.fork(home, caller),
                roots,
            )
        });
        let (watch, ambient) = (watch.finish(), Ambient::current());
        census.iter().for_each(|census| census.add());
        let tree = Hosted::new(
            Driver::new(Tree::new(clock, seed, watch, census), entry, roots, None),
            label,
        );
        let exposed = with_running(|state, caller| {
            state.notes_of(caller).rare().subtree = Some(tree.clone());
            state.is_exposed(caller)
        });
        let exposure = exposed.then(|| current(|above| above.inbox.expose(&tree.inbox)));
        let (loan, start) = (Loan::new(), Arc::<Start>::default());
        let on_pool = Some(poll_on_pool(tree.clone(), start.clone(), ambient));
        Self {
            loan,
            tree,
            start,
            on_pool,
            exposure,
            forced: false,
        }
    }

    /// With no tree, the caller is cancelled, and stops here.
    fn poll(slot: &mut Option<Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let Some(away) = slot else {
            return Poll::Pending;
        };
        let Poll::Ready(outcome) = away.poll_tree(context) else {
            turn::raise(Signals::ATTENTIVE);
            return Poll::Pending;
        };
        with_running(|state, caller| state.notes_of(caller).rare().subtree = None);
        current(|tree| {
            tree.census.iter().for_each(|census| census.remove());
            away.exposure
                .iter()
                .for_each(|&key| tree.inbox.unexpose(key));
        });
        slot.take().expect("it was there above").loan.repay();
        Poll::Ready(outcome)
    }

    fn poll_tree(&mut self, context: &mut Context<'_>) -> Poll<Outcome> {
        let demand = demand();
        if demand.contains(Flags::FORCED) && !mem::replace(&mut self.forced, true) {
            self.tree.inbox.post(Message::ForceRoot);
        }
        // Work that has not started only has to be dropped, which needs no free thread.
        if !demand.is_empty() && !self.start.claimed.swap(true, AcqRel) {
            self.on_pool = None;
        }
        if let Some(on_pool) = &mut self.on_pool {
            if let Some(Some(outcome)) = ready!(Pin::new(on_pool).poll(context)) {
                return Poll::Ready(outcome);
            }
            let refusal = self.start.refusal.lock().take();
            let refusal = refusal.expect("the pool drops a tree only when it has no thread");
            self.tree
                .inbox
                .post(Message::FailRoot(Fault::error(refusal)));
            self.on_pool = None;
        }
        self.tree.poll(context, || true).expect("it has not ended")
    }
}

/// The task gives `None` if the caller has claimed the tree first.
fn poll_on_pool(
    tree: Arc<Hosted>,
    start: Arc<Start>,
    ambient: Ambient,
) -> FallibleTask<Option<Outcome>> {
    let shared = start.clone();
    let drive = async move {
        if start.claimed.swap(true, AcqRel) {
            return None;
        }
        let poll = |context: &mut Context<'_>| {
            let poll = with_budget(&ambient, || ambient.enter(|| tree.poll(context, || true)));
            poll.expect("only the pool drives this tree")
        };
        Some(poll_fn(poll).await)
    };
    CORES
        .spawn(drive, move |refusal| *shared.refusal.lock() = Some(refusal))
        .fallible()
}

/// Gives `poll` tokio's cooperative budget, without which a loop of ready tokio operations would
/// never suspend. Outside a task, only `block_on` sets one.
#[cfg(feature = "tokio")]
fn with_budget<R>(ambient: &Ambient, poll: impl FnOnce() -> R) -> R {
    match &ambient.runtime {
        Some(runtime) => runtime.block_on(async { poll() }),
        None => poll(),
    }
}

#[cfg(not(feature = "tokio"))]
fn with_budget<R>(_: &Ambient, poll: impl FnOnce() -> R) -> R {
    poll()
}
