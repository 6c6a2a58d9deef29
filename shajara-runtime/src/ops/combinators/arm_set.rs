//! The arms of a coordinator: how it starts them, and takes their results.
//!
//! A coordinator outlives its arms even when cancelled, so the value of a finished arm is not lost
//! (rule 5). To let the cancellation stop it, the coordinator returns `Pending` with no arm left.

use std::future::{pending, poll_fn};
use std::task::Poll;

use slotmap::DefaultKey;

use super::items::SourceKind;
use crate::base::arena::Arena;
use crate::error::{ScopeError, catch_drop, report};
use crate::kernel::{ArmEnd, ArmMode, Job, Join, arms, running};

/// Waits for the next arm to end.
pub(crate) async fn next_arm_end() -> ArmEnd {
    poll_fn(|_| arms::next_end().map_or_else(running::wait_through_cancel, Poll::Ready)).await
}

/// Returns the value. `None` means that the scope has been cancelled, so the coordinator suspends
/// here until it is dropped.
pub(crate) async fn finish<T>(value: Option<T>) -> T {
    match value {
        Some(value) => value,
        None => pending().await,
    }
}

/// Drops a value that nobody will claim. A panic in the drop fails the combinator without unwinding
/// the coordinator: during unwinding, a second value's panic would abort the program.
pub(crate) fn discard(value: impl Sized) {
    if let Err(panic) = catch_drop(value) {
        running::fail_with_panic(panic);
    }
}

/// The arms of a coordinator over items: in its own tree, or each in a tree on another core.
pub trait Arms<W, T> {
    /// How many arms have started, and have not been returned by `ended`.
    fn live(&self) -> usize;

    /// Whether another arm may start in this poll of the coordinator. If not, that will be woken.
    fn has_room(&self) -> bool;

    /// Starts an arm.
    fn start(&mut self, job: Job<W, T>, next: NextItem);

    /// Returns the result of the next arm that has ended, without waiting.
    fn ended(&mut self) -> Option<ArmResult<T>>;

    /// Suspends the coordinator until its arms need it.
    fn wait<X>(&mut self, wake_on: WakeOn) -> Poll<X>;
}

/// When a coordinator that is starting an arm wants to take another item.
#[derive(Clone, Copy, PartialEq)]
pub enum NextItem {
    /// Right after that arm's first poll, ahead of the other ready processes.
    AtOnce,
    /// When it is next woken, since it has reached its limit.
    Later,
}

impl NextItem {
    /// For a coordinator at which `count` items count against `limit`.
    pub(crate) fn under_limit(count: usize, limit: usize) -> Self {
        if count < limit {
            Self::AtOnce
        } else {
            Self::Later
        }
    }
}

/// Which ends of its arms must wake a coordinator. A failure always does.
#[derive(Clone, Copy, PartialEq)]
pub enum WakeOn {
    AnyEnd,
    LastEnd,
}

/// Makes the arms of a combinator without the option `parallel`.
pub fn in_tree<T>(mode: ArmMode, _: SourceKind) -> ArmSet<T> {
    ArmSet::new(mode)
}

impl<W, T> Arms<W, T> for ArmSet<T> {
    fn live(&self) -> usize {
        self.live.len()
    }

    fn has_room(&self) -> bool {
        !self.has_handed_over
    }

    /// The arm is polled as soon as the coordinator suspends, which the coordinator must do next.
    fn start(&mut self, job: Job<W, T>, next: NextItem) {
        let (mode, number, more) = (self.mode, self.started, next == NextItem::AtOnce);
        self.live
            .insert_with_key(|key| (number, arms::start_now(job, mode, key, number, more)));
        self.started += 1;
        self.has_handed_over = true;
    }

    fn ended(&mut self) -> Option<ArmResult<T>> {
        Self::ended(self)
    }

    fn wait<X>(&mut self, _: WakeOn) -> Poll<X> {
        self.has_handed_over = false;
        Self::wait(self)
    }
}

impl<T> ArmResult<T> {
    /// Drops the arm's value, or reports the failures that its mode has left with it. A panic in
    /// that drop is reported too.
    pub(crate) fn finish(self) {
        match self.result {
            Ok(value) => running::isolated(|| drop(value)),
            Err(error) => running::isolated(|| report(error)),
        }
    }
}

/// The live arms of a coordinator whose arms all return a `T`.
pub struct ArmSet<T> {
    mode: ArmMode,
    /// Each arm's index in start order, and its join state.
    live: Arena<DefaultKey, (usize, Join<T>)>,
    started: usize,
    /// Whether an arm is to be polled as soon as the coordinator suspends.
    has_handed_over: bool,
}

pub struct ArmResult<T> {
    pub(crate) number: usize,
    pub(crate) result: Result<T, ScopeError>,
    pub(crate) lost: bool,
}

impl<T> ArmSet<T> {
    pub(crate) fn new(mode: ArmMode) -> Self {
        Self {
            mode,
            live: Arena::default(),
            started: 0,
            has_handed_over: false,
        }
    }

    pub(crate) fn live(&self) -> usize {
        self.live.len()
    }

    pub(crate) fn start<W>(&mut self, job: Job<W, T>) {
        let (mode, number) = (self.mode, self.started);
        self.live
            .insert_with_key(|key| (number, arms::start(job, mode, key)));
        self.started += 1;
    }

    /// Returns the result of the next arm that has ended, without waiting.
    pub(crate) fn ended(&mut self) -> Option<ArmResult<T>> {
        arms::next_end().map(|end| self.collect(end))
    }

    pub(crate) fn collect(&mut self, end: ArmEnd) -> ArmResult<T> {
        let (number, mut join) = self.live.remove(end.key).expect("an arm ends once");
        self.live.trim();
        let result = match end.error {
            Some(error) if !error.has_failures() => {
                discard(join);
                Err(error)
            }
            error => join.conclude(error.map_or(Ok(()), Err)),
        };
        ArmResult {
            number,
            result,
            lost: end.lost,
        }
    }

    /// Suspends the coordinator. A cancellation drops it only if no arm is live.
    pub(crate) fn wait<X>(&self) -> Poll<X> {
        if self.live.is_empty() {
            Poll::Pending
        } else {
            running::wait_through_cancel()
        }
    }
}
