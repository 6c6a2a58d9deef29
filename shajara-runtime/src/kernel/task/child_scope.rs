//! The future that opens a child scope and waits for it, which every such primitive awaits.

use std::any::{Any, TypeId};
use std::mem::transmute;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use super::job::Job;
use super::join::Join;
use super::key::ScopeKey;
use super::lifecycle::Task;
use super::routine::Plain;
use super::token::{BorrowGuard, Keep};
use crate::base::label::Site;
use crate::error::{Outcome, ScopeError};

/// How the tree opens one kind of child scope for the running process.
pub(in crate::kernel) trait Open {
    /// Opens the scope, and may poll its entry in place.
    fn open(self, entry: Task, keeps: bool, context: &mut Context<'_>) -> Opened;

    /// Is ready once the running frame has no child scope. A process polls one that is thin.
    fn poll_child(context: &mut Context<'_>) -> Poll<()>;

    /// Ends the program if the running process has a child scope open.
    const ABORT_IF_WAITING: fn();

    /// Takes the outcome of the scope that has just converged.
    fn take_outcome() -> Outcome;
}

/// What has become of a child scope at the first poll of its future.
#[derive(PartialEq)]
pub(in crate::kernel) enum Opened {
    /// It has converged already.
    Done,
    Waiting,
    /// The caller is cancelled. The work has been dropped, and the caller stops at its `await`.
    Refused,
}

/// An async routine that a frame awaits (rule 37).
pub(crate) struct AwaitedCall {
    pub(crate) is_tail: bool,
}

/// A `guard!`: the type that its handler gives, and the handler.
pub struct Guarded(pub(crate) TypeId, pub(crate) Handler);

/// Opens the scope that runs this guard's handler. Requests from within the handler go to the
/// guards outside that one.
pub(crate) struct Handling(pub(crate) ScopeKey);

/// A `consume!`: the source daemon of its flow, until the scope takes that.
pub struct WithSource(pub(in crate::kernel) Option<SourceDaemon>);

pub(in crate::kernel) struct SourceDaemon {
    pub(crate) task: Task,
    pub(crate) port: Arc<dyn ThinPort>,
}

/// What the port of a flow is told while the flow is thin. Its address names the flow.
pub(crate) trait ThinPort: Send + Sync {
    fn begin_thin(&self);

    /// Has `waker` woken if a reader waits at the port. Returns false if one has already.
    fn try_stay_thin(&self, waker: &Waker) -> bool;

    /// Returns a waker for the release of the source daemon. This must run no user code.
    fn promote(self: Arc<Self>) -> Waker;
}

/// Runs work in a child scope, and gives its `T`. `W` stands for all that the scope can start, and
/// `O` says what kind of scope it is.
///
/// The first poll opens the scope. From then until it has converged, each poll suspends the caller.
pub struct ChildScope<W, T, O = ()> {
    child: Child<T>,
    /// The entry, until the first poll.
    unopened: Option<(Task, O)>,
    _guard: BorrowGuard<W, T>,
}

/// The part of a [`ChildScope`] that is the same for all work.
struct Child<T> {
    keeps: bool,
    /// [`Open::ABORT_IF_WAITING`], from when the scope opens until it is known to have converged.
    check: Option<fn()>,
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
        let (keeps, check) = (false, None);
        Self {
            child: Child { keeps, check, join },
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
    #[inline]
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
        port: Arc<dyn ThinPort>,
        captures: C,
        body: fn(C) -> F,
    ) -> ChildScope<(W, C), T, WithSource> {
        let mut task = Job::new(body(captures), name, site, Plain).detached().task;
        task.inherit_context();
        let source = Some(SourceDaemon { task, port });
        // SAFETY: the guard covers the entry and the daemon, which ends before the scope does.
        unsafe { ChildScope::new(job.task, job.join, WithSource(source)) }
    }
}

impl<W, T, O> Unpin for ChildScope<W, T, O> {}

impl<W, T, O: Open> Future for ChildScope<W, T, O> {
    type Output = Result<T, ScopeError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let outcome = ready!(this.child.poll(&mut this.unopened, context));
        Poll::Ready(this.child.join.conclude(outcome))
    }
}

impl<W, T> ChildScope<W, T, AwaitedCall> {
    /// Polls the scope of an async routine, whose entry may leave a value beside an error.
    #[inline]
    pub(crate) fn poll_outcome(
        &mut self,
        is_tail: bool,
        context: &mut Context<'_>,
    ) -> Poll<(Outcome, Option<T>)> {
        if let Some((_, call)) = &mut self.unopened {
            call.is_tail = is_tail;
        }
        let outcome = ready!(self.child.poll(&mut self.unopened, context));
        Poll::Ready((outcome, self.child.join.take()))
    }
}

impl<T> Child<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll<O: Open>(
        &mut self,
        unopened: &mut Option<(Task, O)>,
        context: &mut Context<'_>,
    ) -> Poll<Outcome> {
        if let Some((task, opening)) = unopened.take() {
            self.join.leave_with_caller();
            self.check = Some(O::ABORT_IF_WAITING);
            let opened = opening.open(task, self.keeps, context);
            self.check.take_if(|_| opened != Opened::Waiting);
            return match opened {
                Opened::Done => Poll::Ready(O::take_outcome()),
                Opened::Waiting | Opened::Refused => Poll::Pending,
            };
        }
        if self.check.is_some() {
            ready!(O::poll_child(context));
            self.check = None;
        }
        Poll::Ready(O::take_outcome())
    }
}

/// This is dropped before anything that the child scope borrows, and never while the scope is open.
/// If a bug in the runtime breaks that, the program ends before a child reads freed memory.
impl<T> Drop for Child<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(abort_if_waiting) = self.check {
            abort_if_waiting();
        }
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
    /// Runs the `handler` of `guard`, which must be a scope above the running process.
    pub(in crate::kernel) fn handle(guard: ScopeKey, handler: Handler, error: ScopeError) -> Self {
        let (task, join) = (handler.0)(error);
        let join = *join.downcast().expect("the guard was chosen by this type");
        // SAFETY: the guard's own future covers the handler's work, and its scope is above this one.
        unsafe { Self::new(task, join, Handling(guard)) }
    }
}
