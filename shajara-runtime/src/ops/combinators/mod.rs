//! `all!`, `race!`, `each!`, `serve!` and `any!`, which run several pieces of work concurrently.
//!
//! Each combinator opens a child scope. The scope's entry process, the *coordinator*, starts one
//! *arm* for each piece of work and collects the results. Those that read items, and `map!`, share
//! the loop in [`coordinator`].

mod any;
mod arm_set;
mod coordinator;
mod each;
mod feed;
mod items;
mod serve;
mod tuples;

pub use self::any::any;
#[cfg(target_os = "unknown")]
pub(crate) use self::arm_set::ArmSet;
pub(super) use self::arm_set::discard;
pub use self::arm_set::in_tree;
pub(crate) use self::arm_set::{ArmResult, Arms, NextItem, WakeOn};
pub(super) use self::coordinator::{Collector, FeedStatus, coordinate};
pub use self::each::each;
pub(super) use self::each::pop_ready;
pub(super) use self::items::ItemSource;
pub(crate) use self::items::SourceKind;
pub use self::items::{IsIterator, IsStream, Items};
pub use self::serve::serve;
pub use self::tuples::{all, race};
