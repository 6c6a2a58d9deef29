//! Asks Linux what a thread of this program is doing. Other systems give no answer.
//!
//! The end of a program waits for threads that cannot say so themselves: one of tokio's may be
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
    /// It is running or ready to run, or the system does not say.
    Busy,
    /// It is in a call that writes, or waits for a disk.
    Writing,
    /// It is in `pause`, where the standard library keeps a thread that calls `exit` second.
    Paused,
    /// It sleeps in any other call, such as a read.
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
        // Newer processors have no `pause`, and poll nothing for ever instead.
        #[cfg(target_pointer_width = "64")]
        libc::SYS_ppoll if arguments.starts_with("0x0 0x0 0x0 ") => ThreadState::Paused,
        _ => ThreadState::Waiting,
    }
}

#[cfg(not(target_os = "linux"))]
fn classify(_: c_long, _: &str) -> ThreadState {
    ThreadState::Busy
}
