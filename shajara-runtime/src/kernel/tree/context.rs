//! The context of each process, which it inherits when it starts (rule 21).

use std::any::Any;
use std::cell::Cell;

use super::State;
use super::flags::Flags;
use crate::base::sync::Arc;
use crate::error::{Panic, catch_drop};
use crate::kernel::task::ProcessKey;

/// The bindings that a process sees. Cloning it is how a new process inherits them.
#[derive(Clone, Default)]
pub(crate) struct Bindings(Option<Arc<[Binding]>>);

/// A key's address, and its value. A program has few keys, so a list beats a map.
type Binding = (usize, Value);
pub(super) type Value = Arc<dyn Any + Send + Sync>;

/// A process's context.
#[derive(Default)]
pub(crate) struct ProcessContext {
    /// What the process started with, which `unbind!` goes back to.
    inherited: Bindings,
    current: Bindings,
    /// A clone of `current` that a lookup has given back. The next takes it, which saves two atomic operations.
    spare: Cell<Bindings>,
}

impl Bindings {
    fn all(&self) -> &[Binding] {
        self.0.as_deref().unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(crate) fn get(&self, key: usize) -> Option<&Value> {
        let binding = self.all().iter().find(|binding| binding.0 == key);
        binding.map(|binding| &binding.1)
    }

    /// Gives `key` this value, or none, and returns the bindings as they were.
    fn set(&mut self, key: usize, value: Option<Value>) -> Self {
        let (all, place) = (self.all(), self.all().iter().position(|it| it.0 == key));
        let (before, after) = place.map_or((all, &[][..]), |at| (&all[..at], &all[at + 1..]));
        // An iterator of a known length is collected with one allocation.
        let others = before.iter().chain(after).cloned();
        let next = others.chain(value.map(|value| (key, value))).collect();
        Self(self.0.replace(next))
    }
}

impl ProcessContext {
    pub(super) fn new(inherited: Bindings) -> Self {
        let current = inherited.clone();
        let spare = Cell::default();
        Self {
            inherited,
            current,
            spare,
        }
    }

    /// What a process that this one starts would inherit.
    pub(super) fn bindings(&self) -> Bindings {
        self.current.clone()
    }

    /// The same, for a lookup, which should [`give_back`](Self::give_back) the result.
    #[inline]
    pub(super) fn lend(&self) -> Bindings {
        Bindings(self.spare.take().0.or_else(|| self.current.0.clone()))
    }

    /// The process cannot have bound anything meanwhile, since that takes its frame.
    #[inline]
    pub(super) fn give_back(&self, lent: Bindings) {
        self.spare.set(lent);
    }

    /// Sets the process's own value for `key`, and returns the bindings that it had.
    pub(super) fn rebind(&mut self, key: usize, value: Option<Value>) -> Bindings {
        self.spare.take();
        let value = value.or_else(|| self.inherited.get(key).cloned());
        self.current.set(key, value)
    }

    /// Drops the bound values, newest first. That runs user code, and two panics in one drop would abort
    /// the program, so each is dropped alone.
    pub(crate) fn drop_values(self, mut fail: impl FnMut(Panic)) {
        let all = self.inherited.all().iter().chain(self.current.all());
        if all.clone().count() <= 1 {
            return catch_drop(self).unwrap_or_else(fail);
        }
        let values = Vec::from_iter(all.rev().map(|binding| binding.1.clone()));
        drop(self);
        for value in values {
            catch_drop(value).unwrap_or_else(&mut fail);
        }
    }
}

impl State {
    /// Returns the bindings that a process started by `key` would inherit.
    pub(crate) fn bindings(&self, key: ProcessKey) -> Bindings {
        self.context(key)
            .map(ProcessContext::bindings)
            .unwrap_or_default()
    }

    #[inline]
    pub(super) fn context(&self, key: ProcessKey) -> Option<&ProcessContext> {
        Some(&self.cold_of(key)?.context)
    }

    /// Gives a new process the bindings of its starter, if that has any.
    #[inline(always)]
    pub(super) fn inherit(&mut self, key: ProcessKey, starter: ProcessKey, flags: Flags) {
        if flags.contains(Flags::HAS_CONTEXT) {
            self.start_with(key, self.bindings(starter));
        }
    }

    #[inline(never)]
    pub(super) fn start_with(&mut self, key: ProcessKey, bindings: Bindings) {
        if !bindings.is_empty() {
            *self.context_of(key) = ProcessContext::new(bindings);
        }
    }

    /// Sets the process's own value for `key`, and returns the bindings that it had.
    pub(crate) fn rebind(
        &mut self,
        process: ProcessKey,
        key: usize,
        value: Option<Value>,
    ) -> Bindings {
        if value.is_none() && !self.processes[process].flags.contains(Flags::HAS_CONTEXT) {
            return Bindings::default();
        }
        self.context_of(process).rebind(key, value)
    }

    pub(super) fn context_of(&mut self, key: ProcessKey) -> &mut ProcessContext {
        self.processes[key].flags |= Flags::HAS_CONTEXT;
        &mut self.side_entry(key).cold().context
    }
}
