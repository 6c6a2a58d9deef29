//! Why a value was not sent or received.

use std::fmt;
use std::sync::Arc;

use thiserror::Error;

use crate::base::label::Text;
use crate::error::{Canceled, Interrupted};

/// The channel is closed, the scope that owns it has ended, or a blocking receive was cancelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecvError {
    /// `None` if the channel is merely closed. A thin pointer keeps `Result<usize, RecvError>` in
    /// two registers.
    reason: Option<Arc<Reason>>,
}

#[derive(Debug, PartialEq, Eq)]
enum Reason {
    /// The owning scope, which has this name, has ended.
    Revoked(String),
    Canceled,
}

impl RecvError {
    pub(super) const CLOSED: Self = Self { reason: None };

    pub(super) fn revoked(owner: String) -> Self {
        let reason = Some(Arc::new(Reason::Revoked(owner)));
        Self { reason }
    }

    pub(super) fn canceled() -> Self {
        let reason = Some(Arc::new(Reason::Canceled));
        Self { reason }
    }

    /// Whether the scope that owns the channel has ended.
    pub fn is_revoked(&self) -> bool {
        matches!(self.reason.as_deref(), Some(Reason::Revoked(_)))
    }

    /// Whether the `blocking!` closure that waited was cancelled. Returning this error from the
    /// closure does not count as a failure.
    pub fn is_canceled(&self) -> bool {
        matches!(self.reason.as_deref(), Some(Reason::Canceled))
    }
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason.as_deref() {
            Some(Reason::Revoked(owner)) => write!(
                f,
                "the channel is revoked: its owner, scope `{}`, has ended (to outlive a scope, pass it on \
                 with `keep`, or make it with `shajara::channel` or `shajara::unbounded`)",
                Text(owner)
            ),
            Some(Reason::Canceled) => f.write_str("the wait on the channel was stopped"),
            None => f.write_str("the channel is closed"),
        }
    }
}

impl std::error::Error for RecvError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.is_canceled().then_some(&Interrupted(Canceled))
    }
}

/// A value that was not sent, because the channel is closed, its scope has ended, or a blocking
/// send was cancelled.
///
/// It converts to a [`BoxError`](crate::BoxError) if `T` is `Send + Sync + 'static`. In a routine,
/// `sender.send(value).await?` works for any `T`, since that `?` drops the value. Elsewhere, use
/// [`without_value`](Self::without_value).
#[derive(Clone, PartialEq, Eq)]
pub struct SendError<T> {
    value: T,
    reason: RecvError,
}

impl<T> SendError<T> {
    pub(super) fn new(value: T, reason: &RecvError) -> Self {
        Self {
            value,
            reason: reason.clone(),
        }
    }

    /// Returns the value that was not sent.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Drops the value, and returns an error that borrows nothing and can cross threads.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| {
    /// let line = String::from("borrowed");
    /// let (sender, receiver) = channel!(1);
    /// sender.send(&line).await.map_err(shajara::SendError::without_value)?;
    /// assert_eq!(receiver.recv().await?, "borrowed");
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    pub fn without_value(self) -> SendError<()> {
        SendError::new((), &self.reason)
    }

    /// Whether the scope that owns the channel has ended.
    pub fn is_revoked(&self) -> bool {
        self.reason.is_revoked()
    }

    /// Whether the `blocking!` closure that waited was cancelled. Returning this error from the
    /// closure does not count as a failure.
    pub fn is_canceled(&self) -> bool {
        self.reason.is_canceled()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)
    }
}

impl<T> std::error::Error for SendError<T> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.reason.source()
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SendError")
            .field(&self.reason.to_string())
            .finish()
    }
}

/// A value that could not be sent at once.
#[derive(Clone, PartialEq, Eq, Error)]
pub enum TrySendError<T> {
    /// There is no room.
    #[error("the channel is full")]
    Full(T),
    /// The channel is closed, or its scope has ended.
    #[error("{0}")]
    Closed(SendError<T>),
}

impl<T> TrySendError<T> {
    /// Returns the value that was not sent.
    pub fn into_inner(self) -> T {
        match self {
            Self::Full(value) => value,
            Self::Closed(error) => error.into_inner(),
        }
    }
}

impl<T> fmt::Debug for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("Full(..)"),
            Self::Closed(error) => f.debug_tuple("Closed").field(error).finish(),
        }
    }
}

/// Why no value could be received at once.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum TryRecvError {
    /// The channel is empty, but still open.
    #[error("the channel is empty")]
    Empty,
    /// The channel is empty, and is closed or its scope has ended.
    #[error("{0}")]
    Closed(RecvError),
}
