//! What the entries of `all!`, `race!`, `each!` and `any!` have in common.
//!
//! Such an entry, a driver, outlasts its arms even when cancelled, so a value that an arm has
//! finished is not lost (rule 5). To stop, it suspends with no arm left.

use std::future::{pending, poll_fn};
use std::task::Poll;

use super::Enter;
use crate::ScopeError;
use crate::failure::catch;
use crate::label::Site;
use crate::lower::{Job, Plain};
use crate::raw::{Join, Task};
use crate::schedule::turn::{self, Signals};
use crate::slab::Slab;
use crate::tree::{ArmEnd, ArmKey, Contest, Flags, Shape, with_running};

/// Opens the primitive's scope. `W` must cover all that `driver` holds or starts.
pub(super) fn drive<W, T>(site: &'static Site, driver: impl Future<Output = T>) -> Enter<W, T> {
    let job = Job::new(driver, site.what, site, Plain);
    Enter::new(job.task, job.join, ())
}

pub(super) fn start(task: Task, contest: Contest, key: ArmKey) {
    with_running(|state, driver| state.start_arm(driver, task, contest, key));
}

/// Waits for the next arm to end.
pub(super) async fn next_end() -> ArmEnd {
    poll_fn(|_| ended().map_or_else(attend, Poll::Ready)).await
}

fn ended() -> Option<ArmEnd> {
    with_running(|state, driver| state.next_ended_arm(driver))
}

fn attend<T>() -> Poll<T> {
    turn::raise(Signals::ATTENTIVE);
    Poll::Pending
}

/// Gives the value. Without one the scope has been cancelled, and the driver stops here.
pub(super) async fn finish<T>(value: Option<T>) -> T {
    match value {
        Some(value) => value,
        None => pending().await,
    }
}

/// Drops a value that nobody will claim. A panic fails the primitive without unwinding the driver,
/// since a second value that panicked then would abort the program.
pub(super) fn discard(value: impl Sized) {
    if let Err(panic) = catch(|| drop(value)) {
        panic.fail_running();
    }
}

pub(super) fn is_stopping() -> bool {
    with_running(|state, driver| state.processes[driver].flags.contains(Flags::CANCELED))
}

/// The live arms of a driver whose arms all give a `T`.
pub(super) struct Arms<T> {
    contest: Contest,
    /// Each with its number in the order of starting.
    live: Slab<ArmKey, (usize, Join<T>)>,
    started: usize,
}

pub(super) struct Ended<T> {
    pub(super) number: usize,
    pub(super) result: Result<T, ScopeError>,
    pub(super) lost: bool,
}

impl<T> Arms<T> {
    pub(super) fn new(contest: Contest) -> Self {
        Self {
            contest,
            live: Slab::default(),
            started: 0,
        }
    }

    pub(super) fn live(&self) -> usize {
        self.live.len()
    }

    pub(super) fn start<W>(&mut self, job: Job<W, T>) {
        start(
            job.task,
            self.contest,
            self.live.insert((self.started, job.join)),
        );
        self.started += 1;
    }

    /// Starts an arm that runs as soon as the driver suspends, which it must do next. With `more`,
    /// the driver runs again straight after.
    pub(super) fn start_now<W>(&mut self, job: Job<W, T>, more: bool) {
        let (contest, key) = (self.contest, self.live.insert((self.started, job.join)));
        self.started += 1;
        let shape = Shape::Arm { contest, key };
        with_running(|state, driver| state.start_arm_now(driver, job.task, shape, more));
    }

    /// An arm that has ended, if there is one now.
    pub(super) fn ended(&mut self) -> Option<Ended<T>> {
        ended().map(|end| self.collect(end))
    }

    pub(super) fn collect(&mut self, end: ArmEnd) -> Ended<T> {
        let (number, mut join) = self.live.remove(end.key).expect("an arm ends once");
        self.live.trim();
        let result = match end.error {
            Some(error) if !error.has_failures() => {
                discard(join);
                Err(error)
            }
            error => super::conclude(error.map_or(Ok(()), Err), &mut join),
        };
        Ended {
            number,
            result,
            lost: end.lost,
        }
    }

    /// Suspends the driver, which can be stopped only if no arm is live.
    pub(super) fn wait<X>(&self) -> Poll<X> {
        if self.live.is_empty() {
            Poll::Pending
        } else {
            attend()
        }
    }
}
