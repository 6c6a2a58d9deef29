//! What each `.await` in a frame passes through.

use shajara_runtime::hidden::{IsFuture, Site, mark};

/// Records where the process is about to wait, for snapshots.
#[inline]
pub fn wait<M, F: Awaitable<M>>(site: &'static Site, future: F) -> F::Future {
    mark(site);
    future.into_awaited()
}

/// `IntoFuture`, with a message that knows of routines.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be awaited",
    label = "this is not a future",
    note = "if it is a routine, write `call!(load(id))` in place of `load(id).await`",
    note = "for that, an `async {{ .. }}` block must become closure work, `|| {{ .. }}`, and a `join!` must become `all!`",
    note = "if it is a flow, read it with `consume!(flow, |items| ..)` or `each!(flow, |item| ..)`",
    note = "if it is a plain value, such as what a primitive gives, remove the `.await`"
)]
pub trait Awaitable<M> {
    type Future: Future;

    fn into_awaited(self) -> Self::Future;
}

impl<F: IntoFuture> Awaitable<IsFuture> for F {
    type Future = F::IntoFuture;

    #[inline]
    fn into_awaited(self) -> Self::Future {
        self.into_future()
    }
}

// No type has this impl. Were the one above the only candidate, rustc would report its bound in
// place of the message.
impl<F: Unimplemented> Awaitable<()> for F {
    type Future = F;

    fn into_awaited(self) -> F {
        self
    }
}

pub trait Unimplemented: Future {}
