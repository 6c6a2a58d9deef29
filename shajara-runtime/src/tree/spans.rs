//! A `tracing` span for each scope, entered for each turn of its processes.
//!
//! Spans call the subscriber, which is user code, so a scope's is made at its first turn and
//! closed as a chore.

use slotmap::SecondaryMap;
use tracing::subscriber::NoSubscriber;
use tracing::{Span, dispatcher};

use super::{Chore, ProcessKey, ScopeKey, Shape, State, Tree};
use crate::failure::call_out;

pub(super) struct Spans {
    /// What was current where the tree was made.
    outer: Span,
    scopes: SecondaryMap<ScopeKey, Span>,
    /// The user's own spans that a suspended process is inside, innermost first.
    entered: SecondaryMap<ProcessKey, Vec<Span>>,
}

/// Whether this thread has a subscriber.
pub(crate) fn is_traced() -> bool {
    dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

impl Spans {
    pub(super) fn here() -> Box<Self> {
        let (outer, (scopes, entered)) = (Span::current(), Default::default());
        Box::new(Self {
            outer,
            scopes,
            entered,
        })
    }
}

/// The span that a turn runs in, and what was current once that had been entered.
pub(crate) struct Entered(Span, Span);

fn enter(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.enter(id));
}

fn exit(span: &Span) {
    span.with_subscriber(|(id, dispatch)| dispatch.exit(id));
}

impl Tree {
    pub(crate) fn enter_spans(&self, key: ProcessKey) -> Option<Entered> {
        let own = self
            .state
            .borrow_mut()
            .watch
            .spans
            .as_mut()?
            .entered
            .remove(key);
        let mut entered = None;
        call_out(|| {
            let scope = self.span_of(key);
            enter(&scope);
            entered = Some(Entered(scope, Span::current()));
            own.into_iter()
                .flatten()
                .rev()
                .for_each(|span| enter(&span));
        });
        entered
    }

    /// Leaves whatever the process is still inside, so that other processes are not.
    pub(crate) fn exit_spans(&self, key: ProcessKey, entered: Option<Entered>) {
        let Some(Entered(scope, base)) = entered else {
            return;
        };
        call_out(|| {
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
            exit(&scope);
            if let Some(spans) = self
                .state
                .borrow_mut()
                .watch
                .spans
                .as_mut()
                .filter(|_| !own.is_empty())
            {
                spans.entered.insert(key, own);
            }
        });
    }

    /// The span of the process's scope. If the subscriber came late, its ancestors get theirs
    /// first.
    fn span_of(&self, key: ProcessKey) -> Span {
        let state = self.state.borrow();
        let spans = state.watch.spans.as_ref().expect("the caller checked");
        let home = state.home(key);
        if let Some(span) = spans.scopes.get(home) {
            return span.clone();
        }
        if !is_traced() {
            return Span::none();
        }
        let lacks_span = |&scope: &ScopeKey| !spans.scopes.contains_key(scope);
        let above: Vec<_> = state
            .ancestry(home)
            .skip(1)
            .take_while(lacks_span)
            .collect();
        drop(state);
        for scope in above.into_iter().rev() {
            self.open_span(scope);
        }
        self.open_span(home)
    }

    /// Makes a scope's span, under the span that its caller was in.
    fn open_span(&self, home: ScopeKey) -> Span {
        let state = self.state.borrow();
        let spans = state.watch.spans.as_ref().expect("the caller checked");
        let scope = &state.scopes[home];
        let caller = match scope.shape {
            Shape::Arm { .. } => None,
            _ => scope.caller,
        };
        let own = caller.and_then(|caller| spans.entered.get(caller)?.first());
        let inherited = state
            .parent(home)
            .and_then(|parent| spans.scopes.get(parent));
        let (parent, label) = (
            own.or(inherited).unwrap_or(&spans.outer).clone(),
            scope.label.clone(),
        );
        drop(state);
        let span =
            tracing::info_span!(target: "shajara", parent: &parent, "scope", name = &*label.name());
        // If scopes' spans are filtered out, the work still runs in the nearest that is not.
        let span = if span.is_disabled() { parent } else { span };
        if let Some(spans) = &mut self.state.borrow_mut().watch.spans {
            spans.scopes.insert(home, span.clone());
        }
        span
    }
}

impl State {
    /// Keeps spans even with no subscriber yet, for a root that may install one. Call it before the
    /// root is opened.
    pub(crate) fn expect_subscriber(&mut self) {
        self.watch.spans.get_or_insert_with(Spans::here);
    }

    pub(super) fn forget_spans(&mut self, key: ProcessKey) {
        let own = self
            .watch
            .spans
            .as_mut()
            .and_then(|spans| spans.entered.remove(key));
        self.chores
            .extend(own.into_iter().flatten().map(Chore::Close));
    }

    pub(super) fn close_span(&mut self, key: ScopeKey) {
        let span = self
            .watch
            .spans
            .as_mut()
            .and_then(|spans| spans.scopes.remove(key));
        self.chores.extend(span.map(Chore::Close));
    }
}
