//! A tree under a lock, so that any thread may poll it or take its snapshot.

use std::task::{Context, Poll};

use super::Driver;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::raw::Task;
use crate::kernel::schedule::{TreeHandle, if_current};
use crate::kernel::tree::{Outcome, PartialSnapshot, Subtree, Tree, TreeOptions};
use crate::sys::Instant;

pub(crate) struct SharedTree {
    pub(crate) handle: Arc<TreeHandle>,
    /// The label of its root.
    pub(crate) label: Label,
    /// Is locked for each poll, and is `None` once the tree has ended.
    driver: Mutex<Option<Box<Driver>>>,
}

impl SharedTree {
    pub(in crate::kernel) fn new(entry: Task, options: TreeOptions) -> Arc<Self> {
        Arc::new(Self {
            handle: options.handle.clone(),
            label: entry.label(),
            driver: Mutex::new(Some(Driver::start(entry, options))),
        })
    }

    /// Polls the tree, if `allowed` says so once the lock is held. Returns `None` if it does not, or
    /// if the tree had ended.
    pub(crate) fn poll(
        &self,
        context: &mut Context<'_>,
        allowed: impl FnOnce() -> bool,
    ) -> Option<Poll<Outcome>> {
        let mut driver = self.driver.lock();
        let poll = driver.as_mut().filter(|_| allowed())?.poll(context);
        let ended = driver.take_if(|_| poll.is_ready());
        drop(driver);
        ended.into_iter().for_each(Driver::retire);
        Some(poll)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.driver.lock().is_none()
    }
}

impl Subtree for SharedTree {
    fn cancel(&self) {
        self.handle.cancel_root();
    }

    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        let describe = |tree: &Tree| tree.state.borrow().partial_snapshot();
        let directly = || {
            if_current(&self.handle, describe).or_else(|| {
                let driver = self.driver.try_lock()?;
                Some(
                    driver
                        .as_ref()
                        .map(|it| describe(&it.tree))
                        .unwrap_or_default(),
                )
            })
        };
        let reply = directly().or_else(|| self.handle.request_snapshot(deadline, directly));
        reply.unwrap_or_else(|| PartialSnapshot::busy(&self.label))
    }
}
