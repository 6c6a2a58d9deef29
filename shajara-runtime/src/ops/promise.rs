//! `future!`: one value, settled by one end and awaited at the other.
//!
//! The first settlement wins: a value, an error, the drop of the `Settle`, or the end of the owning
//! scope. Waiters are woken after the lock is released.
//!
//! A value passes through the cell with no lock, unless someone waits. The owner does not know of the promise,
//! so each operation first asks whether the owner has ended. Only a waiter outside the owning scope can be
//! left waiting by that end, and registers a [`Revoker`].

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex, MutexGuard};
use crate::error::{BoxError, call_out};
use crate::kernel::{
    Cx, OnceHeader, OnceReader, OnceWriter, Owner, OwnerEntry, Revoke, WaitList, WaitPosition,
    Waiter, budgeted,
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
pub struct Settle<T>(OnceWriter<Shared, T>);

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
    cell: OnceReader<Shared, T>,
    registration: Registration,
}

/// The part of a promise that holds nothing of the value's type.
struct Shared {
    owner: Option<Arc<Owner>>,
    state: Mutex<PromiseState>,
}

#[derive(Default)]
struct PromiseState {
    /// A waiter ahead of all the others.
    first: Option<Waiter>,
    rest: Option<Box<Rest>>,
}

/// What most promises never have.
#[derive(Default)]
struct Rest {
    /// Is set under the same hold of the lock in which the cell is closed.
    error: Option<PromiseError>,
    others: WaitList,
}

/// What one `Promise` has registered.
#[derive(Default)]
struct Registration {
    place: Option<Place>,
    revoker: Option<Arc<Revoker>>,
}

enum Place {
    First,
    Other(Option<WaitPosition>),
}

/// Has the owner revoke a promise at once, for a waiter that may outlive the owner.
struct Revoker {
    cell: OnceHeader<Shared>,
    _entry: OwnerEntry,
}

/// Implements `future!()`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn promise<T>(_: Cx<'_>) -> (Settle<T>, Promise<T>) {
    handles(Some(Owner::current()))
}

/// Makes a promise that no scope owns.
pub(super) fn unowned_promise<T>() -> (Settle<T>, Promise<T>) {
    handles(None)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn handles<T>(owner: Option<Arc<Owner>>) -> (Settle<T>, Promise<T>) {
    let (writer, cell) = OnceWriter::pair(|| Shared {
        owner,
        state: Mutex::default(),
    });
    let registration = Registration::default();
    (Settle(writer), Promise { cell, registration })
}

impl Shared {
    /// Wakes the waiters, after releasing the lock.
    fn wake(&self, mut state: MutexGuard<'_, PromiseState>) {
        let first = state.first.take();
        let others = state.rest.as_mut().map(|rest| rest.others.pop_all());
        drop(state);
        let wake = |waiter: Waiter| match (waiter, &self.owner) {
            (waiter, Some(owner)) => waiter.wake(&owner.tree),
            (Waiter::Waker(waker), None) => call_out(|| waker.wake()),
            (Waiter::Process(_), None) => unreachable!("a promise with no owner has no tree"),
        };
        if let Some(first) = first {
            wake(first);
        }
        if let Some(others) = others {
            others.into_iter().for_each(wake);
        }
    }
}

/// Settles the promise with an error. Returns whether this was the first settlement.
fn reject(cell: &OnceHeader<Shared>, reason: Reason) -> bool {
    let mut state = cell.header().state.lock();
    if !cell.close() {
        // The reason, which may be a user's error, is dropped after the lock.
        return false;
    }
    state.rest.get_or_insert_default().error = Some(PromiseError(Arc::new(reason)));
    cell.header().wake(state);
    true
}

/// Leaves the promise unfulfilled if its owner has ended, and it has not been settled.
#[inline]
fn check_owner(cell: &OnceHeader<Shared>) {
    if let Some(scope) = cell.header().owner.as_ref().and_then(|it| it.ended()) {
        reject(cell, Reason::Revoked(scope.clone()));
    }
}

/// Like [`reject`], unless the end of the owner has come first.
fn fail(cell: &OnceHeader<Shared>, reason: Reason) -> bool {
    check_owner(cell);
    reject(cell, reason)
}

impl Revoke for Revoker {
    fn revoke(&self, _: &Label) {
        check_owner(&self.cell);
    }
}

impl<T> Settle<T> {
    /// Gives the promise its value. Returns whether this was the first settlement.
    #[inline]
    pub fn settle(&self, value: T) -> bool {
        let cell = self.0.get();
        check_owner(cell);
        let Ok(has_waiters) = self.0.write(value) else {
            return false;
        };
        if has_waiters {
            cell.header().wake(cell.header().state.lock());
        }
        true
    }

    /// Fails the promise with an error. Returns whether this was the first settlement.
    pub fn fail(&self, error: impl Into<BoxError>) -> bool {
        fail(self.0.get(), Reason::Failed(error.into()))
    }
}

/// A handle that can fail a promise without naming the value's type, which may borrow.
pub(crate) struct Rejecter(OnceHeader<Shared>);

impl Rejecter {
    pub(crate) fn of<T>(promise: &Promise<T>) -> Self {
        Self(promise.cell.get().clone())
    }

    /// Returns whether this was the first settlement.
    pub(crate) fn fail(&self, error: impl Into<BoxError>) -> bool {
        fail(&self.0, Reason::Failed(error.into()))
    }
}

impl<T> Drop for Settle<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.0.get().is_claimed() {
            fail(self.0.get(), Reason::Dropped);
        }
    }
}

impl<T> Future for Promise<T> {
    type Output = Result<T, PromiseError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { cell, registration } = self.get_mut();
        budgeted(context, || {
            loop {
                if let Some(value) = cell.read() {
                    // The settlement takes every waiter.
                    registration.place = None;
                    return Poll::Ready(value.ok_or_else(|| PromiseError(Arc::new(Reason::Taken))));
                }
                ready!(registration.poll(cell.get(), context))?;
            }
        })
    }
}

impl Registration {
    /// Registers the waiter, unless the promise has failed or has its value by now.
    fn poll(
        &mut self,
        cell: &OnceHeader<Shared>,
        context: &Context<'_>,
    ) -> Poll<Result<(), PromiseError>> {
        let shared = cell.header();
        let waiter = match &shared.owner {
            Some(owner) => Waiter::new(context, &owner.tree),
            None => Waiter::outside(context),
        };
        if let Some(owner) = &shared.owner
            && self.revoker.is_none()
            && !(matches!(waiter, Waiter::Process(_)) && owner.is_current())
        {
            let cell = cell.clone();
            self.revoker = Some(owner.clone().register(|_entry| Revoker { cell, _entry }));
        }
        check_owner(cell);

        let mut state = shared.state.lock();
        if let Some(error) = state.rest.as_ref().and_then(|rest| rest.error.clone()) {
            self.place = None;
            return Poll::Ready(Err(error));
        }
        if !cell.watch() {
            return Poll::Ready(Ok(()));
        }
        let is_alone = state.first.is_none()
            && state
                .rest
                .as_ref()
                .is_none_or(|rest| rest.others.is_empty());
        let new = if is_alone {
            Place::First
        } else {
            Place::Other(None)
        };
        let previous = match self.place.get_or_insert(new) {
            Place::First => state.first.replace(waiter),
            Place::Other(position) => {
                state
                    .rest
                    .get_or_insert_default()
                    .others
                    .wait(position, waiter, ())
            }
        };
        drop((state, previous));
        Poll::Pending
    }
}

impl Place {
    /// Takes the waiter off the list, if the settlement has not.
    fn leave(self, shared: &Shared) {
        let mut state = shared.state.lock();
        let waiter = match self {
            Self::First => state.first.take(),
            Self::Other(mut position) => state
                .rest
                .as_mut()
                .and_then(|rest| rest.others.leave(&mut position)),
        };
        drop((state, waiter));
    }
}

impl<T: Clone> Clone for Promise<T> {
    fn clone(&self) -> Self {
        Self {
            cell: self.cell.clone(),
            registration: Registration::default(),
        }
    }
}

impl<T> Drop for Promise<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(place) = self.registration.place.take() {
            place.leave(self.cell.get().header());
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
pub struct PromiseError(Arc<Reason>);

enum Reason {
    Failed(BoxError),
    Dropped,
    Revoked(Label),
    Taken,
}

impl PromiseError {
    /// Whether the promise was never settled: its `Settle` was dropped, or its scope converged.
    pub fn is_unfulfilled(&self) -> bool {
        matches!(*self.0, Reason::Dropped | Reason::Revoked(_))
    }

    /// Returns the first `E` among the error given to [`Settle::fail`] and its chain of sources.
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |&error| error.source())
            .find_map(|error| error.downcast_ref())
    }
}

impl fmt::Display for PromiseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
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
        match &*self.0 {
            Reason::Failed(error) => Some(&**error),
            _ => None,
        }
    }
}
