//! What a primitive accepts as work, and the names that work can have.

use std::sync::Arc;

use super::{IntoRoutine, Routine};
use crate::base::label::{Name, Site};

/// A routine or a future. `M` tells which, so that the two implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not work",
    label = "expected a routine, a future, or closure work written in place",
    note = "to run plain code, write `|| ..` here; to pass closure work around, use `work!(|| ..)`",
    note = "a flow is read with `consume!(flow, |items| ..)`"
)]
pub trait Work<M> {
    /// What the work returns.
    type Gives;
    /// The work as the tree runs it.
    type Entry: Routine<Output = Self::Gives>;
    /// The name that the work brings.
    type Title: Title;

    /// Converts the work. The result is always `Some`, so that `Task::new` can move the frame out
    /// in place.
    fn into_entry(self) -> Option<Self::Entry>;

    /// Returns its name.
    fn title(entry: &Self::Entry) -> Self::Title;
}

/// Marks [`Work`] that is a routine.
pub struct IsRoutine;

impl<R: IntoRoutine> Work<IsRoutine> for R {
    type Gives = R::Returns;
    type Entry = R::Routine;
    type Title = &'static Site;

    #[inline]
    fn into_entry(self) -> Option<R::Routine> {
        Some(self.into_routine())
    }

    #[inline]
    fn title(entry: &R::Routine) -> &'static Site {
        entry.__definition().site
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

    /// Whether it names a frame that may reach a `defer!`.
    #[inline]
    fn may_defer(&self) -> bool {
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
    fn may_defer(&self) -> bool {
        self.may_defer
    }
}

/// The first name, or else the second.
impl<A: Title, B: Title> Title for (A, B) {
    #[inline]
    fn name(&self) -> Option<Name> {
        self.0.name().or_else(|| self.1.name())
    }

    #[inline]
    fn may_defer(&self) -> bool {
        self.0.may_defer() || self.1.may_defer()
    }
}
