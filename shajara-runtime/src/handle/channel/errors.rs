//! Why a value was not sent or received.

use std::fmt;
use std::sync::Arc;

use thiserror::Error;

use crate::label::Text;

/// The channel is closed, or the scope that owns it has ended.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub struct RecvError {
    /// A thin pointer, so that a `Result` of a word and this fits in two registers.
    pub(super) owner: Option<Arc<String>>,
}

impl RecvError {
    /// Whether the scope that owns the channel has ended.
    pub fn is_revoked(&self) -> bool {
        self.owner.is_some()
    }
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Some(owner) => write!(
                f,
                "the channel is revoked: its owner, scope `{}`, has ended",
                Text(owner)
            ),
            None => f.write_str("the channel is closed"),
        }
    }
}

/// A value that was not sent, because the channel is closed or its scope has ended.
///
/// It converts to a [`BoxError`](crate::BoxError) if `T` is `Send + Sync + 'static`. For another
/// `T`, use [`without_value`](Self::without_value).
#[derive(Clone, PartialEq, Eq, Error)]
#[error("{reason}")]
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

    /// Gives the value back.
    pub fn into_inner(self) -> T {
        self.value
    }

    /// Drops the value, and gives an error that borrows nothing and can cross threads.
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
    /// There never will be.
    #[error("{0}")]
    Closed(SendError<T>),
}

impl<T> TrySendError<T> {
    /// Gives the value back.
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
    /// There is none yet.
    #[error("the channel is empty")]
    Empty,
    /// There never will be.
    #[error("{0}")]
    Closed(RecvError),
}
