//! Gives each new tree its place in a recording.

#[cfg(not(feature = "record"))]
mod absent;
#[cfg(feature = "record")]
mod control;
mod variable;

#[cfg(not(feature = "record"))]
use self::absent::{DEFAULT_BYTES, branch_of, is_closed, journal_of_program};
#[cfg(not(feature = "record"))]
pub(crate) use self::absent::{Destination, Recorder};
#[cfg(feature = "record")]
pub use self::control::{recording, start_recording, stop_recording};
use self::variable::read_variable;
pub(crate) use self::variable::{save, start_for};
use crate::kernel::{ArmMode, TreeOptions};
#[cfg(feature = "record")]
use crate::observe::record::{DEFAULT_BYTES, branch_of, is_closed, journal_of_program};
#[cfg(feature = "record")]
pub(crate) use crate::observe::record::{Destination, Recorder};
use crate::observe::{LaunchOwner, Placement};

/// Gives a new tree a journal: a branch of the one that it inherits, or else one in the program's
/// recording. `owner` is the `Scope` to show it under.
#[inline]
pub(crate) fn place(
    options: &mut TreeOptions,
    owner: Option<LaunchOwner>,
    item: Option<(usize, ArmMode)>,
) {
    let is_virtual = options.clock.is_virtual();
    let placement = Placement {
        is_virtual,
        owner,
        item,
    };
    let journal = match options.take_journal().filter(|it| !is_closed(&**it)) {
        Some(inherited) => branch_of(inherited, placement),
        None => {
            read_variable();
            journal_of_program(placement)
        }
    };
    options.observers.extend(journal);
}

/// Like [`place`], for a thin launch, which may have no options.
#[inline]
pub(crate) fn place_thin(options: &mut Option<Box<TreeOptions>>, owner: Option<LaunchOwner>) {
    read_variable();
    if options.is_some() || Recorder::is_on() {
        place(options.get_or_insert_default(), owner, None);
    }
}
