//! Ctrl-C and SIGTERM, under `#[shajara::main]`.

use std::fmt;
use std::pin::Pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll};

use crate::handle::{Latch, Wait};
use crate::sync::Arc;

/// How many [`ShutdownSignal`]s there are.
static CLAIMS: AtomicUsize = AtomicUsize::new(0);
static FIRST: LazyLock<Arc<Latch>> = LazyLock::new(Arc::default);

/// Takes over the first Ctrl-C or SIGTERM of a `#[shajara::main]` program, to drain instead.
///
/// For as long as the future exists, the first signal makes it ready instead of cancelling the
/// root. The program then ends when it chooses, with the status that it chooses. A second signal
/// still ends it at once. In a program without `#[shajara::main]`, the future is never ready.
///
/// ```
/// use shajara::prelude::*;
///
/// #[shajara::main]
/// fn main() -> Result<()> {
///     let stop = shajara::shutdown_signal();
///     let mut done = Vec::new();
///     for job in ["index", "backup"] {
///         // After Ctrl-C, the job under way is finished and no other starts.
///         if stop.is_set() {
///             break;
///         }
///         sleep!(1ms);
///         done.push(job);
///     }
///     assert_eq!(done, ["index", "backup"]);
///     Ok(())
/// }
/// ```
pub fn shutdown_signal() -> ShutdownSignal {
    CLAIMS.fetch_add(1, SeqCst);
    ShutdownSignal(FIRST.wait())
}

/// The future of [`shutdown_signal`].
#[must_use = "the signal is taken over only while this exists"]
pub struct ShutdownSignal(Wait);

impl ShutdownSignal {
    /// Whether the signal has come.
    pub fn is_set(&self) -> bool {
        self.0.latch.is_set()
    }
}

impl Future for ShutdownSignal {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(context)
    }
}

impl Drop for ShutdownSignal {
    fn drop(&mut self) {
        CLAIMS.fetch_sub(1, SeqCst);
    }
}

impl fmt::Debug for ShutdownSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShutdownSignal")
            .field("is_set", &self.is_set())
            .finish()
    }
}

/// Calls `cancel` at the first signal, unless the program has taken that over, and `quit` at the
/// second. Each gets the usual exit status for its signal.
///
/// They are called on a thread of their own, so that a blocked tree can still be stopped.
#[cfg(unix)]
pub(super) fn listen(
    cancel: impl FnOnce(u8) + Send + 'static,
    quit: impl FnOnce(u8) + Send + 'static,
) -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let thread = std::thread::Builder::new().name("shajara-signals".into());
    thread.spawn(move || {
        let mut statuses = signals.forever().map(|signal| 128 + signal as u8);
        if let Some(status) = statuses.next() {
            if CLAIMS.load(SeqCst) == 0 {
                cancel(status);
            }
            FIRST.set();
        }
        statuses.next().map(quit)
    })?;
    Ok(())
}

/// Elsewhere, signals are left to the system.
#[cfg(not(unix))]
pub(super) fn listen(_: impl FnOnce(u8), _: impl FnOnce(u8)) -> std::io::Result<()> {
    Ok(())
}
