//! Re-exports shajara in both ways, for a user that does not depend on it.

pub use shajara;
pub use shajara::*;

/// Defines a routine for a caller that has imported nothing.
#[macro_export]
macro_rules! pause {
    ($name:ident) => {
        #[$crate::routine(crate = $crate)]
        pub fn $name() {
            $crate::cede!();
        }
    };
}
