//! A `tracing` span for each scope, entered for each turn of its processes.
//!
//! Spans call the subscriber, which is user code, so a scope's is made at its first turn and
//! closed as a chore.

use std::cell::Cell;

use slotmap::SecondaryMap;
use tracing::subscriber::NoSubscriber;
use tracing::{Span, dispatcher};

use super::{Chore, ProcessKey, ScopeKey, Shape, State, Tree, with_running};
use crate::failure::{call_out, catch};

/// The target of scopes' spans.
const TARGET: &str = "shajara";

pub(super) struct Spans {
    /// What was current where the tree was made.
    outer: Place,
    scopes: SecondaryMap<ScopeKey, Place>,
    /// The user's own spans that a suspended process is inside, innermost first.
    entered: SecondaryMap<ProcessKey, Vec<Span>>,
}

/// Whether this thread has a subscriber.
pub(crate) fn is_traced() -> bool {
    dispatcher::get_default(|dispatch| !dispatch.is::<NoSubscriber>())
}

/// Whether the running process's tree will exit and enter the current span around a suspension.
pub(crate) fn keeps_current_span() -> bool {
    // A subscriber need not say which span is current, and then the tree cannot find it.
    with_running(|state, _| state.watch.spans.is_some())
        && catch(|| !Span::current().is_none()).unwrap_or(false)
}

impl Spans {
    pub(super) fn here() -> Box<Self> {
        let (outer, (scopes, entered)) = (Place::current(), Default::default());
        Box::new(Self {
            outer,
            scopes,
            entered,
        })
    }
}

/// The span that work runs in, and the nearest of the user's spans above it.
///
/// Both are entered. A layer whose filter hides scopes' spans looks for the current span among
/// those that the thread has entered, and not among their parents.
#[derive(Clone)]
pub(crate) struct Place {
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

impl Place {
    pub(crate) fn current() -> Self {
        let mut place = Self::of(Span::current());
        if place.is_a_scopes() {
            let users = replace_users(None);
            place.users.clone_from(&users);
            replace_users(users);
        }
        place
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

    pub(crate) fn enter(self) -> InPlace {
        self.users.iter().chain([&self.span]).for_each(enter);
        InPlace {
            outer_users: replace_users(self.users.clone()),
            place: self,
        }
    }
}

/// Exits a [`Place`] when it is dropped.
pub(crate) struct InPlace {
    place: Place,
    outer_users: Option<Span>,
}

impl Drop for InPlace {
    fn drop(&mut self) {
        replace_users(self.outer_users.take());
        exit(&self.place.span);
        self.place.users.iter().for_each(exit);
    }
}

/// The place that a turn runs in, and what was current once that had been entered.
pub(crate) struct Entered(InPlace, Span);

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
            let scope = self.place_of(key).enter();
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
            drop(scope);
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

    /// The place of the process's scope. If the subscriber came late, its ancestors get their spans
    /// first.
    fn place_of(&self, key: ProcessKey) -> Place {
        let state = self.state.borrow();
        let spans = state.watch.spans.as_ref().expect("the caller checked");
        let home = state.home(key);
        if let Some(place) = spans.scopes.get(home) {
            return place.clone();
        }
        if !is_traced() {
            return Place::of(Span::none());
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
    fn open_span(&self, home: ScopeKey) -> Place {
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
            own.cloned()
                .map_or_else(|| inherited.unwrap_or(&spans.outer).clone(), Place::of),
            scope.label.clone(),
        );
        drop(state);
        let span = tracing::info_span!(target: TARGET, parent: &parent.span, "scope", name = &*label.name());
        // If scopes' spans are filtered out, the work still runs in the nearest that is not.
        let place = if span.is_disabled() {
            parent
        } else {
            parent.child(span)
        };
        if let Some(spans) = &mut self.state.borrow_mut().watch.spans {
            spans.scopes.insert(home, place.clone());
        }
        place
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
        let place = self
            .watch
            .spans
            .as_mut()
            .and_then(|spans| spans.scopes.remove(key));
        if let Some(Place { span, users }) = place {
            self.chores
                .extend([span].into_iter().chain(users).map(Chore::Close));
        }
    }
}
