//! `future!`: one value, settled by one end and awaited at the other.
//!
//! The first settlement wins: a value, an error, the drop of the `Settle`, or the end of the owning
//! scope. Waiters are woken after the lock is released.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::BoxError;
use crate::kernel::{
    Cx, Owner, OwnerEntry, Paired, Revoke, WaitList, WaitPosition, Waiter, budgeted,
};

/// Settles a [`Promise`]. The first settlement wins. Dropping an unused `Settle` leaves the promise
/// unfulfilled.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (settle, promise) = future!();
/// assert!(settle.settle("first"));
/// assert!(!settle.fail("second"));
/// assert_eq!(promise.await?, "first");
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Settle<T>(Arc<Shared<T>>);

/// A future of the value that its [`Settle`] provides. `future!` makes the pair, and so does
/// [`promise`](crate::promise).
///
/// A promise can be cloned if `T` can, and then every clone gets the value. It is unfulfilled if
/// the scope that made it converges before it is settled.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (settle, port) = future!();
/// let client = spawn!(port.clone());
/// settle.settle(8080);
/// assert_eq!((client.await?, port.await?), (8080, 8080));
/// # Ok(())
/// # })).unwrap();
/// ```
#[must_use = "a promise does nothing unless it is awaited"]
pub struct Promise<T> {
    shared: Arc<Shared<T>>,
    position: Option<WaitPosition>,
}

struct Shared<T> {
    cell: Paired<PromiseState, Option<T>>,
    /// `T::clone`, stored when the promise is first cloned. Until then, the only promise moves the
    /// value out.
    copy: OnceLock<fn(&T) -> T>,
}

struct PromiseState {
    /// `Ok` means that the value is in the cell.
    settled: Option<Result<(), PromiseError>>,
    waiters: WaitList,
    owner_entry: OwnerEntry,
}

/// Implements `future!()`.
pub fn promise<T>(_: Cx<'_>) -> (Settle<T>, Promise<T>) {
    handles(Owner::adopt(PromiseState::new))
}

/// Makes a promise that no scope owns.
pub(super) fn unowned_promise<T>() -> (Settle<T>, Promise<T>) {
    handles(Arc::new(PromiseState::new(Owner::none())))
}

fn handles<T>(state: Arc<Mutex<PromiseState>>) -> (Settle<T>, Promise<T>) {
    let (cell, copy) = (Paired::new(state, None), OnceLock::new());
    let shared = Arc::new(Shared { cell, copy });
    let settle = Settle(shared.clone());
    let promise = Promise {
        shared,
        position: None,
    };
    (settle, promise)
}

impl PromiseState {
    fn new(owner_entry: OwnerEntry) -> Mutex<Self> {
        Mutex::new(Self {
            settled: None,
            waiters: WaitList::default(),
            owner_entry,
        })
    }

    /// Records the result, if this is the first settlement. Returns a closure that wakes the
    /// waiters, to be called after unlocking.
    fn settle(&mut self, result: &Result<(), PromiseError>) -> Option<impl FnOnce() + use<>> {
        if self.settled.is_some() {
            return None;
        }
        self.settled = Some(result.clone());
        let (waiters, owner) = (self.waiters.pop_all(), self.owner_entry.owner.clone());
        Some(move || {
            waiters
                .into_iter()
                .for_each(|waiter| waiter.wake(&owner.tree))
        })
    }
}

fn reject(state: &Mutex<PromiseState>, reason: Reason) -> bool {
    let error = Err(PromiseError(reason));
    let wake = state.lock().settle(&error);
    wake.map(|wake| wake()).is_some()
}

impl Revoke for Mutex<PromiseState> {
    fn revoke(&self, owner: &Label) {
        reject(self, Reason::Revoked(owner.clone()));
    }
}

impl<T> Settle<T> {
    /// Gives the promise its value. Returns whether this was the first settlement.
    pub fn settle(&self, value: T) -> bool {
        let mut value = Some(value);
        let wake = self
            .0
            .cell
            .with(|state, cell| state.settle(&Ok(())).inspect(|_| *cell = value.take()));
        wake.map(|wake| wake()).is_some()
    }

    /// Fails the promise with an error. Returns whether this was the first settlement.
    pub fn fail(&self, error: impl Into<BoxError>) -> bool {
        reject(self.0.cell.shared(), Reason::Failed(error.into().into()))
    }
}

/// A handle that can fail a promise without naming the value's type, which may borrow.
pub(crate) struct Rejecter(Arc<Mutex<PromiseState>>);

impl Rejecter {
    pub(crate) fn of<T>(promise: &Promise<T>) -> Self {
        Self(promise.shared.cell.shared().clone())
    }

    /// Returns whether this was the first settlement.
    pub(crate) fn fail(&self, error: impl Into<BoxError>) -> bool {
        reject(&self.0, Reason::Failed(error.into().into()))
    }
}

impl<T> Drop for Settle<T> {
    fn drop(&mut self) {
        reject(self.0.cell.shared(), Reason::Dropped);
    }
}

impl<T> Future for Promise<T> {
    type Output = Result<T, PromiseError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { shared, position } = self.get_mut();
        let mut previous = None;
        let poll = |state: &mut PromiseState, cell: &mut Option<T>| match &state.settled {
            None => {
                let waiter = Waiter::new(context, &state.owner_entry.owner.tree);
                previous = state.waiters.wait(position, waiter, ());
                Poll::Pending
            }
            Some(Err(error)) => Poll::Ready(Err(error.clone())),
            Some(Ok(())) => {
                let value = match shared.copy.get() {
                    Some(copy) => cell.as_ref().map(copy),
                    None => cell.take(),
                };
                Poll::Ready(value.ok_or(PromiseError(Reason::Taken)))
            }
        };
        budgeted(context, || shared.cell.with(poll))
    }
}

impl<T: Clone> Clone for Promise<T> {
    fn clone(&self) -> Self {
        self.shared.copy.get_or_init(|| T::clone);
        Self {
            shared: self.shared.clone(),
            position: None,
        }
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        if self.position.is_some() {
            let state = self.shared.cell.shared();
            let waiter = state.lock().waiters.leave(&mut self.position);
            drop(waiter);
        }
    }
}

opaque_debug!(Settle<T>);
opaque_debug!(Promise<T>);

/// Why a [`Promise`] gave no value. After [`Settle::fail`], the given error is the `source`.
///
/// ```
/// # use shajara::prelude::*;
/// use shajara::{Promise, Settle};
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let (settle, promise): (Settle<u32>, Promise<u32>) = future!();
/// drop(settle);
/// assert!(promise.await.unwrap_err().is_unfulfilled());
/// # Ok(())
/// # })).unwrap();
/// ```
#[derive(Clone)]
pub struct PromiseError(Reason);

#[derive(Clone)]
enum Reason {
    Failed(Arc<dyn Error + Send + Sync>),
    Dropped,
    Revoked(Label),
    Taken,
}

impl PromiseError {
    /// Whether the promise was never settled: its `Settle` was dropped, or its scope converged.
    pub fn is_unfulfilled(&self) -> bool {
        matches!(self.0, Reason::Dropped | Reason::Revoked(_))
    }

    /// Returns the first `E` among the error given to [`Settle::fail`] and its chain of sources.
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source())
            .find_map(|error| error.downcast_ref())
    }
}

impl fmt::Display for PromiseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Reason::Failed(_) => f.write_str("the promise failed"),
            Reason::Dropped => f.write_str("the promise is unfulfilled: its `Settle` was dropped"),
            Reason::Revoked(owner) => {
                write!(
                    f,
                    "the promise is unfulfilled: its owner, scope {owner}, has ended (to outlive a scope, \
                     pass it on with `keep`, or make it with `shajara::promise`)"
                )
            }
            Reason::Taken => f.write_str("the promise gave its value away before it was cloned"),
        }
    }
}

impl fmt::Debug for PromiseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PromiseError")
            .field(&self.to_string())
            .finish()
    }
}

impl Error for PromiseError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Reason::Failed(error) => Some(&**error),
            _ => None,
        }
    }
}
