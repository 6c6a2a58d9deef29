//! Programs for the tests of `ctrl_c`, `exit_within` and the moment of a signal. The argument chooses one.

use std::future::pending;
use std::process::ExitCode;

use shajara::Scope;
use shajara::prelude::*;

fn behaviour() -> String {
    std::env::args().nth(1).unwrap()
}

fn main() -> ExitCode {
    if behaviour().starts_with("bounded") {
        bounded()
    } else {
        unbounded()
    }
}

#[shajara::main]
fn unbounded() -> Result<()> {
    defer!(println!("root's cleanup"));
    match &*behaviour() {
        "commands" => {
            let outer = shajara::ctrl_c();
            race!(shajara::ctrl_c(), linger("first"))?;
            race!(outer, linger("second"))?;
            linger("third").await;
        }
        #[cfg(unix)]
        "raise" => {
            system::raise(system::SIGTERM);
            cede!();
            println!("resumed");
        }
        #[cfg(unix)]
        "fork" => {
            let child = system::fork();
            if child == 0 {
                system::raise(system::SIGTERM);
                system::_exit(0);
            }
            let mut status = 0;
            system::waitpid(child, &mut status, 0);
            sleep!(50ms);
            println!("the child ended with {status}");
        }
        other => panic!("no such behaviour: {other}"),
    }
    Ok(())
}

#[shajara::main(exit_within = 1s)]
fn bounded() {
    match &*behaviour() {
        "bounded-drain" => {
            let _stop = shajara::shutdown_signal();
            linger("draining").await;
        }
        "bounded-defer" => {
            defer!(linger("cleaning").await);
            return;
        }
        "bounded-launch" => Scope::new().spawn(work!("flush", || {
            defer!(linger("cleaning").await);
            pending::<()>().await;
        })),
        // The limit does not count until the body has ended.
        _ => sleep!(1200ms),
    }
}

#[routine]
fn linger(name: &'static str) {
    println!("{name}");
    pending::<()>().await;
}

#[cfg(unix)]
#[allow(
    unsafe_code,
    reason = "no safe crate forks, or signals the calling thread"
)]
mod system {
    pub const SIGTERM: i32 = 15;

    // SAFETY: these are C's signatures, and the child of `fork` makes only signal-safe calls.
    unsafe extern "C" {
        pub safe fn raise(signal: i32) -> i32;
        pub safe fn fork() -> i32;
        pub safe fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
        pub safe fn _exit(status: i32) -> !;
    }
}
