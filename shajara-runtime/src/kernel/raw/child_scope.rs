//! The future that opens a child scope and waits for it, which every such primitive awaits.

use std::any::{Any, TypeId};
use std::mem::{self, transmute};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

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
use crate::kernel::tree::{
    ArmKey, ArmMode, AwaitedCall, Flags, Guarded, Handling, Opening, Outcome, ScopeKind, ThinKind,
    ThinScopes, WithSource, current, if_thin, with_running,
};

/// Runs work in a child scope, and gives its `T`. `W` stands for all that the scope can start, and
/// `O` says what kind of scope it is.
///
/// The first poll opens the scope and suspends the caller, so no code can run, or panic, in between.
pub struct ChildScope<W, T, O = ()> {
    child: Child<T>,
    /// The entry, until the first poll.
    unopened: Option<(Task, O)>,
    _guard: BorrowGuard<W, T>,
}

/// The part of a [`ChildScope`] that is the same for all work.
struct Child<T> {
    keeps: bool,
    /// Whether the scope has been opened, and is not yet known to have converged.
    is_open: bool,
    join: Join<T>,
}

impl<W, T, O> ChildScope<W, T, O> {
    /// Makes the future of a scope whose entry is `job`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn open(job: Job<W, T>, opening: O) -> Self {
        // SAFETY: the guard is of the job's own type.
        unsafe { Self::new(job.task, job.join, opening) }
    }

    /// `keep`: makes the scope, and those of its arms, pass their daemons and handles on.
    pub fn keep(mut self, _: Keep) -> Self {
        self.child.keeps = true;
        self
    }

    /// # Safety
    ///
    /// The task must be new. `W` must hold whatever it and `opening` borrow, and be `Send` only if
    /// they are.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn new(task: Task, join: Join<T>, opening: O) -> Self {
        let (keeps, is_open) = (false, false);
        Self {
            child: Child {
                keeps,
                is_open,
                join,
            },
            unopened: Some((task, opening)),
            _guard: BorrowGuard::NEW,
        }
    }
}

impl<W, T> ChildScope<W, T> {
    /// Makes the future of a scope whose entry, the coordinator, starts [`arms`](crate::kernel::arms).
    ///
    /// `body` captures nothing, so all that it borrows or starts comes from `captures`. A closure
    /// there that makes jobs needs a [`BorrowGuard`] of their work and their value beside it.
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
    ) -> ChildScope<(W, C), T, WithSource> {
        let source = Job::new(body(captures), name, site, Plain).task;
        // SAFETY: the guard covers the entry and the daemon, which ends before the scope does.
        unsafe { ChildScope::new(job.task, job.join, WithSource(source)) }
    }
}

impl<W, T, O> Unpin for ChildScope<W, T, O> {}

impl<W, T, O: Opening> Future for ChildScope<W, T, O> {
    type Output = Result<T, ScopeError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let outcome = ready!(this.child.poll(&mut this.unopened));
        Poll::Ready(this.child.join.conclude(outcome))
    }
}

impl<W, T> ChildScope<W, T, AwaitedCall> {
    /// Polls the scope of an async routine, whose entry may leave a value beside an error.
    pub(crate) fn poll_outcome(&mut self, is_tail: bool) -> Poll<(Outcome, Option<T>)> {
        if let Some((_, call)) = &mut self.unopened {
            call.is_tail = is_tail;
        }
        let outcome = ready!(self.child.poll(&mut self.unopened));
        Poll::Ready((outcome, self.child.join.take()))
    }
}

impl<T> Child<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(&mut self, unopened: &mut Option<(Task, impl Opening)>) -> Poll<Outcome> {
        if let Some((task, opening)) = unopened.take() {
            // SAFETY: the task is new, and the join is next used once the scope has gone.
            unsafe { self.join.leave_with_caller() };
            self.is_open = open(task, opening, self.keeps);
            return Poll::Pending;
        }
        // A process with a child scope is not polled, so the scope has converged.
        if mem::take(&mut self.is_open) {
            abort_if_waiting();
        }
        let has_error = signals::is_raised(Signals::CHILD_ERROR);
        Poll::Ready(if has_error { take_error() } else { Ok(()) })
    }
}

/// This is dropped before anything that the child scope borrows, and never while the scope is open.
/// If a bug in the runtime breaks that, the program ends before a child reads freed memory.
impl<T> Drop for Child<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_open {
            abort_if_waiting();
        }
    }
}

/// Ends the program unless the running process has no child scope open. A process that has unwound calls
/// this too, which holds even if the unwinding leaked the scope's future.
#[inline]
pub(in crate::kernel) fn abort_if_waiting() {
    let is_free = with_tree(|tree| match tree {
        Some(tree) => tree.state.try_borrow().is_ok_and(|state| {
            let process = state.processes.get(tree.running.get());
            process.is_some_and(|it| !it.flags.contains(Flags::WAITING))
        }),
        None => if_thin(|thin| !thin.has_child()) == Some(true),
    });
    if !is_free {
        std::process::abort();
    }
}

/// Opens the scope, and returns true. If the caller is cancelled, this drops the work instead, and the
/// caller stops at its `await`.
#[inline(never)]
fn open(task: Task, opening: impl Opening, keeps: bool) -> bool {
    struct AbortGuard;

    impl Drop for AbortGuard {
        fn drop(&mut self) {
            std::process::abort();
        }
    }

    let thin_kind =
        |thin: &mut ThinScopes| (!keeps && thin.has_room()).then(|| opening.thin(thin))?;
    if let Some(kind) = if_thin(thin_kind).flatten() {
        if_thin(|thin| thin.enter(task, kind));
        return true;
    }
    let opened = current(
        #[inline(always)]
        |tree| {
            let (mut state, caller) = (tree.state.borrow_mut(), tree.running.get());
            if !state.try_wait_for_child(caller, &opening) {
                return Err((task, opening));
            }
            // A panic here would leave the tree half changed, with the caller's borrows in it.
            let guard = AbortGuard;
            let scope = state.enter(caller, task, opening);
            if keeps {
                state.start_keeping(scope);
            }
            mem::forget(guard);
            Ok(())
        },
    );
    opened.is_ok()
}

#[cold]
fn take_error() -> Outcome {
    signals::lower(Signals::CHILD_ERROR);
    with_running(|state, caller| state.take_error(caller)).map_or(Ok(()), Err)
}

#[inline]
fn open_arm(
    task: Task,
    mode: ArmMode,
    key: ArmKey,
    start_thin: fn(&mut ThinScopes, Task, ThinKind),
) -> Option<ProcessKey> {
    if mode.fails_combinator() && if_thin(|thin| thin.has_room()) == Some(true) {
        if_thin(|thin| start_thin(thin, task, ThinKind::Arm(mode, key)));
        return None;
    }
    let kind = ScopeKind::Arm { mode, key };
    Some(with_running(|state, coordinator| {
        state.open_arm(coordinator, Some(task), kind)
    }))
}

impl<W, T> Job<W, T> {
    /// Adds an arm under the running coordinator. Gives a thin one to `start_thin`, and otherwise returns
    /// its entry, which is not yet queued.
    pub(in crate::kernel) fn into_arm(
        self,
        mode: ArmMode,
        key: ArmKey,
        start_thin: fn(&mut ThinScopes, Task, ThinKind),
    ) -> (Option<ProcessKey>, Join<T>) {
        (open_arm(self.task, mode, key, start_thin), self.join)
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

impl<F, H, V, W, T> ChildScope<(F, BorrowGuard<H, V>, W), T, Guarded> {
    /// Opens the scope of a `guard!`, whose handler supplies values of type `V` (rule 22).
    pub(crate) fn guard(handler: F, job: Job<W, T>) -> Self
    where
        F: Fn(ScopeError) -> Job<H, Option<V>>,
        V: 'static,
    {
        let start: Arc<Start<'_>> = Arc::new(move |error| {
            let job = handler(error);
            (job.task, Box::new(job.join))
        });
        // SAFETY: only the lifetime changes, and the scope drops its handler before it converges.
        // The guard covers the handler, the work that it makes with its value, and the entry.
        unsafe {
            let handler = Handler(transmute::<Arc<Start<'_>>, Arc<Start<'static>>>(start));
            Self::new(job.task, job.join, Guarded(TypeId::of::<V>(), handler))
        }
    }
}

impl<T: 'static> ChildScope<(), Option<T>, Handling> {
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
