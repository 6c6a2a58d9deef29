//! Reads from Linux's `/proc` what a thread of this program is doing. Other systems report nothing.
//!
//! At exit the runtime waits for threads that cannot report their own state: a tokio thread may be
//! writing a file or reading standard input, and any thread may be stuck in a second `exit`. The virtual
//! clock needs to know whether tokio has any socket, which tokio does not say either.

// Which of these a build uses depends on the system.
#![cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    allow(dead_code, unused_variables)
)]

use std::ffi::c_long;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ThreadState {
    /// Running or runnable, or the system does not say.
    Busy,
    /// In a system call that writes, or waiting for a disk.
    Writing,
    /// In `pause`, where the standard library parks a thread that calls `exit` after another has.
    Paused,
    /// Asleep in any other system call, such as a read.
    Waiting,
}

/// Returns the calling thread's directory in `/proc`.
pub(crate) fn this_thread() -> Option<PathBuf> {
    Some(Path::new("/proc").join(fs::read_link("/proc/thread-self").ok()?))
}

/// Returns the directories in `/proc` of all the program's threads.
pub(crate) fn threads() -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

pub(crate) fn state_of(thread: &Path) -> ThreadState {
    // The file has the call's number and then its arguments, or else `running`.
    let call = fs::read_to_string(thread.join("syscall")).unwrap_or_default();
    let (number, arguments) = call.split_once(' ').unwrap_or_default();
    let Ok(number) = number.parse() else {
        return ThreadState::Busy;
    };
    let status = fs::read_to_string(thread.join("status")).unwrap_or_default();
    if status.contains("\nState:\tD") {
        return ThreadState::Writing;
    }
    classify(number, arguments)
}

#[cfg(target_os = "linux")]
fn classify(number: c_long, arguments: &str) -> ThreadState {
    match number {
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwrite64 => ThreadState::Writing,
        #[cfg(any(target_arch = "x86", target_arch = "x86_64", target_arch = "arm"))]
        libc::SYS_pause => ThreadState::Paused,
        // Newer architectures have no `pause`, and use a `ppoll` with no descriptors or timeout.
        #[cfg(target_pointer_width = "64")]
        libc::SYS_ppoll if arguments.starts_with("0x0 0x0 0x0 ") => ThreadState::Paused,
        _ => ThreadState::Waiting,
    }
}

#[cfg(not(target_os = "linux"))]
fn classify(_: c_long, _: &str) -> ThreadState {
    ThreadState::Busy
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
