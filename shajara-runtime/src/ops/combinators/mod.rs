//! The primitives that open child scopes, all thin layers over [`Enter`], and `resource!`.

mod any;
mod arms;
mod branch;
mod each;
mod items;
mod recover;
mod resource;
mod tuples;

pub use any::any;
pub(crate) use branch::conclude;
pub use branch::{Enter, autonomy, branch, cancel, interruptible, shield, timeout};
pub use each::each;
pub use items::{IsIterator, IsStream, Items};
pub use recover::{guard, resumable};
pub use resource::{Provider, Resource, provider, resource};
pub use tuples::{all, race};
