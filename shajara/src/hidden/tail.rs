//! Runs the routine or future that closure work ends with.
//!
//! The macros give each such expression a [`Tail`], and write
//! `tail(Inferred::witness(&type_named(&value))).sort(mark)`, which is never run. That fixes what
//! sort of tail it is. `probe` explains how a tier is chosen.

use std::marker::PhantomData;
use std::ops::Not;
use std::pin::Pin;
use std::task::{Context, Poll};

use shajara_runtime::IntoRoutine;
use shajara_runtime::hidden::{CallSite, Callee, Cx, Site, Waiting, waiting};

use super::never_run::NotWork;
use super::probe::{Known, Reveals, Unknown, tiers};

/// Marks one expression that may give closure work its value. `S` is its `Sort`.
pub struct Tail<S>(PhantomData<fn(S) -> S>);

impl<S> Tail<S> {
    pub const NEW: Self = Self(PhantomData);
}

impl<S> Clone for Tail<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Tail<S> {}

pub fn type_named<V>(_: &V) -> PhantomData<V> {
    PhantomData
}

/// The first tier.
pub fn tail<X>(_: impl Reveals<X>) -> Uninferred<X> {
    Uninferred(PhantomData)
}

tiers!(Uninferred -> IsNotWork -> IsRoutine -> IsFuture -> Anything);

impl Uninferred<Unknown> {
    pub fn sort(&self, _: Tail<AsValue>) {}
}

impl<V: NotWork> IsNotWork<Known<V>> {
    pub fn sort(&self, _: Tail<AsValue>) {}
}

impl<V: IntoRoutine> IsRoutine<Known<V>> {
    pub fn sort(&self, _: Tail<AsRoutine>) {}
}

impl<V: IntoFuture> IsFuture<Known<V>> {
    pub fn sort(&self, _: Tail<AsFuture>) {}
}

impl<X> Anything<X> {
    pub fn sort(&self, _: Tail<AsValue>) {}
}

/// What is done with a tail of type `V`. Each sort implements one of the two conversions.
pub trait Sort<V> {
    type Callee: Callee;

    fn into_callee(_: V, _: &'static Site) -> Self::Callee {
        unreachable!("a plain value is not run")
    }

    fn into_value(_: V) -> <Self::Callee as Callee>::Gives {
        unreachable!("work gives its value only once it has run")
    }
}

/// What is known of a sort without the tail's type.
pub trait Runs {
    const IS_WORK: bool;
    const IS_ROUTINE: bool = false;
}

pub struct AsValue;

impl Runs for AsValue {
    const IS_WORK: bool = false;
}

impl<V> Sort<V> for AsValue {
    type Callee = NoWork<V>;

    #[inline]
    fn into_value(value: V) -> V {
        value
    }
}

pub struct AsRoutine;

impl Runs for AsRoutine {
    const IS_WORK: bool = true;
    const IS_ROUTINE: bool = true;
}

impl<V: IntoRoutine> Sort<V> for AsRoutine {
    type Callee = V::Routine;

    #[inline]
    fn into_callee(routine: V, _: &'static Site) -> V::Routine {
        routine.into_routine()
    }
}

pub struct AsFuture;

impl Runs for AsFuture {
    const IS_WORK: bool = true;
}

impl<V: IntoFuture> Sort<V> for AsFuture {
    type Callee = Waiting<V::IntoFuture>;

    #[inline]
    fn into_callee(future: V, site: &'static Site) -> Self::Callee {
        waiting(site, future.into_future())
    }
}

#[inline]
pub fn is_work<S: Runs>(_: Tail<S>) -> bool {
    S::IS_WORK
}

/// Its negation is the tail's callee. On older compilers, a call that gives a `NoWork` is linted as
/// the start of unreachable code, and an operator is not.
pub struct ToRun<S, V>(pub Tail<S>, pub &'static Site, pub V);

impl<S: Sort<V>, V> Not for ToRun<S, V> {
    type Output = S::Callee;

    #[inline]
    fn not(self) -> S::Callee {
        S::into_callee(self.2, self.1)
    }
}

#[inline]
pub fn into_value<S: Sort<V>, V>(_: Tail<S>, tail: V) -> <S::Callee as Callee>::Gives {
    S::into_value(tail)
}

/// The callee of a plain value. A call that returns an uninhabited type ends its path, so rustc drops the
/// `.await` that follows before it asks what is held across it. `|x| list.lock().unwrap().push(x)` stays `Send`.
pub struct NoWork<V>(pub Void, pub PhantomData<fn() -> V>);

pub enum Void {}

impl<V> Callee for NoWork<V> {
    type Gives = V;

    fn resume(self: Pin<&mut Self>, _: Cx<'_>, _: CallSite, _: &mut Context<'_>) -> Poll<V> {
        match self.0 {}
    }
}

/// The marks of all the tails of a closure, as nested pairs.
pub trait Tails {
    const HAS_ROUTINE: bool;
}

impl Tails for () {
    const HAS_ROUTINE: bool = false;
}

impl<S: Runs, Rest: Tails> Tails for (Tail<S>, Rest) {
    const HAS_ROUTINE: bool = S::IS_ROUTINE || Rest::HAS_ROUTINE;
}

/// Gives the site of a closure that can reach a `defer!` only if it ends in a routine (rule 9).
#[inline]
pub fn pick_site<T: Tails>(
    _: T,
    may_defer: &'static Site,
    otherwise: &'static Site,
) -> &'static Site {
    if T::HAS_ROUTINE { may_defer } else { otherwise }
}
