//! An async routine that plain async code polls: a launch that gives the routine's own output.

use std::mem;
use std::panic::resume_unwind;
use std::task::{Context, Poll, ready};

use super::Conversion;
use super::output::{Output, error_of};
use crate::base::label::{Label, Site};
use crate::base::sync::Arc;
use crate::error::{PartialTrace, ScopeError, report};
use crate::host::launches::inherit::Inheritance;
use crate::host::launches::launch::Launch;
use crate::host::lifecycle::launched::Launched;
use crate::host::lifecycle::recording;
use crate::host::lifecycle::scope::request;
use crate::host::lifecycle::thin::{self, ThinLaunch, ThinMembership};
use crate::kernel::{Job, Join, Polled, TreeOptions, running, trace};
use crate::sys::SendIfThreaded;

pub(super) struct LaunchedRoutine<O>(LaunchForm<Output<O>>);

enum LaunchForm<T> {
    Thin(ThinLaunch, Join<T>),
    Shared(Launch<T>),
    /// Before its start, and after its end.
    Empty,
}

impl<T> LaunchForm<T> {
    fn of(launched: Arc<Launched>, join: &mut Join<T>) -> Self {
        Self::Shared(Launch::started(launched, mem::take(join)))
    }
}

impl<O: SendIfThreaded + 'static> LaunchedRoutine<O> {
    pub(super) const EMPTY: Self = Self(LaunchForm::Empty);

    /// Fills an empty one where it lies. Moving a new one into its place would stall the processor.
    #[inline]
    pub(super) fn start(&mut self, job: Job<(), Output<O>>, site: &'static Site) {
        if thin::may_poll() && thin::may_start(site) {
            if !request::is_present() {
                return self.start_thin(job, site, None, None);
            }
            if let Some(membership) = request::admit_thin(site) {
                return self.start_thin(job, site, request::options(), Some(membership));
            }
        }
        self.start_shared(job);
    }

    #[inline(always)]
    fn start_thin(
        &mut self,
        job: Job<(), Output<O>>,
        site: &'static Site,
        mut options: Option<Box<TreeOptions>>,
        membership: Option<ThinMembership>,
    ) {
        recording::place_thin(&mut options, membership.as_ref().and_then(|it| it.owner()));
        let (root, join) = job.into_thin_root(options);
        self.0 = LaunchForm::Thin(ThinLaunch::new(root, site, membership), join);
    }

    #[inline(never)]
    fn start_shared(&mut self, job: Job<(), Output<O>>) {
        let inherited = Inheritance::at_first_poll();
        self.0 = LaunchForm::Shared(Launch::new(job, Arc::default(), inherited));
    }

    #[inline]
    pub(super) fn poll(&mut self, convert: Conversion<O>, context: &mut Context<'_>) -> Poll<O> {
        if let LaunchForm::Thin(thin, join) = &mut self.0 {
            match thin.poll(context.waker()) {
                Polled::Waiting => return Poll::Pending,
                Polled::Ended => return Poll::Ready(value_of(join.take())),
                Polled::Promoted => self.0 = LaunchForm::of(thin.share(), join),
            }
        }
        self.poll_shared(convert, context)
    }

    #[inline(never)]
    fn poll_shared(&mut self, convert: Conversion<O>, context: &mut Context<'_>) -> Poll<O> {
        let LaunchForm::Shared(launch) = &mut self.0 else {
            return Poll::Pending;
        };
        let (outcome, join) = ready!(launch.poll_outcome(context));
        let (output, was_canceled) = (join.take(), launch.was_canceled());
        self.0 = LaunchForm::Empty;
        let Err(error) = outcome else {
            return Poll::Ready(value_of(output));
        };
        if error.has_failed_cleanup() {
            note_failed_cleanup();
        }
        let error = match error.split_panic() {
            Ok((panic, others)) => {
                if let Some(error) = output.and_then(Output::into_error) {
                    report(error);
                }
                report(others);
                panic.resume()
            }
            Err(error) => error,
        };
        match (output.filter(Output::is_err), convert) {
            (Some(own_err), _) => {
                let own_err = claim(own_err);
                report(error);
                Poll::Ready(own_err)
            }
            (None, Some(convert)) => Poll::Ready(convert(error)),
            (None, None) => give_no_output(error, was_canceled),
        }
    }
}

impl<O> Drop for LaunchedRoutine<O> {
    #[inline]
    fn drop(&mut self) {
        if let LaunchForm::Thin(thin, join) = &mut self.0
            && let Some(launched) = thin.cancel()
        {
            self.0 = LaunchForm::of(launched, join);
        }
        if let LaunchForm::Shared(launch) = &mut self.0 {
            launch.abandon(Output::into_error);
        }
    }
}

#[inline]
fn value_of<O>(output: Option<Output<O>>) -> O {
    claim(output.expect("a scope with no error has a value"))
}

/// Gives the value. Plain async code has no trace to carry the failures behind an `Err`, so those are reported.
#[inline]
fn claim<O>(output: Output<O>) -> O {
    match output {
        Output::Value(value) => value,
        Output::Err(mut returned) => {
            let (label, (value, trace)) = (returned.label(), returned.claim());
            report_behind(label, trace);
            value
        }
    }
}

#[cold]
fn report_behind(label: Label, trace: PartialTrace) {
    if trace.is_marked() {
        note_failed_cleanup();
        report(error_of(label, trace.take_behind()));
    }
}

/// `retry!` and `any!` must know of a failed cleanup, as they would if the routine were called.
fn note_failed_cleanup() {
    if running::is_process() {
        trace::note_failed_launch();
    }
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
