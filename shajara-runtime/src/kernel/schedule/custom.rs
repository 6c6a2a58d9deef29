//! Running a subtree under a user's [`Scheduler`].
//!
//! A ready process of the subtree does not join the tree's queue. A proxy joins in its place, and
//! when the proxy's turn comes, the scheduler says whose turn that is. The tree keeps its own list
//! of who is waiting, so a scheduler can lose nothing.

use std::collections::BTreeMap;
use std::mem;

use super::{Ready, Scheduler};
use crate::ProcessId;
use crate::failure::{Fault, catch};
use crate::tree::{ProcessKey, ScopeKey, State, Tree};

pub(crate) struct Steering {
    /// Is taken out for each call, and for good once it has misbehaved.
    pub(crate) scheduler: Option<Box<dyn Scheduler>>,
    /// Ready processes that the scheduler has not been told of, since telling runs user code.
    arrivals: Vec<ProcessKey>,
    /// The rest, by ticket, and so oldest first.
    waiting: BTreeMap<u64, ProcessKey>,
    tickets: u64,
}

impl Steering {
    pub(crate) fn new(scheduler: Box<dyn Scheduler>) -> Self {
        Self {
            scheduler: Some(scheduler),
            arrivals: Vec::new(),
            waiting: BTreeMap::new(),
            tickets: 0,
        }
    }
}

impl State {
    #[cold]
    pub(super) fn enqueue_steered(&mut self, key: ProcessKey) {
        let scope = &self.scopes[self.processes[key].scope];
        let proxy = scope
            .rules
            .proxy
            .expect("a steered process is under a scheduler");
        self.steering(self.processes[proxy].scope)
            .arrivals
            .push(key);
        self.queue.push(proxy);
    }

    fn steering(&mut self, scope: ScopeKey) -> &mut Steering {
        self.scopes[scope]
            .rare()
            .steering
            .as_mut()
            .expect("a proxy's scope has a scheduler")
    }

    /// Gives each arrival that is still alive a ticket.
    fn admit(&mut self, scope: ScopeKey) -> Vec<Ready> {
        let arrivals = mem::take(&mut self.steering(scope).arrivals);
        let admit = |key| {
            let (process, home) = self
                .processes
                .get(key)
                .map(|p| (p.task.as_ref(), p.scope))?;
            let process = process?.label();
            let steering = self.steering(scope);
            steering.tickets += 1;
            steering.waiting.insert(steering.tickets, key);
            Some(Ready {
                ticket: steering.tickets,
                id: ProcessId::new(self.serial, key),
                process,
                scope: self.scopes[self.host(home)].label.clone(),
            })
        };
        arrivals.into_iter().filter_map(admit).collect()
    }
}

impl Tree {
    /// Finds the process whose turn the proxy's is.
    pub(super) fn ask_scheduler(&self, proxy: ProcessKey) -> Option<ProcessKey> {
        let mut state = self.state.borrow_mut();
        let (scope, serial) = (state.processes[proxy].scope, state.serial);
        let arrivals = state.admit(scope);
        let steering = state.steering(scope);
        if steering.waiting.is_empty() {
            return None;
        }
        if let Some(mut scheduler) = steering.scheduler.take() {
            drop(state);
            let choice = catch(|| {
                arrivals.into_iter().for_each(|ready| scheduler.push(ready));
                scheduler.pop()
            });
            let fault = match choice {
                Ok(Some(ready)) => {
                    let mut state = self.state.borrow_mut();
                    let steering = state.steering(scope);
                    let key = steering.waiting.get(&ready.ticket).copied();
                    if key.is_some_and(|key| ready.id == ProcessId::new(serial, key)) {
                        steering.scheduler = Some(scheduler);
                        return steering.waiting.remove(&ready.ticket);
                    }
                    Fault::error("the scheduler gave a process that is not one of its own")
                }
                Ok(None) => Fault::error("the scheduler gave no process, though some are ready"),
                Err(panic) => panic.into_fault(),
            };
            self.fail_scope(scope, fault);
            self.drop_for(scope, scheduler);
            state = self.state.borrow_mut();
        }
        state
            .steering(scope)
            .waiting
            .pop_first()
            .map(|(_, key)| key)
    }
}
