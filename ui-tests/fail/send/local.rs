//! A local launch stays on its thread, even if its routine and its value are `Send`.

use shajara::prelude::*;

fn send(_: impl Send) {}

fn main() {
    send(shajara::launch_local(work!(|| ())));
}
