//! `parallel!`: the child scope is the root of a tree of its own, which the pool of cores drives.
//!
//! The caller does what a tree does for a child scope: it passes a cancellation down, is not
//! dropped before the scope has converged, and passes failures up if it is no longer there to take
//! them.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Hosted;
use super::ambient::Ambient;
use super::driver::{Driver, Outcome};
use super::pool::CORES;
use crate::compose::conclude;
use crate::lower::Job;
use crate::raw::{Cx, Join, Loan, Task, Witness};
use crate::schedule::Message;
use crate::schedule::turn::{self, Signals};
use crate::sync::Arc;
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
        let outcome = std::task::ready!(Away::poll(&mut this.away, context));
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
    outcome: async_task::Task<Outcome>,
    /// The demand that it has been told of.
    told: Flags,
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
            let process = &state.processes[caller];
            !process.flags.contains(Flags::SHIELDED) && state.is_exposed(process.scope)
        });
        if exposed && !turn::is_raised(Signals::IN_CLEANUP) {
            current(|above| tree.inbox.expose_to(&above.inbox));
        }
        let (loan, driven) = (Loan::new(), tree.clone());
        let outcome = CORES.spawn(poll_fn(move |context| {
            ambient
                .enter(|| driven.poll(context, || true))
                .expect("only the pool drives this tree")
        }));
        Self {
            loan,
            tree,
            outcome,
            told: Flags::empty(),
        }
    }

    /// With no tree, the caller is cancelled, and stops here.
    fn poll(slot: &mut Option<Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let Some(away) = slot else {
            return Poll::Pending;
        };
        let Poll::Ready(outcome) = Pin::new(&mut away.outcome).poll(context) else {
            let demand = demand();
            if std::mem::replace(&mut away.told, demand) != demand {
                let forced = demand.contains(Flags::FORCED);
                away.tree.inbox.post(if forced {
                    Message::ForceRoot
                } else {
                    Message::CancelRoot
                });
            }
            turn::raise(Signals::ATTENTIVE);
            return Poll::Pending;
        };
        with_running(|state, caller| state.notes_of(caller).rare().subtree = None);
        current(|tree| tree.census.iter().for_each(|census| census.remove()));
        slot.take().expect("it was there above").loan.repay();
        Poll::Ready(outcome)
    }
}
