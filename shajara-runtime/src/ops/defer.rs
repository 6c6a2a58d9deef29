//! `defer!`: run the rest of a block, then the cleanup, then go on leaving as the block did.
//!
//! The macro turns both into async blocks of the routine's own output type. [`body`] and
//! [`cleanup`] poll them, and tell the tree what they are doing through the turn's [`Signals`].
//! Each drops its block before it gives its result, so both may use the same locals.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::Kind;
use crate::failure::{Panic, catch};
use crate::label::Site;
use crate::raw::Cx;
use crate::schedule::turn::{self, Signals};
use crate::tree::{fail_running, note_failed_cleanup, watch_cleanup, with_running};

/// Names the output of the enclosing routine, and its kind.
type Returns<O, K> = PhantomData<fn(O, K) -> (O, K)>;

/// How a block was left.
pub enum Exit<O> {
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
pub fn leave() -> Leave {
    Leave
}

/// The future of [`leave`].
pub struct Leave;

impl Future for Leave {
    type Output = Infallible;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Infallible> {
        turn::raise(Signals::LEAVE);
        Poll::Pending
    }
}

/// Polls a block, or only drops it if `halt`. A block that has ended is dropped.
fn drive<F: Future>(
    block: &mut Pin<&mut Option<F>>,
    context: &mut Context<'_>,
    halt: bool,
) -> Poll<Result<Exit<F::Output>, Panic>> {
    let driven = catch(|| {
        let exit = match block.as_mut().as_pin_mut() {
            Some(future) if !halt => match future.poll(context) {
                Poll::Ready(output) => Exit::Returned(output),
                Poll::Pending if turn::take(Signals::LEAVE) => Exit::Left,
                Poll::Pending if turn::take(Signals::UNWIND) => Exit::Canceled,
                Poll::Pending => return Poll::Pending,
            },
            _ => Exit::Canceled,
        };
        discard(block);
        Poll::Ready(exit)
    });
    match driven {
        Ok(poll) => poll.map(Ok),
        Err(panic) => {
            // Unwinding has dropped the locals, so this runs no user code.
            discard(block);
            Poll::Ready(Err(panic))
        }
    }
}

/// A function of its own, since in a debug build the `None` takes as much stack as the block does.
#[inline]
fn discard<F>(block: &mut Pin<&mut Option<F>>) {
    block.set(None);
}

/// Runs the rest of a block, which a `defer!` guards.
#[inline]
pub fn body<'a, F, O, K>(_: Cx<'_>, _: Returns<O, K>, block: Pin<&'a mut Option<F>>) -> Body<'a, F>
where
    F: Future<Output = O>,
{
    let innermost = false;
    Body { block, innermost }
}

/// The future of [`body`].
pub struct Body<'a, F> {
    block: Pin<&'a mut Option<F>>,
    /// Whether the process is suspended in this block, and in no guarded block within it.
    innermost: bool,
}

impl<F: Future> Future for Body<'_, F> {
    type Output = Exit<F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let halt = this.innermost && turn::take(Signals::HALT);
        match drive(&mut this.block, context, halt) {
            Poll::Ready(Ok(exit)) => Poll::Ready(exit),
            Poll::Ready(Err(panic)) => {
                panic.fail_running();
                Poll::Ready(Exit::Panicked)
            }
            Poll::Pending => {
                this.innermost = !turn::is_raised(Signals::GUARDED);
                turn::raise(Signals::GUARDED);
                Poll::Pending
            }
        }
    }
}

/// Runs the cleanup of a block that was left by `exit`, and then goes on leaving. `Some` is what
/// the routine must return.
#[inline]
pub fn cleanup<'a, G, O, K>(
    _: Returns<O, K>,
    site: &'static Site,
    exit: Exit<O>,
    block: Pin<&'a mut Option<G>>,
) -> Cleanup<'a, G, O, K>
where
    G: Future<Output = O>,
    K: Kind<O>,
{
    if turn::is_raised(Signals::WATCHED) {
        watch_cleanup(Some(site));
    }
    let leaving = Leaving {
        exit,
        unstarted: turn::take(Signals::UNSTARTED),
        is_err: K::is_err,
        report: |output| drop(K::check(output, true).map_err(fail_running)),
    };
    let kind = PhantomData;
    Cleanup {
        block,
        leaving,
        kind,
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
        let this = self.get_mut();
        let nested = turn::is_raised(Signals::IN_CLEANUP);
        turn::raise(Signals::IN_CLEANUP);
        let driven = drive(&mut this.block, context, false);
        if !nested {
            turn::lower(Signals::IN_CLEANUP);
        }
        if driven.is_pending() {
            this.leaving.signal();
        } else if !nested && turn::is_raised(Signals::WATCHED) {
            watch_cleanup(None);
        }
        this.leaving.go_on::<K>(ready!(driven))
    }
}

/// How a block was left, kept while its cleanup runs.
struct Leaving<O> {
    exit: Exit<O>,
    /// Holds [`Signals::UNSTARTED`], which is not meant for the cleanup, and must outlast its waits.
    unstarted: bool,
    is_err: fn(&O) -> bool,
    /// Fails the process if the output is an `Err`.
    report: fn(O),
}

impl<O> Leaving<O> {
    /// Tells the tree that the process is suspended in cleanup, and what comes after that.
    fn signal(&self) {
        turn::lower(Signals::RETURNING | Signals::ERRING);
        turn::raise(
            Signals::CLEANING
                | match &self.exit {
                    Exit::Returned(output) if (self.is_err)(output) => {
                        Signals::RETURNING | Signals::ERRING
                    }
                    Exit::Returned(_) => Signals::RETURNING,
                    _ => Signals::empty(),
                },
        );
    }

    /// Combines the block's exit with its cleanup's, so that no failure is lost (rule 17).
    fn go_on<K: Kind<O>>(&mut self, late: Result<Exit<O>, Panic>) -> Poll<Option<O>> {
        if self.unstarted {
            turn::raise(Signals::UNSTARTED);
        }
        let first = mem::replace(&mut self.exit, Exit::Left);
        let panicked = late.is_err() || matches!(first, Exit::Panicked);
        match (first, late) {
            (Exit::Left, Ok(Exit::Left)) => return Poll::Ready(None),
            (Exit::Returned(output), Ok(Exit::Left)) => return Poll::Ready(Some(output)),
            (Exit::Returned(output), Ok(Exit::Returned(late))) if K::is_err(&output) => {
                if let Err(fault) = K::check(late, true) {
                    with_running(|state, key| state.keep_late(key, fault));
                }
                return Poll::Ready(Some(output));
            }
            (Exit::Left | Exit::Returned(_), Ok(Exit::Returned(late))) => {
                if K::is_err(&late) {
                    note_failed_cleanup();
                }
                return Poll::Ready(Some(late));
            }
            // The routine will not return, so only its scope is left to hear of an `Err`.
            (first, late) => {
                if let Exit::Returned(output) = first {
                    (self.report)(output);
                }
                match late {
                    Ok(Exit::Returned(output)) => {
                        note_failed_cleanup();
                        (self.report)(output);
                    }
                    Ok(_) => {}
                    Err(panic) => panic.fail_running(),
                }
            }
        }
        if panicked {
            Panic::resume();
        }
        turn::raise(Signals::UNWIND);
        Poll::Pending
    }
}

/// Cleanup that is dropped by force must not take with it the `Err` that it was cleaning up after.
impl<O> Drop for Leaving<O> {
    fn drop(&mut self) {
        if let Exit::Returned(output) = mem::replace(&mut self.exit, Exit::Left) {
            (self.report)(output);
        }
    }
}
