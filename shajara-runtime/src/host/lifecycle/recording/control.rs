//! Turns the program's recording on and off, and reads it.

use super::variable::read_variable;
use crate::kernel::running;
use crate::observe::Placement;
use crate::observe::record::{Recorder, Recording, is_closed};

/// Starts to record the whole program, in about `bytes` of memory. [`recording`] gives what has been kept.
///
/// It covers every launch and `run` that starts from now on, on any thread and under any
/// [`Scope`](crate::Scope). Inside a routine, it also covers the rest of that routine's own tree. If the
/// program is being recorded already, that goes on with the size that it has.
///
/// A small request takes about 1 KiB. A full recording forgets what went well first, and keeps what is
/// open, what failed and what was slowest.
///
/// ```
/// use shajara::prelude::*;
///
/// shajara::start_recording(32 << 20);
/// futures_lite::future::block_on(shajara::launch(work!("request", || ()))).unwrap();
/// assert_eq!(shajara::recording().tree().to_string(), "request scope");
/// ```
pub fn start_recording(bytes: usize) {
    read_variable();
    let recorder = Recorder::start(bytes);
    if running::is_process() && running::journal().is_none_or(|(journal, _)| is_closed(&*journal)) {
        let placement = Placement {
            is_virtual: running::clock().is_virtual(),
            ..Placement::default()
        };
        if let Some(journal) = recorder.journal(placement) {
            running::adopt_journal(journal);
        }
    }
}

/// Ends what [`start_recording`] began, and frees its memory.
///
/// ```
/// shajara::start_recording(1 << 20);
/// shajara::run(shajara::work!(|| ())).unwrap();
/// shajara::stop_recording();
/// assert_eq!(shajara::recording().tree().to_string(), "");
/// ```
pub fn stop_recording() {
    Recorder::stop();
}

/// Returns a copy of the program's recording so far, which is empty unless [`start_recording`] or
/// `SHAJARA_RECORD` has turned it on. The program goes on meanwhile.
///
/// This takes time and memory in proportion to the recording's size, so a busy server should call it
/// under `blocking!`.
///
/// ```
/// async fn debug_page() -> String {
///     shajara::recording().html()
/// }
///
/// assert!(futures_lite::future::block_on(debug_page()).starts_with("<!doctype html>"));
/// ```
pub fn recording() -> Recording {
    Recorder::of_program().map_or_else(Recording::empty, |recorder| recorder.recording())
}
