//! Where a launched tree finishes when its future no longer drives it (rule 23).

use std::pin::Pin;
use std::task::{Context, Poll};

use super::ambient::Ambient;
use super::launch::Launched;
use crate::sync::Arc;

/// Drives a launch to its end. If its executor drops it, it moves to a thread of the library's.
pub(super) struct Orphan {
    /// Is taken at the end.
    launched: Option<Arc<Launched>>,
    ambient: Ambient,
}

impl Orphan {
    /// Goes on in the tokio runtime of `ambient`, if there is one.
    pub(super) fn start(launched: Arc<Launched>, ambient: Ambient) {
        let launched = Some(launched);
        #[cfg(feature = "tokio")]
        {
            let runtime = ambient
                .runtime
                .clone()
                .unwrap_or_else(|| library_runtime().clone());
            // A runtime that has shut down drops the task, here or later.
            runtime.spawn(Self { launched, ambient });
        }
        #[cfg(not(feature = "tokio"))]
        super::pool::CORES
            .spawn(Self { launched, ambient }, drop)
            .detach();
    }
}

impl Future for Orphan {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // It stays taken if the poll panics, so a broken tree is not driven again.
        let launched = self
            .launched
            .take()
            .expect("it is not polled after its end");
        let poll = self.ambient.enter(|| launched.poll_in_background(context));
        self.launched = poll.is_pending().then_some(launched);
        poll
    }
}

#[cfg(feature = "tokio")]
impl Drop for Orphan {
    fn drop(&mut self) {
        if let Some(launched) = self.launched.take() {
            let mut ambient = self.ambient.clone();
            ambient.runtime = None;
            Self::start(launched, ambient);
        }
    }
}

/// A runtime that starts when it is first needed, and never shuts down.
#[cfg(feature = "tokio")]
fn library_runtime() -> &'static tokio::runtime::Handle {
    static HANDLE: std::sync::OnceLock<tokio::runtime::Handle> = std::sync::OnceLock::new();
    HANDLE.get_or_init(|| {
        let runtime =
            super::reactor::tokio_runtime().expect("shajara cannot start a runtime for cleanup");
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("shajara-cleanup".into());
        let serve = move || runtime.block_on(std::future::pending::<()>());
        thread
            .spawn(serve)
            .expect("shajara cannot start a thread for cleanup");
        handle
    })
}
