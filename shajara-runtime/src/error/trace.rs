//! The user's view of one failure: the error, and the trace of scopes that it passed through.
//!
//! A trace is a linked list from the innermost step outward, whose tail is shared between failures.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, iter, mem, ptr};

use super::errors::Panicked;
use super::node::ErrorNode;
use super::partial_trace::{Place, Stop};
use super::raw_failure::{FailureKind, Original, sources};
use crate::base::label::{Label, Text};

/// The most steps that a trace prints, so that a report's size does not grow with the tree's depth.
pub(super) const STEPS_SHOWN: usize = 64;

/// One error or panic from a subtree.
///
/// It displays as its message, its sources, and its trace, innermost first: the line where it
/// happened, each call that it left, and then its process and scopes, with the lines that started them.
///
/// ```text
/// connection refused
///     at src/net.rs:12 in `connect`
///     at src/page.rs:44 in `fetch`
///     in process `fetch` at src/page.rs:31
///     in scope `render_profile` at src/page.rs:30
///     in scope `render_page` at src/page.rs:24
/// ```
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let error = branch!("page", || branch!("avatar", || "x".parse::<u32>())).unwrap_err();
/// let cause = &error.failures()[0];
/// assert_eq!(cause.error().to_string(), "invalid digit found in string");
/// assert_eq!(cause.scope_path(), "page/avatar");
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct Failure {
    error: Arc<Original>,
    trace: Arc<TraceFrame>,
}

/// One step of a trace. Failures that passed through the same scopes share their outer frames.
struct TraceFrame {
    step: Step,
    outer: Option<Arc<TraceFrame>>,
}

enum Step {
    /// A line of a routine.
    At(Stop),
    Scope(Label),
    Process(Label),
    /// A user's error that adds its own message to the `ScopeError` inside it.
    Wrapper(Arc<Original>),
}

impl TraceFrame {
    fn inward(self: &Arc<Self>, step: Step) -> Arc<Self> {
        let outer = Some(self.clone());
        Arc::new(Self { step, outer })
    }
}

/// Frees a long trace in a loop (rule 28).
impl Drop for TraceFrame {
    fn drop(&mut self) {
        while let Some(mut outer) = self.outer.take().and_then(Arc::into_inner) {
            self.outer = outer.outer.take();
        }
    }
}

impl Failure {
    /// Lists the failures of `node`'s subtree.
    pub(super) fn list(node: &ErrorNode) -> Vec<Self> {
        let step = Step::Scope(node.scope.clone());
        let mut scopes = vec![Arc::new(TraceFrame { step, outer: None })];
        let mut failures = Vec::new();
        for (depth, item) in node.walk() {
            scopes.truncate(depth + 1);
            let mut trace = scopes[depth].clone();
            // An entry process has its scope's name and line, so one step stands for both.
            if let Some(process) = &item.process
                && !matches!(&trace.step, Step::Scope(scope) if is_entry(process, scope))
            {
                trace = trace.inward(Step::Process(process.clone()));
            }
            let stops = item.failure.0.trace.as_ref().map(|it| it.stops().clone());
            for mut stop in stops.into_iter().flatten().rev() {
                let left = mem::take(&mut stop.left);
                // Closure work that fails on its first line needs no step of its own.
                let is_repeat = matches!(&trace.step, Step::Scope(label) | Step::Process(label)
                    if stop.routine.is_empty() && (label.site.file, label.site.line) == (&stop.file, stop.line));
                if !is_repeat {
                    trace = trace.inward(Step::At(stop));
                }
                for place in left.into_iter().rev() {
                    trace = trace.inward(match place {
                        Place::Scope(scope) => Step::Scope(scope),
                        Place::Process(process) => Step::Process(process),
                    });
                }
            }
            match &item.failure.0.kind {
                FailureKind::Own(error) => {
                    let error = error.clone();
                    failures.push(Self { error, trace });
                }
                FailureKind::Merged { node, wrapper } => {
                    if let Some(wrapper) = wrapper.as_ref().filter(|it| !it.is_transparent()) {
                        trace = trace.inward(Step::Wrapper(wrapper.clone()));
                    }
                    scopes.push(trace.inward(Step::Scope(node.scope.clone())));
                }
            }
        }
        failures
    }

    /// The error as it was returned. For a panic it is a [`Panicked`].
    pub fn error(&self) -> &(dyn Error + Send + Sync + 'static) {
        self.error.get()
    }

    /// The error, or the first of its sources, that is an `E`.
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        self.error.find()
    }

    /// Whether this is a panic.
    pub fn is_panic(&self) -> bool {
        self.error.is::<Panicked>()
    }

    /// The file and line where the failure happened: those of the `?`, the `return Err` or the panic.
    ///
    /// If that is not known, as for a future's error, this is where the work was started. A panic's line is
    /// known once `#[shajara::main]` or `#[shajara::test]` has run, unless a later panic hook has replaced
    /// theirs.
    pub fn location(&self) -> (&str, u32) {
        let location = self.steps().find_map(|step| match step {
            Step::At(stop) => Some((&*stop.file, stop.line)),
            Step::Scope(label) | Step::Process(label) => Some((label.site.file, label.site.line)),
            Step::Wrapper(_) => None,
        });
        location.expect("every failure has a scope")
    }

    /// The names of the scopes that the failure came through, outermost first, joined by `/`.
    pub fn scope_path(&self) -> String {
        let names = self.steps().filter_map(|step| match step {
            Step::Scope(scope) => Some(scope.name()),
            _ => None,
        });
        let mut names: Vec<_> = names.collect();
        names.reverse();
        names.join("/")
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        iter::successors(Some(&*self.trace), |frame| frame.outer.as_deref())
            .map(|frame| &frame.step)
    }
}

pub(super) fn is_entry(process: &Label, scope: &Label) -> bool {
    // Labels with no names would each write out their site.
    let are_unnamed = process.name.is_none() && scope.name.is_none();
    ptr::eq(process.site, scope.site) && (are_unnamed || process.name() == scope.name())
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.error.to_string();
        // Later lines are indented, so that a message cannot pass for the next entry of a report.
        for (number, line) in message.lines().enumerate() {
            let start = if number == 0 { "" } else { "\n  " };
            write!(f, "{start}{}", Text(line))?;
        }
        for source in sources(self.error()).skip(1) {
            write!(f, "\n    caused by: {}", Text(&source.to_string()))?;
        }
        let mut steps = self.steps();
        for step in steps.by_ref().take(STEPS_SHOWN) {
            match step {
                Step::At(Stop {
                    file,
                    line,
                    routine: "",
                    ..
                }) => write!(f, "\n    at {file}:{line}")?,
                Step::At(Stop {
                    file,
                    line,
                    routine,
                    ..
                }) => write!(f, "\n    at {file}:{line} in `{}`", Text(routine))?,
                Step::Scope(label) if !label.is_users() => write!(f, "\n    in scope {label}")?,
                Step::Scope(label) => write!(f, "\n    in scope {label} at {}", label.site)?,
                Step::Process(label) => write!(f, "\n    in process {label} at {}", label.site)?,
                Step::Wrapper(wrapper) => {
                    write!(f, "\n    passed up as: {}", Text(&wrapper.to_string()))?
                }
            }
        }
        match steps.next() {
            Some(_) => f.write_str("\n    in further scopes"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
