//! Thin flows: the scope of a `consume!`, its source daemon and the flow's scope, all with no slot (rule 4).
//!
//! The reader polls the flow in place, and each item comes up the stack, so nobody waits at the port. Any other
//! use of the port promotes the scopes. A flow that its reader has not polled is polled once the root has
//! suspended, since any wake-up of the base may be meant for it.

use std::sync::Arc;
use std::task::Context;

use super::{Step, ThinKind, ThinPoll, ThinScope, ThinScopes};
use crate::kernel::task::SourceDaemon;
use crate::kernel::tree::current::promote;
use crate::kernel::tree::schedule::{PollFlags, poll_flags};
use crate::kernel::tree::{Cause, with_process};

impl ThinScopes {
    /// Gives the scope of a `consume!`, which is opening, its source daemon.
    #[inline(never)]
    pub(super) fn add_source(
        &self,
        consume: &ThinScope,
        SourceDaemon { task, port }: SourceDaemon,
    ) {
        let source = consume.place_of_source().get_or_init(|| {
            self.records.set(self.records.get() + 1);
            ThinScope::boxed()
        });
        source.open(ThinKind::Source(Arc::as_ptr(&port).addr()));
        source.put_task(task);
        port.begin_thin();
        source.cold().port = Some(port);
        self.has_had_flow.set(true);
    }

    /// Returns the outermost source daemon that passes `test`.
    fn find_source(&self, mut test: impl FnMut(&ThinScope) -> bool) -> Option<&ThinScope> {
        let mut found = None;
        self.root.for_each(&mut |scope| {
            found = found.or_else(|| scope.source().filter(|source| test(source)));
        });
        found
    }
}

impl<'a> ThinPoll<'a> {
    /// Whether a flow may be thin here. A recording follows one only in a tree.
    #[inline]
    pub(in crate::kernel::tree) fn may_have_flow(&self) -> bool {
        self.scopes.may_wait && !self.is_recorded()
    }

    /// Whether the running frame is a source daemon.
    #[inline]
    pub(in crate::kernel::tree) fn is_source(&self) -> bool {
        self.running.get().is_source()
    }

    /// Calls `ask`, and polls the flow whose port has this address. Returns `None` instead if the running frame
    /// may not do that now.
    #[inline(always)]
    pub(in crate::kernel::tree) fn try_read_flow(
        &self,
        port: usize,
        ask: impl FnOnce(),
        context: &mut Context<'_>,
    ) -> Option<Step> {
        let source = source_at(self.running.get(), port).or_else(|| self.outer_source(port))?;
        if !(poll_flags::may_poll_in_place() && self.base.try_step()) {
            return None;
        }
        ask();
        let step = self.resume_flow(source, PollFlags::ASKED, context);
        if step == Step::Promoted {
            run_ahead_of_reader();
        }
        Some(step)
    }

    #[inline(never)]
    fn outer_source(&self, port: usize) -> Option<&'a ThinScope> {
        let source = self.enclosing().find_map(|scope| source_at(scope, port))?;
        // A flow that has been handed its own items cannot poll itself.
        (!source.contains(self.running.get())).then_some(source)
    }

    #[inline(always)]
    fn resume_flow(
        &self,
        source: &'a ThinScope,
        flags: PollFlags,
        context: &mut Context<'_>,
    ) -> Step {
        source.is_polled.set(true);
        // The frames that wait at the port leave no waker there, so a promotion has to poll them again.
        self.waker.share();
        // Only the waits of the reader count: they are what wakes the base.
        source.chain().skip(1).for_each(|scope| scope.waits.set(1));
        self.resume(None, source, flags, context)
    }

    /// Polls each flow that no reader has polled since the root last suspended, as that has just done. Then
    /// has the base woken for a reader elsewhere.
    #[inline(never)]
    pub(super) fn suspend_flows(&self, context: &mut Context<'_>) -> Step {
        while let Some(source) = self.scopes.find_source(|source| !source.is_polled.get()) {
            if self.resume_flow(source, PollFlags::empty(), context) == Step::Promoted {
                return Step::Promoted;
            }
        }
        let is_read_elsewhere = |source: &ThinScope| {
            source.is_polled.set(false);
            let port = source.cold().port.clone();
            !port.is_some_and(|port| port.try_stay_thin(self.waker.share()))
        };
        if self.scopes.find_source(is_read_elsewhere).is_none() {
            return Step::Suspended;
        }
        promote();
        Step::Promoted
    }

    /// Drops the flow of a reader that has ended, and then its daemon, unless that takes a tree (rule 30).
    #[inline(never)]
    pub(super) fn try_release(&self, source: &'a ThinScope) {
        if !self.is_promoted.get() && !self.scopes.has_cleanup_in(source) {
            source.stop.set(Some(Cause::Released));
            self.drop_scope(None, source);
        }
    }
}

/// The source daemon of this scope, if its port has this address.
#[inline(always)]
fn source_at(scope: &ThinScope, port: usize) -> Option<&ThinScope> {
    let source = scope.source()?;
    matches!(source.kind.get(), ThinKind::Source(own) if own == port).then_some(source)
}

/// Polls what the tree has chosen to run next, since a reader need not suspend as a caller does.
#[cold]
fn run_ahead_of_reader() {
    with_process(|tree| tree.in_place(tree.running.get(), PollFlags::empty(), || tree.run_ahead()));
}
