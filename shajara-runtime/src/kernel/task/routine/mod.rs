//! Routines: the trait, its boxed forms, and the frames that implement it.

mod frame;
mod kind;
mod work;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::Cx;

pub use self::frame::Frame;
pub use self::kind::{Definition, Kind, Plain};
pub use self::work::{IsRoutine, Naming, Title, Unnamed, Work};

/// A lazy, resumable computation that only the runtime can drive.
///
/// A function marked `#[routine]` returns one, and so does `work!`. In another routine, `.await` it, or start it with
/// `spawn!`, `branch!` or another primitive. Run it from ordinary code with [`run`](crate::run) or
/// [`launch`](crate::launch).
///
/// A routine is not a future. Your code cannot poll it, so it cannot forget it or drop it halfway.
/// That is why its children may borrow, and why its cleanup always runs. The trait is sealed.
///
/// ```
/// # use shajara::prelude::*;
/// #[routine]
/// fn twice<R: Routine>(make: impl Fn() -> R) -> [R::Output; 2] {
///     [make().await, make().await]
/// }
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// assert_eq!(twice(|| work!(|| "tick")).await, ["tick", "tick"]);
/// # Ok(())
/// # })).unwrap();
/// ```
#[must_use = "a routine does nothing until `.await`, `spawn!` or another primitive starts it"]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a routine",
    label = "expected the result of calling a `#[routine]` function, or of `work!`",
    note = "`work!(|| future)` makes a routine of a future or of an async routine",
    note = "a flow is read with `consume!(flow, |items| ..)`"
)]
pub trait Routine: Sealed {
    /// What the routine returns.
    type Output;

    /// Erases the routine's type: for recursion through `.await`, a table of handlers, or a method
    /// of a `dyn` trait.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// #[routine(Send)]
    /// fn factorial(n: u64) -> u64 {
    ///     if n == 0 { 1 } else { n * factorial(n - 1).boxed().await }
    /// }
    ///
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let table = [factorial(5).boxed(), work!(|| 7).boxed()];
    /// assert_eq!(each!(table, |routine| routine)?, [120, 7]);
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    fn boxed<'a>(self) -> BoxRoutine<'a, Self::Output>
    where
        Self: Sized + Send + 'a,
    {
        BoxRoutine(Box::pin(self))
    }

    /// Like [`boxed`](Self::boxed), for a routine that need not be `Send`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let shared = std::rc::Rc::new(7);
    /// let routine: shajara::LocalBoxRoutine<u32> = work!(move || *shared).boxed_local();
    /// assert_eq!(routine.await, 7);
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    fn boxed_local<'a>(self) -> LocalBoxRoutine<'a, Self::Output>
    where
        Self: Sized + 'a,
    {
        LocalBoxRoutine(Box::pin(self))
    }

    #[doc(hidden)]
    fn __resume(self: Pin<&mut Self>, cx: Cx<'_>, context: &mut Context<'_>) -> Poll<Self::Output>;

    #[doc(hidden)]
    fn __definition(&self) -> Definition<Self::Output>;

    /// The same, once the routine has started. A suspended frame holds `&mut`s into itself, which a
    /// shared reference to it would invalidate.
    #[doc(hidden)]
    fn __pinned_definition(self: Pin<&mut Self>) -> Definition<Self::Output>;
}

pub trait Sealed {}

/// A [`Routine`], or what a `#[routine] async fn` returns.
///
/// Take this in place of `Routine` to accept both. An async routine that is run this way is the entry of
/// the process that runs it, as any routine is.
///
/// ```
/// # use shajara::prelude::*;
/// use shajara::IntoRoutine;
///
/// #[routine]
/// async fn answer() -> u32 {
///     42
/// }
///
/// #[routine]
/// fn logged<R: IntoRoutine>(work: R) -> R::Returns {
///     defer!(println!("done"));
///     work.into_routine().await
/// }
///
/// assert_eq!(shajara::run(work!(|| Ok(logged(answer()).await))).unwrap(), 42);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a routine",
    label = "expected the result of calling a `#[routine]` function, or of `work!`",
    note = "`work!(|| future)` makes a routine of a future",
    note = "a flow is read with `consume!(flow, |items| ..)`"
)]
pub trait IntoRoutine {
    /// What the routine returns.
    type Returns;
    /// The routine.
    type Routine: Routine<Output = Self::Returns>;

    /// Converts it. Nothing runs yet.
    fn into_routine(self) -> Self::Routine;
}

#[diagnostic::do_not_recommend]
impl<R: Routine> IntoRoutine for R {
    type Returns = R::Output;
    type Routine = R;

    #[inline]
    fn into_routine(self) -> R {
        self
    }
}

macro_rules! boxed_routine {
    ($(#[$doc:meta])* $name:ident $(+ $bound:ident)?) => {
        $(#[$doc])*
        #[must_use = "a routine does nothing until `.await`, `spawn!` or another primitive starts it"]
        pub struct $name<'a, T>(Pin<Box<dyn Routine<Output = T> $(+ $bound)? + 'a>>);

        impl<T> Sealed for $name<'_, T> {}

        #[diagnostic::do_not_recommend]
        impl<T> Routine for $name<'_, T> {
            type Output = T;

            #[inline]
            fn __resume(mut self: Pin<&mut Self>, cx: Cx<'_>, context: &mut Context<'_>) -> Poll<T> {
                self.0.as_mut().__resume(cx, context)
            }

            fn __definition(&self) -> Definition<T> {
                self.0.__definition()
            }

            fn __pinned_definition(mut self: Pin<&mut Self>) -> Definition<T> {
                self.0.as_mut().__pinned_definition()
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.__definition().site.what).finish()
            }
        }
    };
}

boxed_routine! {
    /// A `Send` routine of any type, made by [`Routine::boxed`]. It keeps the routine's name.
    BoxRoutine + Send
}

boxed_routine! {
    /// A routine of any type, made by [`Routine::boxed_local`]. It keeps the routine's name.
    LocalBoxRoutine
}
