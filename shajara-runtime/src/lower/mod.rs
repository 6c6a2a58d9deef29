//! What the macros' expansions are made of: frames, jobs and `defer!`.

mod defer;
mod frame;
mod job;
mod kind;
mod opening;
mod span;

pub use defer::{Exit, body, cleanup, leave};
pub use frame::{Frame, frame};
pub use job::{Awaited, IsFuture, IsRoutine, Job, Naming, Title, Unnamed, Work};
pub use kind::{Chained, Debugged, Fallible, Kind, Opaque, Plain};
pub(crate) use opening::Forward;
pub use opening::{Forwarding, opened};
pub use span::in_span;
