//! The shutdown of `#[shajara::main]`: a first signal cancels its tree, and a second, or `exit_within`,
//! ends the program at once with a report of what is still open.

use std::io::{Write, stderr};
use std::sync::{OnceLock, mpsc};
use std::task::Wake;
use std::thread;
use std::time::Duration;

use super::signals::{FirstRequest, Listener};
use crate::base::sync::{Arc, Mutex, Weak};
use crate::host::lifecycle::owner::{self, PROGRAM};
use crate::host::lifecycle::platform::at_exit;
use crate::host::lifecycle::platform::run_state::{RunStage, RunState};
use crate::host::lifecycle::recording::{self};
use crate::kernel::PartialSnapshot;
use crate::observe::ProgramEnd;
use crate::shared::Phase;
use crate::sys::os::{self, signals::Signal};
use crate::sys::{Instant, set_real_alarm};

/// How long a forced exit waits for a snapshot of the tree, and then again for standard error.
const REPORT_LIMIT: Duration = Duration::from_millis(250);

/// What `main` shares with the threads that receive signals and keep time.
pub(super) struct Program {
    pub(super) canceled_by: OnceLock<Signal>,
    run: Arc<RunState>,
    /// The limit on a shutdown, until one begins.
    exit_within: Mutex<Option<Duration>>,
}

impl Program {
    pub(super) fn new(run: Arc<RunState>, exit_within: Option<Duration>) -> Arc<Self> {
        Arc::new(Self {
            canceled_by: OnceLock::new(),
            run,
            exit_within: Mutex::new(exit_within),
        })
    }

    /// Starts to count `exit_within`, unless that has been done.
    pub(super) fn begin_shutdown(self: &Arc<Self>) {
        let limit = self.exit_within.lock().take();
        if let Some(limit) = limit
            && let Some(deadline) = Instant::now().checked_add(limit)
            && let Err(error) = set_real_alarm(
                deadline,
                Arc::new(Overdue(Arc::downgrade(self), limit)).into(),
            )
        {
            print_line(format_args!(
                "shajara: `exit_within` has no effect: {error}"
            ));
        }
    }

    /// Describes what keeps the program from ending.
    fn open_work(&self) -> String {
        let mut launches = self.run.launches.list();
        launches.extend(PROGRAM.list());
        if self.run.stage() == RunStage::Running {
            let partial = self
                .run
                .root
                .request_snapshot(Instant::now() + REPORT_LIMIT, || None);
            let Some(tree) = partial.map(PartialSnapshot::complete) else {
                return "while a process blocks the main thread.".to_owned();
            };
            // The tree shows the launches that it is waiting for, other than a `Scope`'s.
            launches.retain(|launched| launched.is_background_work());
            if launches.is_empty() {
                return format!("with this still open:\n{tree}");
            }
            return format!(
                "with this still open:\n{tree}\n{}",
                owner::snapshot(launches, Phase::Open)
            );
        }
        if launches.is_empty() {
            return "while tokio finishes a write or a `spawn_blocking`.".to_owned();
        }
        format!(
            "with this still open:\n{}",
            owner::snapshot(launches, Phase::Closed)
        )
    }

    /// Says that the program is ending at once, and what it leaves unfinished.
    fn report_early_exit(&self, cause: String) {
        at_exit::skip_wait();
        let state = self.open_work();
        let saved = recording::save(ProgramEnd::Forced);
        // Standard error may be locked, or a full pipe, so write from a thread that can be
        // abandoned.
        let (done, printed) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            print_line(format_args!("Stopped {cause}, {state}"));
            match saved {
                Some(Ok(note)) => print_line(format_args!("{note}")),
                Some(Err(error)) => print_line(format_args!("Error: {error}")),
                None => {}
            }
            drop(done);
        });
        let _ = printed.recv_timeout(REPORT_LIMIT);
    }
}

impl Listener for Program {
    fn stop(self: Arc<Self>, request: FirstRequest) {
        self.begin_shutdown();
        if let FirstRequest::Cancel(signal) = request {
            self.canceled_by.get_or_init(|| signal);
            self.run.root.cancel_root();
        }
    }

    fn report_forced_exit(&self) {
        self.report_early_exit("by a second signal".to_owned());
    }
}

/// Ends the program when `exit_within` has passed, unless `main` has returned.
struct Overdue(Weak<Program>, Duration);

impl Wake for Overdue {
    fn wake(self: Arc<Self>) {
        if let Some(program) = self.0.upgrade() {
            program.report_early_exit(format!("after a shutdown of {:?}", self.1));
            os::exit_at_once(1);
        }
    }
}

pub(super) fn print_line(text: std::fmt::Arguments<'_>) {
    // If standard error is closed, the exit status still reports the failure.
    let _ = writeln!(stderr(), "{text}");
}
