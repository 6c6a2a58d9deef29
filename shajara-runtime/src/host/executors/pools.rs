//! The two pools of threads: for blocking calls, and for computing. The program has one pair, and each test
//! has its own.

use std::io;
use std::sync::{LazyLock, OnceLock};

use crate::base::sync::{Arc, Mutex};
use crate::sys::os;
use crate::sys::{Cores, Pool};

/// Neither pool has a thread until it is used, and their threads end after this is dropped.
pub(crate) struct Pools {
    blocking: OnceLock<Arc<Pool>>,
    cores: OnceLock<Arc<Cores>>,
    starting: Mutex<()>,
}

impl Pools {
    pub(crate) const fn new() -> Self {
        Self {
            blocking: OnceLock::new(),
            cores: OnceLock::new(),
            starting: Mutex::new(()),
        }
    }

    /// Returns the pool that runs `blocking!` work.
    pub(crate) fn blocking(&self) -> Arc<Pool> {
        self.blocking
            .get_or_init(|| Pool::new(stack_size()))
            .clone()
    }

    /// Returns the threads that compute, which start at the first call that the system allows.
    pub(crate) fn cores(&self) -> io::Result<Arc<Cores>> {
        let _starting = self.cores.get().is_none().then(|| self.starting.lock());
        if self.cores.get().is_none() {
            let _ = self.cores.set(Cores::start(stack_size())?);
        }
        Ok(self.cores.get().expect("they have been started").clone())
    }
}

impl Drop for Pools {
    fn drop(&mut self) {
        if let Some(pool) = self.blocking.get() {
            pool.close();
        }
    }
}

/// The stack size of every thread that runs users' work: that of the main thread, so that work which
/// fits there fits anywhere. `RUST_MIN_STACK` can raise it.
pub(crate) fn stack_size() -> usize {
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
