//! Stands in for the runtime's `sync` module, with shuttle's threads, locks and atomics.

mod runtime;

use std::cell::Cell;
pub use std::sync::{Arc, Weak};
use std::time::Duration;

pub use shuttle;
pub use shuttle::future::block_on;
pub use shuttle::sync::MutexGuard;
pub use shuttle::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use self::runtime::RuntimeHandle;

pub mod thread {
    pub use shuttle::thread::{Builder, ThreadId, current};

    pub fn available_parallelism() -> Result<std::num::NonZeroUsize, impl Sized> {
        2.try_into()
    }
}

/// shuttle's threads share one of the system's, and so would share `std`'s thread locals.
#[macro_export]
macro_rules! thread_local {
    ($($(#[$attr:meta])* $vis:vis static $name:ident: $ty:ty = const { $value:expr };)*) => {$(
        $(#[$attr])*
        $vis static $name: $crate::LocalKey<$ty> = {
            $crate::shuttle::thread_local!(static KEY: $ty = $value);
            $crate::LocalKey(&KEY)
        };
    )*};
}

/// Has the methods that `std` gives to a thread-local `Cell`.
pub struct LocalKey<T: 'static>(pub &'static shuttle::thread::LocalKey<T>);

impl<T> LocalKey<T> {
    pub fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        self.0.with(read)
    }

    pub fn try_with<R>(&self, read: impl FnOnce(&T) -> R) -> Result<R, impl std::fmt::Debug> {
        self.0.try_with(read)
    }
}

impl<T: Copy + Default> LocalKey<Cell<T>> {
    pub fn get(&self) -> T {
        self.with(Cell::get)
    }

    pub fn set(&self, value: T) {
        self.replace(value);
    }

    pub fn take(&self) -> T {
        self.replace(T::default())
    }

    pub fn replace(&self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }
}

#[derive(Default)]
pub struct Mutex<T>(shuttle::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(shuttle::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap()
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }
}

/// No wait runs out until the test has ended, so a lost notification shows as a deadlock.
pub struct Condvar(std::sync::OnceLock<Arc<shuttle::sync::Condvar>>);

std::thread_local! {
    static TIME_IS_UP: Cell<bool> = const { Cell::new(false) };
    /// A condition variable for each thread that waits.
    static WAITS: std::cell::RefCell<Vec<Arc<shuttle::sync::Condvar>>> = const { std::cell::RefCell::new(Vec::new()) };
}

impl Condvar {
    pub const fn new() -> Self {
        Self(std::sync::OnceLock::new())
    }

    fn inner(&self) -> &Arc<shuttle::sync::Condvar> {
        self.0.get_or_init(Arc::default)
    }

    pub fn notify_one(&self) {
        self.inner().notify_one();
    }

    pub fn wait<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        _: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        if !TIME_IS_UP.get() {
            WAITS.with_borrow_mut(|waits| waits.push(self.inner().clone()));
            guard = self.inner().wait(guard).unwrap();
            WAITS.with_borrow_mut(|waits| {
                let own = waits
                    .iter()
                    .position(|wait| Arc::ptr_eq(wait, self.inner()));
                waits.swap_remove(own.unwrap())
            });
        }
        (guard, TIME_IS_UP.get())
    }
}

/// Stands in for the threads that compute, with a thread for each task.
pub struct Cores;

impl Cores {
    pub fn start(_stack_size: usize) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self))
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        shuttle::thread::spawn(|| block_on(task));
    }
}

/// Runs a test once, and then has the pools' threads end, which leaves the pools as they began.
pub fn execute(test: impl FnOnce()) {
    TIME_IS_UP.set(false);
    test();
    TIME_IS_UP.set(true);
    while let Some(wait) = WAITS.with_borrow(|waits| waits.last().cloned()) {
        wait.notify_all();
        shuttle::thread::yield_now();
    }
}

/// Has the methods that the runtime uses of crossbeam's.
#[derive(Default)]
pub struct AtomicCell<T>(Mutex<T>);

impl<T: Default> AtomicCell<T> {
    pub fn swap(&self, value: T) -> T {
        std::mem::replace(&mut self.0.lock(), value)
    }

    pub fn take(&self) -> T {
        self.swap(T::default())
    }
}
