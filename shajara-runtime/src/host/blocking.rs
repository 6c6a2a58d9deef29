//! `blocking!`: the entry of its scope is a future that waits for a pool thread.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::Poll;

use super::ambient::Ambient;
use super::pool::BLOCKING;
use crate::ScopeError;
use crate::failure::{Fault, Panic, catch, report};
use crate::handle::{Latch, current_signal, interruptible_by};
use crate::label::Label;
use crate::lower::Kind;
use crate::raw::{Loan, erase_job, running_label};
use crate::schedule::turn::{self, Signals};
use crate::sync::{Arc, Mutex};
use crate::tree::{Flags, current, fail_running, with_running};

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs `work`, which may borrow. Once it has started, it is waited for even when cancelled.
pub async fn blocking<O: Send>(work: impl FnOnce() -> O + Send) -> O {
    let result = Arc::new(Mutex::new(None));
    let slot = result.clone();
    let work = erase_job(Box::new(move || {
        let output = catch(work);
        *slot.lock() = Some(output);
    }));
    on_pool(work, true).await;
    let output = result.lock().take().expect("the work has run");
    output.unwrap_or_else(|panic| panic.rethrow())
}

/// Runs `work`, and leaves it behind when cancelled. If it fails then, the hook hears of it.
pub async fn abandonable<O: Send + 'static, K: Kind<O>>(
    work: impl FnOnce() -> O + Send + 'static,
    _: K,
) -> O {
    let unclaimed = Unclaimed {
        output: None,
        scope: running_label().expect("a primitive runs inside a routine"),
        check: |output| K::check(output, true).err(),
    };
    let result = Arc::new(Mutex::new(unclaimed));
    let slot = result.clone();
    let work = Box::new(move || {
        let output = catch(work);
        slot.lock().output = Some(output);
    });
    on_pool(work, false).await;
    let output = result.lock().output.take().expect("the work has run");
    output.unwrap_or_else(|panic| panic.rethrow())
}

/// What abandoned work gave, until it is taken or both sides have let go.
struct Unclaimed<O> {
    output: Option<Result<O, Panic>>,
    scope: Label,
    check: fn(O) -> Option<Fault>,
}

impl<O> Drop for Unclaimed<O> {
    fn drop(&mut self) {
        let fault = match self.output.take() {
            Some(Ok(output)) => (self.check)(output),
            Some(Err(panic)) => Some(panic.into_fault()),
            None => None,
        };
        if let Some(fault) = fault.filter(|fault| !fault.is_interruption()) {
            report(ScopeError::of(self.scope.clone(), fault));
        }
    }
}

/// Waits until a pool thread has run `work`. If the process is cancelled before a thread has taken
/// the work, that is dropped here, and the process stops.
async fn on_pool(work: Work<'static>, borrows: bool) {
    if let Some(label) = running_label() {
        turn::mark(label.site);
    }
    let posted = Posted::new(work);
    let latch = Latch::new(current(|tree| tree.inbox.clone()));
    let (work, ambient, mut done) = (posted.0.clone(), Ambient::current(), latch.wait());
    let signal = current_signal();
    let mut job = Some(move || {
        let work = work.lock().take();
        // The latch is set only when the call has returned, and with it every borrow.
        let ran = catch(|| ambient.enter(|| work.map(|work| interruptible_by(signal, work))));
        latch.set();
        ran.unwrap_or_else(|panic| panic.rethrow());
    });
    let mut loan = None;
    let ran = poll_fn(|context| {
        if Pin::new(&mut done).poll(context).is_ready() {
            return Poll::Ready(None);
        }
        // The job is posted only now, so that the process suspends however soon a thread is done.
        if let Some(job) = job.take() {
            match BLOCKING.run(job) {
                Ok(()) => loan = borrows.then(Loan::new),
                Err(refusal) => fail_running(Fault::error(refusal)),
            }
        }
        if with_running(|state, key| state.processes[key].flags.contains(Flags::CANCELED))
            && let Some(work) = posted.0.lock().take()
        {
            return Poll::Ready(Some(work));
        }
        if borrows {
            turn::raise(Signals::ATTENTIVE);
        }
        Poll::Pending
    });
    let unstarted = ran.await;
    loan.into_iter().for_each(Loan::repay);
    if let Some(work) = unstarted {
        drop(work);
        pending::<()>().await;
    }
}

/// Work that waits for a thread. While this lives, the tree counts a thread as at work for it.
struct Posted(Arc<Mutex<Option<Work<'static>>>>);

impl Posted {
    fn new(work: Work<'static>) -> Self {
        with_running(|state, _| state.threads += 1);
        Self(Arc::new(Mutex::new(Some(work))))
    }
}

impl Drop for Posted {
    fn drop(&mut self) {
        with_running(|state, _| state.threads -= 1);
        let unstarted = self.0.lock().take();
        drop(unstarted);
    }
}
