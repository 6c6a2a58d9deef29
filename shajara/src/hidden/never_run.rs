//! Refuses work whose value is a routine, a flow or a future, which nothing would run (rule 27).
//! One that ends closure work has been run by then (see `tail`), so this finds those inside an `Ok`.
//!
//! The macros write `value(Inferred::witness(&__ret)).runs(&())`, which is never run. `probe`
//! explains how a tier is chosen.

use std::marker::PhantomData;

use shajara_runtime::{
    CancelSignal, Flow, IntoRoutine, Process, Promise, Resource, ShutdownSignal, Timer,
};

use super::probe::{Known, Reveals, Unknown, tiers};

/// The first tier.
pub fn value<X>(_: impl Reveals<X>) -> Value<X> {
    Value(PhantomData)
}

tiers!(Value -> IsNotWork -> IsRoutine -> IsFlow -> IsFuture -> Anything);

impl Value<Unknown> {
    pub fn runs(&self, _: &()) {}
}

impl<V: NotWork> IsNotWork<Known<V>> {
    pub fn runs(&self, _: &()) {}
}

impl<V: IntoRoutine> IsRoutine<Known<V>> {
    pub fn runs(&self, _: &impl RunsItsRoutine) {}
}

impl<V: Flow> IsFlow<Known<V>> {
    pub fn runs(&self, _: &impl ReadsItsFlow) {}
}

impl<V: IntoFuture> IsFuture<Known<V>> {
    pub fn runs(&self, _: &impl RunsItsFuture) {}
}

impl<X> Anything<X> {
    pub fn runs(&self, _: &()) {}
}

/// A type that is a plain value even if it is a future.
pub trait NotWork {}

// For the reason that `probe::Pointer` gives.
impl<T: ?Sized> NotWork for &T {}
impl<T: ?Sized> NotWork for &mut T {}
impl<T: ?Sized> NotWork for Box<T> {}

// A handle only watches something, which goes on whether or not it is awaited.
impl<T> NotWork for Process<T> {}
impl<T> NotWork for Promise<T> {}
impl<T> NotWork for Resource<T> {}
impl NotWork for CancelSignal {}
impl NotWork for ShutdownSignal {}
impl NotWork for Timer {}
#[cfg(all(feature = "tokio", not(target_os = "unknown")))]
impl<T> NotWork for super::tokio::task::JoinHandle<T> {}
#[cfg(feature = "tokio")]
impl<T> NotWork for super::tokio::sync::oneshot::Receiver<T> {}

#[diagnostic::on_unimplemented(
    message = "this work gives a routine, which would never run",
    label = "nothing runs the routine that this gives",
    note = "await it in the work, as in `Ok(load(id).await?)`, or end the closure with it: `|| load(id)`",
    note = "to hand the routine out as a value, wrap it: `Some(routine)`"
)]
pub trait RunsItsRoutine {}

#[diagnostic::on_unimplemented(
    message = "this work gives a future, which would never run",
    label = "nothing awaits the future that this gives",
    note = "await it in the work, as in `Ok(fetch(url).await?)`, or end the closure with it: `|| fetch(url)`",
    note = "to hand the future out as a value, wrap it: `Some(future)`"
)]
pub trait RunsItsFuture {}

#[diagnostic::on_unimplemented(
    message = "this work gives a flow, which would never run",
    label = "nothing reads the flow that this gives",
    note = "read it in the work, with `consume!(flow, |items| ..)` or `each!(flow, |item| ..)`",
    note = "to hand the flow out as a value, wrap it: `Some(flow)`"
)]
pub trait ReadsItsFlow {}
