//! Identifiers of scopes and processes, unique in the whole program.

use std::fmt;

use slotmap::Key;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            pub(crate) tree: u64,
            pub(crate) key: u64,
        }

        impl $name {
            pub(crate) fn new(tree: u64, key: impl Key) -> Self {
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
    /// Identifies a scope. It is unique in the program, even among scopes that have ended.
    ScopeId
}

id! {
    /// Identifies a process. It is unique in the program, even among processes that have ended.
    ProcessId
}
