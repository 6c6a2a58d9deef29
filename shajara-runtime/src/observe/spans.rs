//! A `tracing` span for each scope, entered for each turn of its processes.
//!
//! Spans call the subscriber, which is user code, so a scope's is made at its first turn and
//! closed as a chore.

use std::cell::Cell;
use std::collections::HashMap;
use std::iter;

use tracing::subscriber::NoSubscriber;
use tracing::{Span, dispatcher};

use crate::base::id::{ProcessId, ScopeId};
use crate::base::label::Label;
use crate::base::sync::Mutex;
use crate::error::catch;
use crate::kernel::{Event, Observer};

/// The target of scopes' spans.
const TARGET: &str = "shajara";

/// The spans of one tree.
pub(super) struct Spans {
    /// What was current where the tree was made.
    outer: SpanContext,
    /// Is never locked while a span is made, entered or closed.
    open: Mutex<OpenSpans>,
}

#[derive(Default)]
struct OpenSpans {
    scopes: HashMap<ScopeId, ScopeSpan>,
    /// The user's own spans that a suspended process is inside, innermost first.
    suspended: HashMap<ProcessId, Vec<Span>>,
    /// The context of the poll under way, and what was current once that had been entered.
    polling: Option<(EnteredContext, Span)>,
}

struct ScopeSpan {
    label: Label,
    parent: Option<(ScopeId, Option<ProcessId>)>,
    /// Is made at the scope's first poll that has a subscriber.
    context: Option<SpanContext>,
}

/// Whether this thread has a subscriber.
pub(crate) fn is_traced() -> bool {
    dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// The span that work runs in, and the nearest of the user's spans above it.
///
/// Both are entered. A layer whose filter hides scopes' spans looks for the current span among
/// those that the thread has entered, and not among their parents.
#[derive(Clone)]
pub(crate) struct SpanContext {
    span: Span,
    /// `None` if `span` is itself the user's.
    users: Option<Span>,
}

thread_local! {
    /// The `users` of the place that this thread entered last.
    static USERS: Cell<Option<Span>> = const { Cell::new(None) };
}

fn replace_users(span: Option<Span>) -> Option<Span> {
    USERS.try_with(|users| users.replace(span)).ok().flatten()
}

impl SpanContext {
    pub(crate) fn current() -> Self {
        let mut context = Self::of(Span::current());
        if context.is_a_scopes() {
            let users = replace_users(None);
            context.users.clone_from(&users);
            replace_users(users);
        }
        context
    }

    fn of(span: Span) -> Self {
        Self { span, users: None }
    }

    fn is_a_scopes(&self) -> bool {
        self.span.metadata().is_some_and(|it| it.target() == TARGET)
    }

    /// The place of the scope span `span`, whose parent is this place.
    fn child(self, span: Span) -> Self {
        let users = if self.is_a_scopes() {
            self.users
        } else {
            Some(self.span)
        };
        Self { span, users }
    }

    pub(crate) fn enter(self) -> EnteredContext {
        self.users.iter().chain([&self.span]).for_each(enter);
        EnteredContext {
            outer_users: replace_users(self.users.clone()),
            context: self,
        }
    }
}

/// Exits a [`SpanContext`] when it is dropped.
pub(crate) struct EnteredContext {
    context: SpanContext,
    outer_users: Option<Span>,
}

impl Drop for EnteredContext {
    fn drop(&mut self) {
        replace_users(self.outer_users.take());
        exit(&self.context.span);
        self.context.users.iter().for_each(exit);
    }
}

fn enter(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
}

fn exit(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
}

impl Observer for Spans {
    fn observe(&self, event: Event<'_>) -> Option<Box<dyn Send>> {
        let OpenSpans {
            scopes, suspended, ..
        } = &mut *self.open.lock();
        match event {
            Event::ScopeOpened(scope, label, parent) => {
                let (label, context) = (label.clone(), None);
                scopes.insert(
                    scope,
                    ScopeSpan {
                        label,
                        parent,
                        context,
                    },
                );
                None
            }
            Event::ScopeEnded(scope, _) => {
                if scopes.capacity() > 16 * scopes.len() + 512 {
                    scopes.shrink_to_fit();
                    suspended.shrink_to_fit();
                }
                Some(Box::new(scopes.remove(&scope)?.context?))
            }
            Event::ProcessEnded(process, _) => Some(Box::new(suspended.remove(&process)?)),
            _ => None,
        }
    }

    fn before_poll(&self, process: ProcessId, scope: ScopeId) {
        let own = self.open.lock().suspended.remove(&process);
        let polling = (self.context_of(scope).enter(), Span::current());
        self.open.lock().polling = Some(polling);
        own.iter().flatten().rev().for_each(enter);
    }

    /// Exits whatever the process is still inside, so that other processes are not.
    fn after_poll(&self, process: ProcessId) {
        let Some((entered, base)) = self.open.lock().polling.take() else {
            return;
        };
        let mut own: Vec<Span> = Vec::new();
        loop {
            let span = Span::current();
            // The second test ends the loop for a subscriber that ignores `exit`.
            if span.id() == base.id() || own.iter().any(|left| left.id() == span.id()) {
                break;
            }
            exit(&span);
            own.push(span);
        }
        drop(entered);
        if !own.is_empty() {
            self.open.lock().suspended.insert(process, own);
        }
    }

    fn keeps_spans(&self) -> bool {
        // A subscriber need not say which span is current, and then `after_poll` cannot find it.
        catch(|| !Span::current().is_none()).unwrap_or(false)
    }
}

impl Spans {
    pub(super) fn here() -> Self {
        let (outer, open) = (SpanContext::current(), Mutex::default());
        Self { outer, open }
    }

    /// The context of a scope. If the subscriber came late, the scope's ancestors get theirs first.
    fn context_of(&self, scope: ScopeId) -> SpanContext {
        let open = self.open.lock();
        if let Some(context) = &open.scopes[&scope].context {
            return context.clone();
        }
        if !is_traced() {
            return SpanContext::of(Span::none());
        }
        let lacks_span = |id: &ScopeId| open.scopes.get(id).is_some_and(|it| it.context.is_none());
        let parent = |id: &ScopeId| Some(open.scopes[id].parent?.0).filter(lacks_span);
        let missing = Vec::from_iter(iter::successors(Some(scope), parent));
        drop(open);
        let contexts = missing.into_iter().rev().map(|scope| self.open_span(scope));
        contexts
            .reduce(|_, inner| inner)
            .expect("the scope itself had none")
    }

    /// Makes a scope's span, under the span that its caller was in.
    fn open_span(&self, scope: ScopeId) -> SpanContext {
        let open = self.open.lock();
        let ScopeSpan { label, parent, .. } = &open.scopes[&scope];
        let own = parent.and_then(|(_, caller)| open.suspended.get(&caller?)?.first());
        let inherited = parent.and_then(|(parent, _)| open.scopes.get(&parent)?.context.as_ref());
        let inherited = || inherited.unwrap_or(&self.outer).clone();
        let (parent, label) = (
            own.cloned().map_or_else(inherited, SpanContext::of),
            label.clone(),
        );
        drop(open);
        let span = tracing::info_span!(target: TARGET, parent: &parent.span, "scope", name = &*label.name());
        // If scopes' spans are filtered out, the work still runs in the nearest that is not.
        let context = if span.is_disabled() {
            parent
        } else {
            parent.child(span)
        };
        if let Some(scope) = self.open.lock().scopes.get_mut(&scope) {
            scope.context = Some(context.clone());
        }
        context
    }
}
