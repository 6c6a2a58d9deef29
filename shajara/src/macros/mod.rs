//! The macros, re-exported by topic. Their docs stand here, where the examples can run.

mod attributes;
mod child_scope;
mod context;
mod current_scope;
mod flows;
mod process;
mod threads;
mod time;
mod together;

pub use self::attributes::*;
pub use self::child_scope::*;
pub use self::context::*;
pub use self::current_scope::*;
pub use self::flows::*;
pub use self::process::*;
pub use self::threads::*;
pub use self::time::*;
pub use self::together::*;
