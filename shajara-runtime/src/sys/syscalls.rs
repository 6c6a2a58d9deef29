//! Reads from Linux's `/proc` what a thread of this program is doing. Other systems report nothing.
//!
//! At exit the runtime waits for threads that cannot report their own state: a tokio thread may be
//! writing a file or reading standard input, and any thread may be stuck in a second `exit`.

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
#[cfg(feature = "tokio")]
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
