//! `#[routine] async fn`: a routine that is also a future (rule 37).
//!
//! What it becomes depends on who takes it:
//!
//! | Taken by | It is | In |
//! |---|---|---|
//! | A primitive, or `run` | The entry of that work | [`IntoRoutine`] |
//! | `.await` in a frame | A child scope | `awaited` |
//! | Plain async code | A launch | `launched` |

mod awaited;
mod describe;
mod launched;
mod output;

use std::marker::{PhantomData, PhantomPinned};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use self::awaited::AwaitedRoutine;
use self::launched::LaunchedRoutine;
use self::output::{KeepsErr, Output};
use crate::base::label::Site;
use crate::error::ScopeError;
use crate::kernel::{IntoRoutine, IsRoutine, Job, Kind, Routine, Unnamed, Work};
use crate::ops::Operand;
use crate::sys::SendIfThreaded;

pub use self::describe::{ByDisplay, ByError, ByKind, Describe};

/// What a `#[routine] async fn` returns: a `Send` future for plain async code, and a routine for
/// `.await` in a routine, for every primitive, and for [`run`](crate::run) and [`launch`](crate::launch).
///
/// ```
/// # use shajara::prelude::*;
/// #[routine]
/// async fn quote(item: String) -> Result<usize> {
///     Ok(timeout!(2s, || item.len())?)
/// }
///
/// // Plain async code launches it, in a tree of its own.
/// assert_eq!(futures_lite::future::block_on(quote("tea".into())).unwrap(), 3);
/// // A routine runs it in its own tree.
/// assert_eq!(shajara::run(work!(|| Ok(quote("tea".into()).await? + 1))).unwrap(), 4);
/// ```
// `Work` and `Operand` are implemented for it both as a routine and as a future. rustc prefers the bound
// of an opaque type to any impl, so these bounds decide. `Routine` is left out, since its `boxed` would
// clash with `FutureExt`'s.
#[must_use = "a routine does nothing until `.await`, `spawn!` or another primitive starts it"]
pub trait AsyncRoutine:
    Future
    + SendIfThreaded
    + IntoRoutine<Returns = <Self as Future>::Output, Routine: SendIfThreaded + 'static>
    + Work<IsRoutine, Gives = <Self as Future>::Output, Entry: SendIfThreaded + 'static>
    + Operand<IsRoutine, Callee = AwaitedRoutine<<Self as Future>::Output>>
{
}

/// Turns a [`ScopeError`] into an output, if the output is a `Result` whose error converts from one.
type Conversion<O> = Option<fn(ScopeError) -> O>;

/// Makes the value of an async routine. `body` holds the arguments, and makes a routine whose output
/// is of kind `K`.
#[inline]
pub fn async_routine<F, O, K, D>(
    body: F,
    _: K,
    (convert, _): (Conversion<O>, D),
) -> AsyncCall<F, O, K, D> {
    AsyncCall {
        state: RoutineState::Unstarted(body),
        convert,
        kind: PhantomData,
        pinned: PhantomPinned,
    }
}

pin_project_lite::pin_project! {
    /// The one type that is an [`AsyncRoutine`].
    ///
    /// It holds only the arguments, so that a chain of async routines has a flat layout. It is not
    /// `Unpin`, so one that has been launched can no longer be moved into a primitive.
    pub struct AsyncCall<F, O, K, D> {
        state: RoutineState<F, O>,
        convert: Conversion<O>,
        kind: PhantomData<fn() -> (K, D)>,
        #[pin]
        pinned: PhantomPinned,
    }
}

enum RoutineState<F, O> {
    Unstarted(F),
    Launched(LaunchedRoutine<O>),
    Taken,
}

impl<F: FnOnce() -> R, R, O> RoutineState<F, O> {
    #[inline]
    fn take_routine(&mut self) -> R {
        match mem::replace(self, Self::Taken) {
            Self::Unstarted(body) => body(),
            _ => unreachable!("an async routine starts once"),
        }
    }
}

impl<F, O> RoutineState<F, O> {
    #[inline]
    fn launched(&mut self) -> &mut LaunchedRoutine<O> {
        match self {
            Self::Launched(launched) => launched,
            _ => unreachable!("an async routine starts once"),
        }
    }
}

#[inline]
fn job<R: Routine, K: Kind<R::Output>, D: Describe<R::Output>>(
    routine: R,
) -> Job<R, Output<R::Output>> {
    let site = routine.__definition().site;
    Job::new::<IsRoutine, _, _>(routine, Unnamed, site, KeepsErr::<K, D>::default())
}

impl<F, R, O, K, D> AsyncRoutine for AsyncCall<F, O, K, D>
where
    F: FnOnce() -> R + SendIfThreaded,
    R: Routine<Output = O> + SendIfThreaded + 'static,
    O: SendIfThreaded + 'static,
    K: Kind<O>,
    D: Describe<O>,
{
}

impl<F: FnOnce() -> R, R: Routine<Output = O>, O, K, D> IntoRoutine for AsyncCall<F, O, K, D> {
    type Returns = O;
    type Routine = R;

    #[inline]
    fn into_routine(mut self) -> R {
        self.state.take_routine()
    }
}

#[diagnostic::do_not_recommend]
impl<F, R, O, K, D> Operand<IsRoutine> for AsyncCall<F, O, K, D>
where
    F: FnOnce() -> R,
    R: Routine<Output = O> + SendIfThreaded + 'static,
    K: Kind<O>,
    D: Describe<O>,
{
    type Callee = AwaitedRoutine<O>;

    #[inline]
    fn into_callee(mut self, _: &'static Site) -> AwaitedRoutine<O> {
        let job = job::<R, K, D>(self.state.take_routine());
        AwaitedRoutine::new(job.erase(), self.convert)
    }
}

impl<F, R, O, K, D> Future for AsyncCall<F, O, K, D>
where
    F: FnOnce() -> R,
    R: Routine<Output = O> + SendIfThreaded + 'static,
    O: SendIfThreaded + 'static,
    K: Kind<O>,
    D: Describe<O>,
{
    type Output = O;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<O> {
        let this = self.project();
        if let RoutineState::Unstarted(_) = this.state {
            let routine = this.state.take_routine();
            let (site, job) = (routine.__definition().site, job::<R, K, D>(routine));
            *this.state = RoutineState::Launched(LaunchedRoutine::EMPTY);
            this.state.launched().start(job.erase(), site);
        }
        this.state.launched().poll(*this.convert, context)
    }
}
