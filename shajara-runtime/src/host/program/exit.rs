//! `exit`: ends the program once its launches have cleaned up (rule 23).

use std::process;

use crate::error::call_out;
use crate::host::lifecycle::platform::at_exit::{save_recording, skip_wait, wait};

/// Ends the program with `code`, once it has cancelled every launch and waited for their cleanup.
///
/// `std::process::exit` does the same on Unix, but cannot wait on Windows, or when it is called inside a
/// routine. Neither runs the `defer!`s of a `run` or of `#[shajara::main]`, or of a launch that the caller is
/// inside. For those, return from `main`.
///
/// The wait gives up on a launch after ten seconds in which it has neither run nor had a timer of shajara's
/// pending, and names it on standard error.
///
/// ```no_run
/// use shajara::prelude::*;
///
/// let _lease = shajara::start(work!(|| {
///     defer!(println!("released"));
///     sleep!(60min);
/// }));
/// shajara::exit(2); // Prints "released".
/// ```
pub fn exit(code: i32) -> ! {
    call_out(wait);
    skip_wait();
    // Windows does not call the hook from here.
    call_out(save_recording);
    process::exit(code)
}
