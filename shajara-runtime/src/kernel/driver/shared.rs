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

    /// Builds the tree, unless that has been done. A tree that is polled without this inherits nothing.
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

    /// Polls the tree, if `allowed` says so once the lock is held. Returns `None` if it does not, or
    /// if the tree had ended.
    pub(crate) fn poll(
        &self,
        context: &mut Context<'_>,
        allowed: impl FnOnce() -> bool,
    ) -> Option<Poll<Outcome>> {
        let mut stage = Some(self.stage.lock()).filter(|_| allowed())?;
        if let Stage::Unstarted(_) = *stage {
            self.start_locked(&mut stage, TreeOptions::default());
        }
        let Stage::Running(driver) = &mut *stage else {
            return None;
        };
        let poll = driver.poll(context);
        if poll.is_ready()
            && let Stage::Running(driver) = mem::replace(&mut *stage, Stage::Ended)
        {
            drop(stage);
            driver.retire();
        }
        Some(poll)
    }

    /// Ends the tree, and runs no user code: whatever is left of it is leaked.
    pub(in crate::kernel) fn leak(&mut self) {
        mem::forget(mem::replace(self.stage.get_mut(), Stage::Ended));
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(*self.stage.lock(), Stage::Ended)
    }
}

impl Subtree for SharedTree {
    fn partial_snapshot(&self, deadline: Instant) -> PartialSnapshot {
        let describe = |tree: &Tree| tree.state.borrow().partial_snapshot();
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
