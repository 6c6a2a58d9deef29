//! Picks the kind of a frame or of work from its output type, and refuses work whose error
//! cannot be reported (rule 27).
//!
//! A `Ret` dereferences to a chain of tiers, each for some output types. A method call on it
//! reaches the first tier that fits and has the method, and that tier's signature fixes the kind.
//! None of these methods is ever run.
//!
//! | Method | Is called for | Refuses |
//! |---|---|---|
//! | `defined` | a `#[routine]` function | nothing |
//! | `borrowing` | one whose error type may borrow, and so cannot be boxed | nothing |
//! | `made` | `work!` | nothing |
//! | `used` | a routine or future as work | an error that cannot be reported |
//! | `closure` | closure work | the same |

use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use shajara_runtime::BoxError;
use shajara_runtime::hidden::{Chained, Concrete, Convertible, Debugged, Fallible, Opaque, Plain};

use super::Ret;

macro_rules! chain {
    ($from:ident<$($param:ident),*> $(-> $to:ident $(-> $rest:ident)*)?) => {$(
        pub struct $to<O>(PhantomData<fn(O) -> O>);

        chain!(@deref $from -> $to);
        chain!($to<O> $(-> $rest)*);
    )?};
    (@deref Ret -> $to:ident) => { chain!(@impl [O, K] Ret -> $to); };
    (@deref $from:ident -> $to:ident) => { chain!(@impl [O] $from -> $to); };
    (@impl [$($param:ident),*] $from:ident -> $to:ident) => {
        impl<$($param),*> Deref for $from<$($param),*> {
            type Target = $to<O>;

            fn deref(&self) -> &$to<O> {
                &$to(PhantomData)
            }
        }
    };
}

chain! {
    Ret<O, K> -> Boxed -> WithChain -> Typed -> Displayable -> Boxable -> Debuggable -> AnyResult -> Anything
}

/// Declares methods that pick the kind `$kind` for the output `$output`.
macro_rules! picks {
    ($kind:ident for $output:ty: $($method:ident)*) => {
        $(pub fn $method(&self, _: &Ret<$output, $kind>) {})*
    };
}

// Being first, this tier also makes `BoxError` the error type of a closure that names none.
impl<T> Boxed<Result<T, BoxError>> {
    picks!(Fallible for Result<T, BoxError>: defined made used closure);
}

// Boxing an `anyhow::Error` would hide the type of its root.
impl<T, E: AsRef<dyn Error + Send + Sync> + Send + Sync + 'static> WithChain<Result<T, E>> {
    picks!(Chained for Result<T, E>: defined made used closure);
}

impl<T, E: Error + Send + Sync + 'static> Typed<Result<T, E>> {
    picks!(Concrete for Result<T, E>: defined made used closure);
}

impl<T, E: Into<BoxError> + Display> Displayable<Result<T, E>> {
    picks!(Fallible for Result<T, E>: defined made used closure);
}

impl<T, E: Into<BoxError>> Boxable<Result<T, E>> {
    picks!(Convertible for Result<T, E>: defined made used closure);
}

impl<T, E: Debug> Debuggable<Result<T, E>> {
    picks!(Debugged for Result<T, E>: defined borrowing made);
}

impl<T, E> AnyResult<Result<T, E>> {
    picks!(Opaque for Result<T, E>: defined borrowing made);

    pub fn used(&self, _: &impl Reportable<E>) {}

    pub fn closure(&self, _: &impl Reportable<E>) {}
}

impl<O> Anything<O> {
    picks!(Plain for O: defined borrowing made used closure);
}

#[diagnostic::on_unimplemented(
    message = "this work fails with `{E}`, which a scope cannot report",
    label = "its error type must be `Into<BoxError>`",
    note = "use an error type that is `std::error::Error + Send + Sync + 'static`, such as `BoxError`",
    note = "or convert the error in closure work: `|| load(id).await.map_err(|error| error.to_string())`",
    note = "after a send, a `?` drops the value from the error: `|| {{ sender.send(value).await?; Ok(()) }}`"
)]
pub trait Reportable<E> {}
