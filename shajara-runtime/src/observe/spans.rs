//! A `tracing` span for each scope, entered around each poll of the scope's processes.
//!
//! Creating or closing a span calls the subscriber, which is user code and must not run while the
//! tree's state is borrowed. So a scope's span is created at the scope's first poll, and closed in
//! a deferred action.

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
use crate::sys::Stamp;

/// The target of scopes' spans.
const TARGET: &str = "shajara";

/// The parent of a scope, and the process that waits for the scope, if there is one.
type Parent = Option<(ScopeId, Option<ProcessId>)>;

/// The spans of one tree.
pub(super) struct Spans {
    /// The context that was current where the tree was created.
    outer: SpanContext,
    /// Never locked while a span is created, entered or closed.
    open: Mutex<OpenSpans>,
}

#[derive(Default)]
struct OpenSpans {
    scopes: HashMap<ScopeId, ScopeSpan>,
    /// The user's own spans that a suspended process is inside, innermost first.
    suspended: HashMap<ProcessId, Vec<Span>>,
    /// The context of the poll in progress, and the span that was current just after entering it.
    polling: Option<(EnteredContext, Span)>,
}

struct ScopeSpan {
    label: Label,
    parent: Parent,
    /// Created at the scope's first poll that has a subscriber.
    context: Option<SpanContext>,
}

/// Whether this thread has a subscriber.
pub(crate) fn is_traced() -> bool {
    dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// The span that work runs in, and the nearest user span above that span.
///
/// Both are entered. A layer whose filter hides scopes' spans looks for the current span among
/// those that the thread has entered, and not among their parents.
#[derive(Clone)]
pub(crate) struct SpanContext {
    span: Span,
    /// `None` if `span` is itself the user's.
    user: Option<Span>,
}

thread_local! {
    /// The `user` span of the context that this thread entered last.
    static USER_SPAN: Cell<Option<Span>> = const { Cell::new(None) };
}

fn replace_user_span(span: Option<Span>) -> Option<Span> {
    USER_SPAN.try_with(|user| user.replace(span)).ok().flatten()
}

impl SpanContext {
    pub(crate) fn current() -> Self {
        let mut context = Self::of(Span::current());
        if context.is_scope_span() {
            let user = replace_user_span(None);
            context.user.clone_from(&user);
            replace_user_span(user);
        }
        context
    }

    fn of(span: Span) -> Self {
        Self { span, user: None }
    }

    fn is_scope_span(&self) -> bool {
        self.span.metadata().is_some_and(|it| it.target() == TARGET)
    }

    /// Returns the context of the scope span `span`, whose parent is this context.
    fn child(self, span: Span) -> Self {
        let user = if self.is_scope_span() {
            self.user
        } else {
            Some(self.span)
        };
        Self { span, user }
    }

    pub(crate) fn enter(self) -> EnteredContext {
        if let Some(user) = &self.user {
            enter(user);
        }
        enter(&self.span);
        EnteredContext {
            outer_user: replace_user_span(self.user.clone()),
            context: self,
        }
    }
}

/// Exits a [`SpanContext`] when it is dropped.
pub(crate) struct EnteredContext {
    context: SpanContext,
    outer_user: Option<Span>,
}

impl Drop for EnteredContext {
    fn drop(&mut self) {
        replace_user_span(self.outer_user.take());
        exit(&self.context.span);
        if let Some(user) = &self.context.user {
            exit(user);
        }
    }
}

fn enter(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
}

fn exit(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
}

impl Observer for Spans {
    fn observe(&self, event: Event<'_>, _: Stamp) -> Option<Box<dyn Send>> {
        match event {
            Event::ScopeOpened(scope, label, parent) => {
                let span = ScopeSpan {
                    label: label.clone(),
                    parent,
                    context: None,
                };
                self.open.lock().scopes.insert(scope, span);
                None
            }
            Event::ScopeEnded(scope, _) => {
                let open = &mut *self.open.lock();
                if open.scopes.capacity() > 16 * open.scopes.len() + 512 {
                    open.scopes.shrink_to_fit();
                    open.suspended.shrink_to_fit();
                }
                Some(Box::new(open.scopes.remove(&scope)?.context?))
            }
            Event::ProcessEnded(process, _) => {
                Some(Box::new(self.open.lock().suspended.remove(&process)?))
            }
            _ => None,
        }
    }

    fn before_poll(&self, process: ProcessId, scope: ScopeId) {
        let own = self.open.lock().suspended.remove(&process);
        let polling = (self.context_of(scope).enter(), Span::current());
        self.open.lock().polling = Some(polling);
        own.iter().flatten().rev().for_each(enter);
    }

    /// Exits and saves the spans that the process is still inside, so that other processes do not
    /// run in them.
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

    /// Returns a scope's context, creating its span if needed. If the subscriber was installed
    /// late, first creates the missing spans of the scope's ancestors.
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

    /// Creates a scope's span, under the span that the scope's caller was in.
    fn open_span(&self, scope: ScopeId) -> SpanContext {
        let open = self.open.lock();
        let ScopeSpan { label, parent, .. } = &open.scopes[&scope];
        let own = parent.and_then(|(_, caller)| open.suspended.get(&caller?)?.first());
        let inherited = parent.and_then(|(parent, _)| open.scopes.get(&parent)?.context.as_ref());
        let inherited = || inherited.unwrap_or(&self.outer).clone();
        let parent = own.cloned().map_or_else(inherited, SpanContext::of);
        let label = label.clone();
        drop(open);
        let span = tracing::info_span!(target: TARGET, parent: &parent.span, "scope", name = &*label.name());
        // If scope spans are filtered out, the work runs in the nearest enabled span.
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
