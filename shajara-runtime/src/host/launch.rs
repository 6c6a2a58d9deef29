//! `launch`: a tree as a future for any executor (rule 23).
//!
//! The future drives the tree until it is dropped, or its [`Scope`](super::Scope) is cancelled.
//! Then the tree is cancelled and orphaned: it finishes in the background, and its outcome goes to
//! the future if that is still there.
//!
//! A server launches a small tree for each request, and making one costs more than running it. So a
//! thread keeps the launches that have ended on it, and uses them again.

use std::cell::RefCell;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::Hosted;
use super::ambient::Ambient;
use super::background;
use super::driver::{Driver, Outcome};
use super::owner::Tenancy;
use super::root::{RootOutput, root_job};
use crate::compose::conclude;
use crate::failure::report;
use crate::raw::{Join, Task};
use crate::schedule::Message;
use crate::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::time::Clock;
use crate::tree::{Roots, Tree, Watch};
use crate::{Routine, ScopeError};

/// How many ended launches a thread keeps. Each takes a few kilobytes.
const RETIRED_KEPT: usize = 64;

thread_local! {
    static RETIRED: RefCell<Vec<Arc<Launched>>> = const { RefCell::new(Vec::new()) };
}

/// Makes a future of a routine, for any executor. Nothing runs until it is polled.
///
/// The routine is the entry of a new tree, on the real clock, and returns a `Result` or `()`.
///
/// Dropping the future cancels the tree, and its cleanup still finishes: on the tokio runtime that
/// polled it, or else on a thread of the library's. What fails then goes to the
/// [report hook](crate::set_report_hook). The end of a [`run`](crate::run) waits for that cleanup,
/// and so does the end of the program. To cancel many launches and wait for them, use a
/// [`Scope`](crate::Scope).
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// fn greet(name: String) -> Result<String> {
///     Ok(timeout!(1min, || format!("hello, {name}"))?)
/// }
///
/// async fn handler() -> Result<String, ScopeError> {
///     shajara::launch(greet("ada".into())).await
/// }
///
/// assert_eq!(futures_lite::future::block_on(handler()).unwrap(), "hello, ada");
/// ```
pub fn launch<R>(routine: R) -> Launch<<R::Output as RootOutput>::Value>
where
    R: Routine<Output: RootOutput<Value: Send + 'static>> + Send + 'static,
{
    let (entry, join) = root_job(routine);
    Launch::new(Launched::new(entry), join)
}

/// The future of [`launch`] or [`Scope::launch`](crate::Scope::launch).
#[must_use = "a launch does nothing unless it is awaited or spawned, and dropping it cancels it"]
pub struct Launch<T> {
    /// Is taken with the result.
    launched: Option<Arc<Launched>>,
    join: Join<T>,
}

pub(super) struct Launched {
    pub(super) tree: Arc<Hosted>,
    orphaned: AtomicBool,
    handover: Mutex<Handover>,
    pub(super) owner: Option<Tenancy>,
}

/// What the future and the background leave for each other.
#[derive(Default)]
struct Handover {
    /// Where the future was last polled, and who polled it.
    poller: Option<(Ambient, Waker)>,
    outcome: Option<Outcome>,
    dropped: bool,
}

impl Launched {
    /// The entry must be `Send` and `'static`. Nothing else holds the result.
    pub(super) fn new(entry: Task) -> Arc<Self> {
        let (label, watch) = (entry.label(), Watch::new(None, None));
        if let Ok(Some(mut launched)) = RETIRED.try_with(|retired| retired.borrow_mut().pop()) {
            let tree = Arc::get_mut(&mut launched).and_then(|own| Arc::get_mut(&mut own.tree));
            let tree = tree.expect("nothing else holds a retired launch");
            tree.label = label;
            tree.driver.get_mut().restart(entry, watch);
            return launched;
        }
        let tree = Tree::new(Clock::new(false), None, watch, None);
        Arc::new(Self {
            tree: Hosted::new(Driver::new(tree, entry, Roots::default(), None), label),
            orphaned: AtomicBool::new(false),
            handover: Mutex::default(),
            owner: None,
        })
    }

    /// Keeps a launch that has given its result, unless anything else can still reach it.
    fn retire(mut self: Arc<Self>) {
        let Some(own) = Arc::get_mut(&mut self) else {
            return;
        };
        if Arc::get_mut(&mut own.tree).is_some_and(|tree| tree.driver.get_mut().retire()) {
            (own.orphaned, own.handover, own.owner) = Default::default();
            // A thread that is ending keeps none.
            let _ = RETIRED.try_with(|retired| {
                let mut retired = retired.borrow_mut();
                if retired.len() < RETIRED_KEPT {
                    retired.push(self);
                }
            });
        }
    }

    fn poll_in_foreground(&self, context: &mut Context<'_>) -> Poll<Outcome> {
        let attached = || !self.orphaned.load(Acquire);
        if attached()
            && let Some(Poll::Ready(outcome)) = self.tree.poll(context, attached)
        {
            self.owner.iter().for_each(Tenancy::end);
            return Poll::Ready(outcome);
        }
        let poller = (Ambient::current(), context.waker().clone());
        let mut handover = self.handover.lock();
        let (outcome, previous) = (handover.outcome.take(), handover.poller.replace(poller));
        drop((handover, previous));
        outcome.map_or(Poll::Pending, Poll::Ready)
    }

    /// Cancels the tree, and has it finish without its future.
    pub(super) fn orphan(self: &Arc<Self>) {
        if self.orphaned.swap(true, AcqRel) {
            return;
        }
        self.tree.inbox.post(Message::CancelRoot);
        let handover = self.handover.lock();
        let (ambient, dropped) = (
            handover.poller.as_ref().map(|poller| poller.0.clone()),
            handover.dropped,
        );
        drop(handover);
        // A tree that was never polled has only its entry to drop, which is done on the spot.
        let unpolled = dropped && ambient.is_none();
        if !unpolled
            || self
                .poll_in_background(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        {
            background::start(self.clone(), ambient.unwrap_or_else(Ambient::current));
        }
    }

    pub(super) fn poll_in_background(&self, context: &mut Context<'_>) -> Poll<()> {
        // With no tree left, a last poll of the future has finished it.
        let Some(poll) = self.tree.poll(context, || true) else {
            return Poll::Ready(());
        };
        poll.map(|outcome| {
            let mut handover = self.handover.lock();
            let poller = handover.poller.take();
            if handover.dropped {
                drop(handover);
                self.report(outcome);
            } else {
                handover.outcome = Some(outcome);
                drop(handover);
                poller.into_iter().for_each(|(_, waker)| waker.wake());
            }
            self.owner.iter().for_each(Tenancy::end);
        })
    }

    /// Finds a receiver for an outcome that the future will never give.
    fn report(&self, outcome: Outcome) {
        match (outcome, &self.owner) {
            (Ok(()), _) => {}
            (Err(error), Some(owner)) => owner.report(error),
            (Err(error), None) => report(error),
        }
    }
}

impl<T> Launch<T> {
    pub(super) fn new(launched: Arc<Launched>, join: Join<T>) -> Self {
        Self {
            launched: Some(launched),
            join,
        }
    }
}

impl<T> Future for Launch<T> {
    type Output = Result<T, ScopeError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { launched, join } = self.get_mut();
        let tree = launched
            .as_ref()
            .expect("a `Launch` was polled after it gave its result");
        tree.poll_in_foreground(context).map(|outcome| {
            launched.take().into_iter().for_each(Launched::retire);
            conclude(outcome, join)
        })
    }
}

impl<T> Drop for Launch<T> {
    fn drop(&mut self) {
        let Some(launched) = self.launched.take() else {
            return;
        };
        let mut handover = launched.handover.lock();
        handover.dropped = true;
        let outcome = handover.outcome.take();
        drop(handover);
        match outcome {
            Some(outcome) => launched.report(outcome),
            None => launched.orphan(),
        }
        if let Err(panic) = crate::failure::catch(|| drop(self.join.take())) {
            launched.report(Err(ScopeError::of(
                launched.tree.label.clone(),
                panic.into_fault(),
            )));
        }
    }
}

impl<T> fmt::Debug for Launch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self
            .launched
            .as_ref()
            .map(|launched| launched.tree.label.name());
        f.debug_struct("Launch").field("name", &name).finish()
    }
}
