//! The handler of one Unix signal.
//!
//! The handler is shajara's own because `signal-hook-registry` cannot put a signal's previous action back,
//! leave an ignored signal ignored, or say whether other code handles the signal too. It coexists with
//! that crate, and so with `tokio::signal`: each of the two handlers calls the one that it replaced.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::SeqCst};
use std::{mem, ptr};

use libc::{SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, sigaction, siginfo_t};

use crate::sys::signal_counts;

/// Where the handler writes a byte for each signal.
static OUTPUT: AtomicI32 = AtomicI32::new(-1);
/// The process that reads those bytes. A forked child shares the descriptor, but not the reader.
static READER: AtomicI32 = AtomicI32::new(0);
/// For each signal, the action that the handler replaced. These are never freed or changed,
/// since a handler on any thread may be reading one.
static REPLACED: [AtomicPtr<sigaction>; 32] = [const { AtomicPtr::new(ptr::null_mut()) }; 32];

/// Installs and removes the handler of one signal. A program has one for each signal.
pub(super) struct Catcher {
    signal: c_int,
    /// Whether the system calls the handler, directly or through one that was installed later.
    installed: bool,
}

impl Catcher {
    pub(super) const fn new(signal: c_int) -> Self {
        Self {
            signal,
            installed: false,
        }
    }

    pub(super) fn signal(&self) -> c_int {
        self.signal
    }

    /// Counts the signal, and writes to `output`, which must not block. An ignored signal stays ignored.
    pub(super) fn install(&mut self, output: BorrowedFd<'static>) {
        OUTPUT.store(output.as_raw_fd(), SeqCst);
        READER.store(process_id(), SeqCst);
        let current = action(self.signal);
        if current.sa_sigaction == SIG_IGN || (self.installed && is_handler(&current)) {
            return;
        }
        let key = |action: &sigaction| (action.sa_sigaction, action.sa_flags);
        if replaced(self.signal).map(key) != Some(key(&current)) {
            REPLACED[self.signal as usize].store(Box::leak(Box::new(current)), SeqCst);
        }
        let mut own = current;
        (own.sa_sigaction, own.sa_flags) = (address(), (SA_RESTART | SA_SIGINFO) as _);
        // SAFETY: `handle` has the signature that `SA_SIGINFO` asks for, and is signal-safe.
        unsafe { sigaction(self.signal, &own, ptr::null_mut()) };
        self.installed = true;
    }

    /// Puts the replaced action back, unless another handler has since taken the place.
    pub(super) fn remove(&mut self) {
        if action(self.signal).sa_sigaction == address()
            && let Some(replaced) = replaced(self.signal)
        {
            // SAFETY: this is the action that the signal had before.
            unsafe { sigaction(self.signal, replaced, ptr::null_mut()) };
            self.installed = false;
        }
    }

    /// Whether other code in the program handles this signal too.
    pub(super) fn is_shared(&self) -> bool {
        let current = action(self.signal);
        if current.sa_sigaction == address() {
            replaced(self.signal).is_some_and(is_handler)
        } else {
            is_handler(&current)
        }
    }
}

/// Ends the program as the default action of `signal` does.
pub(super) fn die_of(signal: c_int) -> ! {
    // SAFETY: these calls take plain numbers, and a set that `sigemptyset` initialises.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
        // The first process of a container survives its own signals.
        libc::_exit(128 + signal)
    }
}

extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    let errno = errno::errno();
    let replaced = replaced(signal).filter(|action| is_handler(action));
    if READER.load(SeqCst) == process_id() {
        signal_counts::note(signal as usize);
        // SAFETY: `write` is signal-safe, reads one live byte, and `OUTPUT` is never closed.
        unsafe { libc::write(OUTPUT.load(SeqCst), [0u8].as_ptr().cast(), 1) };
    } else if replaced.is_none() {
        die_of(signal);
    }
    if let Some(replaced) = replaced {
        let function = replaced.sa_sigaction as *const ();
        // SAFETY: this is the call that the system would have made, by the action's own flags.
        unsafe {
            if replaced.sa_flags as c_int & SA_SIGINFO as c_int == 0 {
                mem::transmute::<*const (), Plain>(function)(signal);
            } else {
                mem::transmute::<*const (), WithInfo>(function)(signal, info, context);
            }
        }
    }
    errno::set_errno(errno);
}

fn process_id() -> c_int {
    // SAFETY: `getpid` is signal-safe, takes nothing, and cannot fail.
    unsafe { libc::getpid() }
}

fn address() -> libc::sighandler_t {
    handle as *const () as libc::sighandler_t
}

fn is_handler(action: &sigaction) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)
}

fn action(signal: c_int) -> sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut current = mem::zeroed();
        sigaction(signal, ptr::null(), &mut current);
        current
    }
}

fn replaced(signal: c_int) -> Option<&'static sigaction> {
    // SAFETY: the pointer is null, or comes from a leaked box that nothing writes to.
    unsafe { REPLACED.get(signal as usize)?.load(SeqCst).as_ref() }
}
