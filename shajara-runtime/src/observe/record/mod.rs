//! Recording a run: the [`Recorder`] observes it, and produces a [`Recording`].
//!
//! The kernel reports each change as it happens, and the recorder keeps the newest part of the run
//! that fits its memory limit. Handling an event runs no user code, so the kernel may report one
//! while the tree's state is borrowed.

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
