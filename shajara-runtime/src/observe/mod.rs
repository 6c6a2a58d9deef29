//! Observers of a tree: the recorder, and `tracing` spans.

#[cfg(feature = "record")]
pub(crate) mod record;
#[cfg(feature = "tracing")]
pub(crate) mod spans;

use crate::base::sync::Arc;
use crate::kernel::Observer;

/// Returns the observers that every new tree gets: spans, if this thread has a `tracing` subscriber
/// or the tree's root may install one.
pub(crate) fn default_observers(_expects_subscriber: bool) -> Vec<Arc<dyn Observer>> {
    #[cfg(feature = "tracing")]
    if _expects_subscriber || spans::is_traced() {
        return vec![Arc::new(spans::Spans::here())];
    }
    Vec::new()
}
