//! Names a frame's output type, and guides its inference.
//!
//! Most of these functions stand under `if false`, for their types alone.

use std::marker::PhantomData;

use shajara_runtime::hidden::Kind;

/// Names the output `O` of a frame, and its kind `K`.
pub struct Ret<O, K>(pub Invariant<O, K>);

type Invariant<O, K> = PhantomData<fn(O, K) -> (O, K)>;

impl<O, K> Ret<O, K> {
    pub const NEW: Self = Self(PhantomData);
}

impl<O, K> Clone for Ret<O, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O, K> Copy for Ret<O, K> {}

/// An expression of the output's type.
pub fn never<O, K>(_: Ret<O, K>) -> O {
    unreachable!("called only under `if false`")
}

/// An expression of the slot's type.
pub fn type_of<T>(_: &Option<T>) -> T {
    unreachable!("called only under `if false`")
}

/// An expression of any type.
pub fn any_value<T>() -> T {
    unreachable!("called only under `if false`")
}

/// The type `!`, which stable Rust names only so.
pub type Never = <fn() -> ! as Returns>::Output;

/// Its negation is an expression of any type. Unlike a call, clippy lets that diverge.
pub struct Inferring<T>(PhantomData<T>);

impl<T> Inferring<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T> std::ops::Not for Inferring<T> {
    type Output = T;

    fn not(self) -> T {
        any_value()
    }
}

/// Names the type of the value. In a `match` beside `loop {}`, that type then falls back as the type
/// of any diverging expression does.
pub fn value_of<O, K: Kind<O>>(_: Ret<O, K>) -> Option<K::Value> {
    None
}

/// The value of a block that has a `defer!`.
pub fn taken<T>(slot: Option<T>) -> T {
    slot.expect("a block that neither returned nor jumped has left its value")
}

/// An expression of the type that a cleanup gives.
pub fn nothing<T: Nothing>() -> T {
    unreachable!("called only under `if false`")
}

#[diagnostic::on_unimplemented(
    message = "this cleanup gives `{Self}`, which would be dropped unseen",
    label = "cleanup must give `()`",
    note = "run a routine or a future with `.await`, and pass an error on with `?`",
    note = "only if it is a plain value, discard it with `defer!(_ = ..);`"
)]
pub trait Nothing {}

impl Nothing for () {}

// A cleanup that always panics or returns has the type `!`.
#[diagnostic::do_not_recommend]
impl Nothing for Never {}

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}
