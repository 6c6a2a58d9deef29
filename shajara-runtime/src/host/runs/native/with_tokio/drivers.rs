//! The drivers of the runtime of a run on the virtual clock.
//!
//! It has none that the clock could not wait for. tokio then panics at the first use of one, and the panic
//! hook fails the run with the fix, since a panic in a tokio task would fail nothing.

use std::time::Duration;

use tokio::runtime::Builder;

use crate::error::on_panic;
use crate::host::executors::optional;
use crate::host::lifecycle::platform::run_state::RunState;

const NO_IO: &str = "a tokio socket, child process or signal was used on the virtual clock, which cannot \
    tell when it will answer; write `#[shajara::test(real_clock)]`, or `#[shajara::test(io_wait = 250ms)]` \
    to wait that long in real time before each jump (`Runtime` has `io_wait` too)";

const NO_TIMERS: &str = "a tokio timer was used on the virtual clock, which needs tokio's feature \
    `test-util`; add `tokio = { version = \"1\", features = [\"test-util\"] }` to `[dev-dependencies]`, or \
    write `#[shajara::test(real_clock)]`";

pub(super) fn enable(builder: &mut Builder, io_wait: Option<Duration>) {
    if optional::has_test_util() {
        optional::start_paused(builder.enable_time());
    }
    if io_wait.is_some() {
        optional::enable_io(builder);
    }
    on_panic(explain);
}

/// Fails the run if `message` is tokio's refusal for want of a driver.
fn explain(message: &str) {
    let advice = if message.contains("IO is disabled") || message.contains("no signal driver") {
        NO_IO
    } else if message.contains("timers are disabled") {
        NO_TIMERS
    } else {
        return;
    };
    if let Some(run) = RunState::current_if_virtual()
        && run.drives_current_runtime()
    {
        run.refusal.get_or_init(|| advice);
        run.root.cancel_root();
    }
}
