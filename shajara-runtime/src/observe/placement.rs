//! Where a recording shows a new tree.

use std::panic::Location;

use crate::kernel::ArmMode;

/// What the host knows of a new tree, and its events do not say.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    pub(crate) is_virtual: bool,
    pub(crate) owner: Option<LaunchOwner>,
    /// For a tree of `parallel!` or of the option `parallel`: its index, and its primitive's mode.
    pub(crate) item: Option<(usize, ArmMode)>,
}

/// A `Scope`: a number that no other has, and where it was made.
#[derive(Clone, Copy)]
pub(crate) struct LaunchOwner(pub(crate) u64, pub(crate) &'static Location<'static>);
