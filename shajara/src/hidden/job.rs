//! Makes routines of frames, and jobs of work.
//!
//! The closure that some of these take is never called: `kind` says what it is for.

use shajara_runtime::hidden::{Cx, Emitter, Frame, Job, Kind, Naming, Site, Work, abandonable};
use shajara_runtime::{Flow, Routine};

use super::Ret;

/// Brings a token, an item and the marks of its tails into a frame. It is not `Copy`, so that even a frame that borrows
/// everything else takes it by value.
pub struct Carrier<'env, O, K, I, T>(pub Cx<'env>, pub Ret<O, K>, pub I, pub T);

/// The value of a `#[routine]` function.
#[inline]
pub fn routine<F, K>(_: Ret<F::Output, K>, site: &'static Site, body: F) -> Frame<F, K>
where
    F: Future,
    K: Kind<F::Output>,
{
    Frame::<_, K>::new(site, body)
}

/// The value of `work!`. Were its type not opaque, proofs of `Send` would be "not general enough".
#[inline]
pub fn work<O, F, K>(
    _: Ret<O, K>,
    site: &'static Site,
    body: F,
    _: impl FnOnce(Ret<O, K>),
) -> impl Routine<Output = O>
where
    F: Future<Output = O>,
    K: Kind<O>,
{
    Frame::<_, K>::new(site, body)
}

/// The emitters of a new flow: one for the flow itself, and one for its frame.
#[inline]
pub fn emitters<T>() -> (Emitter<T>, Emitter<T>) {
    let emitter = Emitter::default();
    (emitter.clone(), emitter)
}

/// The value of `map!`, which is opaque for the same reason as that of `work!`.
#[inline]
pub fn opaque_flow<T>(flow: impl Flow<Item = T>) -> impl Flow<Item = T> {
    flow
}

/// The job of a routine or a future.
#[inline]
pub fn job<M, X, K>(
    name: impl Naming,
    site: &'static Site,
    work: X,
    _: impl FnOnce(Ret<X::Gives, K>),
) -> Job<X::Entry, K::Value>
where
    X: Work<M>,
    K: Kind<X::Gives>,
{
    Job::new(work, name, site, K::default())
}

/// The job of closure work.
#[inline]
pub fn entry<O, F, K>(
    _: Ret<O, K>,
    name: impl Naming,
    site: &'static Site,
    frame_site: &'static Site,
    body: F,
    _: impl FnOnce(Ret<O, K>),
) -> Job<Frame<F, K>, K::Value>
where
    F: Future<Output = O>,
    K: Kind<O>,
{
    let work = Frame::<_, K>::new(frame_site, body);
    Job::new(work, name, site, K::default())
}

/// The job of `blocking!(abandon, ..)`, which needs the kind to report a failure that comes late.
#[inline]
pub fn abandoned_job<O: super::HasPool + Send + 'static, K: Kind<O>>(
    name: impl Naming,
    site: &'static Site,
    work: impl FnOnce() -> O + Send + 'static,
    _: impl FnOnce(Ret<O, K>),
) -> Job<impl Send, K::Value> {
    Job::new(abandonable(work, K::default()), name, site, K::default())
}

/// Gives the job of a `spawn!` at a routine's top level. rustc quotes the line of the bound.
#[inline]
pub fn owned<W, T>(job: Job<W, T>) -> Job<W, T>
where
    W: 'static, // To borrow, put the `spawn!` or `daemon!` in `branch!(|| { .. })`.
{
    job
}

/// Gives a limit or a capacity. With a bare `Some`, a wrong type would be blamed on that variant.
#[inline]
pub fn count(count: usize) -> Option<usize> {
    Some(count)
}
