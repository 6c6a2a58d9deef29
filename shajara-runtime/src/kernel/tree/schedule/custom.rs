//! Running a subtree under a user's [`Scheduler`].
//!
//! A ready process of the subtree does not join the tree's queue. A proxy joins in its place, and
//! when the proxy reaches the front, the scheduler chooses the process to poll. The tree keeps its
//! own list of the ready processes, so a scheduler cannot lose one.

use std::collections::BTreeMap;
use std::mem;

use super::policy::{Ready, Scheduler};
use crate::error::{RawFailure, catch};
use crate::kernel::task::{ProcessKey, ScopeKey};
use crate::kernel::tree::{State, Tree};

#[derive(Default)]
pub(crate) struct CustomScheduler {
    /// The user's scheduler. It is taken out for each call, and for good once it has misbehaved.
    pub(crate) scheduler: Option<Box<dyn Scheduler>>,
    /// Ready processes that the scheduler has not been told of, since telling runs user code.
    arrivals: Vec<ProcessKey>,
    /// Ready processes that the scheduler holds, by ticket, and so oldest first.
    waiting: BTreeMap<u64, ProcessKey>,
    tickets: u64,
}

impl CustomScheduler {
    pub(crate) fn new(scheduler: Box<dyn Scheduler>) -> Self {
        Self {
            scheduler: Some(scheduler),
            ..Self::default()
        }
    }
}

impl State {
    #[cold]
    pub(super) fn enqueue_custom(&mut self, key: ProcessKey) {
        let scope = &self.scopes[self.processes[key].scope];
        let proxy = scope
            .inherited
            .proxy
            .expect("the process is under a custom scheduler");
        self.custom(self.processes[proxy].scope).arrivals.push(key);
        self.queue.push(proxy);
    }

    fn custom(&mut self, scope: ScopeKey) -> &mut CustomScheduler {
        let custom = self.scopes[scope].cold().custom.as_mut();
        custom.expect("a proxy's scope has a scheduler")
    }

    /// Gives each arrival that is still alive a ticket.
    fn admit(&mut self, scope: ScopeKey) -> Vec<Ready> {
        let arrivals = mem::take(&mut self.custom(scope).arrivals);
        let admit = |key| {
            let node = self.processes.get(key)?;
            let (process, scope_key) = (node.task.as_ref()?.label(), node.scope);
            let custom = self.custom(scope);
            custom.tickets += 1;
            custom.waiting.insert(custom.tickets, key);
            Some(Ready {
                ticket: custom.tickets,
                id: self.process_id(key),
                process,
                scope: self.scopes[self.visible_scope(scope_key)].label.clone(),
            })
        };
        arrivals.into_iter().filter_map(admit).collect()
    }
}

impl Tree {
    /// Asks the scope's custom scheduler which process to poll in place of this proxy.
    pub(super) fn ask_scheduler(&self, proxy: ProcessKey) -> Option<ProcessKey> {
        let mut state = self.state.borrow_mut();
        let scope = state.processes[proxy].scope;
        let arrivals = state.admit(scope);
        let custom = state.custom(scope);
        if custom.waiting.is_empty() {
            return None;
        }
        if let Some(mut scheduler) = custom.scheduler.take() {
            drop(state);
            let choice = catch(|| {
                arrivals.into_iter().for_each(|ready| scheduler.push(ready));
                scheduler.pop()
            });
            let failure = match choice {
                Ok(Some(ready)) => {
                    let mut state = self.state.borrow_mut();
                    let key = state.custom(scope).waiting.get(&ready.ticket).copied();
                    if key.is_some_and(|key| ready.id == state.process_id(key)) {
                        let custom = state.custom(scope);
                        custom.scheduler = Some(scheduler);
                        return custom.waiting.remove(&ready.ticket);
                    }
                    RawFailure::error("the scheduler gave a process that is not one of its own")
                }
                Ok(None) => {
                    RawFailure::error("the scheduler gave no process, though some are ready")
                }
                Err(panic) => panic.into_raw(),
            };
            self.fail_scope(scope, failure);
            self.drop_for(scope, scheduler);
            state = self.state.borrow_mut();
        }
        state.custom(scope).waiting.pop_first().map(|(_, key)| key)
    }
}
