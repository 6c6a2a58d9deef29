//! A whole program: `#[shajara::main]`, the signals that stop it, and `exit`.

mod ctrl_c;
mod exit;
mod main;
mod shutdown;
mod shutdown_signal;
mod signals;

pub use self::ctrl_c::{CtrlC, ctrl_c};
pub use self::exit::exit;
pub use self::main::main;
pub use self::shutdown_signal::{ShutdownSignal, shutdown_signal};
