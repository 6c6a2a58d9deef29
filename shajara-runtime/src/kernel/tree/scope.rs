//! A scope's slot.
//!
//! A scope is open, then closing, then gone. It begins to close when it is stopped, or when only
//! cleanup and daemons are left. It converges, and is removed, when both of its lists are empty.

use std::any::TypeId;
use std::collections::VecDeque;
use std::time::Duration;

use super::{ArmEnd, ArmKey, Contest, Flags, Lineage, ProcessKey, ScopeKey, State};
use crate::failure::Item;
use crate::handle::{Latch, Owner};
use crate::label::Label;
use crate::list::List;
use crate::raw::Handler;
use crate::record::Cause;
use crate::schedule::Steering;
use crate::sync::Arc;
use crate::time::TimerId;

pub(crate) struct Scope {
    pub(crate) label: Label,
    /// The process that it hangs from. The root has none.
    pub(crate) caller: Option<ProcessKey>,
    pub(crate) shape: Shape,
    /// Its processes, oldest first.
    pub(crate) members: List<ProcessKey>,
    /// The frameless members that its daemons' groups hang from, oldest first.
    pub(crate) daemons: List<ProcessKey>,
    /// How many members are neither started by cleanup, nor an entry with its value (rule 13).
    pub(crate) working: u32,
    /// What first cancelled it.
    pub(crate) stop: Option<Cause>,
    pub(crate) closing: bool,
    /// Whether `working` has reached zero.
    pub(crate) decided: bool,
    /// Whether its entry has ended with a value.
    pub(crate) valued: bool,
    /// Whether its cancellation has cut its work short: it stopped a process, or the work saw the
    /// cancel signal set.
    pub(crate) cut: bool,
    pub(crate) timeout: Option<TimerId>,
    pub(crate) rules: Rules,
    pub(crate) rare: Option<Box<Rare>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Plain,
    /// Its caller's cancellation does not reach it.
    Shield,
    /// What `explore_cancel` cancels.
    Interruptible,
    /// An arm or item, under the scope of a primitive.
    Arm {
        contest: Contest,
        key: ArmKey,
    },
    /// No scope to users: a daemon and what it spawned, which are released together (rule 12).
    /// All else that they create, and their failures, go to `host`.
    Group {
        host: ScopeKey,
    },
}

/// What a scope hands down.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// The nearest scope with a grace period.
    pub(crate) grace: Option<ScopeKey>,
    /// The proxy of the nearest scheduler.
    pub(crate) proxy: Option<ProcessKey>,
    /// The nearest `guard!` that a `resumable!` may ask.
    pub(crate) guard: Option<ScopeKey>,
    /// Whether a cancellation of the root reaches the scope at once.
    pub(crate) exposed: bool,
    /// What each new process starts with: `STEERED` and `WATCHED`.
    pub(crate) flags: Flags,
}

/// What most scopes never have.
#[derive(Default)]
pub(crate) struct Rare {
    pub(crate) failures: Vec<Item>,
    /// On the virtual clock, it was stopped while a process waited on a foreign future.
    pub(crate) foreign_wait: bool,
    pub(crate) forced: bool,
    pub(crate) grace: Option<Duration>,
    pub(crate) grace_timer: Option<TimerId>,
    pub(crate) steering: Option<Steering>,
    pub(crate) signal: Option<Arc<Latch>>,
    pub(crate) owner: Option<Arc<Owner>>,
    pub(crate) lineage: Option<Arc<Lineage>>,
    pub(crate) guard: Option<Guard>,
    /// Arms that the entry has yet to hear of.
    pub(crate) ended_arms: VecDeque<ArmEnd>,
    /// Whether the chore that drops its user values, such as a handler, has been set.
    pub(crate) released: bool,
}

/// What the scope of a `guard!` holds (rule 22).
pub(crate) struct Guard {
    pub(crate) handler: Handler,
    /// For each type that a handler gives, the nearest guard with such a handler, this one included.
    pub(crate) nearest: Vec<(TypeId, ScopeKey)>,
}

impl Scope {
    /// Its label is yet to be written, and its first process to be added.
    #[inline(always)]
    pub(crate) fn new(caller: Option<ProcessKey>, shape: Shape, rules: Rules) -> Self {
        Self {
            label: Label {
                name: None,
                ..Label::OUTSIDE
            },
            caller,
            shape,
            members: List::default(),
            daemons: List::default(),
            working: 1,
            stop: None,
            closing: false,
            decided: false,
            valued: false,
            cut: false,
            timeout: None,
            rules,
            rare: None,
        }
    }

    /// Whether it was stopped for just this cause, and its end concerns nobody but its caller.
    #[inline(always)]
    pub(super) fn is_plain(&self, stop: Option<Cause>) -> bool {
        self.stop == stop
            && self.rare.is_none()
            && self.daemons.is_empty()
            && matches!(self.shape, Shape::Plain)
            && !self.rules.flags.contains(Flags::WATCHED)
    }

    pub(crate) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}

impl State {
    /// The scope that users know `scope` as.
    #[inline]
    pub(crate) fn host(&self, scope: ScopeKey) -> ScopeKey {
        match self.scopes[scope].shape {
            Shape::Group { host } => host,
            _ => scope,
        }
    }

    /// The current scope of a process.
    #[inline]
    pub(crate) fn home(&self, process: ProcessKey) -> ScopeKey {
        self.host(self.processes[process].scope)
    }

    pub(crate) fn parent(&self, scope: ScopeKey) -> Option<ScopeKey> {
        self.scopes[scope].caller.map(|caller| self.home(caller))
    }

    /// `scope`, then its parent, and so on to the root.
    pub(crate) fn ancestry(&self, scope: ScopeKey) -> impl Iterator<Item = ScopeKey> {
        std::iter::successors(Some(scope), |&scope| self.parent(scope))
    }

    pub(crate) fn list(&self, list: List<ProcessKey>) -> impl Iterator<Item = ProcessKey> {
        std::iter::successors(list.first, |&key| self.processes[key].links.next)
    }
}
