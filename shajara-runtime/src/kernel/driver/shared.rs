//! A `Send` tree, which any thread may drive and any other may look into.

use std::sync::mpsc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::driver::{Driver, Outcome};
use crate::label::Label;
use crate::schedule::{Inbox, Message, at_home};
use crate::sync::{Arc, Mutex};
use crate::tree::Sketch;

/// How often a snapshot looks whether a tree that has not answered has been let go.
const RETRY: Duration = Duration::from_millis(1);

pub(crate) struct Hosted {
    pub(crate) inbox: Arc<Inbox>,
    pub(super) label: Label,
    /// Is locked for each poll.
    pub(super) driver: Mutex<Driver>,
}

impl Hosted {
    /// The tree's entry must be `Send`.
    pub(super) fn new(driver: Driver, label: Label) -> Arc<Self> {
        let inbox = driver.tree.inbox.clone();
        Arc::new(Self {
            inbox,
            label,
            driver: Mutex::new(driver),
        })
    }

    /// Drives the tree, if `allowed` says so once the lock is held. Gives `None` if it did not, or
    /// if the tree had ended.
    pub(super) fn poll(
        &self,
        context: &mut Context<'_>,
        allowed: impl FnOnce() -> bool,
    ) -> Option<Poll<Outcome>> {
        let mut driver = self.driver.lock();
        (!driver.has_ended() && allowed()).then(|| driver.poll(context))
    }

    /// Gives up at `deadline`, if a process keeps the tree's thread until then.
    pub(crate) fn sketch(&self, deadline: Instant) -> Sketch {
        let look = || {
            let own = at_home(&self.inbox, |tree| tree.state.borrow().sketch());
            own.or_else(|| Some(self.driver.try_lock()?.tree.state.borrow().sketch()))
        };
        look()
            .or_else(|| ask(&self.inbox, deadline, look))
            .unwrap_or_else(|| Sketch::busy(&self.label))
    }
}

/// Asks a tree to sketch itself, and meanwhile tries `otherwise`.
pub(super) fn ask(
    inbox: &Inbox,
    deadline: Instant,
    otherwise: impl Fn() -> Option<Sketch>,
) -> Option<Sketch> {
    let (answer, answers) = mpsc::channel();
    // With a sender kept, a tree that ends unanswering does not make the loop spin.
    inbox.post(Message::Sketch(answer.clone()));
    while Instant::now() < deadline {
        if let Some(sketch) = answers.recv_timeout(RETRY).ok().or_else(&otherwise) {
            return Some(sketch);
        }
    }
    None
}
