//! A line that lets one waiter through at a time, first come first served.

use std::future::poll_fn;
use std::task::{Context, Poll};

use super::wait_list::{Place, WaitList};
use crate::schedule::{Inbox, Waiter, turn};
use crate::sync::{Arc, Mutex};

pub(crate) struct Turnstile {
    line: Mutex<Line>,
    home: Arc<Inbox>,
}

#[derive(Default)]
struct Line {
    /// Whether someone is through, or has been woken to come through.
    taken: bool,
    waiters: WaitList,
}

/// A place in the line, and then the right of way. Dropping it passes either on.
pub(crate) struct Ticket<'a> {
    turnstile: &'a Turnstile,
    place: Option<Place>,
    through: bool,
}

impl Turnstile {
    pub(crate) fn new(home: Arc<Inbox>) -> Self {
        let line = Mutex::default();
        Self { line, home }
    }

    /// Waits until all who came earlier have dropped their tickets.
    pub(crate) async fn pass(&self) -> Ticket<'_> {
        let mut ticket = Ticket {
            turnstile: self,
            place: None,
            through: false,
        };
        poll_fn(|context| turn::metered(context, || ticket.poll(context))).await;
        ticket
    }
}

impl Ticket<'_> {
    fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        let waiter = Waiter::new(context, &self.turnstile.home);
        let mut line = self.turnstile.line.lock();
        if !line.taken || line.waiters.has_woken(self.place) {
            (line.taken, self.through, self.place) = (true, true, None);
            return Poll::Ready(());
        }
        let previous = line.waiters.wait(&mut self.place, waiter, ());
        drop((line, previous));
        Poll::Pending
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut line = self.turnstile.line.lock();
        if self.through || line.waiters.has_woken(self.place) {
            let next = line.waiters.pop();
            line.taken = next.is_some();
            drop(line);
            if let Some((next, ())) = next {
                next.wake(&self.turnstile.home);
            }
        } else {
            let waiter = line.waiters.leave(&mut self.place);
            drop((line, waiter));
        }
    }
}
