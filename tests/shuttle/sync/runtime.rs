//! Stands in for a multi-thread tokio runtime, with a thread for each task. Like tokio's, it drops its tasks
//! when it shuts down, and then drops a new one at once.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, Waker};

use crate::{Arc, Mutex, block_on};

shuttle::thread_local!(static CURRENT: RefCell<Option<RuntimeHandle>> = RefCell::new(None));

/// Holds the wakers of the tasks, or `None` once the runtime has shut down.
#[derive(Clone)]
pub struct RuntimeHandle(Arc<Mutex<Option<Vec<Waker>>>>);

pub struct Entered(Option<RuntimeHandle>);

impl RuntimeHandle {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    pub fn shut_down(&self) {
        let wakers = self.0.lock().take();
        wakers.into_iter().flatten().for_each(Waker::wake);
    }

    pub fn current() -> Option<Self> {
        CURRENT.with(|current| current.borrow().clone())
    }

    /// shajara's own threads have no runtime here.
    pub fn own() -> Option<Self> {
        None
    }

    pub fn workers(&self) -> Option<usize> {
        Some(2)
    }

    pub fn enter(&self) -> Entered {
        Entered(CURRENT.with(|current| current.replace(Some(self.clone()))))
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if self.0.lock().is_none() {
            return;
        }
        let runtime = self.clone();
        shuttle::thread::spawn(move || {
            let (_entered, mut task) = (runtime.enter(), pin!(task));
            block_on(poll_fn(|context| {
                match &mut *runtime.0.lock() {
                    Some(wakers) => wakers.push(context.waker().clone()),
                    None => return Poll::Ready(()),
                }
                task.as_mut().poll(context)
            }));
        });
    }
}

impl PartialEq for RuntimeHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.0.take()));
    }
}
