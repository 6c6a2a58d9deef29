//! Adds each failure that goes to the report hook to the recording that it belongs in.

use std::any::Any;

use super::Recorder;
use super::segment::{add_report, is_closed};
use crate::error::ScopeError;
use crate::kernel::{Witness, running};

/// The most failures of one report that are recorded.
const MAX_FAILURES: usize = 4096;

/// Records the failures of a report. That runs user code, to display them.
///
/// A failure goes where it was first seen. If no recording has seen it, it goes to the tree that is
/// reporting it, or else to the program's recording.
pub(super) fn record(error: &ScopeError) {
    let (of_error, of_thread) = (as_witness(error.witness()), running::witness());
    let program = Recorder::of_program();
    for failure in error.raw_failures().take(MAX_FAILURES) {
        let witnesses = [as_witness(failure.witness()), of_error, of_thread.as_ref()];
        let found = witnesses.into_iter().flatten().find_map(|witness| {
            let journal = witness.journal.upgrade().filter(|it| !is_closed(&**it))?;
            Some((journal, witness))
        });
        match (found, &program) {
            (Some((journal, witness)), _) => add_report(journal, witness, &failure.description()),
            (None, Some(program)) => program.add_report(error.site(), &failure.description()),
            (None, None) => {}
        }
    }
}

fn as_witness(witness: Option<&(dyn Any + Send + Sync)>) -> Option<&Witness> {
    witness?.downcast_ref()
}
