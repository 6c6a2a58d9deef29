//! `all!`, `race!`, `each!` and `any!`, which run several pieces of work concurrently.
//!
//! Each combinator opens a child scope. The scope's entry process, the *coordinator*, starts one
//! *arm* for each piece of work and collects the results.

mod any;
mod arm_set;
mod each;
mod items;
mod tuples;

pub use self::any::any;
pub(super) use self::arm_set::{ArmSet, discard};
pub use self::each::each;
pub(super) use self::items::Feed;
pub use self::items::{IsIterator, IsStream, Items};
pub use self::tuples::{all, race};
