//! The program's two pools of threads: for blocking calls, and for computing.

use std::io;
use std::sync::LazyLock;

use crate::kernel::os;
use crate::sys::{Cores, Pool};

/// Runs `blocking!` work.
pub(super) static BLOCKING: Pool = Pool::new(stack_size);

/// Returns the threads that compute, which start at the first call.
pub(super) fn cores() -> io::Result<&'static Cores> {
    static CORES: Cores = Cores::new();
    CORES.start(stack_size).map(|()| &CORES)
}

/// The stack size of every thread that runs users' work: that of the main thread, so that work which
/// fits there fits anywhere. `RUST_MIN_STACK` can raise it.
pub(super) fn stack_size() -> usize {
    /// For a main thread whose stack has no limit, or none that can be read.
    const USUAL: usize = 8 << 20;
    /// A larger stack, in each of hundreds of threads, could use up the address space.
    const LARGEST: usize = if cfg!(target_pointer_width = "64") {
        1 << 30
    } else {
        USUAL
    };
    static SIZE: LazyLock<usize> = LazyLock::new(|| {
        let asked = std::env::var("RUST_MIN_STACK")
            .ok()
            .and_then(|it| it.parse().ok());
        let main = os::stack_limit().map_or(USUAL, |limit| limit.min(LARGEST));
        main.max(asked.unwrap_or(2 << 20))
    });
    *SIZE
}
