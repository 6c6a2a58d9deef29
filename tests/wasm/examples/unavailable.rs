//! Must not compile. `.ci/wasm` compares the errors with the comments.

use shajara::{Runtime, prelude::*};

#[routine]
fn threads() -> Result<()> {
    parallel!(|| 1)?; // error: `parallel!` and the option `parallel`
    each!([1], parallel, |n| n)?; // error: `parallel!` and the option `parallel`
    serve!([1], parallel, |_| ())?; // error: `parallel!` and the option `parallel`
    blocking!(|| 1)?; // error: `blocking!`
    blocking!(abandon, || 1)?; // error: `blocking!`
    let (sender, receiver) = channel!();
    sender.send_blocking(1)?; // error: a blocking wait
    receiver.recv_blocking()?; // error: a blocking wait
    cancel_signal!().wait_blocking(); // error: a blocking wait
    Ok(())
}

fn hosts() {
    _ = shajara::run(threads()); // error: `run` and `record`
    _ = Runtime::new().run(threads()); // error: `run` and `record`
    _ = Runtime::new().record(threads()); // error: `run` and `record`
    _ = shajara::shutdown_signal(); // error: `shutdown_signal`
    shajara::set_local_spawner(drop); // error: `set_local_spawner`
}

#[shajara::main]
fn main() {} // error: `#[shajara::main]`
