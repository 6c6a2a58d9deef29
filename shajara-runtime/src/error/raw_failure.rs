//! A failure before a scope has gathered it: a user's error, a panic, or a child's error node.
//!
//! An error that has a `ScopeError` in its source chain is merged and not nested (rule 18). A
//! merged node always holds at least one failure.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io, iter};

use super::BoxError;
use super::errors::{GraceExpired, Interrupted, Panicked};
use super::node::ErrorNode;
use super::partial_trace::PartialTrace;
use super::scope_error::{Link, ScopeError};
use super::unread::ReadMark;

type Dyn = dyn Error + 'static;

/// One error, or all the failures of a child scope.
#[derive(Clone)]
pub struct RawFailure(pub(super) Box<Contents>);

#[derive(Clone)]
pub(super) struct Contents {
    pub(super) kind: FailureKind,
    /// Whether the failure came from cleanup.
    pub(super) in_cleanup: bool,
    /// Whether the program has been shown this failure. It is kept only for failures of cleanup.
    pub(super) read: ReadMark,
    /// The routines that it left in the process that it failed.
    pub(super) trace: Option<PartialTrace>,
}

#[derive(Clone)]
pub(super) enum FailureKind {
    Own(Arc<Original>),
    Merged {
        node: Arc<ErrorNode>,
        /// The user's error that wrapped the `ScopeError`, such as an enum variant or added
        /// context.
        wrapper: Option<Arc<Original>>,
    },
}

impl RawFailure {
    pub(super) fn of(kind: FailureKind) -> Self {
        Self(Box::new(Contents {
            kind,
            in_cleanup: false,
            read: ReadMark::default(),
            trace: None,
        }))
    }

    /// Says where the failure happened, unless that is known already.
    pub(crate) fn on(mut self, trace: Option<PartialTrace>) -> Self {
        self.0.in_cleanup |= trace.as_ref().is_some_and(PartialTrace::is_of_cleanup);
        self.0.trace = self.0.trace.take().or(trace);
        self
    }

    /// Returns the failure's trace, which is blank if it had none.
    pub(crate) fn trace(&mut self) -> &PartialTrace {
        self.0.trace.get_or_insert_default()
    }

    /// Marks this as a failure of cleanup, which is reported even if another attempt succeeds.
    pub(crate) fn in_cleanup(mut self) -> Self {
        self.0.in_cleanup = true;
        self
    }

    pub(crate) fn has_failed_cleanup(&self) -> bool {
        self.0.in_cleanup
            || matches!(&self.0.kind, FailureKind::Merged { node, .. } if node.has_failed_cleanup)
    }

    /// Whether this is only the error of a cancelled blocking send or receive. Runs user code.
    pub(crate) fn is_interruption(&self) -> bool {
        matches!(&self.0.kind, FailureKind::Own(error) if error.find::<Interrupted>().is_some())
    }

    #[cold]
    pub(crate) fn error(error: impl Into<BoxError>) -> Self {
        Self::new(Original::Boxed(error.into()))
    }

    #[cold]
    pub(crate) fn chain(
        error: impl AsRef<dyn Error + Send + Sync> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Original::Chain(Box::new(error)))
    }

    /// Wraps `error`, or merges with the `ScopeError` in its source chain if there is one (rule
    /// 18).
    fn new(error: Original) -> Self {
        let link = sources(error.get()).find_map(Dyn::downcast_ref::<Link>);
        match link.map(|link| link.node.clone()) {
            Some(node) => {
                let wrapper = (!error.get().is::<ScopeError>()).then(|| Arc::new(error));
                Self::merged(node, wrapper)
            }
            None => Self::of(FailureKind::Own(Arc::new(error))),
        }
    }

    pub(super) fn merged(node: Arc<ErrorNode>, wrapper: Option<Arc<Original>>) -> Self {
        let node = node.with_a_failure();
        Self::of(FailureKind::Merged { node, wrapper })
    }

    pub(super) fn cause(&self) -> &Arc<Original> {
        match &self.0.kind {
            FailureKind::Own(error) => error,
            FailureKind::Merged { node, .. } => node.cause.as_ref().expect("a merge has a failure"),
        }
    }

    /// Returns the first failure alone.
    pub(crate) fn share_cause(&self) -> Self {
        Self::of(FailureKind::Own(self.cause().clone()))
    }

    pub(super) fn count(&self) -> usize {
        match &self.0.kind {
            FailureKind::Own(_) => 1,
            FailureKind::Merged { node, .. } => node.count,
        }
    }

    pub(crate) fn has_panic(&self) -> bool {
        match &self.0.kind {
            FailureKind::Own(error) => error.is::<Panicked>(),
            FailureKind::Merged { node, .. } => node.has_panic,
        }
    }

    /// Whether the first failure is [`GraceExpired`].
    pub(crate) fn is_expiry(&self) -> bool {
        self.cause().is::<GraceExpired>()
    }

    /// Returns the message of the first failure. Runs user code.
    #[cfg(all(feature = "tokio", not(shajara_shuttle)))]
    pub(crate) fn message(&self) -> String {
        self.cause().to_string()
    }
}

/// A user's error, as it was returned.
pub(super) enum Original {
    Boxed(BoxError),
    Chain(Box<dyn AsRef<dyn Error + Send + Sync> + Send + Sync>),
    /// One of the runtime's own errors, with advice to append to its message.
    Advised(BoxError, &'static str),
}

impl Original {
    pub(super) fn get(&self) -> &(dyn Error + Send + Sync + 'static) {
        match self {
            Self::Boxed(error) | Self::Advised(error, _) => &**error,
            Self::Chain(chain) => (**chain).as_ref(),
        }
    }

    /// Whether the error itself is an `E` that can be moved out. A `Chain` never is.
    pub(super) fn is<E: Error + 'static>(&self) -> bool {
        matches!(self, Self::Boxed(error) | Self::Advised(error, _) if error.is::<E>())
    }

    /// Whether this error forwards to a `ScopeError`, as `#[error(transparent)]` does. Such a
    /// wrapper's `source` is the `ScopeError`'s own, a [`Link`].
    pub(super) fn is_transparent(&self) -> bool {
        self.get().source().is_some_and(Dyn::is::<Link>)
    }

    /// Finds an `E` among the error and its sources. Stops at a `ScopeError`, whose failures have
    /// been merged and are searched separately.
    pub(super) fn find<E: Error + 'static>(&self) -> Option<&E> {
        sources(self.get())
            .take_while(|error| !error.is::<Link>())
            .find_map(|error| {
                // The `source` of an `io::Error` skips the error that it wraps.
                let wrapped = || error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref();
                error.downcast_ref().or_else(wrapped)
            })
    }
}

impl fmt::Display for Original {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Advised(error, advice) => write!(f, "{error}{advice}"),
            _ => write!(f, "{}", self.get()),
        }
    }
}

/// Iterates over `error` and its chain of sources.
pub(super) fn sources(error: &Dyn) -> impl Iterator<Item = &Dyn> {
    iter::successors(Some(error), |&error| error.source())
}
