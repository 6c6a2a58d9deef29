//! `all!`, `race!`, `each!` and `any!`, which run several pieces of work side by side.

mod any;
mod arm_set;
mod each;
mod items;
mod tuples;

pub use self::any::any;
pub use self::each::each;
pub use self::items::{IsIterator, IsStream, Items};
pub use self::tuples::{all, race};
