//! Reads from Linux's `/proc` whether tokio has any socket, which the virtual clock needs to know and
//! tokio does not say. Other systems report nothing.

use std::fs;
use std::path::{Path, PathBuf};

/// Returns the calling thread's directory in `/proc`.
pub(crate) fn this_thread() -> Option<PathBuf> {
    Some(Path::new("/proc").join(fs::read_link("/proc/thread-self").ok()?))
}

/// Where a thread's executor waits for I/O.
#[derive(Clone, Copy)]
pub(crate) enum Poller {
    /// The executor has no I/O driver.
    None,
    Epoll(u32),
    /// The system does not say.
    Unknown,
}

impl Poller {
    /// Finds the poller of a thread that is parked in its executor. Returns `None` if it is running.
    pub(crate) fn of(thread: Option<&Path>) -> Option<Self> {
        let Some(call) = thread.and_then(|it| fs::read_to_string(it.join("syscall")).ok()) else {
            return Some(Self::Unknown);
        };
        // The first argument is a descriptor for epoll, and an address for a futex.
        let first = u64::from_str_radix(call.split(' ').nth(1)?.strip_prefix("0x")?, 16).ok()?;
        if first > 1 << 24 {
            return Some(Self::None);
        }
        let file = fs::read_link(format!("/proc/self/fd/{first}")).ok()?;
        (file == Path::new("anon_inode:[eventpoll]")).then_some(Self::Epoll(first as u32))
    }

    /// Whether any socket or pipe may be registered.
    pub(crate) fn has_sources(self) -> bool {
        let Self::Epoll(descriptor) = self else {
            return matches!(self, Self::Unknown);
        };
        // tokio gives the tokens 0 and 1 to its own waker and to signals.
        let is_source = |line: &str| {
            let token = line
                .split_once("data:")
                .and_then(|it| it.1.split_whitespace().next());
            token.is_some_and(|token| token != "0" && token != "1")
        };
        let entries = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}"));
        entries.map_or(true, |entries| entries.lines().any(is_source))
    }
}
