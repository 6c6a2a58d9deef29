//! A frame: the state machine that rustc builds for a routine's body, as a [`Routine`].

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::kind::Kind;
use super::{Routine, Sealed};
use crate::base::label::Site;
use crate::error::RawFailure;
use crate::kernel::raw::Cx;
use crate::kernel::trail;

pin_project_lite::pin_project! {
    /// The routine that runs `F`, whose output is of kind `K`.
    pub struct Frame<F, K> {
        #[pin]
        body: F,
        site: &'static Site,
        kind: PhantomData<fn() -> K>,
    }
}

/// Makes a routine of a lowered body.
#[inline]
pub fn frame<F: Future, K: Kind<F::Output>>(_: K, site: &'static Site, body: F) -> Frame<F, K> {
    let kind = PhantomData;
    Frame { body, site, kind }
}

impl<F, K> Sealed for Frame<F, K> {}

impl<F: Future, K: Kind<F::Output>> Routine for Frame<F, K> {
    type Output = F::Output;

    #[inline]
    fn __resume(self: Pin<&mut Self>, _: Cx<'_>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let poll = this.body.poll(context);
        if matches!(&poll, Poll::Ready(output) if K::is_err(output)) {
            trail::leave_frame(this.site);
        }
        poll
    }

    #[inline]
    fn __site(&self) -> &'static Site {
        self.site
    }

    #[inline]
    fn __is_err(&self, output: &F::Output) -> bool {
        K::is_err(output)
    }

    #[inline]
    fn __check(&self, output: F::Output, last_resort: bool) -> Result<F::Output, RawFailure> {
        K::check(output, last_resort)
    }
}
