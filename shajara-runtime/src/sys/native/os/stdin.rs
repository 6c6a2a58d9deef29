//! Ends the reads of standard input that a pool's threads are blocked in, so that the pool can be joined.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slotmap::{DefaultKey, SlotMap};

pub(crate) use self::system::EndOfInput;

/// The threads of a pool. Each takes itself off the list before it ends.
#[derive(Default)]
pub(crate) struct Readers(Mutex<SlotMap<DefaultKey, system::Thread>>);

/// A thread's entry in its pool's list. It only ever lives in that thread's `LISTED`.
struct ListedThread(Arc<Readers>, DefaultKey);

std::thread_local! {
    static LISTED: RefCell<Option<ListedThread>> = const { RefCell::new(None) };
}

impl Readers {
    /// Lists the calling thread until it ends.
    pub(crate) fn add_this_thread(self: &Arc<Self>) {
        let listed = ListedThread(self.clone(), self.lock().insert(system::this_thread()));
        LISTED.set(Some(listed));
    }

    /// Makes each read of standard input find the end of the file, until the guard is dropped. That
    /// includes the reads that the listed threads have begun.
    pub(crate) fn end_input(&self) -> Option<EndOfInput> {
        let end = EndOfInput::begin()?;
        for &thread in self.lock().values() {
            // SAFETY: the thread has not ended, since it needs this lock to take itself off the list.
            unsafe { end.restart_read(thread) };
        }
        Some(end)
    }

    fn lock(&self) -> MutexGuard<'_, SlotMap<DefaultKey, system::Thread>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for ListedThread {
    fn drop(&mut self) {
        self.0.lock().remove(self.1);
    }
}

#[cfg(unix)]
mod system {
    use std::ffi::c_int;
    use std::fs::File;
    use std::os::fd::{AsFd, AsRawFd, OwnedFd};
    use std::{io, mem, ptr};

    use libc::{SA_RESTART, SIGURG, STDIN_FILENO, sigaction};

    /// A `pthread_t`, which on some systems is a pointer and so is not `Send`.
    pub(super) type Thread = usize;

    pub(super) fn this_thread() -> Thread {
        // SAFETY: the call takes nothing, and cannot fail.
        unsafe { libc::pthread_self() as Thread }
    }

    /// Puts standard input and the action of `SIGURG` back when it is dropped.
    pub(crate) struct EndOfInput(OwnedFd, sigaction);

    impl EndOfInput {
        pub(super) fn begin() -> Option<Self> {
            extern "C" fn ignore(_: c_int) {}

            let input = io::stdin().as_fd().try_clone_to_owned().ok()?;
            let null = File::open("/dev/null").ok()?;
            // SAFETY: all zeros is a valid `sigaction`, `ignore` is signal-safe, and `dup2` leaves
            // descriptor 0 open throughout.
            unsafe {
                let (mut action, mut previous): (sigaction, sigaction) = mem::zeroed();
                action.sa_sigaction = ignore as *const () as libc::sighandler_t;
                action.sa_flags = SA_RESTART as _;
                sigaction(SIGURG, &action, &mut previous);
                libc::dup2(null.as_raw_fd(), STDIN_FILENO);
                Some(Self(input, previous))
            }
        }

        /// A read that a signal restarts looks its descriptor up again.
        ///
        /// # Safety
        ///
        /// `thread` must not have ended.
        pub(super) unsafe fn restart_read(&self, thread: Thread) {
            // SAFETY: the caller keeps the thread alive.
            unsafe { libc::pthread_kill(thread as libc::pthread_t, SIGURG) };
        }
    }

    impl Drop for EndOfInput {
        fn drop(&mut self) {
            // SAFETY: these are the file and the action from before `begin`.
            unsafe {
                libc::dup2(self.0.as_raw_fd(), STDIN_FILENO);
                sigaction(SIGURG, &self.1, ptr::null_mut());
            }
        }
    }
}

#[cfg(windows)]
mod system {
    use std::ptr;

    use windows_sys::Win32::Foundation::HANDLE;
    use windows_sys::Win32::System::Console::{GetStdHandle, STD_INPUT_HANDLE, SetStdHandle};
    use windows_sys::Win32::System::IO::CancelIoEx;

    /// Windows cancels the reads of a handle on every thread at once, so no thread is named.
    #[derive(Clone, Copy)]
    pub(super) struct Thread;

    pub(super) fn this_thread() -> Thread {
        Thread
    }

    /// Puts standard input back when it is dropped.
    pub(crate) struct EndOfInput(HANDLE);

    impl EndOfInput {
        pub(super) fn begin() -> Option<Self> {
            // SAFETY: no handle is closed, and the standard library takes a null one for an empty file.
            unsafe {
                let input = GetStdHandle(STD_INPUT_HANDLE);
                SetStdHandle(STD_INPUT_HANDLE, ptr::null_mut());
                Some(Self(input))
            }
        }

        /// # Safety
        ///
        /// None is needed on this system.
        pub(super) unsafe fn restart_read(&self, _: Thread) {
            // SAFETY: the call only cancels, and fails if the handle is not open.
            unsafe { CancelIoEx(self.0, ptr::null()) };
        }
    }

    impl Drop for EndOfInput {
        fn drop(&mut self) {
            // SAFETY: this is the handle from before `begin`.
            unsafe { SetStdHandle(STD_INPUT_HANDLE, self.0) };
        }
    }
}
