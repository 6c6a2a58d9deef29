//! Where a process is in its tree.

use std::fmt;

use slotmap::Key;

use super::{Lineage, ProcessKey, ScopeKey, with_running};
use crate::raw::{Cx, running_label};
use crate::sync::Arc;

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
    scope: Arc<Lineage>,
    scope_id: ScopeId,
    process_name: String,
    process_id: ProcessId,
}

impl Here {
    /// The names of the scopes from the root to this one, joined by `/`.
    pub fn scope_path(&self) -> String {
        let mut names: Vec<_> = self
            .scope
            .ancestry()
            .map(|scope| scope.label.name())
            .collect();
        names.reverse();
        names.join("/")
    }

    /// The name of the process.
    pub fn process_name(&self) -> String {
        self.process_name.clone()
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
            .field("process_name", &self.process_name)
            .finish_non_exhaustive()
    }
}

/// `here!()`.
pub fn here(_: Cx<'_>) -> Here {
    let label = running_label().expect("a primitive runs inside a routine");
    with_running(|state, process| {
        let scope = state.home(process);
        Here {
            scope: state.lineage(scope),
            scope_id: ScopeId::new(state.serial, scope),
            process_name: label.name().into_owned(),
            process_id: ProcessId::new(state.serial, process),
        }
    })
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $key:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            tree: u64,
            key: u64,
        }

        impl $name {
            pub(crate) fn new(tree: u64, key: $key) -> Self {
                let key = key.data().as_ffi();
                Self { tree, key }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}.{}.{}", self.tree, self.key as u32, self.key >> 33)
            }
        }
    };
}

id! {
    /// Tells a scope from the others of the program, including those that have ended.
    ScopeId, ScopeKey
}

id! {
    /// Tells a process from the others of the program, including those that have ended.
    ProcessId, ProcessKey
}
