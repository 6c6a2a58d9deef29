//! Reuses the drivers of launches and `parallel!` trees that have ended. Without this, a small handler that needs
//! a whole tree, as one that spawns does, takes about a third more time.
//!
//! A reused tree gets a new [`TreeHandle`]. Wakers and handles from its
//! last run know only the old one, which is closed, so none of them can reach the new run.

use std::cell::RefCell;

use super::Driver;
use crate::base::sync::Arc;
use crate::kernel::tree::TreeOptions;
use crate::kernel::tree::schedule::TreeHandle;

/// How many drivers a thread keeps, and the most slots or messages that one may have had room for.
const KEPT: usize = 64;
const SMALL: usize = 16;

thread_local! {
    #[allow(clippy::vec_box, reason = "a driver is large, and must not be copied")]
    static SPARE: RefCell<Vec<Box<Driver>>> = const { RefCell::new(Vec::new()) };
}

impl Driver {
    /// Returns a driver for a tree with no root yet, which is a spare one if `options` allow that.
    pub(super) fn unopened(handle: Arc<TreeHandle>, options: &mut TreeOptions) -> Box<Self> {
        let take = |spare: &RefCell<Vec<_>>| spare.borrow_mut().pop();
        let spare = options.is_reusable().then(|| SPARE.try_with(take).ok());
        let Some(mut driver): Option<Box<Self>> = spare.flatten().flatten() else {
            return Box::new(Self::new(handle, options));
        };
        let Self { tree, state } = &mut *driver;
        tree.restart(handle);
        state.alarm.retarget(|| tree.waker());
        let wakers = &mut tree.state.get_mut().wakers;
        wakers.retain_mut(|waker| {
            Arc::get_mut(waker)
                .map(|it| it.retarget(&tree.handle))
                .is_some()
        });
        match Arc::get_mut(&mut state.spare) {
            Some(waker) => waker.retarget(&tree.handle),
            None => state.spare = tree.state.get_mut().spare_waker(&tree.handle),
        }
        driver
    }

    /// Keeps the driver of a tree that has ended, if it is reusable and has stayed small.
    pub(super) fn retire(mut self: Box<Self>) {
        let state = self.tree.state.get_mut();
        let sizes = [
            state.scopes.capacity(),
            state.processes.capacity(),
            self.state.messages.capacity(),
        ];
        if self.state.is_reusable && sizes.iter().all(|&size| size <= SMALL) {
            self.tree.drop_options();
            (self.state.io_check, self.state.yielded) = (None, None);
            let _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < KEPT {
                    spare.push(self);
                }
            });
        }
    }
}
