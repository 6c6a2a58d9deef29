//! A frame: the state machine that rustc builds for a routine's body, as a [`Routine`].

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::kind::{Definition, Kind};
use super::{Routine, Sealed};
use crate::base::label::Site;
use crate::kernel::task::Cx;

pin_project_lite::pin_project! {
    /// The routine that runs `F`, whose output is of kind `K`.
    pub struct Frame<F, K> {
        #[pin]
        body: F,
        site: &'static Site,
        kind: PhantomData<fn() -> K>,
    }
}

impl<F: Future, K: Kind<F::Output>> Frame<F, K> {
    /// Makes a routine of a lowered body.
    #[inline]
    pub fn new(site: &'static Site, body: F) -> Self {
        let kind = PhantomData;
        Self { body, site, kind }
    }
}

impl<F, K> Sealed for Frame<F, K> {}

impl<F: Future, K: Kind<F::Output>> Routine for Frame<F, K> {
    type Output = F::Output;

    #[inline]
    fn __resume(self: Pin<&mut Self>, _: Cx<'_>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.project().body.poll(context)
    }

    #[inline]
    fn __definition(&self) -> Definition<F::Output> {
        Definition::new::<K>(self.site)
    }

    #[inline]
    fn __pinned_definition(self: Pin<&mut Self>) -> Definition<F::Output> {
        Definition::new::<K>(self.project().site)
    }
}
