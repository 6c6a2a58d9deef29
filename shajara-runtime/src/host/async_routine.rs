//! `#[routine] async fn`: a launch that gives its routine's own output (rule 37).

use std::error::Error;
use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::launch::Launch;
use super::request;
use crate::base::label::{Label, Name, Site};
use crate::base::sync::Arc;
use crate::error::{
    Account, Failure, Panicked, RawFailure, ScopeError, Trail, messages_of, report,
};
use crate::kernel::{Definition, Job, Kind, Routine, Unnamed, running, trail, unwind};
use crate::sys::SendIfThreaded;

/// Turns a [`ScopeError`] into an output, if the output is a `Result` whose error converts from one.
type Conversion<O> = Option<fn(ScopeError) -> O>;

/// Launches the body of an async routine, whose output is of kind `K`.
pub fn async_routine<R, K, D>(
    body: R,
    _: K,
    (convert, _): (Conversion<R::Output>, D),
) -> AsyncRoutine<R::Output, K>
where
    R: Routine<Output: SendIfThreaded + 'static> + SendIfThreaded + 'static,
    K: Kind<R::Output>,
    D: Describe<R::Output>,
{
    let site = body.__definition().site;
    let job = Job::new(body, Unnamed, site, KeepsErr::<K, D>::default());
    let launch = Some(Launch::new(job, Arc::default()));
    AsyncRoutine { launch, convert }
}

/// The future of [`async_routine`].
pub struct AsyncRoutine<O, K: Kind<O>> {
    /// `None` once the routine has been cancelled with no way to say so.
    launch: Option<Launch<Output<O, K>>>,
    convert: Conversion<O>,
}

impl<O, K: Kind<O>> Future for AsyncRoutine<O, K> {
    type Output = O;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<O> {
        let this = self.get_mut();
        let Some(launch) = &mut this.launch else {
            return Poll::Pending;
        };
        let (outcome, join) = ready!(launch.poll_outcome(context));
        let mut output = join.take();
        // `retry!` and `any!` must know of a failed cleanup, as they would if the routine were called.
        if (output.as_ref().is_some_and(|it| it.has_failed_cleanup)
            || outcome.as_ref().is_err_and(ScopeError::has_failed_cleanup))
            && running::is_process()
        {
            unwind::note_failed_cleanup();
        }
        let Err(error) = outcome else {
            let output = output.and_then(|mut output| output.value.take());
            return Poll::Ready(output.expect("a scope with no error has a value"));
        };
        let error = resume_any_panic(error);
        let own_err = output
            .as_mut()
            .and_then(|it| it.value.take_if(|value| K::is_err(value)));
        let was_canceled = launch.was_canceled();
        this.launch = None;
        match (own_err, this.convert) {
            (Some(own_err), _) => {
                report(error);
                Poll::Ready(own_err)
            }
            (None, Some(convert)) => Poll::Ready(convert(error)),
            (None, None) => give_no_output(error, was_canceled),
        }
    }
}

/// Resumes the first panic of the tree, if it had one. Any other failure is then reported.
fn resume_any_panic(error: ScopeError) -> ScopeError {
    if !error.is_panic() {
        return error;
    }
    let mut panics = error.failures().iter().filter(|failure| failure.is_panic());
    let Some(panic) = panics.find_map(Failure::find::<Panicked>).cloned() else {
        return error;
    };
    if error.failures().len() > 1 {
        report(error);
    }
    panic.resume()
}

/// Ends an async routine whose output cannot hold `error`.
fn give_no_output<O>(error: ScopeError, was_canceled: bool) -> Poll<O> {
    assert!(was_canceled || !error.has_failures(), "{error:?}");
    let message = format!("{error}, and its output cannot say so");
    report(error);
    // A process that is stopping drops this future, and so does a request that is abandoned. Anywhere
    // else, only unwinding ends the wait. That skips the panic hook, since nothing has gone wrong.
    if running::is_process() && running::is_stopping()
        || request::abandon()
        || cfg!(panic = "abort")
    {
        return Poll::Pending;
    }
    resume_unwind(Box::new(message))
}

/// A way to read the `Err` in an output of type `O`, for a recording.
pub trait Describe<O>: Copy + Default + Send + Sync + 'static {
    /// Returns the error's message, and those of its sources.
    fn messages(_: &O) -> Option<Vec<String>> {
        None
    }
}

/// Describes an `Error`, with its sources.
#[derive(Clone, Copy, Default)]
pub struct ByError;

impl<T, E: Error + 'static> Describe<Result<T, E>> for ByError {
    fn messages(output: &Result<T, E>) -> Option<Vec<String>> {
        let error = output.as_ref().err()?;
        Some(messages_of(error, error))
    }
}

/// Describes an error by its alternate form, in which anyhow's has its sources.
#[derive(Clone, Copy, Default)]
pub struct ByDisplay;

impl<T, E: Display> Describe<Result<T, E>> for ByDisplay {
    fn messages(output: &Result<T, E>) -> Option<Vec<String>> {
        Some(vec![format!("{:#}", output.as_ref().err()?)])
    }
}

/// Leaves the description to [`Kind::debug`].
#[derive(Clone, Copy, Default)]
pub struct ByKind;

impl<O> Describe<O> for ByKind {}

/// The kind of an async routine's entry. Its `Err` stops its scope, and yet is its value.
#[derive(Clone, Copy, Default)]
struct KeepsErr<K, D>(K, D);

impl<O, K: Kind<O>, D: Describe<O>> Kind<O> for KeepsErr<K, D> {
    type Value = Output<O, K>;

    fn is_err(output: &O) -> bool {
        K::is_err(output)
    }

    fn check(output: O, last_resort: bool) -> Result<O, RawFailure> {
        K::check(output, last_resort)
    }

    fn split(output: O, routine: &Definition<O>) -> Result<Output<O, K>, RawFailure> {
        let (mut trail, mut has_failed_cleanup) = (None, false);
        if K::is_err(&output) {
            (trail, has_failed_cleanup) = (trail::take(), unwind::has_failed_cleanup());
            let messages = || D::messages(&output).or_else(|| Some(vec![K::debug(&output)?]));
            running::fail_with_value(|| {
                Account::of_value(|| messages().unwrap_or_default(), trail.clone())
            });
        }
        Ok(Output {
            value: Some(output),
            site: routine.site,
            trail,
            has_failed_cleanup,
            kind: PhantomData,
        })
    }
}

/// The output of an async routine. An `Err` that no caller takes is reported.
struct Output<O, K: Kind<O>> {
    value: Option<O>,
    site: &'static Site,
    trail: Option<Trail>,
    /// Whether the value is the `Err` of a `defer!`.
    has_failed_cleanup: bool,
    kind: PhantomData<K>,
}

impl<O, K: Kind<O>> Drop for Output<O, K> {
    fn drop(&mut self) {
        if let Some(Err(failure)) = self.value.take().map(|value| K::check(value, true)) {
            let (name, site) = (Some(Name::Static(self.site.what)), self.site);
            report(ScopeError::of(
                Label { name, site },
                failure.on(self.trail.take()),
            ));
        }
    }
}
