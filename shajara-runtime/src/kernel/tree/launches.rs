//! The launches that a process has polled, and its wait for those that were dropped (rule 38).
//!
//! A launch is a tree of its own, which any thread may poll, drop or finish. So the process shares two
//! sets with its launches, and each takes itself out when it ends.

use std::future::poll_fn;
use std::mem;
use std::sync::OnceLock;
use std::task::{Context, Poll, Wake, Waker};

use super::running::unwind::Drops;
use super::running::{self, unwind};
use super::schedule::{PollFlags, TreeHandle, Waiter, poll_flags};
use super::subtree::Subtree;
use super::{State, Tree, current};
use crate::base::sync::{Arc, Mutex};
use crate::error::ScopeError;
use crate::kernel::task::routine::Plain;
use crate::kernel::task::{Job, ProcessKey, StoppedTask, Task, TaskEnd};
use crate::kernel::tree::running::RunningProcess;
use crate::shared::{Membership, TreeSet, Watch};

/// What a process needs of a launch that it has polled or dropped.
pub(crate) trait ChildLaunch: Subtree {
    /// Drops every process of the launch by force.
    fn force(&self);

    /// Says that `process` has ended while the launch was still held. The launch must drop its link.
    fn unlink(&self, process: &Parent);

    /// Whether a snapshot shows the launch under `process`, which is true of one process at most.
    fn is_shown_under(&self, process: &Parent) -> bool;
}

/// A process, as its launches know it.
pub(crate) struct Parent {
    tree: Arc<TreeHandle>,
    process: ProcessKey,
    held: TreeSet<dyn ChildLaunch>,
    /// Most processes never drop a launch that has not ended.
    dropped: OnceLock<Box<Dropped>>,
}

#[derive(Default)]
struct Dropped {
    launches: TreeSet<dyn ChildLaunch>,
    /// Is present while the process waits for them.
    watch: Mutex<Option<Watch<dyn ChildLaunch>>>,
    /// The errors of the launches that the process dropped because it was stopping.
    failures: Mutex<Vec<ScopeError>>,
}

/// Keeps a launch in one of the sets of a process.
pub(crate) struct ProcessLink {
    process: Arc<Parent>,
    _membership: Membership<dyn ChildLaunch>,
}

impl ProcessLink {
    /// Links a launch that the running process polls.
    pub(crate) fn held(launch: Arc<dyn ChildLaunch>) -> Self {
        let process = Parent::of_running();
        Self {
            _membership: process.held.insert(launch),
            process,
        }
    }

    /// Makes the running process wait for `launch`, before it runs a cleanup that it has reached, or ends.
    pub(crate) fn dropped(launch: Arc<dyn ChildLaunch>) -> Self {
        Parent::of_running().wait_for(launch)
    }

    /// Like [`dropped`](Self::dropped), for the process of this link.
    pub(crate) fn to_dropped(&self, launch: Arc<dyn ChildLaunch>) -> Self {
        self.process.clone().wait_for(launch)
    }

    pub(crate) fn is_to(&self, process: &Parent) -> bool {
        std::ptr::eq(&*self.process, process)
    }

    pub(crate) fn is_to_running_process(&self) -> bool {
        self.process.tree.running_process() == Some(self.process.process)
    }

    /// Gives the launch's error to the process, which passes it to its scope once it has waited.
    pub(crate) fn fail(&self, error: ScopeError) {
        let dropped = self.process.dropped.get_or_init(Box::default);
        dropped.failures.lock().push(error);
    }
}

struct ProcessWaker(ProcessKey, Arc<TreeHandle>);

impl Wake for ProcessWaker {
    fn wake(self: Arc<Self>) {
        Waiter::Process(self.0).wake(&self.1);
    }
}

impl Parent {
    fn of_running() -> Arc<Self> {
        current(|tree| {
            let (mut state, process) = (tree.state.borrow_mut(), tree.running.get());
            let new = || {
                tree.parents.set(tree.parents.get() + 1);
                Arc::new(Self {
                    tree: tree.handle.clone(),
                    process,
                    held: TreeSet::default(),
                    dropped: OnceLock::new(),
                })
            };
            let parent = &mut state.side_entry(process).cold().parent;
            parent.get_or_insert_with(new).clone()
        })
    }

    fn wait_for(self: Arc<Self>, launch: Arc<dyn ChildLaunch>) -> ProcessLink {
        let dropped = self.dropped.get_or_init(Box::default);
        ProcessLink {
            _membership: dropped.launches.insert(launch),
            process: self,
        }
    }

    fn dropped(&self) -> Option<&TreeSet<dyn ChildLaunch>> {
        Some(&self.dropped.get()?.launches)
    }

    pub(super) fn trees(&self) -> Vec<Arc<dyn Subtree>> {
        let mut launches = self.held.list();
        launches.extend(self.dropped().into_iter().flat_map(TreeSet::list));
        launches.retain(|launch| launch.is_shown_under(self));
        launches.into_iter().map(|launch| launch as _).collect()
    }

    /// Tells the launches that are still held that the process has ended.
    pub(super) fn end(&self) {
        if self.held.is_empty() {
            return;
        }
        for launch in self.held.list() {
            launch.unlink(self);
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        (self.dropped.get()).is_some_and(|dropped| dropped.watch.lock().is_some())
    }

    /// Returns whether a launch that was dropped `since` that point is cleaning up. If so, the
    /// process, which must be running, is woken when one ends.
    fn must_wait(&self, since: Drops) -> bool {
        let Some(dropped) = self.dropped.get() else {
            return false;
        };
        let is_cleaning = || (dropped.launches.newest()).is_some_and(|(_, at)| at >= since.0);
        let watch = is_cleaning().then(|| {
            let waker = Arc::new(ProcessWaker(self.process, self.tree.clone()));
            dropped.launches.watch(&waker.into())
        });
        // The last launch may have ended just before the watch began.
        let watch = watch.filter(|_| is_cleaning());
        let must_wait = watch.is_some();
        *dropped.watch.lock() = watch;
        let failures = mem::take(&mut *dropped.failures.lock());
        failures.into_iter().for_each(running::pass_up);
        must_wait
    }
}

impl State {
    /// Whether the process has polled or dropped a launch that has not ended.
    pub(crate) fn has_launches(&self, key: ProcessKey) -> bool {
        let parent = self.cold_of(key).and_then(|cold| cold.parent.as_ref());
        parent
            .is_some_and(|it| !it.held.is_empty() || it.dropped().is_some_and(|it| !it.is_empty()))
    }
}

impl Tree {
    #[inline]
    fn parent_of(&self, key: ProcessKey) -> Option<Arc<Parent>> {
        if self.parents.get() == 0 {
            return None;
        }
        self.state.borrow().cold_of(key)?.parent.clone()
    }

    /// The same, of the running process.
    #[inline]
    pub(crate) fn has_launches(&self) -> bool {
        self.parents.get() > 0 && self.state.borrow().has_launches(self.running.get())
    }

    /// How many launches the running process has dropped.
    #[inline]
    pub(crate) fn drops(&self) -> Drops {
        let parent = self.parent_of(self.running.get());
        Drops(
            parent
                .and_then(|it| Some(it.dropped()?.admitted()))
                .unwrap_or(0),
        )
    }

    /// Whether the running process must wait for a dropped launch. If so, it will be woken.
    #[inline]
    pub(crate) fn waits_for_launches(&self, since: Drops) -> bool {
        (self.parent_of(self.running.get())).is_some_and(|it| it.must_wait(since))
    }

    /// Ends a task. If its process must first wait for dropped launches, this instead returns a
    /// suspended task that stands in for it, and whose end ends the original.
    #[inline(always)]
    pub(crate) fn end_task(
        &self,
        key: ProcessKey,
        mut stopped: StoppedTask,
    ) -> Result<Task, TaskEnd> {
        stopped.drop_contents(&RunningProcess);
        match self.parents.get() {
            0 => Err(stopped.end(&RunningProcess)),
            _ => self.end_task_of_parent(key, stopped),
        }
    }

    #[inline(never)]
    fn end_task_of_parent(&self, key: ProcessKey, stopped: StoppedTask) -> Result<Task, TaskEnd> {
        let Some(parent) = self.parent_of(key) else {
            return Err(stopped.end(&RunningProcess));
        };
        let shelved = self
            .state
            .borrow_mut()
            .side_entry(key)
            .cold()
            .shelved
            .take();
        if let Some(original) = shelved {
            stopped.end(&RunningProcess);
            return Err(original.unshelve().end(&RunningProcess));
        }
        let (label, with_value) = (running::label(), stopped.has_value());
        parent.end();
        if !parent.must_wait(Drops::default()) {
            return Err(stopped.end(&RunningProcess));
        }
        self.state.borrow_mut().side_entry(key).cold().shelved = Some(stopped.shelve());
        let wait = wait_for_launches(parent, with_value);
        let stand_in = Job::new(wait, label.name, label.site, Plain).into_stand_in();
        poll_flags::begin(PollFlags::empty());
        match stand_in.resume(&mut Context::from_waker(Waker::noop()), &RunningProcess) {
            Ok(suspended) => Ok(suspended),
            Err(ended) => self.end_task_of_parent(key, ended),
        }
    }
}

/// Waits, as cleanup does, until no launch of `parent` is cleaning up.
fn wait_for_launches(parent: Arc<Parent>, with_value: bool) -> impl Future<Output = ()> + Send {
    let mut has_forced = false;
    poll_fn(move |_| {
        if running::is_forced() && !mem::replace(&mut has_forced, true) {
            for launch in parent.dropped().into_iter().flat_map(TreeSet::list) {
                launch.force();
            }
        }
        let wait = || {
            if parent.must_wait(Drops::default()) {
                running::wait_through_cancel()
            } else {
                Poll::Ready(())
            }
        };
        unwind::poll_cleanup(|| with_value.then_some(false), wait)
    })
}
