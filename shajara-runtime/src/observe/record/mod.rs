//! Recording: a [`Recorder`] keeps what trees do, and produces a [`Recording`].
//!
//! Each tree appends its events to one or more [`Segment`](segment::Segment)s. A segment that has ended
//! goes whole to its core's [`Store`](store::Store), which decides what to forget. Nothing is decoded until a
//! recording is taken. Handling an event runs no user code, so the kernel may report one while the
//! tree's state is borrowed.

mod chrome;
mod decode;
mod destination;
mod entry;
mod failures;
mod html;
mod log;
mod recorder;
mod recording;
mod reports;
mod segment;
mod store;
mod tree;

pub(crate) use self::destination::Destination;
pub(crate) use self::recorder::{DEFAULT_BYTES, Recorder, journal_of_program};
pub use self::recording::{Dropped, Recording};
pub(crate) use self::segment::{branch_of, is_closed};
pub use self::tree::RecordedTree;
