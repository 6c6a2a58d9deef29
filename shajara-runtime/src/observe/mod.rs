//! Observers of a tree: the recorder, and `tracing` spans.

mod placement;
#[cfg(feature = "record")]
pub(crate) mod record;
#[cfg(feature = "tracing")]
pub(crate) mod spans;

use crate::base::sync::Arc;
use crate::kernel::Observer;

pub(crate) use self::placement::{LaunchOwner, Placement};

/// How the program is ending, which a saved recording says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ProgramEnd {
    Orderly,
    /// Ahead of its cleanup.
    Forced,
}

/// Whether a new tree's root may install a `tracing` subscriber.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subscriber {
    /// Only one that this thread already has counts.
    Current,
    /// The root may install one, as `main` does.
    Expected,
}

/// Whether this thread has a `tracing` subscriber.
#[inline]
pub(crate) fn is_traced() -> bool {
    #[cfg(feature = "tracing")]
    return spans::is_traced();
    #[cfg(not(feature = "tracing"))]
    false
}

/// Returns the observers that every new tree gets: spans, if this thread has a `tracing` subscriber
/// or the tree's root may install one.
#[inline]
pub(crate) fn default_observers(_subscriber: Subscriber) -> Vec<Arc<dyn Observer>> {
    #[cfg(feature = "tracing")]
    if _subscriber == Subscriber::Expected || is_traced() {
        return vec![Arc::new(spans::Spans::here())];
    }
    Vec::new()
}
