//! What a primitive accepts as work, and the names that work can have.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::{Definition, Plain, Routine, Sealed};
use crate::base::label::{Label, Name, Site};
use crate::kernel::raw::Cx;

/// A routine or a future. `M` tells which, so that the two implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not work",
    label = "expected a routine, a future, or closure work written in place",
    note = "to run plain code, write `|| ..` here; to pass closure work around, use `work!(|| ..)`",
    note = "a flow is read with `consume!(flow, |items| ..)`"
)]
pub trait Work<M> {
    /// What the work returns.
    type Output;
    /// The work as the tree runs it.
    type Routine: Routine<Output = Self::Output>;
    /// The name that the work brings.
    type Title: Title;

    /// Returns that name.
    fn title(&self) -> Self::Title;

    /// Converts the work. The result is always `Some`, so that `Task::new` can move the frame out
    /// in place.
    fn into_routine(self) -> Option<Self::Routine>;
}

/// Marks [`Work`] that is a routine.
pub struct IsRoutine;

impl<R: Routine> Work<IsRoutine> for R {
    type Output = R::Output;
    type Routine = R;
    type Title = &'static Site;

    #[inline]
    fn title(&self) -> &'static Site {
        self.__definition().site
    }

    #[inline]
    fn into_routine(self) -> Option<R> {
        Some(self)
    }
}

/// Marks [`Work`] that is a future.
pub struct IsFuture;

impl<F: IntoFuture> Work<IsFuture> for F {
    type Output = F::Output;
    type Routine = Awaited<F::IntoFuture>;
    type Title = Unnamed;

    #[inline]
    fn title(&self) -> Unnamed {
        Unnamed
    }

    #[inline]
    fn into_routine(self) -> Option<Self::Routine> {
        let future = self.into_future();
        Some(Awaited { future })
    }
}

pin_project_lite::pin_project! {
    /// The routine that awaits a future.
    pub struct Awaited<F> {
        #[pin]
        future: F,
    }
}

impl<F> Sealed for Awaited<F> {}

impl<F: Future> Routine for Awaited<F> {
    type Output = F::Output;

    #[inline]
    fn __resume(self: Pin<&mut Self>, _: Cx<'_>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(context)
    }

    #[inline]
    fn __definition(&self) -> Definition<F::Output> {
        Definition::new::<Plain>(Label::OUTSIDE.site)
    }

    #[inline]
    fn __pinned_definition(self: Pin<&mut Self>) -> Definition<F::Output> {
        Definition::new::<Plain>(Label::OUTSIDE.site)
    }
}

/// What may be written before work, to name it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot name a scope or a process",
    label = "expected a `&'static str` or a `String`"
)]
pub trait Naming {
    /// The name as a process stores it.
    type Title: Title;

    /// Converts it.
    fn into_title(self) -> Self::Title;
}

/// No name was written.
pub struct Unnamed;

impl Naming for Unnamed {
    type Title = Self;

    #[inline]
    fn into_title(self) -> Self {
        self
    }
}

impl Naming for &'static str {
    type Title = Self;

    #[inline]
    fn into_title(self) -> Self {
        self
    }
}

/// A primitive's scope is named after its site, which for a `flow!` holds no name.
#[diagnostic::do_not_recommend]
impl Naming for &'static Site {
    type Title = Self;

    #[inline]
    fn into_title(self) -> Self {
        self
    }
}

impl Naming for String {
    type Title = Arc<str>;

    fn into_title(self) -> Arc<str> {
        self.into()
    }
}

#[diagnostic::do_not_recommend]
impl Naming for Option<Name> {
    type Title = Self;

    fn into_title(self) -> Self {
        self
    }
}

/// A name as it is stored beside a frame, where the lack of one takes no room.
pub trait Title: Send + Sync + 'static {
    /// The name, if there is one.
    fn name(&self) -> Option<Name>;

    /// Whether it names a frame that has opening `defer!`s.
    #[inline]
    fn has_opening_defers(&self) -> bool {
        false
    }
}

impl Title for Unnamed {
    #[inline]
    fn name(&self) -> Option<Name> {
        None
    }
}

impl Title for &'static str {
    #[inline]
    fn name(&self) -> Option<Name> {
        Some(Name::Static(self))
    }
}

impl Title for Option<Name> {
    fn name(&self) -> Option<Name> {
        self.clone()
    }
}

impl Title for Arc<str> {
    fn name(&self) -> Option<Name> {
        Some(Name::Shared(self.clone()))
    }
}

/// The site of a routine's definition holds its function's name. That of a closure holds none.
impl Title for &'static Site {
    #[inline]
    fn name(&self) -> Option<Name> {
        (!self.what.is_empty()).then_some(Name::Static(self.what))
    }

    #[inline]
    fn has_opening_defers(&self) -> bool {
        self.opening_defers
    }
}

/// The first name, or else the second.
impl<A: Title, B: Title> Title for (A, B) {
    #[inline]
    fn name(&self) -> Option<Name> {
        self.0.name().or_else(|| self.1.name())
    }

    #[inline]
    fn has_opening_defers(&self) -> bool {
        self.0.has_opening_defers() || self.1.has_opening_defers()
    }
}
