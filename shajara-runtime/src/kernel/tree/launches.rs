//! The launches that belong to a process, and its wait for those that were dropped (rule 38).
//!
//! A launch is a tree of its own, which any thread may poll, drop or finish. So the process shares a
//! list with its launches, and each takes itself off when it ends.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::mem;
use std::task::{Context, Poll, Waker};

use slotmap::DefaultKey;

use super::subtree::Subtree;
use super::{State, Tree, current};
use crate::base::slab::Slab;
use crate::base::sync::{Arc, Mutex};
use crate::error::ScopeError;
use crate::kernel::raw::{Job, ProcessKey, StoppedTask, Task, TaskEnd};
use crate::kernel::routine::Plain;
use crate::kernel::schedule::{Signals, TreeHandle, Waiter, signals};
use crate::kernel::unwind::Drops;
use crate::kernel::{running, unwind};

/// What a process needs of a launch that belongs to it. Each method may run user code.
pub(crate) trait ChildLaunch: Subtree {
    /// Drops every process of the launch by force.
    fn force(&self);

    /// Says that the process has ended, with a value or not, while the launch was still held. The
    /// launch must either drop its [`Adoption`], or begin its cleanup.
    fn outlive(self: Arc<Self>, with_value: bool);
}

/// A process, as its launches know it.
pub(super) struct Parent {
    tree: Arc<TreeHandle>,
    process: ProcessKey,
    state: Mutex<Launches>,
}

#[derive(Default)]
struct Launches {
    entries: Slab<DefaultKey, Entry>,
    /// How many have been dropped.
    drops: Drops,
    /// The point at which each entry that is cleaning up was dropped.
    cleaning: BTreeSet<Drops>,
    /// The process waits for the launches that were dropped since this point.
    waits_since: Option<Drops>,
    /// The errors of the launches that the process dropped because it was stopping.
    failures: Vec<ScopeError>,
}

impl Launches {
    fn is_cleaning(&self, since: Drops) -> bool {
        self.cleaning.last().is_some_and(|&last| last >= since)
    }
}

struct Entry {
    launch: Arc<dyn ChildLaunch>,
    /// False if the process has only dropped the launch, which belongs to another.
    is_own: bool,
    dropped_at: Option<Drops>,
}

/// A launch's entry in the list of a process. Dropping it takes the launch off the list.
pub(crate) struct Adoption(Arc<Parent>, DefaultKey);

impl Adoption {
    /// Adds `launch` to the list of the running process.
    pub(crate) fn new(launch: Arc<dyn ChildLaunch>, is_own: bool) -> Self {
        let parent = current(|tree| {
            let (mut state, process) = (tree.state.borrow_mut(), tree.running.get());
            let new = || {
                tree.parents.set(tree.parents.get() + 1);
                let (tree, state) = (tree.handle.clone(), Mutex::default());
                Arc::new(Parent {
                    tree,
                    process,
                    state,
                })
            };
            state
                .side_entry(process)
                .cold()
                .parent
                .get_or_insert_with(new)
                .clone()
        });
        let dropped_at = None;
        let key = parent.state.lock().entries.insert(Entry {
            launch,
            is_own,
            dropped_at,
        });
        Self(parent, key)
    }

    /// Whether the list is that of the running process.
    pub(crate) fn is_of_running_process(&self) -> bool {
        self.0.tree.running_process() == Some(self.0.process)
    }

    /// Makes the process wait for the launch before it runs a cleanup that it has reached, or ends.
    pub(crate) fn begin_cleanup(&self) {
        let mut state = self.0.state.lock();
        let now = state.drops;
        if state.entries[self.1].dropped_at.is_none() {
            state.entries[self.1].dropped_at = Some(now);
            state.cleaning.insert(now);
            state.drops.0 += 1;
        }
    }

    /// Gives the launch's error to the process, which passes it to its scope once it has waited.
    pub(crate) fn fail(&self, error: ScopeError) {
        self.0.state.lock().failures.push(error);
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let entry = state.entries.remove(self.1);
        state.entries.trim();
        if let Some(dropped_at) = entry.as_ref().and_then(|it| it.dropped_at) {
            state.cleaning.remove(&dropped_at);
        }
        let wakes = (state.waits_since).is_some_and(|since| !state.is_cleaning(since));
        state.waits_since.take_if(|_| wakes);
        drop(state);
        if wakes {
            Waiter::Process(self.0.process).wake(&self.0.tree);
        }
    }
}

impl Parent {
    pub(super) fn trees(&self) -> Vec<Arc<dyn Subtree>> {
        let own = self.launches(|entry| entry.is_own);
        own.into_iter().map(|launch| launch as _).collect()
    }

    fn launches(&self, wanted: fn(&Entry) -> bool) -> Vec<Arc<dyn ChildLaunch>> {
        let state = self.state.lock();
        let entries = state.entries.values().filter(|entry| wanted(entry));
        entries.map(|entry| entry.launch.clone()).collect()
    }

    /// Tells the launches that are still held that the process has ended.
    pub(super) fn end(&self, with_value: bool) {
        for launch in self.launches(|entry| entry.dropped_at.is_none()) {
            launch.outlive(with_value);
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.state.lock().waits_since.is_some()
    }

    /// Returns whether a launch that was dropped `since` that point is cleaning up. If so, the
    /// process, which must be running, is woken when none is.
    fn must_wait(&self, since: Drops) -> bool {
        let mut state = self.state.lock();
        let must_wait = state.is_cleaning(since);
        state.waits_since = must_wait.then_some(since);
        let failures = mem::take(&mut state.failures);
        drop(state);
        failures.into_iter().for_each(running::pass_up);
        must_wait
    }
}

impl State {
    /// Whether any launch belongs to the process.
    pub(crate) fn has_launches(&self, key: ProcessKey) -> bool {
        let parent = self.cold_of(key).and_then(|cold| cold.parent.as_ref());
        parent.is_some_and(|parent| !parent.state.lock().entries.is_empty())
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

    /// Whether any launch belongs to the running process.
    #[inline]
    pub(crate) fn has_launches(&self) -> bool {
        self.parents.get() > 0 && self.state.borrow().has_launches(self.running.get())
    }

    /// How many launches the running process has dropped.
    #[inline]
    pub(crate) fn drops(&self) -> Drops {
        let parent = self.parent_of(self.running.get());
        parent.map_or_else(Drops::default, |it| it.state.lock().drops)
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
        stopped.drop_frame();
        match self.parents.get() {
            0 => Err(stopped.end()),
            _ => self.end_task_of_parent(key, stopped),
        }
    }

    #[inline(never)]
    fn end_task_of_parent(&self, key: ProcessKey, stopped: StoppedTask) -> Result<Task, TaskEnd> {
        let Some(parent) = self.parent_of(key) else {
            return Err(stopped.end());
        };
        let shelved = self
            .state
            .borrow_mut()
            .side_entry(key)
            .cold()
            .shelved
            .take();
        if let Some(original) = shelved {
            stopped.end();
            return Err(original.unshelve().end());
        }
        let (label, with_value) = (running::label(), stopped.has_value());
        parent.end(with_value);
        if !parent.must_wait(Drops::default()) {
            return Err(stopped.end());
        }
        self.state.borrow_mut().side_entry(key).cold().shelved = Some(stopped.shelve());
        let wait = wait_for_launches(parent, with_value);
        let stand_in = Job::new(wait, label.name, label.site, Plain).into_stand_in();
        signals::begin(Signals::empty());
        match stand_in.resume(&mut Context::from_waker(Waker::noop())) {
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
            parent
                .launches(|_| true)
                .iter()
                .for_each(|launch| launch.force());
        }
        let wait = || match parent.must_wait(Drops::default()) {
            true => running::wait_through_cancel(),
            false => Poll::Ready(()),
        };
        unwind::poll_cleanup(|| with_value.then_some(false), wait)
    })
}
