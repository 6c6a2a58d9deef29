//! A process's context, as one word of its task. So it is the same for a thin frame as for a process in a
//! tree, and a lookup needs neither.

use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::ptr;

use super::bindings::{Binding, Bindings, List};
use super::stack::with_running_context;
use crate::base::sync::Arc;
use crate::error::Panic;

/// Is null, or the `Arc<List>` that the process has inherited, or a `Box<Own>` with the bit `OWN` set.
///
/// What it points to stays alive until [`take`](Self::take).
pub(super) struct TaskContext(Cell<*const ()>);

const OWN: usize = 1;

/// The context of a process that has bound a value.
struct Own {
    /// What `unbind!` goes back to.
    inherited: Bindings,
    current: RefCell<Bindings>,
}

impl TaskContext {
    #[inline(always)]
    pub(super) const fn empty() -> Self {
        Self(Cell::new(ptr::null()))
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.get().is_null()
    }

    /// Gives its bindings to a process that has none.
    #[inline]
    pub(super) fn start_with(&self, inherited: Bindings) {
        if let Some(list) = inherited.0 {
            debug_assert!(self.is_empty());
            self.0.set(Arc::into_raw(list).cast());
        }
    }

    #[inline(always)]
    fn own_pointer(&self) -> Option<*mut Own> {
        let word = self.0.get().cast_mut();
        (word.addr() & OWN != 0).then(|| word.map_addr(|it| it - OWN).cast())
    }

    /// # Safety
    ///
    /// The word must not be `OWN`. Only one of it and the result may give up its count.
    #[inline(always)]
    unsafe fn inherited(&self) -> Bindings {
        let list = self.0.get().cast::<List>();
        // SAFETY: `start_with` made this pointer from an `Arc`.
        Bindings((!list.is_null()).then(|| unsafe { Arc::from_raw(list) }))
    }

    #[inline(always)]
    fn read<R>(&self, read: impl FnOnce(&Bindings) -> R) -> R {
        let (current, inherited);
        read(match self.own_pointer() {
            Some(own) => {
                // SAFETY: the box lives until `take`.
                current = unsafe { &*own }.current.borrow();
                &current
            }
            None => {
                // SAFETY: the word is not `OWN`, and keeps the count.
                inherited = ManuallyDrop::new(unsafe { self.inherited() });
                &inherited
            }
        })
    }

    #[inline]
    fn own(&self) -> &Own {
        let own = self.own_pointer().unwrap_or_else(|| {
            // SAFETY: the word is not `OWN`, and is overwritten below.
            let inherited = unsafe { self.inherited() };
            let current = RefCell::new(inherited.clone());
            let own = Box::into_raw(Box::new(Own { inherited, current }));
            self.0.set(own.map_addr(|it| it + OWN).cast());
            own
        });
        // SAFETY: the box lives until `take`.
        unsafe { &*own }
    }

    /// Empties it, and returns the process's own bindings and those that it has inherited.
    ///
    /// # Safety
    ///
    /// No other method of this may be under way.
    #[inline]
    pub(super) unsafe fn take(&self) -> [Bindings; 2] {
        let taken = match self.own_pointer() {
            Some(own) => {
                // SAFETY: `own` made this pointer from a `Box`, and nothing refers to its contents.
                let own = *unsafe { Box::from_raw(own) };
                [own.current.into_inner(), own.inherited]
            }
            // SAFETY: the word is not `OWN`, and is overwritten below.
            None => [Bindings::default(), unsafe { self.inherited() }],
        };
        self.0.set(ptr::null());
        taken
    }

    /// Drops the values that no other process sees.
    ///
    /// # Safety
    ///
    /// As for `take`.
    #[inline(never)]
    pub(super) unsafe fn drop_values(&self, fail: &dyn Fn(Panic)) {
        // SAFETY: the caller promises this.
        let [own, inherited] = unsafe { self.take() };
        own.drop_values(fail);
        inherited.drop_values(fail);
    }
}

/// Calls `read`, which may run user code, with the bindings of the running task, if there is one.
#[inline(always)]
pub(crate) fn read_bindings<R>(read: impl FnOnce(&Bindings) -> R) -> Option<R> {
    with_running_context(
        #[inline(always)]
        |context| context.read(read),
    )
}

/// What work would inherit from the running task.
#[inline(always)]
pub(crate) fn bindings() -> Bindings {
    read_bindings(Bindings::clone).unwrap_or_default()
}

/// Sets the running task's own value for `key`.
#[inline]
pub(crate) fn bind<T: Send + Sync + 'static>(key: usize, value: T) {
    let _replaced = change_own(|current, _| match current.newest_mut(key) {
        Some(place) => Ok(mem::replace(place, value)),
        None => Err(current.insert(Binding::new(key, value))),
    });
}

/// Removes that value, so that the inherited one shows again.
pub(crate) fn unbind(key: usize) {
    if with_running_context(|context| context.own_pointer().is_none()) == Some(true) {
        return;
    }
    let _replaced = change_own(|current, inherited| match inherited.find(key) {
        Some(binding) => current.insert(binding.clone()),
        None => current.remove(key),
    });
}

/// Calls `change` with the running task's own bindings, and those that it has inherited. It must run no user code.
#[inline(always)]
fn change_own<R>(change: impl FnOnce(&mut Bindings, &Bindings) -> R) -> R {
    let changed = with_running_context(|context| {
        let own = context.own();
        change(&mut own.current.borrow_mut(), &own.inherited)
    });
    changed.expect("a primitive runs inside a routine")
}
