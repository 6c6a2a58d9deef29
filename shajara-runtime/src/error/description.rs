//! A failure as text, which a recording can keep and drop without running user code.
//!
//! An error changes its form on the way up: it is a [`RawFailure`] in a scope, and a plain `Err` in a
//! routine. A description therefore has an [`Identity`] for each form, by which a recording knows it again.

use std::any::Any;
use std::cell::Cell;
use std::error::Error;
use std::fmt::Display;
use std::iter;
use std::sync::{Arc, Weak};

use super::node::ErrorNode;
use super::panic::catch;
use super::partial_trace::PartialTrace;
use super::raw_failure::{FailureKind, Original, RawFailure, sources};
use super::scope_error::{Link, ScopeError};
use crate::base::label::{CLIP_BYTES, Site, clip};

/// The most sources that a description lists.
const MAX_SOURCES: usize = 16;
/// How many items of an error are searched for the failures that travel with its cause.
const MAX_CARRIED: usize = 256;

std::thread_local! {
    /// While a plain `Err` is being described: the failures of the first `ScopeError` that it has displayed.
    static DISPLAYED: Cell<Option<Vec<Weak<Original>>>> = const { Cell::new(None) };
}

#[derive(Clone, Default)]
pub(crate) struct FailureDescription {
    /// Keeps the error's address from being reused, so that the address identifies the error.
    error: Weak<Original>,
    /// The other failures that are in the same error.
    carried: Vec<Weak<Original>>,
    /// The message, and then those of the sources. It is empty if they were not asked for.
    pub(crate) messages: Vec<String>,
    pub(crate) trace: Option<PartialTrace>,
    pub(crate) is_panic: bool,
}

/// Is the same in two descriptions only if they are of one failure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    /// The address of an error that a scope has held.
    Error(usize),
    /// The number of a trace.
    PartialTrace(u64),
}

impl FailureDescription {
    /// Describes an `Err` that is not a [`RawFailure`]. `messages` is user code.
    ///
    /// Only the routine knows the `Err`'s type, so a `ScopeError` inside it is found as it is displayed.
    pub(crate) fn of_value(
        messages: impl FnOnce() -> Vec<String>,
        trace: Option<PartialTrace>,
    ) -> Self {
        let swap = |failures| DISPLAYED.try_with(|it| it.replace(failures)).ok().flatten();
        let outer = swap(Some(Vec::new()));
        let mut description = Self::default().with(messages);
        let mut displayed = swap(outer).into_iter().flatten();
        description.error = displayed.next().unwrap_or_default();
        description.carried.extend(displayed);
        if let Some(trace) = &trace {
            let behind = trace.behind();
            let errors = behind.iter().map(|failure| Arc::downgrade(failure.cause()));
            description.carried.extend(errors.take(MAX_CARRIED));
        }
        description.trace = trace;
        description
    }

    fn with(mut self, messages: impl FnOnce() -> Vec<String>) -> Self {
        self.messages = catch(messages).unwrap_or_else(|panic| {
            panic.discard();
            vec!["an error whose `Display` panicked".to_owned()]
        });
        for message in self.messages.iter_mut().filter(|it| it.len() > CLIP_BYTES) {
            *message = clip(message).into();
        }
        self
    }

    /// Returns the first line of the messages.
    pub(crate) fn headline(&self) -> String {
        self.text().lines().next().unwrap_or_default().to_owned()
    }

    fn text(&self) -> String {
        if self.messages.is_empty() {
            NO_TEXT.to_owned()
        } else {
            self.messages.join(": ")
        }
    }

    /// Iterates over what the failure is known by, the error first.
    pub(crate) fn identities(&self) -> impl Iterator<Item = Identity> {
        let error = (!self.error.ptr_eq(&Weak::new())).then(|| identity_of(&self.error));
        let trace = self
            .trace
            .as_ref()
            .map(|it| Identity::PartialTrace(it.number()));
        error.into_iter().chain(trace)
    }

    /// Iterates over the other failures that go wherever this one goes.
    pub(crate) fn carried(&self) -> impl Iterator<Item = Identity> {
        self.carried.iter().map(identity_of)
    }

    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let texts = self
            .messages
            .iter()
            .map(|it| it.capacity() + size_of_val(it));
        let trace = self.trace.as_ref().map_or(0, PartialTrace::bytes);
        texts.sum::<usize>() + trace + size_of_val(&*self.carried)
    }
}

/// Stands for the message of an error that implements neither `Display` nor `Debug`.
pub(crate) const NO_TEXT: &str = "an error with no text";

fn identity_of(error: &Weak<Original>) -> Identity {
    Identity::Error(error.as_ptr().addr())
}

/// Returns `message`, which is that of `error`, and the messages of its sources.
pub(crate) fn messages_of(message: &dyn Display, error: &(dyn Error + 'static)) -> Vec<String> {
    let chain = sources(error).skip(1).filter(|error| !error.is::<Link>());
    let chain = chain.take(MAX_SOURCES).map(ToString::to_string);
    iter::once(message.to_string()).chain(chain).collect()
}

impl RawFailure {
    /// Describes the first failure, without its messages. Runs no user code.
    pub(crate) fn bare_description(&self) -> FailureDescription {
        let carried = match &self.0.kind {
            FailureKind::Own(_) => Vec::new(),
            FailureKind::Merged { node, .. } => node.later_errors().collect(),
        };
        FailureDescription {
            error: Arc::downgrade(self.cause()),
            carried,
            messages: Vec::new(),
            trace: self.0.trace.clone(),
            is_panic: self.cause().is::<super::Panicked>(),
        }
    }

    /// Describes the first failure. Runs user code, and catches its panic.
    pub(crate) fn description(&self) -> FailureDescription {
        let cause = self.cause();
        self.bare_description()
            .with(|| messages_of(cause, cause.get()))
    }

    /// Returns what [`PartialTrace::set_witness`] has left with the failure.
    pub(crate) fn witness(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.trace.as_ref()?.witness()
    }
}

impl ErrorNode {
    /// Iterates over the first few errors that follow the cause.
    fn later_errors(&self) -> impl Iterator<Item = Weak<Original>> {
        let searched = if self.count > 1 { MAX_CARRIED } else { 0 };
        let items = self.walk().take(searched);
        let errors = items.filter_map(|(_, item)| match &item.failure.0.kind {
            FailureKind::Own(error) => Some(Arc::downgrade(error)),
            FailureKind::Merged { .. } => None,
        });
        errors.skip(1)
    }
}

impl ScopeError {
    /// Tells [`FailureDescription::of_value`] that this error is being displayed. Returns false if the program
    /// itself is displaying it, which alone counts as a read.
    pub(super) fn is_displayed_for_description(&self) -> bool {
        let Ok(Some(mut displayed)) = DISPLAYED.try_with(Cell::take) else {
            return false;
        };
        if displayed.is_empty() {
            displayed.extend(self.node().cause.as_ref().map(Arc::downgrade));
            displayed.extend(self.node().later_errors());
        }
        DISPLAYED.set(Some(displayed));
        true
    }

    /// Returns where the scope was started.
    pub(crate) fn site(&self) -> &'static Site {
        self.node().scope.site
    }

    /// Says in one line how the scope ended, without counting as a read. Runs user code, and catches
    /// its panic.
    pub(crate) fn summary(&self) -> String {
        let scope = &self.node().scope;
        match self.raw_failures().next() {
            Some(cause) => format!("scope {scope} failed: {}", cause.description().text()),
            None => self.to_string(),
        }
    }

    /// Iterates over the failures in the order of the report.
    pub(crate) fn raw_failures(&self) -> impl Iterator<Item = &RawFailure> {
        let failures = self.node().walk().map(|(_, item)| &item.failure);
        failures.filter(|failure| matches!(failure.0.kind, FailureKind::Own(_)))
    }

    /// Returns the witness of any failure, or of any process that has passed one up.
    pub(crate) fn witness(&self) -> Option<&(dyn Any + Send + Sync)> {
        let mut items = self.node().walk();
        items.find_map(|(_, item)| item.failure.witness())
    }
}
