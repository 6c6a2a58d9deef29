//! `defer!`: runs the rest of a block, then the cleanup, and then continues the exit that ended the
//! block.
//!
//! The macro turns the rest of the block and the cleanup into async blocks of the routine's own
//! output type. [`body`] and [`cleanup`] poll them, and report their progress to the tree through
//! [`unwind`]. Each future drops its block before it returns, so both blocks may use the same
//! locals.

use std::convert::Infallible;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::trace;
use super::unwind::{self, Drops, Stopped};
use crate::base::label::{Site, Text};
use crate::base::sync::Arc;
use crate::error::{FailureDescription, Panic, PartialTrace, RawFailure, catch};
use crate::kernel::task::Cx;
use crate::kernel::task::routine::Kind;
use crate::kernel::tree::running;
use crate::shared::InCleanup;

/// Names the output of the enclosing routine, and its kind.
type Returns<O, K> = PhantomData<fn(O, K) -> (O, K)>;

/// How a block was left, as `defer!(|exit| ..)` is told.
///
/// ```
/// # use shajara::prelude::*;
/// use shajara::Exit;
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let mut seen = None;
/// let _ = timeout!(1s, || {
///     defer!(|exit| seen = Some(exit));
///     sleep!(60min);
/// });
/// assert_eq!(seen, Some(Exit::Canceled));
/// # Ok(())
/// # })).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exit {
    /// By its end, by `break` or `continue`, or with a value that is no `Err`.
    Done,
    /// With an `Err`, which may be that of an inner cleanup.
    Failed,
    /// By a panic.
    Panicked,
    /// By a cancellation, such as a timeout's. A block that ends well also gets this if a failure has
    /// cancelled its process meanwhile, and the process then stops after the cleanup.
    Canceled,
}

/// Returns the [`Exit`] of a block. `gave_err` is whether its own value, if it has one, is an `Err`.
///
/// A process that a failure has cancelled must not commit, so this makes it stop after the cleanup
/// (rule 34).
#[inline]
pub fn exit_of<O, K: Kind<O>>(_: Returns<O, K>, ended: &mut Ended<O>, gave_err: bool) -> Exit {
    match &ended.end {
        BlockEnd::Returned(output) if K::is_err(output) => Exit::Failed,
        BlockEnd::Left if gave_err => Exit::Failed,
        BlockEnd::Left | BlockEnd::Returned(_) if running::is_doomed() => {
            ended.must_stop = true;
            Exit::Canceled
        }
        BlockEnd::Left | BlockEnd::Returned(_) => Exit::Done,
        BlockEnd::Canceled => Exit::Canceled,
        BlockEnd::Panicked => Exit::Panicked,
    }
}

/// What a guarded block passes to its cleanup.
pub struct Ended<O> {
    end: BlockEnd<O>,
    /// Where the `defer!` was reached. The cleanup waits for the launches dropped since (rule 38).
    reached: Drops,
    /// Whether the cleanup has been told of a cancellation, although the block ended by itself.
    must_stop: bool,
}

/// How a block was left, with the routine's output if it is returning.
enum BlockEnd<O> {
    /// At its end, or by `break` or `continue`.
    Left,
    /// By returning from the routine.
    Returned(O),
    /// By cancellation.
    Canceled,
    /// By a panic, which has been reported.
    Panicked,
}

/// Ends the enclosing block of a `defer!` without returning from the routine.
#[inline]
pub fn leave() -> impl Future<Output = Infallible> {
    poll_fn(|_| unwind::leave())
}

/// Returns the future that a frame awaits before a wait inside another crate's macro. It is ready
/// immediately, unless the process was cancelled before its first poll: then the process stops here (rule 9).
#[inline]
pub fn opened() -> impl Future<Output = ()> {
    poll_fn(|_| {
        if unwind::is_unstarted() {
            unwind::stop_unstarted()
        } else {
            Poll::Ready(())
        }
    })
}

/// A pinned `async` block that gives an `O`. With its type erased, the code that drives it is not
/// compiled again for each `defer!`.
trait Block<O> {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<O>;

    /// Drops the block where it lies.
    fn clear(&mut self);
}

impl<F: Future> Block<F::Output> for Pin<&mut Option<F>> {
    #[inline]
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<F::Output> {
        match self.as_mut().as_pin_mut() {
            Some(future) => future.poll(context),
            None => unreachable!("a block is not polled after its end"),
        }
    }

    #[inline]
    fn clear(&mut self) {
        self.set(None);
    }
}

/// What [`drive`] does with a block.
#[derive(Clone, Copy, PartialEq)]
enum BlockAction {
    Poll,
    /// Drop it, since its process has been cancelled.
    Halt,
}

/// Polls a block, or drops it without polling. Also drops a block that has ended.
#[inline]
fn drive<O>(
    block: &mut dyn Block<O>,
    context: &mut Context<'_>,
    action: BlockAction,
) -> Poll<Result<BlockEnd<O>, Panic>> {
    let driven = catch(|| {
        let exit = match (action == BlockAction::Poll).then(|| block.poll(context)) {
            None => BlockEnd::Canceled,
            Some(Poll::Ready(output)) => BlockEnd::Returned(output),
            Some(Poll::Pending) => match unwind::take_stop() {
                Some(Stopped::Left) => BlockEnd::Left,
                Some(Stopped::Canceled) => BlockEnd::Canceled,
                None => return Poll::Pending,
            },
        };
        block.clear();
        Poll::Ready(exit)
    });
    match driven {
        Ok(poll) => poll.map(Ok),
        Err(panic) => {
            // Unwinding has dropped the locals, so this runs no user code.
            block.clear();
            Poll::Ready(Err(panic))
        }
    }
}

/// Runs the rest of a block, which a `defer!` guards.
#[inline]
pub fn body<'a, F, O, K>(
    _: Cx<'_>,
    _: Returns<O, K>,
    site: &'static Site,
    block: Pin<&'a mut Option<F>>,
) -> Body<'a, F>
where
    F: Future<Output = O>,
{
    let (innermost, reached) = (false, unwind::drops());
    Body {
        block,
        site,
        innermost,
        reached,
    }
}

/// The future of [`body`].
pub struct Body<'a, F> {
    block: Pin<&'a mut Option<F>>,
    site: &'static Site,
    /// Whether the process is suspended in this block, and in no guarded block within it.
    innermost: bool,
    reached: Drops,
}

impl<F: Future> Future for Body<'_, F> {
    type Output = Ended<F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        poll_guarded(&mut this.block, &mut this.innermost, this.reached, context)
    }
}

/// A block that has not ended is being dropped by force, and its cleanup will not run.
impl<F> Drop for Body<'_, F> {
    #[inline]
    fn drop(&mut self) {
        if self.block.is_some() {
            skip_cleanup(self.site);
        }
    }
}

/// Reports that the `defer!` at `site` is being dropped unrun, if that is because of a crash (rule 46).
#[cold]
fn skip_cleanup(site: &'static Site) {
    if running::is_process() && running::clock().has_crashed() {
        let what = Text(site.what);
        let text = format!("`{what}` at {site} was skipped, because its paused runtime ended");
        running::fail(RawFailure::error(text).in_cleanup());
    }
}

#[inline]
fn poll_guarded<O>(
    block: &mut dyn Block<O>,
    innermost: &mut bool,
    reached: Drops,
    context: &mut Context<'_>,
) -> Poll<Ended<O>> {
    let action = if *innermost && unwind::take_halt() {
        BlockAction::Halt
    } else {
        BlockAction::Poll
    };
    let end = match drive(block, context, action) {
        Poll::Ready(Ok(end)) => end,
        Poll::Ready(Err(panic)) => {
            trace::restore(Some(running::fail_with_panic(panic)));
            BlockEnd::Panicked
        }
        Poll::Pending => {
            *innermost = unwind::suspend_guarded();
            return Poll::Pending;
        }
    };
    Poll::Ready(Ended {
        end,
        reached,
        must_stop: false,
    })
}

/// Runs the cleanup of a block that was left by `exit`, and then continues that exit. An output of
/// `Some` is the value that the routine must return.
#[inline]
pub fn cleanup<'a, G, O, K>(
    _: Returns<O, K>,
    site: &'static Site,
    exit: Ended<O>,
    block: Pin<&'a mut Option<G>>,
) -> Cleanup<'a, G, O, K>
where
    G: Future<Output = O>,
    K: Kind<O>,
{
    Cleanup {
        block,
        leaving: Leaving::begin::<K>(site, exit),
        kind: PhantomData,
    }
}

/// The future of [`cleanup`].
pub struct Cleanup<'a, G, O, K> {
    block: Pin<&'a mut Option<G>>,
    leaving: Leaving<O>,
    kind: PhantomData<fn() -> K>,
}

impl<G, O, K> Unpin for Cleanup<'_, G, O, K> {}

impl<G: Future<Output = O>, O, K: Kind<O>> Future for Cleanup<'_, G, O, K> {
    type Output = Option<O>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<O>> {
        let Self { block, leaving, .. } = self.get_mut();
        leaving.poll::<K>(block, context)
    }
}

/// How a block was left, kept while its cleanup runs.
struct Leaving<O> {
    exit: Ended<O>,
    /// Where the block failed, if it did.
    trace: Option<PartialTrace>,
    /// The `Err` that the block returned, as text, once a recording or a snapshot may need that.
    description: Option<Arc<FailureDescription>>,
    /// Counts the cleanup as under way, once it has suspended.
    counted: Option<InCleanup>,
    /// Whether the process must stop at its first wait. The signal is saved here so that
    /// the cleanup does not see it.
    unstarted: bool,
    /// Whether the cleanup has been polled. Dropped launches finish their own before that (rule 38).
    has_begun: bool,
    /// Fails the process if the output is an `Err`.
    report: fn(O),
}

impl<O> Leaving<O> {
    #[inline]
    fn begin<K: Kind<O>>(site: &'static Site, exit: Ended<O>) -> Self {
        let (trace, description) = match &exit.end {
            BlockEnd::Returned(output) if K::is_err(output) => {
                let mut trace = trace::take();
                let description = unwind::note_failing(site, &mut || {
                    let trace = trace.get_or_insert_default().clone();
                    FailureDescription::of_value(|| K::messages(output), Some(trace))
                });
                (trace, description)
            }
            BlockEnd::Panicked => (trace::take(), None),
            _ => (None, None),
        };
        unwind::begin_cleanup(site);
        Self {
            exit,
            trace,
            description,
            counted: None,
            unstarted: unwind::take_unstarted(),
            has_begun: false,
            report: |output| drop(K::check(output).map_err(running::fail)),
        }
    }

    #[inline]
    fn poll<K: Kind<O>>(
        &mut self,
        cleanup: &mut dyn Block<O>,
        context: &mut Context<'_>,
    ) -> Poll<Option<O>> {
        let must_wait = !self.has_begun && unwind::waits_for_launches(self.exit.reached);
        self.has_begun = !must_wait;
        let returns_err = || match &self.exit.end {
            BlockEnd::Returned(output) if !self.exit.must_stop => Some(K::is_err(output)),
            _ => None,
        };
        let driven = unwind::poll_cleanup(returns_err, || {
            if must_wait {
                Poll::Pending
            } else {
                drive(cleanup, context, BlockAction::Poll)
            }
        });
        let Poll::Ready(end) = driven else {
            if self.counted.is_none() {
                self.suspend_first::<K>();
            }
            return Poll::Pending;
        };
        self.description = None;
        self.go_on::<K>(end)
    }

    /// Makes a cleanup that takes time visible to the counters and to snapshots.
    fn suspend_first<K: Kind<O>>(&mut self) {
        self.counted = Some(InCleanup::new());
        if let BlockEnd::Returned(output) = &self.exit.end
            && K::is_err(output)
        {
            let describe = || Arc::new(FailureDescription::of_value(|| K::messages(output), None));
            unwind::show_failing(self.description.get_or_insert_with(describe));
        }
    }

    /// Combines the block's exit with its cleanup's, so that no failure is lost (rule 17).
    fn go_on<K: Kind<O>>(&mut self, second: Result<BlockEnd<O>, Panic>) -> Poll<Option<O>> {
        unwind::restore_unstarted(self.unstarted);
        let mut first = mem::replace(&mut self.exit.end, BlockEnd::Left);
        let unused = (self.exit.must_stop).then(|| mem::replace(&mut first, BlockEnd::Canceled));
        let panicked = second.is_err() || matches!(first, BlockEnd::Panicked);
        let mut own_trace = self.trace.take();
        match (first, second) {
            (BlockEnd::Left, Ok(BlockEnd::Left)) => return Poll::Ready(None),
            (BlockEnd::Returned(output), Ok(BlockEnd::Left)) => {
                if own_trace.is_some() {
                    trace::restore(own_trace);
                }
                return Poll::Ready(Some(output));
            }
            (BlockEnd::Returned(output), Ok(BlockEnd::Returned(second))) if K::is_err(&output) => {
                if let Err(failure) = K::check(second) {
                    unwind::suppress_error(failure, own_trace.get_or_insert_default());
                }
                trace::restore(own_trace);
                return Poll::Ready(Some(output));
            }
            (BlockEnd::Left | BlockEnd::Returned(_), Ok(BlockEnd::Returned(second))) => {
                if K::is_err(&second) {
                    trace::mark_as_cleanup();
                }
                return Poll::Ready(Some(second));
            }
            // The routine will not return, so any `Err` has to go directly to its scope.
            (first, second) => {
                if let BlockEnd::Returned(output) = first {
                    let of_cleanup = trace::take();
                    trace::restore(own_trace.take());
                    (self.report)(output);
                    trace::restore(of_cleanup);
                }
                match second {
                    Ok(BlockEnd::Returned(output)) => {
                        trace::mark_as_cleanup();
                        (self.report)(output);
                    }
                    Ok(_) => {}
                    Err(panic) => {
                        trace::mark_as_cleanup();
                        own_trace = own_trace.or(Some(running::fail_with_panic(panic)))
                    }
                }
            }
        }
        drop(unused);
        if panicked {
            trace::restore(own_trace);
            Panic::resume();
        }
        unwind::unwind()
    }
}

/// Reports the `Err` that the block returned, which would be lost if its cleanup is dropped by
/// force.
impl<O> Drop for Leaving<O> {
    fn drop(&mut self) {
        if let BlockEnd::Returned(output) = mem::replace(&mut self.exit.end, BlockEnd::Left) {
            trace::restore(self.trace.take());
            (self.report)(output);
        }
    }
}
