//! The public [`Scope`]: a long-lived owner for launches (rule 23).

use std::{fmt, mem};

use slotmap::DefaultKey;

use super::launch::{Launch, Launched};
use super::root::{RootOutput, root_job};
use super::stranded;
use crate::failure::{Ending, Item, report};
use crate::handle::Latch;
use crate::label::{Label, Name};
use crate::schedule::Message;
use crate::slab::Slab;
use crate::sync::{Arc, Mutex};
use crate::tree::Sketch;
use crate::{Routine, ScopeError, Snapshot};

const NAME: &str = "launches";

/// Owns launches, such as a server's requests, so that they can be cancelled and waited for.
///
/// Clones are the same scope. One launch that fails does not disturb the others. If its future has
/// been dropped, the error goes at once to the [report hook](crate::set_report_hook), or to
/// [`cancel`](Self::cancel) if that is waiting.
///
/// Dropping the last clone cancels the launches without waiting.
///
/// ```
/// use futures_lite::future::{block_on, poll_once};
/// use shajara::{Scope, prelude::*};
///
/// let (log, lines) = std::sync::mpsc::channel();
/// block_on(async {
///     let requests = Scope::new();
///     let request = requests.launch(work!(move || {
///         defer!(log.send("cleaned up")?);
///         sleep!(60min);
///         Ok(())
///     }));
///     // The request starts, and then its client hangs up.
///     assert!(poll_once(request).await.is_none());
///
///     requests.cancel().await.unwrap();
///     assert_eq!(lines.try_recv(), Ok("cleaned up"));
/// });
/// ```
#[derive(Clone, Default)]
pub struct Scope(Arc<Keeper>);

/// Is dropped with the last clone. The launches hold only the register.
#[derive(Default)]
struct Keeper(Arc<Register>);

#[derive(Default)]
struct Register {
    book: Mutex<Book>,
    /// Is set when the scope is cancelled and its last launch has ended.
    emptied: Arc<Latch>,
}

#[derive(Default)]
struct Book {
    launches: Slab<DefaultKey, Arc<Launched>>,
    canceled: bool,
    /// How many futures of `cancel` are waiting, and the errors that are kept for them.
    waiters: usize,
    errors: Vec<ScopeError>,
}

/// Has the scope keep errors for a future of `cancel`. If the last such future is dropped before
/// it has taken them, they go to the hook.
struct Waiter(Arc<Register>);

/// A launch's place in its scope.
pub(super) struct Tenancy(Arc<Register>, DefaultKey);

impl Scope {
    /// Makes a scope with no launches.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`launch`](crate::launch), for a tree that this scope owns.
    ///
    /// After [`cancel`](Self::cancel), the routine does not start, and the launch ends cancelled.
    pub fn launch<R>(&self, routine: R) -> Launch<<R::Output as RootOutput>::Value>
    where
        R: Routine<Output: RootOutput<Value: Send + 'static>> + Send + 'static,
    {
        let (entry, join) = root_job(routine);
        Launch::new(self.0.0.admit(entry), join)
    }

    /// Cancels every launch, now and from now on. The future waits until all have cleaned up,
    /// whether or not their own futures are being polled.
    ///
    /// # Errors
    ///
    /// The failures of dropped launches that end between this call and the end of the wait. If
    /// the future is dropped first, they go to the report hook. A launch whose future is still held
    /// gives its own.
    pub fn cancel(&self) -> impl Future<Output = Result<(), ScopeError>> + Send + 'static + use<> {
        let waiter = Waiter::new(self.0.0.clone());
        waiter.0.cancel();
        async move {
            stranded::run_during(waiter.0.emptied.wait()).await;
            let errors = mem::take(&mut waiter.0.book.lock().errors);
            merge(errors)
        }
    }

    /// The live trees of its launches, for a debug endpoint.
    ///
    /// A tree that is in the middle of a turn on another thread is waited for, but for no more than
    /// a quarter of a second in all.
    pub fn snapshot(&self) -> Snapshot {
        let book = self.0.0.book.lock();
        let trees = book.launches.values().map(|launched| launched.tree.clone());
        let sketch = Sketch::owner(NAME, book.canceled, trees.collect());
        drop(book);
        Snapshot::complete(sketch)
    }
}

impl Register {
    fn admit(self: &Arc<Self>, entry: crate::raw::Task) -> Arc<Launched> {
        let mut launched = Launched::new(entry);
        let mut book = self.book.lock();
        if book.canceled {
            drop(book);
            // It will run nothing, so it is not waited for.
            launched.tree.inbox.post(Message::CancelRoot);
        } else {
            book.launches.insert_with_key(|key| {
                let own = Arc::get_mut(&mut launched).expect("it has just been made");
                own.owner = Some(Tenancy(self.clone(), key));
                launched.clone()
            });
        }
        launched
    }

    fn release(&self, key: DefaultKey) {
        let mut book = self.book.lock();
        let launched = book.launches.remove(key);
        book.launches.trim();
        let emptied = book.canceled && book.launches.is_empty();
        drop((book, launched));
        if emptied {
            self.emptied.set();
        }
    }

    fn cancel(&self) {
        let mut book = self.book.lock();
        book.canceled = true;
        let launches: Vec<_> = book.launches.values().cloned().collect();
        let emptied = book.launches.is_empty();
        drop(book);
        launches.iter().for_each(Launched::orphan);
        if emptied {
            self.emptied.set();
        }
    }
}

impl Waiter {
    fn new(register: Arc<Register>) -> Self {
        register.book.lock().waiters += 1;
        Self(register)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut book = self.0.book.lock();
        book.waiters -= 1;
        let unclaimed = (book.waiters == 0).then(|| mem::take(&mut book.errors));
        drop(book);
        unclaimed.into_iter().flatten().for_each(report);
    }
}

/// Makes one error of the errors of several launches.
fn merge(errors: Vec<ScopeError>) -> Result<(), ScopeError> {
    if errors.is_empty() {
        return Ok(());
    }
    let item = |error: ScopeError| Item {
        process: None,
        fault: error.into_fault(),
    };
    let items: Vec<_> = errors.into_iter().map(item).collect();
    let label = Label {
        name: Some(Name::Static(NAME)),
        ..Label::OUTSIDE
    };
    Err(ScopeError::new(label, Ending::Failed, items))
}

impl Tenancy {
    pub(super) fn end(&self) {
        self.0.release(self.1);
    }

    pub(super) fn report(&self, error: ScopeError) {
        let mut book = self.0.book.lock();
        if error.has_failures() && book.waiters > 0 {
            return book.errors.push(error);
        }
        drop(book);
        report(error);
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let book = self.0.0.book.lock();
        let (launches, canceled) = (book.launches.len(), book.canceled);
        drop(book);
        f.debug_struct("Scope")
            .field("launches", &launches)
            .field("canceled", &canceled)
            .finish()
    }
}
