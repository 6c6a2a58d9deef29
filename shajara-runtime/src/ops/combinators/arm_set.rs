//! The arms of a coordinator: how it starts them, and takes their results.
//!
//! A coordinator outlives its arms even when cancelled, so the value of a finished arm is not lost
//! (rule 5). To let the cancellation stop it, the coordinator returns `Pending` with no arm left.

use std::task::{Context, Poll};

use slotmap::{DefaultKey, Key, KeyData};

use super::items::SourceKind;
use crate::base::arena::EagerArena;
use crate::error::{ScopeError, catch_drop, report};
use crate::kernel::arms::{self, Item, NextArm};
use crate::kernel::{ArmMode, Job, Join, running};

/// For how many arms a set has room at first.
const FEW_ARMS: usize = 15;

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

    /// Starts an arm, and returns its result if it has ended already.
    fn start(
        &mut self,
        job: Job<W, T>,
        next: NextItem,
        context: &mut Context<'_>,
    ) -> Option<ArmResult<T>>;

    /// Returns the result of the next arm that has ended, without waiting. Each poll of the coordinator
    /// calls this until it gives `None`, before it starts any.
    fn ended(&mut self, context: &mut Context<'_>) -> Option<ArmResult<T>>;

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
        !self.must_suspend
    }

    fn start(
        &mut self,
        job: Job<W, T>,
        next: NextItem,
        context: &mut Context<'_>,
    ) -> Option<ArmResult<T>> {
        let number = self.started;
        let key = self
            .live
            .insert_with_key(move |_| (number, Join::default()));
        self.started += 1;
        let item = Item {
            mode: self.mode,
            key: key.data().as_ffi(),
            index: number,
            is_followed: next == NextItem::AtOnce,
        };
        let (join, started) = arms::start_item(job, item, context);
        (self.live[key].1, self.must_suspend) = (join, started.must_suspend);
        started.has_ended.then(|| self.collect(key, None, false))
    }

    fn ended(&mut self, context: &mut Context<'_>) -> Option<ArmResult<T>> {
        if self.live.is_empty() || self.must_suspend {
            return None;
        }
        match arms::next_end(context) {
            NextArm::Ended(end) => {
                let key = KeyData::from_ffi(end.key).into();
                Some(self.collect(key, end.error, end.lost))
            }
            NextArm::Pending => None,
            NextArm::Promoted => {
                self.must_suspend = true;
                arms::resume_first();
                None
            }
        }
    }

    /// A cancellation drops the coordinator only if no arm is live.
    fn wait<X>(&mut self, _: WakeOn) -> Poll<X> {
        self.must_suspend = false;
        if self.live.is_empty() {
            Poll::Pending
        } else {
            running::wait_through_cancel()
        }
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
    live: EagerArena<DefaultKey, (usize, Join<T>)>,
    started: usize,
    /// Whether the tree has to run before another arm starts.
    must_suspend: bool,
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
            live: EagerArena::with_capacity(FEW_ARMS),
            started: 0,
            must_suspend: false,
        }
    }

    fn collect(&mut self, key: DefaultKey, error: Option<ScopeError>, lost: bool) -> ArmResult<T> {
        let (number, mut join) = self.live.remove(key).expect("an arm ends once");
        self.live.trim();
        let result = match error {
            // A thin arm that has lost ends with neither a value nor an error.
            None => join
                .take()
                .ok_or_else(|| ScopeError::canceled(running::label())),
            Some(error) if !error.has_failures() => {
                discard(join);
                Err(error)
            }
            Some(error) => join.conclude(Err(error)),
        };
        ArmResult {
            number,
            result,
            lost,
        }
    }
}
