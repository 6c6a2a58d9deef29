//! Tells a tree's journal of failures.
//!
//! Describing a failure calls its `Display`, which is user code. So that is done only in a tree that
//! has a journal, and while the tree's state is not borrowed.

use super::{Event, Observer, Severity};
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::Site;
use crate::base::sync::{Arc, Weak};
use crate::error::{FailureDescription, Outcome, RawFailure, ScopeError};
use crate::kernel::task::{ProcessKey, ScopeKey};
use crate::kernel::tree::{State, Tree};

/// How many failures of one error a journal is told of, and how many of those with their messages.
const FAILURES_LISTED: usize = 4096;
const FAILURES_DESCRIBED: usize = 64;

/// Where a recording shows a failure. It travels with the failure, which may be reported from anywhere.
#[derive(Clone)]
pub(crate) struct Witness {
    /// The part of the journal that holds the process.
    pub(crate) journal: Weak<dyn Observer>,
    pub(crate) scope: ScopeId,
    pub(crate) process: Option<ProcessId>,
    /// Where that process, or else the scope, was started.
    pub(crate) site: &'static Site,
}

impl State {
    /// Tells the journal which scope holds a failure that has come from one below.
    pub(in crate::kernel::tree) fn observe_arrival(&mut self, key: ScopeKey, failure: &RawFailure) {
        // A failure with a witness has just been written, for this scope.
        if self.is_recorded() && failure.witness().is_none() {
            let (id, site) = (self.scope_id(key), self.scopes[key].label.site);
            self.emit(Event::Failed(
                id,
                None,
                &failure.bare_description(),
                site,
                Severity::Arrived,
            ));
        }
    }

    /// Tells the journal of the failures with which an item of `serve!` has converged.
    pub(super) fn observe_item_error(&mut self, key: ScopeKey, error: &ScopeError) {
        let (id, site) = (self.scope_id(key), self.scopes[key].label.site);
        for failure in error.raw_failures().take(FAILURES_LISTED) {
            let description = failure.bare_description();
            self.emit(Event::Failed(id, None, &description, site, Severity::Final));
        }
    }

    fn witness(&self, scope: ScopeKey, by: Option<ProcessKey>) -> Option<Witness> {
        let (journal, process) = (self.journal()?.clone(), by.map(|key| self.process_id(key)));
        let part = match process {
            Some(process) => journal.for_process(process)?,
            None => journal,
        };
        let label = by.and_then(|process| self.label_of(process));
        Some(Witness {
            journal: Arc::downgrade(&part),
            scope: self.scope_id(scope),
            process,
            site: label.map_or(self.scopes[scope].label.site, |label| label.site),
        })
    }
}

impl Tree {
    pub(in crate::kernel::tree) fn observe_failure(
        &self,
        scope: ScopeKey,
        by: Option<ProcessKey>,
        failure: &mut RawFailure,
    ) {
        self.write_failure(scope, by, Severity::Scope, || {
            // The witness needs a trace to travel on.
            failure.trace();
            failure.description()
        });
    }

    /// Tells the journal, if there is one, of an `Err` that has reached the `defer!` at `site`.
    pub(crate) fn observe_failing(
        &self,
        site: &'static Site,
        description: &mut dyn FnMut() -> FailureDescription,
    ) -> Option<Arc<FailureDescription>> {
        if !self.state.borrow().is_recorded() {
            return None;
        }
        let description = Arc::new(description());
        let mut state = self.state.borrow_mut();
        let process = state.process_id(self.running.get());
        state.emit(Event::Failing(process, &description, site));
        Some(description)
    }

    /// Returns the witness of the running process, or between polls that of the root.
    pub(crate) fn witness(&self) -> Option<Witness> {
        let state = self.state.try_borrow().ok()?;
        let running = self.running.get();
        match state.processes.get(running) {
            Some(_) => state.witness(state.scope_of(running), Some(running)),
            None if state.scopes.contains_key(state.root) => state.witness(state.root, None),
            None => None,
        }
    }

    /// Tells the journal of a failure of the running process that does not reach its scope now.
    pub(crate) fn observe_own_failure(
        &self,
        severity: Severity,
        description: impl FnOnce() -> FailureDescription,
    ) {
        let key = self.running.get();
        let scope = self.state.borrow().scope_of(key);
        self.write_failure(scope, Some(key), severity, description);
    }

    /// Calls `description`, which runs user code, only if the tree has a journal.
    fn write_failure(
        &self,
        scope: ScopeKey,
        by: Option<ProcessKey>,
        severity: Severity,
        description: impl FnOnce() -> FailureDescription,
    ) {
        if !self.state.borrow().is_recorded() {
            return;
        }
        let description = description();
        let mut state = self.state.borrow_mut();
        if let Some(witness) = state.witness(scope, by) {
            let Witness {
                scope,
                process,
                site,
                ..
            } = witness;
            state.emit(Event::Failed(scope, process, &description, site, severity));
            if let Some(trace) = &description.trace {
                trace.set_witness(|| witness);
            }
        }
    }

    /// Tells the journal of the failures with which the root has converged.
    #[inline]
    pub(crate) fn observe_outcome(&self, outcome: &Outcome) {
        if let Err(error) = outcome {
            self.observe_error(error);
        }
    }

    #[cold]
    fn observe_error(&self, error: &ScopeError) {
        if !self.state.borrow().is_recorded() {
            return;
        }
        for (number, failure) in error.raw_failures().take(FAILURES_LISTED).enumerate() {
            let description = if number < FAILURES_DESCRIBED {
                failure.description()
            } else {
                failure.bare_description()
            };
            let (mut state, site) = (self.state.borrow_mut(), error.site());
            let root = state.scope_id(state.root);
            state.emit(Event::Failed(
                root,
                None,
                &description,
                site,
                Severity::Final,
            ));
        }
    }
}
