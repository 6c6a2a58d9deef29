//! Tells `defer!(|exit| ..)` whether the value of its block is an `Err`, where that block is not
//! the routine's last.
//!
//! The macros write `block_value(Inferred::witness(&slot)).is_err(&slot)`. `probe` explains how a
//! tier is chosen.

use std::marker::PhantomData;

use super::probe::{Known, Reveals, Unknown, tiers};

/// The first tier.
pub fn block_value<X>(_: impl Reveals<X>) -> BlockValue<X> {
    BlockValue(PhantomData)
}

tiers!(BlockValue -> IsResult -> Anything);

impl BlockValue<Unknown> {
    pub fn is_err<V>(&self, _: &Option<V>) -> bool {
        false
    }
}

impl<T, E> IsResult<Known<Result<T, E>>> {
    pub fn is_err(&self, slot: &Option<Result<T, E>>) -> bool {
        matches!(slot, Some(Err(_)))
    }
}

impl<X> Anything<X> {
    pub fn is_err<V>(&self, _: &Option<V>) -> bool {
        false
    }
}
