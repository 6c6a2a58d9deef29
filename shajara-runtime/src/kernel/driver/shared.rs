//! A tree under a lock, so that any thread may poll it or take its snapshot.

use std::mem;
use std::task::{Context, Poll};

use super::{Driver, Polled, ThinTree};
use crate::base::label::Label;
use crate::base::sync::{Arc, Mutex};
use crate::error::Outcome;
use crate::kernel::task::Task;
use crate::kernel::tree::running;
use crate::kernel::tree::schedule::{TreeHandle, if_current, poll_flags};
use crate::kernel::tree::{PartialSnapshot, Subtree, Tree, TreeOptions};
use crate::sys::{HAS_THREADS, Instant};

pub(super) struct SharedTree {
    pub(crate) handle: Arc<TreeHandle>,
    /// The label of its root.
    pub(crate) label: Label,
    /// Is locked for each poll.
    stage: Mutex<Stage>,
}

enum Stage {
    /// Only the entry exists, since what the tree inherits is not known before its first poll.
    Unstarted(Task),
    Thin(Box<ThinTree>),
    /// The tree was shared in the middle of a poll, which still has it.
    Lent,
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

    /// Makes one for a tree that has started, and that must be given to [`receive`](Self::receive).
    pub(in crate::kernel) fn lent(label: Label, handle: Arc<TreeHandle>) -> Self {
        let stage = Mutex::new(Stage::Lent);
        Self {
            handle,
            label,
            stage,
        }
    }

    /// Takes a tree that has just been polled.
    pub(in crate::kernel) fn receive(&self, mut thin: Box<ThinTree>) {
        thin.stamp_waits();
        let mut stage = self.stage.lock();
        assert!(matches!(*stage, Stage::Lent));
        *stage = Stage::Thin(thin.shared());
    }

    /// Starts the tree, unless that has been done.
    pub(crate) fn start(&self, mut options: TreeOptions) {
        self.start_locked(&mut self.stage.lock(), &mut options);
    }

    fn start_locked(&self, stage: &mut Stage, options: &mut TreeOptions) {
        *stage = match mem::replace(stage, Stage::Ended) {
            Stage::Unstarted(entry)
                if options.may_be_thin() && ThinTree::is_chosen(self.label.site) =>
            {
                let options = Box::new(mem::take(options));
                Stage::Thin(ThinTree::start(entry, Some(options)).shared())
            }
            Stage::Unstarted(entry) => {
                Stage::Running(Driver::start(entry, self.handle.clone(), options))
            }
            other => other,
        };
    }

    /// Polls the tree, which must not have ended. If it has not started, it starts with `options`, or
    /// else with the defaults.
    pub(crate) fn poll(
        &self,
        context: &mut Context<'_>,
        options: Option<&mut TreeOptions>,
    ) -> Poll<Outcome> {
        let mut stage = self.stage.lock();
        if let Stage::Unstarted(_) = *stage {
            match options {
                Some(options) => self.start_locked(&mut stage, options),
                None => self.start_locked(&mut stage, &mut TreeOptions::default()),
            }
        }
        if let Stage::Thin(thin) = &mut *stage {
            if self.poll_thin(thin, context) == Polled::Waiting {
                return Poll::Pending;
            }
            let Stage::Thin(thin) = mem::replace(&mut *stage, Stage::Ended) else {
                unreachable!("the stage is locked");
            };
            let Some(driver) = thin.retire() else {
                drop(stage);
                self.handle.close();
                return Poll::Ready(Ok(()));
            };
            *stage = Stage::Running(driver);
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

    /// Any message promotes thin scopes, since only a tree can act on it.
    fn poll_thin(&self, thin: &mut ThinTree, context: &Context<'_>) -> Polled {
        if thin.is_promoted() {
            return Polled::Promoted;
        }
        // It may have ended in the poll during which it was shared.
        if thin.has_ended() {
            return Polled::Ended;
        }
        let has_mail = || self.handle.is_notified();
        if !has_mail() {
            // A process of another tree may be polling this one.
            let polled = poll_flags::with_fresh_flags(|| {
                thin.poll(context.waker(), &has_mail, &mut || self.handle.clone())
            });
            if polled != Polled::Waiting {
                return polled;
            }
            if self.handle.wait(context.waker()) {
                thin.stamp_waits();
                return Polled::Waiting;
            }
        }
        thin.promote_between_polls(self.handle.clone());
        Polled::Promoted
    }

    /// Ends the tree, and runs no user code: whatever is left of it is leaked.
    pub(in crate::kernel) fn leak(&mut self) {
        mem::forget(mem::replace(self.stage.get_mut(), Stage::Ended));
    }

    /// Whether the entry has left its body, or the root has begun to close.
    pub(crate) fn is_entry_over(&self) -> bool {
        match &*self.stage.lock() {
            Stage::Unstarted(_) | Stage::Lent => false,
            Stage::Thin(thin) => thin.is_entry_over(),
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
        // The caller may be inside this tree.
        running::promote();
        let directly = || {
            let mut partial = if_current(&self.handle, Tree::partial_snapshot).or_else(|| {
                Some(match &*self.stage.try_lock()? {
                    Stage::Unstarted(_) => PartialSnapshot::unstarted(&self.label),
                    Stage::Thin(thin) => thin.partial_snapshot(),
                    Stage::Lent => return None,
                    Stage::Running(driver) => driver.tree.partial_snapshot(),
                    Stage::Ended => PartialSnapshot::default(),
                })
            })?;
            partial.progress.woken = self.handle.is_notified().into();
            Some(partial)
        };
        // With one thread, a tree that is locked is further up this stack, and cannot reply.
        let ask = || HAS_THREADS.then(|| self.handle.request_snapshot(deadline, directly))?;
        let reply = directly().or_else(ask);
        reply.unwrap_or_else(|| PartialSnapshot::busy(&self.label))
    }
}
