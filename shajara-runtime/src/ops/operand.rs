//! `.await` in a frame: turns its operand, a routine or a future, into what the frame polls.

use crate::base::label::Site;
use crate::kernel::{Callee, IsFuture, IsRoutine, Routine, Waiting, mark};

/// What a frame can await. `M` tells a routine from a future, so that the implementations do not overlap.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be awaited",
    label = "this is neither a future nor a routine",
    note = "if it is a flow, read it with `consume!(flow, |items| ..)` or `each!(flow, |item| ..)`",
    note = "if it is a plain value, such as what a primitive gives, remove the `.await`"
)]
pub trait Operand<M> {
    /// What the frame holds and polls meanwhile.
    type Callee: Callee;

    /// Converts the operand of the `.await` at `site`.
    fn into_callee(self, site: &'static Site) -> Self::Callee;
}

impl<F: IntoFuture> Operand<IsFuture> for F {
    type Callee = Waiting<F::IntoFuture>;

    #[inline]
    fn into_callee(self, site: &'static Site) -> Self::Callee {
        waiting(site, self.into_future())
    }
}

impl<R: Routine> Operand<IsRoutine> for R {
    type Callee = R;

    #[inline]
    fn into_callee(self, _: &'static Site) -> R {
        self
    }
}

/// Makes the wait of a primitive or an `.await`, and notes `site` for snapshots.
#[inline]
pub fn waiting<F: Future>(site: &'static Site, future: F) -> Waiting<F> {
    mark(site);
    Waiting::new(future)
}
