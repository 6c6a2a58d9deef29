//! A scope's slot.
//!
//! A scope is open, then closing, then gone. It begins to close when it is stopped, or when only
//! cleanup and daemons are left. It converges, and is removed, when both of its lists are empty.

use std::any::TypeId;
use std::cell::Cell;
use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use super::State;
use super::ancestry::Ancestry;
use super::arms::{ArmEnd, ArmKey, ArmMode};
use super::cancel::Cause;
use super::flags::Flags;
use super::open::is_spared;
use super::schedule::CustomScheduler;
use super::wait::{Latch, Owner};
use crate::base::label::Label;
use crate::base::list::List;
use crate::base::sync::Arc;
use crate::error::{NodeItem, Notes};
use crate::kernel::task::{Handler, ProcessKey, ScopeKey};
use crate::sys::{Instant, Stamp, TimerId};

pub(crate) struct ScopeNode {
    pub(crate) label: Label,
    /// The caller or anchor that the scope belongs to. The root has none.
    pub(crate) caller: Option<ProcessKey>,
    pub(crate) kind: ScopeKind,
    /// Its processes, oldest first.
    pub(crate) members: List<ProcessKey>,
    /// The anchors of its daemon groups, oldest first.
    pub(crate) daemons: List<ProcessKey>,
    /// How many members are still working: all but those spawned by cleanup, and an entry that
    /// already has its value (rule 13).
    pub(crate) working: u32,
    /// What first cancelled the scope.
    pub(crate) stop: Option<Cause>,
    pub(crate) closing: bool,
    /// Whether `working` has reached zero.
    pub(crate) decided: bool,
    /// Whether its entry has ended with a value.
    pub(crate) has_value: bool,
    /// Whether its cancellation has cut its work short: it stopped a process, or the work saw the
    /// cancel signal set.
    pub(crate) cut_short: bool,
    /// Whether a failure, of this scope or of one above, has cancelled it. Its value is then of no use.
    pub(crate) is_doomed: bool,
    pub(crate) timeout: Option<TimerId>,
    pub(crate) opened: Stamp,
    pub(crate) inherited: Inherited,
    pub(crate) cold: Option<Box<ColdScope>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ScopeKind {
    Plain,
    /// Its caller's cancellation does not reach it.
    Shield,
    /// What `explore_cancel` cancels.
    Interruptible,
    /// An arm or item, under the scope of a primitive.
    Arm {
        mode: ArmMode,
        key: ArmKey,
    },
    /// A daemon and the processes that it spawned, which are released together (rule 12). Users do
    /// not see this scope: everything else that its processes create, and their failures, go to
    /// its visible scope.
    Group {
        /// The visible scope, or else the bundle of kept daemons that leads there.
        within: ScopeKey,
    },
}

impl ScopeKind {
    /// Whether this is an arm whose failure fails its combinator.
    pub(super) fn fails_parent(self) -> bool {
        matches!(self, Self::Arm { mode, .. } if mode.fails_combinator())
    }
}

/// The settings that a child scope inherits from its parent.
#[derive(Clone, Copy)]
pub(crate) struct Inherited {
    /// The nearest scope with a grace period.
    pub(crate) grace: Option<ScopeKey>,
    /// The proxy of the nearest scheduler.
    pub(crate) proxy: Option<ProcessKey>,
    /// The nearest `guard!` that a `resumable!` may ask.
    pub(crate) guard: Option<ScopeKey>,
    /// Whether a cancellation of the root reaches the scope at once.
    pub(crate) exposed: bool,
    /// Whether no shield or cleanup stands between the scope and the root.
    pub(crate) unshielded: bool,
    /// Whether the scope is, or is under, the group of a daemon other than a flow's source.
    pub(crate) in_daemon: bool,
    /// How many cleanups stand between the scope and the root.
    pub(crate) cleanups: u16,
    /// The earliest of the tree's timeouts that will cancel the scope.
    pub(crate) deadline: Option<Instant>,
    /// What each new process starts with: `CUSTOM_SCHEDULED` and `OBSERVED`.
    pub(crate) flags: Flags,
}

/// The cold fields of a scope, which most scopes never allocate.
#[derive(Default)]
pub(crate) struct ColdScope {
    /// In the order that they began. `None` is the place of an `Err` whose cleanup is still running.
    pub(crate) failures: Vec<Option<NodeItem>>,
    /// Whether a failure has reached it. That of an arm is listed in its primitive's scope.
    pub(crate) has_failed: bool,
    /// The text of the `Err` that its async routine has returned, for snapshots.
    pub(crate) returned: Option<String>,
    pub(crate) notes: Notes,
    /// Whether its entry is an async routine in the tail of its caller's closure work.
    pub(crate) is_tail: bool,
    /// Whether, on the virtual clock, the scope was stopped while a process waited on a foreign
    /// future.
    pub(crate) foreign_wait: bool,
    pub(crate) forced: bool,
    /// Whether it is the group of a flow's source daemon, which is never passed on under `keep`.
    pub(crate) is_source: bool,
    /// For such a group: what to wake when it is released.
    pub(crate) on_release: Option<Waker>,
    /// Under `keep`: the nearest scope above that does not keep, where its daemons will end up.
    pub(crate) home: Option<ScopeKey>,
    /// For a bundle of kept daemons: the visible scope, or a bundle on the way there.
    pub(crate) passed_to: Option<Cell<ScopeKey>>,
    pub(crate) grace: Option<Duration>,
    pub(crate) grace_timer: Option<TimerId>,
    pub(crate) custom: Option<CustomScheduler>,
    pub(crate) cancel_signal: Option<Arc<Latch>>,
    pub(crate) owner: Option<Arc<Owner>>,
    pub(crate) ancestry: Option<Arc<Ancestry>>,
    pub(crate) guard: Option<Guard>,
    /// The arm that has cancelled the others. It may have ended since.
    pub(crate) winner: Option<ScopeKey>,
    /// Arms that have ended, and that the coordinator has not yet taken.
    pub(crate) ended_arms: VecDeque<ArmEnd>,
    /// Whether the deferred action that drops the scope's user values, such as a handler, has been
    /// queued.
    pub(crate) released: bool,
}

/// What the scope of a `guard!` holds (rule 22).
pub(crate) struct Guard {
    pub(crate) handler: Handler,
    /// For each type that a handler gives, the nearest guard with such a handler, this one included.
    pub(crate) nearest: Vec<(TypeId, ScopeKey)>,
}

impl ScopeNode {
    /// Makes a scope. The caller then writes its label and adds its first process.
    #[inline(always)]
    pub(crate) fn new(
        caller: Option<ProcessKey>,
        kind: ScopeKind,
        inherited: Inherited,
        opened: Stamp,
    ) -> Self {
        Self {
            label: Label {
                name: None,
                ..Label::OUTSIDE
            },
            caller,
            kind,
            members: List::default(),
            daemons: List::default(),
            working: 1,
            stop: None,
            closing: false,
            decided: false,
            has_value: false,
            cut_short: false,
            is_doomed: false,
            timeout: None,
            opened,
            inherited,
            cold: None,
        }
    }

    /// Whether the scope's `stop` is exactly this, and only its caller needs to hear of its end.
    #[inline(always)]
    pub(super) fn is_plain(&self, stop: Option<Cause>) -> bool {
        self.stop == stop
            && self.cold.is_none()
            && self.daemons.is_empty()
            && matches!(self.kind, ScopeKind::Plain)
            && !self.inherited.flags.contains(Flags::OBSERVED)
    }

    /// Whether a scope with no members left gives its entry's value, unless a daemon fails it. Work
    /// that was not cut short keeps its value (rules 5 and 13).
    pub(super) fn gives_value(&self) -> bool {
        // A place that is kept for a failure counts, or `keep` would pass on a daemon that is failing.
        let has_failed = (self.cold.as_ref()).is_some_and(|cold| !cold.failures.is_empty());
        match self.stop {
            None => true,
            Some(Cause::Timeout | Cause::Parent | Cause::Outside) => {
                self.has_value && !self.cut_short && !has_failed
            }
            Some(_) => false,
        }
    }

    /// Notes that one member has finished its work, and returns whether it was the last.
    #[inline(always)]
    pub(super) fn finish_work(&mut self) -> bool {
        self.working -= 1;
        self.working == 0
    }

    /// `Some` if the scope passes its daemons and handles to its caller's scope when it gives a value.
    pub(crate) fn home(&self) -> Option<ScopeKey> {
        self.cold.as_ref()?.home
    }

    pub(crate) fn is_source(&self) -> bool {
        self.cold.as_ref().is_some_and(|cold| cold.is_source)
    }

    pub(crate) fn cold(&mut self) -> &mut ColdScope {
        self.cold.get_or_insert_default()
    }
}

impl State {
    /// Returns the scope that users see in place of `scope`, which differs for a daemon group.
    #[inline(always)]
    pub(crate) fn visible_scope(&self, scope: ScopeKey) -> ScopeKey {
        match self.scopes[scope].kind {
            ScopeKind::Group { within } => self.beyond_bundles(within),
            _ => scope,
        }
    }

    pub(crate) fn is_in_daemon(&self, process: ProcessKey) -> bool {
        self.scopes[self.processes[process].scope]
            .inherited
            .in_daemon
    }

    /// The current scope of a process.
    #[inline(always)]
    pub(crate) fn scope_of(&self, process: ProcessKey) -> ScopeKey {
        self.visible_scope(self.processes[process].scope)
    }

    pub(crate) fn parent(&self, scope: ScopeKey) -> Option<ScopeKey> {
        self.scopes[scope]
            .caller
            .map(|caller| self.scope_of(caller))
    }

    /// When a timeout, in this tree or around it, will cancel the running process (rule 39).
    pub(crate) fn deadline(&self, process: ProcessKey) -> Option<Instant> {
        let process = &self.processes[process];
        let inherited = &self.scopes[process.scope].inherited;
        let outer = self.outer_deadline.filter(|_| inherited.unshielded);
        let earliest = inherited.deadline.into_iter().chain(outer).min();
        earliest.filter(|_| !is_spared(process.flags))
    }

    /// `scope`, then its parent, and so on to the root.
    pub(crate) fn ancestors(&self, scope: ScopeKey) -> impl Iterator<Item = ScopeKey> {
        std::iter::successors(Some(scope), |&scope| self.parent(scope))
    }

    pub(crate) fn list(&self, list: List<ProcessKey>) -> impl Iterator<Item = ProcessKey> {
        std::iter::successors(list.first, |&key| self.processes[key].links.next)
    }

    /// For each type that a handler gives, the nearest guard that a process of `scope` may ask.
    pub(crate) fn guards(&self, scope: ScopeKey) -> &[(TypeId, ScopeKey)] {
        let nearest = self.scopes[scope].inherited.guard;
        let guard = nearest.and_then(|key| self.scopes[key].cold.as_ref()?.guard.as_ref());
        guard.map_or(&[], |guard| &guard.nearest)
    }

    pub(crate) fn find_guard(&self, from: ScopeKey, wanted: TypeId) -> Option<(ScopeKey, Handler)> {
        let &(_, scope) = self.guards(from).iter().find(|guard| guard.0 == wanted)?;
        let guard = self.scopes[scope].cold.as_ref()?.guard.as_ref()?;
        Some((scope, guard.handler.clone()))
    }
}
