//! What a subtree may be given to govern it: a grace period and a scheduler (rule 14).

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::base::id::ProcessId;
use crate::base::label::Label;

/// Rules for a subtree, given to `autonomy!` or to [`Runtime::policy`](crate::Runtime::policy).
///
/// What a policy leaves unset, the subtree takes from the policy above it.
///
/// ```
/// use shajara::{GraceExpired, Policy, Runtime, prelude::*};
///
/// let runtime = Runtime::new().policy(Policy::new().grace(std::time::Duration::from_secs(5)));
/// let outcome = runtime.virtual_clock().run(work!(|| {
///     defer!(sleep!(60min));
/// }));
/// assert!(outcome.unwrap_err().find::<GraceExpired>().is_some());
/// ```
#[derive(Default)]
#[must_use]
pub struct Policy {
    pub(crate) grace: Option<Duration>,
    pub(crate) scheduler: Option<Box<dyn Scheduler>>,
}

impl Policy {
    /// A policy that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Bounds cleanup, which otherwise has no deadline.
    ///
    /// A scope of the subtree that is still open `grace` after it began to close is dropped by
    /// force, innermost first: destructors run, but no more of any `defer!`. The scope fails with
    /// [`GraceExpired`](crate::GraceExpired), which names what was stuck. A frame that a thread
    /// still borrows is waited for even then.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = Some(grace);
        self
    }

    /// Has `scheduler` choose which of the subtree's ready processes runs next.
    ///
    /// It governs this thread's part of the subtree, down to any scope with a scheduler of its own.
    pub fn scheduler(mut self, scheduler: impl Scheduler) -> Self {
        self.scheduler = Some(Box::new(scheduler));
        self
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("grace", &self.grace)
            .field("scheduler", &self.scheduler.is_some())
            .finish()
    }
}

/// Chooses the order in which a subtree's ready processes run.
///
/// The subtree gets as many polls as it would without a scheduler, so it cannot starve the rest of
/// the tree. A child scope still runs like a function call, without being scheduled, and so does
/// the start of an item of `each!` or `any!`.
///
/// A scheduler that panics, loses a process, or gives one that it was not given, fails its scope.
/// The cleanup then runs in FIFO order.
///
/// ```
/// # use shajara::prelude::*;
/// use shajara::{Policy, Ready, Scheduler};
///
/// struct NewestFirst(Vec<Ready>);
///
/// impl Scheduler for NewestFirst {
///     fn push(&mut self, process: Ready) {
///         self.0.push(process);
///     }
///
///     fn pop(&mut self) -> Option<Ready> {
///         self.0.pop()
///     }
/// }
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let order = std::cell::RefCell::new(Vec::new());
/// autonomy!(Policy::new().scheduler(NewestFirst(Vec::new())), || {
///     spawn!(|| order.borrow_mut().push("old"));
///     spawn!(|| order.borrow_mut().push("new"));
/// })?;
/// assert_eq!(order.take(), ["new", "old"]);
/// # Ok(())
/// # })).unwrap();
/// ```
pub trait Scheduler: Send + 'static {
    /// Takes a process that has become ready.
    fn push(&mut self, process: Ready);

    /// Gives back the process to run now. It is called once for each `push`.
    fn pop(&mut self) -> Option<Ready>;
}

/// A ready process, in the hands of a [`Scheduler`].
pub struct Ready {
    pub(super) ticket: u64,
    pub(super) id: ProcessId,
    pub(super) process: Label,
    pub(super) scope: Label,
}

impl Ready {
    /// The process's id, as `here!()` gives it.
    pub fn id(&self) -> ProcessId {
        self.id
    }

    /// The process's name.
    pub fn name(&self) -> Cow<'_, str> {
        self.process.name()
    }

    /// The name of the process's scope.
    pub fn scope_name(&self) -> Cow<'_, str> {
        self.scope.name()
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} of scope {}", self.process, self.scope)
    }
}
