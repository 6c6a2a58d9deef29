//! `blocking!`: runs a closure on the blocking pool, while the entry of a child scope waits for it.
//!
//! A closure that borrows is always waited for once it has started. Only a `'static` closure can be
//! abandoned.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::Poll;

use crate::base::id::ProcessId;
use crate::base::label::{Label, Line};
use crate::base::sync::{Arc, Mutex};
use crate::error::{Panic, PartialTrace, RawFailure, ScopeError, catch, report};
use crate::host::executors::pools::Pools;
use crate::host::lifecycle::platform::ambient::Ambient;
use crate::host::lifecycle::platform::run_state::with_pools;
use crate::kernel::{
    Event, Kind, Latch, Observer, ThreadJob, Witness, flows, mark, running, trace,
};
use crate::ops::{ProcessView, current_signal, interruptible_by, take_exit_of_thread};
use crate::shared::Tracked;
use crate::sys::Stamp;

/// Runs `work`, which may borrow. Once `work` has started, even a cancelled caller waits for it.
pub async fn blocking<O: Send>(work: impl FnOnce() -> O + Send) -> O {
    let mut output = None;
    let work = Box::new(|| output = Some(run_closure(work)));
    on_pool(ThreadJob::borrowing(work)).await;
    deliver(output.expect("the work has run"))
}

/// How a closure ended, and the line at which it was left with an `Err`.
type Ran<O> = (Result<O, Panic>, Option<&'static Line>);

fn run_closure<O>(work: impl FnOnce() -> O) -> Ran<O> {
    (catch(work), take_exit_of_thread())
}

/// Ends the process as its closure ended.
fn deliver<O>((output, exit): Ran<O>) -> O {
    if let Some(line) = exit {
        trace::note_exit(line);
    }
    if output.as_ref().is_err_and(Panic::is_reported) {
        // The closure has read a failed flow, and unwound because a thread cannot be cancelled.
        flows::stop_reader();
    }
    output.unwrap_or_else(|panic| panic.rethrow())
}

/// Runs `work`, and abandons it on cancellation. A later failure goes to the report hook.
pub async fn abandonable<O: Send + 'static, K: Kind<O>>(
    work: impl FnOnce() -> O + Send + 'static,
    _: K,
) -> O {
    let witness = running::witness();
    let unclaimed = Unclaimed {
        output: None,
        _journal: witness.as_ref().and_then(|it| it.journal.upgrade()),
        witness,
        scope: running::label(),
        check: |output| K::check(output).err(),
    };
    let result = Arc::new(Mutex::new(unclaimed));
    let slot = result.clone();
    let work = Box::new(move || {
        let output = run_closure(work);
        slot.lock().output = Some(output);
    });
    on_pool(ThreadJob::owned(work)).await;
    let output = result.lock().output.take();
    deliver(output.expect("the work has run"))
}

/// The output of abandonable work, shared by the caller and the pool thread. If neither takes it,
/// dropping it reports any failure.
struct Unclaimed<O> {
    output: Option<Ran<O>>,
    scope: Label,
    /// Where a recording shows a failure, and the part of it that must be kept until then.
    witness: Option<Witness>,
    _journal: Option<Arc<dyn Observer>>,
    check: fn(O) -> Option<RawFailure>,
}

impl<O> Drop for Unclaimed<O> {
    fn drop(&mut self) {
        let failure = match self.output.take() {
            Some((Ok(output), exit)) => {
                (self.check)(output).map(|it| it.on(exit.map(PartialTrace::at)))
            }
            Some((Err(panic), _)) if !panic.is_reported() => Some(panic.into_raw()),
            _ => None,
        };
        if let Some(mut failure) = failure.filter(|failure| !failure.is_interruption()) {
            if let Some(witness) = self.witness.take() {
                failure.trace().set_witness(|| witness);
            }
            report(ScopeError::of(self.scope.clone(), failure));
        }
    }
}

/// Lets the virtual clock leave an abandoned closure behind.
struct EndTrackingOnDrop(Arc<Tracked>);

impl Drop for EndTrackingOnDrop {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// Waits until a pool thread has run `job`. If the process is cancelled before a thread has taken
/// the job, the job is dropped here, and the process stops.
async fn on_pool(job: ThreadJob<'_>) {
    mark(running::label().site);
    let (tracked, latch) = (Arc::new(running::tracked()), Latch::new(running::tree()));
    let _tracking = EndTrackingOnDrop(tracked.clone());
    let (run, signal) = (job.runner(), current_signal());
    let (ambient, mut done) = (Ambient::current(), latch.wait());
    let (journal, depth) = (running::journal(), flows::cleanup_depth());
    let view = ProcessView::of_running();
    let note_work = move |event: fn(ProcessId) -> Event<'static>| {
        if let Some((journal, process)) = &journal {
            journal.observe(event(*process), Stamp::default());
        }
    };
    let mut task = Some(move || {
        note_work(Event::ThreadBegan);
        let run = || view.enter(|| interruptible_by(signal, tracked.clone(), depth, run));
        let ran = catch(|| ambient.enter(run));
        note_work(Event::ThreadEnded);
        latch.set();
        tracked.end();
        ran.unwrap_or_else(|panic| panic.rethrow());
    });
    let withdrawn = poll_fn(|context| {
        if Pin::new(&mut done).poll(context).is_ready() {
            return Poll::Ready(None);
        }
        // Submit the task only now, so that the process suspends however soon the thread finishes.
        if let Some(Err(refusal)) = task
            .take()
            .map(|task| with_pools(Pools::blocking).run(task))
        {
            running::fail(RawFailure::error(refusal));
        }
        match running::must_stop().then(|| job.withdraw()).flatten() {
            Some(work) => Poll::Ready(Some(work)),
            None if job.borrows() => running::wait_through_cancel(),
            None => Poll::Pending,
        }
    });
    if withdrawn.await.is_some() {
        pending::<()>().await;
    }
}

/// A bound that holds wherever `blocking!` has a pool, and so everywhere but in a browser.
pub trait HasPool {}

impl<T> HasPool for T {}
