//! Lets a check inspect the type of a work's value without affecting its inference.
//!
//! A check is a method call on a chain of tiers, as in `kind`. If the value's type `V` is not
//! inferred yet, rustc takes the first tier that might fit, and holds `V` to it from then on. So
//! the tiers are asked about a stand-in `X`, which the result of [`Inferred::witness`] determines
//! through `Reveals<X>`:
//!
//! - If `V` is inferred, that result is an `impl Reveals<Known<V>>`, and rustc prefers the bound of
//!   an opaque type to a blanket implementation. So `X` is `Known<V>`.
//! - If not, `X` is still open, and the first tier makes it `Unknown`. Every type allows that.
//!
//! A compiler without that preference would always give `Unknown`, and so refuse nothing.

use std::marker::PhantomData;

use shajara_runtime::hidden::{Job, Kind};

use super::Ret;

/// Stands for a type that is not inferred yet.
pub struct Unknown;

/// Stands for `V`, of which at least the outermost type is inferred.
pub struct Known<V>(PhantomData<V>);

/// rustc selects no `impl` for a type that it has not inferred, not even this one.
pub trait Inferred: Sized {
    fn witness<W: Gives<Value = Self>>(work: &W) -> impl Reveals<Known<Self>>;
}

impl<V> Inferred for V {
    fn witness<W: Gives<Value = V>>(_: &W) -> impl Reveals<Known<V>> {
        Known(PhantomData)
    }
}

/// Names the value of some work: what is left of its output once its `Result`, if any, is taken off.
pub trait Gives {
    type Value;
}

impl<O, K: Kind<O>> Gives for Ret<O, K> {
    type Value = K::Value;
}

impl<W, V> Gives for Job<W, V> {
    type Value = V;
}

impl<V> Gives for PhantomData<V> {
    type Value = V;
}

pub trait Reveals<X> {}

impl<W> Reveals<Unknown> for W {}
impl<V> Reveals<Known<V>> for Known<V> {}

/// A reference or a `Box`. The checks let these pass before they test any other trait, since the
/// result would depend on a target that may not be inferred yet.
pub trait Pointer {}

impl<T: ?Sized> Pointer for &T {}
impl<T: ?Sized> Pointer for &mut T {}
impl<T: ?Sized> Pointer for Box<T> {}

/// Declares tiers, each of which dereferences to the next.
macro_rules! tiers {
    ($from:ident $(-> $to:ident $(-> $rest:ident)*)?) => {
        pub struct $from<X>(std::marker::PhantomData<fn(X) -> X>);

        $(
            impl<X> std::ops::Deref for $from<X> {
                type Target = $to<X>;

                fn deref(&self) -> &$to<X> {
                    &$to(std::marker::PhantomData)
                }
            }

            tiers!($to $(-> $rest)*);
        )?
    };
}

pub(super) use tiers;
