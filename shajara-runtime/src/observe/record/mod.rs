//! What happened in a run: the [`Recorder`] that listens, and the [`Recording`] that it gives.
//!
//! The runtime tells the recorder of each change as it happens. The recorder keeps the newest part
//! of the run that fits in its room, and runs no user code, so it may be called while the tree's
//! state is borrowed.

mod chrome;
mod destination;
mod entry;
mod html;
mod recorder;
mod recording;
mod tree;

pub(crate) use self::destination::Destination;
pub(crate) use self::recorder::Recorder;
pub use self::recording::{Dropped, Recording};
pub use self::tree::RecordedTree;
