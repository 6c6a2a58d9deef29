//! Building blocks that know nothing of trees: containers, names, locks and the drawing of an outline.

pub(crate) mod arena;
pub(crate) mod draw;
pub(crate) mod id;
pub(crate) mod label;
pub(crate) mod list;
pub(crate) mod local;
pub(crate) mod sharded;
#[cfg(not(shajara_shuttle))]
pub(crate) mod sync;

#[cfg(shajara_shuttle)]
pub(crate) use shuttle_sync as sync;
