//! The end of the program, and the size of its stack.

use std::ffi::c_int;

/// Has `hook` called when the program ends by `exit`, or by a return from `main`.
#[cfg_attr(not(any(unix, windows)), allow(unused_variables))]
pub(crate) fn at_exit(hook: extern "C" fn()) {
    #[cfg(any(unix, windows))]
    {
        unsafe extern "C" {
            fn atexit(hook: extern "C" fn()) -> c_int;
        }
        // SAFETY: this is C's signature, and `hook` is a safe function that cannot unwind.
        unsafe { atexit(hook) };
    }
}

/// Ends the program without running its `atexit` hooks, even if another thread is running them.
pub(crate) fn exit_at_once(status: c_int) -> ! {
    #[cfg(unix)]
    // SAFETY: the call takes a plain number, and does not return.
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}

/// Returns the limit on the main thread's stack, in bytes, if the system has one.
pub(crate) fn stack_limit() -> Option<usize> {
    #[cfg(unix)]
    {
        let (rlim_cur, rlim_max) = (libc::RLIM_INFINITY, 0);
        let mut limit = libc::rlimit { rlim_cur, rlim_max };
        // SAFETY: the call writes only to `limit`.
        unsafe { libc::getrlimit(libc::RLIMIT_STACK, &raw mut limit) };
        usize::try_from(limit.rlim_cur)
            .ok()
            .filter(|_| limit.rlim_cur != rlim_cur)
    }
    #[cfg(not(unix))]
    None
}
