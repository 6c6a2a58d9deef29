//! Fails a test binary that hangs. A binary opts in with `use shajara_time_limit as _;`.
//!
//! The limit is for the whole binary: ten minutes, or the seconds in `SHAJARA_TIME_LIMIT`, where 0
//! means none. A run that sets `SHAJARA_PROGRAMS` may be of any length, so it has no default limit.
//!
//! This is a crate of its own so that the programs in `tests/src/bin` do not get its thread.

use std::time::Duration;
use std::{env, process, thread};

const DEFAULT_SECONDS: u64 = 600;

ctor::declarative::ctor! {
    // SAFETY: reading the environment and starting a thread need nothing that `main` sets up.
    #[ctor(unsafe)]
    fn start_watchdog() {
        let seconds = limit();
        if seconds > 0 {
            thread::spawn(move || abort_after(seconds));
        }
    }
}

fn limit() -> u64 {
    match env::var("SHAJARA_TIME_LIMIT") {
        Ok(seconds) => (seconds.parse()).expect("SHAJARA_TIME_LIMIT is a whole number of seconds"),
        Err(_) if env::var_os("SHAJARA_PROGRAMS").is_some() => 0,
        Err(_) => DEFAULT_SECONDS,
    }
}

fn abort_after(seconds: u64) {
    thread::sleep(Duration::from_secs(seconds));
    eprintln!(
        "\nerror: the tests did not end within {seconds} s (SHAJARA_TIME_LIMIT). Above, a test that \
         hangs \"has been running for over 60 seconds\", or is the last one named."
    );
    // `exit` would wait for shajara's background cleanups, which may be what hangs.
    process::abort();
}
