//! The threads and executors on which background tasks run, and the ends of a thread and of the program.

#[cfg(target_os = "unknown")]
mod browser;
#[cfg(not(target_os = "unknown"))]
mod native;

#[cfg(target_os = "unknown")]
pub(crate) use self::browser::*;
#[cfg(not(target_os = "unknown"))]
pub(crate) use self::native::*;
