//! A failure as text, which a recording can keep and drop without running user code.

use std::error::Error;
use std::fmt::Display;
use std::iter;
use std::sync::{Arc, Weak};

use super::panic::catch;
use super::raw_failure::{Original, Payload, RawFailure, sources};
use super::scope_error::{Link, ScopeError};
use super::trail::Trail;
use crate::base::label::{Site, clip};

/// The most sources that an account lists.
const MAX_SOURCES: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Account {
    /// Keeps the error's address from being reused, so that the address identifies the error.
    error: Weak<Original>,
    /// The message, and then those of the sources. It is empty if they were not asked for.
    pub(crate) messages: Vec<Box<str>>,
    pub(crate) trail: Option<Trail>,
    pub(crate) is_panic: bool,
}

impl Account {
    /// Describes an `Err` that is not a [`RawFailure`]. `messages` is user code.
    pub(crate) fn of_value(messages: impl FnOnce() -> Vec<String>, trail: Option<Trail>) -> Self {
        Self {
            trail,
            ..Self::default()
        }
        .with(messages)
    }

    fn with(mut self, messages: impl FnOnce() -> Vec<String>) -> Self {
        let messages = catch(messages).unwrap_or_else(|panic| {
            panic.discard();
            vec!["an error whose `Display` panicked".to_owned()]
        });
        self.messages = messages.iter().map(|message| clip(message)).collect();
        self
    }

    /// Returns a number that is the same in every scope that the error is passed up through.
    pub(crate) fn identity(&self) -> Option<usize> {
        (!self.error.ptr_eq(&Weak::new())).then(|| self.error.as_ptr().addr())
    }
}

/// Returns `message`, which is that of `error`, and the messages of its sources.
pub(crate) fn messages_of(message: &dyn Display, error: &(dyn Error + 'static)) -> Vec<String> {
    let chain = sources(error).skip(1).filter(|error| !error.is::<Link>());
    let chain = chain.take(MAX_SOURCES).map(ToString::to_string);
    iter::once(message.to_string()).chain(chain).collect()
}

impl RawFailure {
    /// Describes the first failure, without its messages. Runs no user code.
    pub(crate) fn bare_account(&self) -> Account {
        Account {
            error: Arc::downgrade(self.cause()),
            messages: Vec::new(),
            trail: self.0.trail.clone(),
            is_panic: self.cause().is::<super::Panicked>(),
        }
    }

    /// Describes the first failure. Runs user code, and catches its panic.
    pub(crate) fn account(&self) -> Account {
        let cause = self.cause();
        self.bare_account().with(|| messages_of(cause, cause.get()))
    }
}

impl ScopeError {
    /// Returns where the scope was started.
    pub(crate) fn site(&self) -> &'static Site {
        self.node().scope.site
    }

    /// Says in one line how the scope ended, without counting as a read. Runs user code, and catches
    /// its panic.
    pub(crate) fn summary(&self) -> String {
        let scope = &self.node().scope;
        match self.raw_failures().next() {
            Some(cause) => format!(
                "scope {scope} failed: {}",
                cause.account().messages.join(": ")
            ),
            None => self.to_string(),
        }
    }

    /// Iterates over the failures in the order of the report.
    pub(crate) fn raw_failures(&self) -> impl Iterator<Item = &RawFailure> {
        let failures = self.node().walk().map(|(_, item)| &item.failure);
        failures.filter(|failure| matches!(failure.0.payload, Payload::Own(_)))
    }
}
