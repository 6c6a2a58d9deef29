//! [`ScopeError`], which a scope returns to its caller in place of a value.
//!
//! It is a handle to a shared [`ErrorNode`], plus a list of failures that is built on first use.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::{fmt, io, ptr};

use super::errors::{Panicked, TimedOut};
use super::hook::report_set_aside;
use super::node::{ErrorNode, NodeItem, Notes, StopReason};
use super::panic::catch_drop;
use super::raw_failure::{FailureKind, Original, RawFailure};
use super::trace::{Failure, STEPS_SHOWN};
use crate::base::label::{Label, Text};

/// Why a scope gave no value: it failed, timed out or was cancelled.
///
/// It holds every failure of the scope's subtree, the cause first, each with its original error
/// and its trace. Passed up with `?`, bare or inside an error of yours, it merges with the
/// parent's instead of nesting.
///
/// `Display` is one line, with the cause. `Debug` is the whole report, so that is what `unwrap`
/// and a returning `main` print.
///
/// If it holds the failure of a cleanup, and is dropped before that failure has been displayed, listed
/// or found, the failure goes to the [report hook](crate::set_report_hook).
///
/// ```
/// # use shajara::prelude::*;
/// use std::num::ParseIntError;
///
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let error = branch!("parse", || "seven".parse::<u32>()).unwrap_err();
/// assert_eq!(error.to_string(), "scope `parse` failed: invalid digit found in string");
/// assert!(error.find::<ParseIntError>().is_some());
///
/// let error = timeout!(1s, || sleep!(60min)).unwrap_err();
/// assert!(error.is_timeout() && error.failures().is_empty());
/// # Ok(())
/// # })).unwrap();
/// ```
pub struct ScopeError(Box<Link>);

/// The first `source` of a `ScopeError`. A transparent wrapper hides the error that it wraps but
/// not that error's source, so merging searches a source chain for this type.
pub(super) struct Link {
    pub(super) node: Arc<ErrorNode>,
    failures: OnceLock<Vec<Failure>>,
}

impl ScopeError {
    /// Whether the scope was cancelled, and nothing in it failed.
    pub fn is_canceled(&self) -> bool {
        !self.has_failures()
            && matches!(
                self.node().reason,
                StopReason::Canceled { .. } | StopReason::Outlived
            )
    }

    /// Whether the scope's own timeout expired, and nothing in it failed.
    ///
    /// A child's timeout that was passed up is a failure. `find::<TimedOut>()` sees both.
    pub fn is_timeout(&self) -> bool {
        !self.has_failures() && matches!(self.node().reason, StopReason::TimedOut { .. })
    }

    /// Whether any of the failures is a panic.
    pub fn is_panic(&self) -> bool {
        self.node().has_panic
    }

    /// Every failure of the subtree, the cause first. Empty after a bare timeout or cancellation.
    pub fn failures(&self) -> &[Failure] {
        self.0.failures.get_or_init(|| {
            self.node().mark_all_read();
            Failure::list(self.node())
        })
    }

    /// The first `E` among the failures and their sources.
    ///
    /// It also finds [`TimedOut`](super::TimedOut) or [`Canceled`](super::Canceled) where that is
    /// what stopped a scope, and an error of yours that a `ScopeError` was passed up in.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let error = branch!(|| timeout!(1s, || sleep!(60min))).unwrap_err();
    /// assert!(!error.is_timeout());
    /// assert!(error.find::<shajara::TimedOut>().is_some());
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        let reason = |node: &ErrorNode| node.reason.error()?.downcast_ref();
        let mut items = self.node().walk();
        let found = items.find_map(|(_, item)| match &item.failure.0.kind {
            FailureKind::Own(error) => error.find().inspect(|_| _ = item.failure.mark_read()),
            FailureKind::Merged { node, wrapper } => {
                let wrapped = wrapper.as_ref().and_then(|wrapper| wrapper.find());
                wrapped.or_else(|| reason(node))
            }
        });
        found.or_else(|| reason(self.node()))
    }

    /// Takes out the cause if it is an `E`, or else the `E` that the cause was passed up in.
    ///
    /// The failures that this leaves behind go to the [report hook](crate::set_report_hook).
    ///
    /// # Errors
    ///
    /// Gives the error back if there is no such `E`. What an `anyhow::Error` holds cannot be moved
    /// out; [`find`](Self::find) reaches it.
    ///
    /// # Examples
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// use std::num::{IntErrorKind, ParseIntError};
    ///
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let error = branch!(|| "".parse::<u32>()).unwrap_err();
    /// let error = error.downcast::<std::io::Error>().unwrap_err();
    /// assert_eq!(*error.downcast::<ParseIntError>()?.kind(), IntErrorKind::Empty);
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    pub fn downcast<E: Error + Send + Sync + 'static>(self) -> Result<E, Self> {
        let node = self.node().clone().with_a_failure();
        let firsts = node
            .path_to_cause()
            .map(|on_path| &on_path.items[0].failure);
        let candidates = firsts.filter_map(|first| match &first.0.kind {
            FailureKind::Own(cause) => Some((true, first, cause)),
            FailureKind::Merged { wrapper, .. } => Some((false, first, wrapper.as_ref()?)),
        });
        let wanted = candidates.filter(|(.., error)| error.is::<E>());
        let Some((_, taken, error)) = wanted.min_by_key(|&(is_cause, ..)| !is_cause) else {
            return Err(self);
        };
        let (error, rest) = (error.clone(), self.without(taken));
        drop((self, node));
        match Arc::try_unwrap(error) {
            Ok(Original::Boxed(error) | Original::Advised(error, _)) => {
                report_set_aside(rest);
                Ok(*error.downcast().expect("its type was checked"))
            }
            Ok(Original::Chain(_)) => unreachable!("only a boxed error is wanted"),
            // Another owner, such as a clone of a promise, shares the error, so it cannot be moved
            // out. That owner still has every failure.
            Err(shared) => {
                let failure = RawFailure::of(FailureKind::Own(shared));
                let cause = Self::of(rest.node().scope.clone(), failure);
                Err(if rest.has_failures() {
                    cause.and(rest.into_raw())
                } else {
                    cause
                })
            }
        }
    }

    /// Returns a copy that lacks one failure. The copy answers for the others from now on.
    fn without(&self, taken: &RawFailure) -> Self {
        let rest = self.node().filter(|failure, _| !ptr::eq(failure, taken));
        // What a wrapper holds is still its own to report.
        let mut outside = vec![&**self.node()];
        while let Some(node) = outside.pop() {
            for NodeItem { failure, .. } in &node.items {
                match &failure.0.kind {
                    FailureKind::Own(_) => _ = failure.mark_read(),
                    FailureKind::Merged { .. } if ptr::eq(failure, taken) => {}
                    FailureKind::Merged { node, .. } => outside.push(node),
                }
            }
        }
        Self::from_node(rest)
    }

    /// Divides the error into its first panic, if it has one, and the other failures.
    pub(crate) fn split_panic(self) -> Result<(Panicked, Self), Self> {
        let first = self.raw_failures().find(|failure| failure.has_panic());
        match first.and_then(|failure| Some((failure.cause().find::<Panicked>()?, failure))) {
            Some((panic, failure)) => Ok((panic.clone(), self.without(failure))),
            None => Err(self),
        }
    }

    pub(crate) fn with_notes(
        scope: Label,
        reason: StopReason,
        items: Vec<NodeItem>,
        notes: Notes,
    ) -> Self {
        Self::from_node(ErrorNode::with_notes(scope, reason, items, notes))
    }

    pub(crate) fn notes(&self) -> &Notes {
        &self.node().notes
    }

    /// Drops the list of failures, which shares their errors.
    pub(super) fn without_cache(mut self) -> Self {
        self.0.failures.take();
        self
    }

    pub(crate) fn new(scope: Label, reason: StopReason, items: Vec<NodeItem>) -> Self {
        Self::from_node(ErrorNode::new(scope, reason, items))
    }

    /// Returns the error of a scope that was cancelled before it started.
    pub(crate) fn canceled(scope: Label) -> Self {
        let foreign_wait = false;
        Self::new(scope, StopReason::Canceled { foreign_wait }, Vec::new())
    }

    /// Returns the error of a scope that has one raw failure.
    pub(crate) fn of(scope: Label, failure: RawFailure) -> Self {
        let item = NodeItem::unattributed(failure);
        Self::new(scope, StopReason::Failed, vec![item])
    }

    pub(super) fn from_node(node: Arc<ErrorNode>) -> Self {
        let failures = OnceLock::new();
        Self(Box::new(Link { node, failures }))
    }

    /// Appends one more raw failure to this error.
    pub(crate) fn and(self, failure: RawFailure) -> Self {
        let scope = self.node().scope.clone();
        let reason = self.node().reason;
        let mut items = match Arc::try_unwrap(self.0.node) {
            Ok(mut node) => std::mem::take(&mut node.items),
            Err(shared) => vec![NodeItem::unattributed(RawFailure::merged(shared, None))],
        };
        items.push(NodeItem::unattributed(failure));
        Self::new(scope, reason, items)
    }

    /// Drops a value that this error has made useless, and appends the panic of that drop, if any.
    pub(crate) fn after_dropping(self, value: impl Sized) -> Self {
        match catch_drop(value) {
            Ok(()) => self,
            Err(panic) => self.and(panic.into_raw()),
        }
    }

    /// Returns a bare cancellation of the same scope.
    pub(crate) fn without_failures(&self) -> Self {
        Self::canceled(self.node().scope.clone())
    }

    /// Returns the cancellation of the same scope by the end of its run, or of the program.
    pub(crate) fn as_outlived(&self) -> Self {
        let mut notes = Notes::one("a launch is cancelled when its run has ended".to_owned());
        notes.add(self.notes());
        Self::with_notes(
            self.node().scope.clone(),
            StopReason::Outlived,
            Vec::new(),
            notes,
        )
    }

    /// Returns a second handle to the same failures, for a handler to borrow.
    pub(crate) fn share(&self) -> Self {
        Self::from_node(self.node().clone())
    }

    /// Converts the error to a raw failure of the parent scope. Runs no user code.
    pub(crate) fn into_raw(self) -> RawFailure {
        RawFailure::merged(self.0.node, None)
    }

    pub(crate) fn stopped_foreign_wait(&self) -> bool {
        self.node().reason == StopReason::Canceled { foreign_wait: true }
    }

    pub(crate) fn is_only_an_expiry(&self) -> bool {
        let node = self.node();
        node.count == 1 && node.items[0].failure.is_expiry()
    }

    pub(crate) fn has_failed_cleanup(&self) -> bool {
        self.node().has_failed_cleanup
    }

    pub(crate) fn has_failures(&self) -> bool {
        self.node().count > 0
    }

    pub(super) fn node(&self) -> &Arc<ErrorNode> {
        &self.0.node
    }
}

impl fmt::Display for ScopeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = self.node();
        if !self.is_displayed_for_description() {
            node.mark_cause_read();
        }
        write!(f, "scope {} ", node.scope)?;
        match (&node.cause, node.reason) {
            (Some(cause), _) => write!(f, "failed: {}", Text(&cause.to_string()))?,
            (None, StopReason::TimedOut { .. }) => write!(f, "timed out{}", node.reason.advice())?,
            (None, StopReason::Outlived) => {
                f.write_str("was cancelled, because its run has ended")?
            }
            (None, _) => f.write_str("was cancelled")?,
        }
        match node.count {
            0 | 1 => Ok(()),
            2 => f.write_str(" (and 1 more failure)"),
            count => write!(f, " (and {} more failures)", count - 1),
        }
    }
}

impl fmt::Debug for ScopeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_displayed_for_description() {
            return write!(f, "{self}");
        }
        self.write_report(f)?;
        let mut notes = self.notes().0.iter();
        notes.try_for_each(|note| write!(f, "\nnote: {}", Text(note)))
    }
}

impl ScopeError {
    fn write_report(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ErrorNode { scope, reason, .. } = &**self.node();
        if !self.has_failures() {
            return write!(f, "{self}\n    at {}", scope.site);
        }
        write!(f, "scope {scope} failed")?;
        if let StopReason::TimedOut { .. } = reason {
            write!(f, " after it timed out{}", reason.advice())?;
        }
        match self.failures() {
            [only] => write!(f, ": {only}"),
            all => (1..)
                .zip(all)
                .try_for_each(|(n, failure)| write!(f, "\n{n}. {failure}")),
        }
    }
}

impl Error for ScopeError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&*self.0)
    }
}

/// The kind is `TimedOut` for a timeout, that of the cause if the cause is an `io::Error`, and otherwise `Other`.
impl From<ScopeError> for io::Error {
    fn from(error: ScopeError) -> Self {
        let kind = match &error.node().cause {
            None if error.is_timeout() => io::ErrorKind::TimedOut,
            Some(cause) if cause.is::<TimedOut>() => io::ErrorKind::TimedOut,
            Some(cause) => cause.find().map_or(io::ErrorKind::Other, Self::kind),
            None => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = &self.node.scope;
        write!(f, "in scope {scope} at {}", scope.site)?;
        // The chain goes on at the cause, so the context that was added on its way up is shown here.
        let path = self.node.path_to_cause().take(STEPS_SHOWN);
        let mut wrappers = path.filter_map(|node| match &node.items.first()?.failure.0.kind {
            FailureKind::Merged { wrapper, .. } => {
                wrapper.as_ref().filter(|it| !it.is_transparent())
            }
            FailureKind::Own(_) => None,
        });
        wrappers.try_for_each(|wrapper| write!(f, ": {}", Text(&wrapper.to_string())))?;
        let mut notes = self.node.notes.0.iter();
        notes.try_for_each(|note| write!(f, " (note: {})", Text(note)))
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for Link {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.node.cause {
            Some(cause) => Some(cause.get()),
            None => self.node.reason.error(),
        }
    }
}
