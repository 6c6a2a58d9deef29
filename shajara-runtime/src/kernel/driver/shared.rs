//! A tree under a lock, so that any thread may poll it or take its snapshot.

use std::mem;
use std::task::{Context, Poll};

use super::Driver;
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::kernel::raw::Task;
use crate::kernel::schedule::{TreeHandle, if_current};
use crate::kernel::tree::{Outcome, PartialSnapshot, Subtree, Tree, TreeOptions};
use crate::sys::{HAS_THREADS, Instant};

pub(crate) struct SharedTree {
    pub(crate) handle: Arc<TreeHandle>,
    /// The label of its root.
    pub(crate) label: Label,
    /// Is locked for each poll.
    stage: Mutex<Stage>,
}

enum Stage {
    /// Only the entry exists, since what the tree inherits is not known before its first poll.
    Unstarted(Task),
    Running(Box<Driver>),
    Ended,
}

impl SharedTree {
    pub(in crate::kernel) fn new(entry: Task, handle: Arc<TreeHandle>) -> Self {
        Self {
            handle,
            label: entry.label(),
            stage: Mutex::new(Stage::Unstarted(entry)),
        }
    }

    /// Builds the tree, unless that has been done.
    pub(crate) fn start(&self, options: TreeOptions) {
        self.start_locked(&mut self.stage.lock(), options);
    }

    fn start_locked(&self, stage: &mut Stage, options: TreeOptions) {
        *stage = match mem::replace(stage, Stage::Ended) {
            Stage::Unstarted(entry) => {
                Stage::Running(Driver::start(entry, self.handle.clone(), options))
            }
            other => other,
        };
    }

    /// Drops the entry of a tree that has not been started, which ends the tree. This runs user code.
    pub(crate) fn discard(&self) {
        let mut stage = self.stage.lock();
        assert!(matches!(*stage, Stage::Unstarted(_)));
        let entry = mem::replace(&mut *stage, Stage::Ended);
        drop((stage, entry));
    }

    /// Polls the tree, which must not have ended. If it has not started, it starts with `options`.
    pub(crate) fn poll(
        &self,
        context: &mut Context<'_>,
        options: impl FnOnce() -> TreeOptions,
    ) -> Poll<Outcome> {
        let mut stage = self.stage.lock();
        if let Stage::Unstarted(_) = *stage {
            self.start_locked(&mut stage, options());
        }
        let Stage::Running(driver) = &mut *stage else {
            unreachable!("a tree is not polled after its end");
        };
        let poll = driver.poll(context);
        if poll.is_ready()
            && let Stage::Running(driver) = mem::replace(&mut *stage, Stage::Ended)
        {
            drop(stage);
            driver.retire();
        }
        poll
    }

    /// Ends the tree, and runs no user code: whatever is left of it is leaked.
    pub(in crate::kernel) fn leak(&mut self) {
        mem::forget(mem::replace(self.stage.get_mut(), Stage::Ended));
    }

    /// Whether the entry has left its body, or the root has begun to close.
    pub(crate) fn is_entry_over(&self) -> bool {
        match &*self.stage.lock() {
            Stage::Unstarted(_) => false,
            Stage::Running(driver) => driver.tree.state.borrow().is_entry_over(),
            Stage::Ended => true,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Ended)
    }
}

impl Subtree for SharedTree {
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        let describe = |tree: &Tree| {
            let mut partial = tree.partial_snapshot();
            partial.progress.woken = self.handle.is_notified().into();
            partial
        };
        let directly = || {
            if_current(&self.handle, describe).or_else(|| {
                Some(match &*self.stage.try_lock()? {
                    Stage::Unstarted(_) => PartialSnapshot::unstarted(&self.label),
                    Stage::Running(driver) => describe(&driver.tree),
                    Stage::Ended => PartialSnapshot::default(),
                })
            })
        };
        // With one thread, a tree that is locked is further up this stack, and cannot reply.
        let ask = || HAS_THREADS.then(|| self.handle.request_snapshot(deadline, directly))?;
        let reply = directly().or_else(ask);
        reply.unwrap_or_else(|| PartialSnapshot::busy(&self.label))
    }
}
