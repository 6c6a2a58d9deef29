//! Work that has been moved to the heap, and is ready to become a process.

use super::join::Join;
use super::lifecycle::Task;
use super::routine::{Kind, Naming, Work};
use super::token::BorrowGuard;
use crate::base::label::{Label, Site};
use crate::sys::SendIfThreaded;

/// Work of type `W` that will give a `T`.
pub struct Job<W, T> {
    pub(super) task: Task,
    pub(super) join: Join<T>,
    pub(super) guard: BorrowGuard<W, T>,
}

impl Job<(), ()> {
    /// Allocates the process. Nothing runs until a primitive puts it in a tree.
    #[inline]
    pub fn new<M, X: Work<M>, K: Kind<X::Gives>>(
        work: X,
        name: impl Naming,
        site: &'static Site,
        _: K,
    ) -> Job<X::Entry, K::Value> {
        let mut entry = work.into_entry();
        let Some(routine) = &entry else {
            unreachable!("work has an entry")
        };
        let title = (name.into_title(), X::title(routine));
        // SAFETY: the job holds the guard, and only the kernel can part the task from it.
        let (task, join) = unsafe { Task::new::<_, K, _>(&mut entry, title, site) };
        let guard = BorrowGuard::NEW;
        Job { task, join, guard }
    }
}

impl<W, T> Job<W, T> {
    pub(crate) fn label(&self) -> Label {
        self.task.label()
    }

    /// Gives up the claim on the value, with no atomic exchange.
    #[inline]
    pub(crate) fn detached(mut self) -> Self {
        self.join.detach_here();
        self
    }

    /// Takes the job apart, for a type that keeps the third and fourth invariants by other means than a
    /// [`ChildScope`](super::ChildScope). The folder's documentation lists those, and a test holds the list.
    #[inline(always)]
    pub(in crate::kernel) fn into_parts(self) -> (Task, Join<T>, BorrowGuard<W, T>) {
        (self.task, self.join, self.guard)
    }
}

impl<W: SendIfThreaded + 'static, T> Job<W, T> {
    /// Forgets the type of work that borrows nothing, and may go wherever a tree may.
    pub(crate) fn erase(self) -> Job<(), T> {
        let (task, join, guard) = (self.task, self.join, BorrowGuard::NEW);
        Job { task, join, guard }
    }
}

impl<W: Send + 'static> Job<W, ()> {
    /// Gives up the guard, which work that is `Send` and borrows nothing does not need.
    pub(in crate::kernel) fn into_stand_in(self) -> Task {
        self.task
    }
}
