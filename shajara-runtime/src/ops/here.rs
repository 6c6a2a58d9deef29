//! `here!` and `snapshot!`: where a process is, and the tree around it.

use std::fmt;

use super::current;
use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::Label;
use crate::base::sync::Arc;
use crate::kernel::snapshot::Snapshot;
use crate::kernel::{Ancestry, Cx, running};

/// A process and its scope, as `here!()` found them.
///
/// ```
/// # use shajara::prelude::*;
/// # shajara::Runtime::new().virtual_clock().run(work!(|| {
/// let here = branch!("request", || spawn!("audit", || here!()).await)?;
/// assert!(here.scope_path().ends_with("/request"));
/// assert_eq!(here.process_name(), "audit");
/// assert_ne!(here.scope_id(), here!().scope_id());
/// # Ok(())
/// # })).unwrap();
/// ```
#[derive(Clone)]
pub struct Here {
    scope: Arc<Ancestry>,
    scope_id: ScopeId,
    process: Label,
    process_id: ProcessId,
}

impl Here {
    pub(super) fn of_running() -> Self {
        let (process_id, scope_id, scope) = running::position();
        Self {
            scope,
            scope_id,
            process: running::label(),
            process_id,
        }
    }

    /// The names of the scopes from the root to this one, joined by `/`.
    pub fn scope_path(&self) -> String {
        self.scope.path()
    }

    /// The name of the process.
    pub fn process_name(&self) -> String {
        self.process.name().into_owned()
    }

    /// The id of the scope.
    pub fn scope_id(&self) -> ScopeId {
        self.scope_id
    }

    /// The id of the process.
    pub fn process_id(&self) -> ProcessId {
        self.process_id
    }
}

impl fmt::Debug for Here {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Here")
            .field("scope_path", &self.scope_path())
            .field("process_name", &self.process.name())
            .finish_non_exhaustive()
    }
}

/// Implements `here!()`.
#[track_caller]
pub fn here() -> Here {
    match current::read(Here::of_running, |view| view.here.clone()) {
        Some(here) => here,
        None => current::outside("here!()"),
    }
}

/// Implements `snapshot!()`.
pub fn snapshot(_: Cx<'_>) -> Snapshot {
    running::snapshot()
}
