//! The future that opens a child scope and waits for it, which every such primitive awaits.

use std::any::{Any, TypeId};
use std::mem::{self, transmute};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::current::with_tree;
use super::job::Job;
use super::join::Join;
use super::key::{ProcessKey, ScopeKey};
use super::task::Task;
use super::token::{BorrowGuard, Keep};
use crate::base::label::Site;
use crate::error::ScopeError;
use crate::kernel::routine::Plain;
use crate::kernel::schedule::{Signals, signals};
use crate::kernel::tree::{Handling, Opening, Outcome, ScopeKind, Tree, current, with_running};

/// Runs work in a child scope, and gives its `T`. `W` stands for all that the scope can start.
///
/// Making one opens the scope, so it must be awaited at once.
pub struct ChildScope<W, T> {
    child: Child<T>,
    _guard: BorrowGuard<W>,
}

/// The part of a [`ChildScope`] that is the same for all work.
struct Child<T> {
    suspended: bool,
    /// The child scope, until it is known to have converged.
    scope: Option<ScopeKey>,
    join: Join<T>,
}

impl<W, T> ChildScope<W, T> {
    /// Opens a scope whose entry is `job`. `opening` is `()`, a [`ScopeKind`], a `Timeout` or a
    /// `Policy`.
    #[expect(
        private_bounds,
        reason = "only the kernel may define a way to open a scope"
    )]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn open(job: Job<W, T>, opening: impl Opening) -> Self {
        // SAFETY: the guard is of the job's own type.
        unsafe { Self::new(job.task, job.join, opening) }
    }

    /// Opens a scope whose entry, the coordinator, starts [`arms`](crate::kernel::arms).
    ///
    /// `body` captures nothing, so all that it borrows or starts comes from `captures`. A closure
    /// there that makes jobs needs a [`BorrowGuard`] of their work beside it.
    pub(crate) fn coordinate<F>(site: &'static Site, captures: W, body: fn(W) -> F) -> Self
    where
        F: Future<Output = T>,
    {
        let job = Job::new(body(captures), site, site, Plain);
        // SAFETY: the coordinator and its arms hold only what `W` does.
        unsafe { Self::new(job.task, job.join, ()) }
    }

    /// Like [`open`](Self::open), with a daemon that drives a flow. As in
    /// [`coordinate`](Self::coordinate), all that the daemon borrows or starts comes from `captures`.
    pub(crate) fn open_with_source<C, F: Future<Output = ()>>(
        job: Job<W, T>,
        name: &'static str,
        site: &'static Site,
        captures: C,
        body: fn(C) -> F,
    ) -> ChildScope<(W, C), T> {
        let source = Job::new(body(captures), name, site, Plain).task;
        // SAFETY: the guard covers the entry and the daemon, which ends before the scope does.
        unsafe { ChildScope::new(job.task, job.join, source) }
    }

    /// `keep`: makes the scope, and those of its arms, pass their daemons and handles on.
    pub fn keep(self, _: Keep) -> Self {
        if let Some(scope) = self.child.scope {
            current(|tree| tree.state.borrow_mut().scopes[scope].keeps = true);
        }
        self
    }

    /// # Safety
    ///
    /// `W` must hold whatever the task and `opening` borrow, and be `Send` only if they are.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn new(task: Task, join: Join<T>, opening: impl Opening) -> Self {
        Self {
            // SAFETY: each caller has a new task, and the guard is of `W`.
            child: unsafe { Child::open(task, join, opening) },
            _guard: BorrowGuard::NEW,
        }
    }
}

impl<W, T> Unpin for ChildScope<W, T> {}

impl<W, T> Future for ChildScope<W, T> {
    type Output = Result<T, ScopeError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().child.poll()
    }
}

impl<T> Child<T> {
    /// # Safety
    ///
    /// The task must be new, and the result must go into a [`ChildScope`] that guards it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn open(task: Task, mut join: Join<T>, opening: impl Opening) -> Self {
        // SAFETY: the task is new, and `poll` and `drop` use the join only once the scope has gone.
        unsafe { join.leave_with_caller() };
        Self {
            scope: open(task, opening),
            suspended: false,
            join,
        }
    }

    #[inline]
    fn poll(&mut self) -> Poll<Result<T, ScopeError>> {
        if !mem::replace(&mut self.suspended, true) {
            return Poll::Pending;
        }
        // A process with a child scope is not polled, so the scope has converged.
        self.scope.take().into_iter().for_each(abort_if_open);
        let has_error = signals::is_raised(Signals::CHILD_ERROR);
        Poll::Ready(
            self.join
                .conclude(if has_error { take_error() } else { Ok(()) }),
        )
    }
}

/// This is dropped before anything that the child scope borrows, and never while the scope is open.
/// If a bug in the runtime breaks that, the program ends before a child reads freed memory.
impl<T> Drop for Child<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.scope.into_iter().for_each(abort_if_open);
    }
}

#[inline]
fn abort_if_open(scope: ScopeKey) {
    let has_converged = |tree: &Tree| {
        let state = tree.state.try_borrow();
        state.is_ok_and(|state| !state.scopes.contains_key(scope))
    };
    if !with_tree(|tree| tree.is_some_and(has_converged)) {
        std::process::abort();
    }
}

/// Opens the scope. If the caller is cancelled, this drops the work instead, and the caller stops
/// at its `await`.
#[inline(never)]
fn open(task: Task, opening: impl Opening) -> Option<ScopeKey> {
    struct AbortGuard;

    impl Drop for AbortGuard {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let opened = current(
        #[inline(always)]
        |tree| {
            let (mut state, caller) = (tree.state.borrow_mut(), tree.running.get());
            if !state.try_wait_for_child(caller, opening.kind() == ScopeKind::Shield) {
                return Err((task, opening));
            }
            // Until a `ChildScope` exists, nothing else would stop a panic from unwinding the caller.
            let guard = AbortGuard;
            let scope = state.enter(caller, task, opening);
            mem::forget(guard);
            Ok(scope)
        },
    );
    opened.ok()
}

#[cold]
fn take_error() -> Outcome {
    signals::lower(Signals::CHILD_ERROR);
    with_running(|state, caller| state.take_error(caller)).map_or(Ok(()), Err)
}

impl<W, T> Job<W, T> {
    /// Adds an arm under the running coordinator, and returns its entry, which is not yet queued.
    pub(in crate::kernel) fn into_arm(self, kind: ScopeKind) -> (ProcessKey, Join<T>) {
        #[inline]
        fn open_arm(task: Task, kind: ScopeKind) -> ProcessKey {
            with_running(|state, coordinator| state.open_arm(coordinator, task, kind))
        }
        (open_arm(self.task, kind), self.join)
    }

    /// Adds the daemon that drives the running coordinator's flow.
    pub(in crate::kernel) fn into_source(self) {
        fn spawn_source(task: Task) {
            with_running(|state, coordinator| state.spawn_source(coordinator, task));
        }
        spawn_source(self.task);
    }
}

/// The handler of a `guard!`, as its scope keeps it. It gives a task, and that task's `Join`.
#[derive(Clone)]
pub(crate) struct Handler(Arc<Start<'static>>);

type Start<'a> = dyn Fn(ScopeError) -> (Task, Box<dyn Any>) + 'a;

// SAFETY: a handler is used only by processes of the tree that holds it, one at a time, and its
// clones end with their call. The future of its `guard!` holds a guard of the closure, so the tree
// leaves its thread only if the closure is `Send`.
unsafe impl Send for Handler {}

impl<F, H, W, T> ChildScope<(F, H, W), T> {
    /// Opens the scope of a `guard!`, whose handler supplies values of type `V` (rule 22).
    pub(crate) fn guard<V: 'static>(handler: F, job: Job<W, T>) -> Self
    where
        F: Fn(ScopeError) -> Job<H, Option<V>>,
    {
        let start: Arc<Start<'_>> = Arc::new(move |error| {
            let job = handler(error);
            (job.task, Box::new(job.join))
        });
        // SAFETY: only the lifetime changes, and the scope drops its handler before it converges.
        // The guard covers the handler, the work that it makes, and the entry.
        unsafe {
            let handler = Handler(transmute::<Arc<Start<'_>>, Arc<Start<'static>>>(start));
            Self::new(job.task, job.join, (TypeId::of::<V>(), handler))
        }
    }
}

impl<T: 'static> ChildScope<(), Option<T>> {
    /// Runs the handler of the next guard for a `T`, outside the guard that was `asked` last.
    pub(crate) fn ask_guard(
        asked: Option<ScopeKey>,
        error: &ScopeError,
    ) -> Option<(ScopeKey, Self)> {
        let (guard, handler) = with_running(|state, asker| {
            let from = asked.map_or(Some(state.scope_of(asker)), |guard| state.parent(guard));
            state.find_guard(from?, TypeId::of::<T>())
        })?;
        let (task, join) = (handler.0)(error.share());
        let join = *join.downcast().expect("the guard was chosen by this type");
        // SAFETY: the guard's own future covers the handler's work, and its scope is above this one.
        Some((guard, unsafe { Self::new(task, join, Handling(guard)) }))
    }
}
