//! The part of the lowering that changes no type in the user's code, and that an editor therefore skips.
//!
//! - [`exits`], [`sources`] and [`summary`] note lines for reports.
//! - [`foreign`] reaches the waits and ways out in other macros' arguments.
//! - [`defer_order`], [`discard`] and [`top_level`] refuse mistakes, or put advice in rustc's errors.
//!
//! A note depends on the code as it was written, and wraps the code as it is lowered. So this is not a walk
//! of its own: [`Body`](super::body::Body) calls an [`Annotator`] as it goes.

mod defer_order;
pub mod discard;
mod exits;
mod foreign;
mod sources;
mod summary;
pub mod top_level;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::token::Paren;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprTry, Macro, Stmt};

pub use self::exits::Exit;
use self::exits::{Output, Wrapper};
use self::foreign::{Foreign, refuse_sleep_as_a_branch};
use self::sources::Sources;
use super::body::{Place, Way};
use super::frame::{self, Frame, for_types_only};
use super::known::{SELECTS, WAITING_MACROS, has_lowered_arguments, primitive};
use super::{ending, waits};
use crate::crate_path::Hidden;
use crate::editor::{rustc_only, shown_at};
use crate::site::{Summary, line};
use crate::tokens::{ends, invokes, is_named, is_variant, mentions, name_of};

pub struct Annotator<'a> {
    hidden: &'a Hidden,
    place: Place<'a>,
    pub sources: Sources,
}

impl<'a> Annotator<'a> {
    /// `None` in an editor.
    pub fn new(hidden: &'a Hidden, place: Place<'a>) -> Option<Self> {
        let sources = Sources::default();
        rustc_only(|| Self {
            hidden,
            place,
            sources,
        })
    }

    /// Checks a block's own statements. Nested blocks are visited separately.
    pub fn check_block(&self, stmts: &mut Vec<Stmt>) {
        discard::mark_statements(self.hidden, stmts);
        defer_order::check(self.hidden, stmts);
    }

    /// The statement that goes first in a closure, `async` block or function, if that has a primitive.
    pub fn fence(&self, nested: &impl ToTokens) -> Option<Stmt> {
        invokes(nested, |name| primitive(name).is_some()).then(|| frame::fence(self.hidden))
    }

    /// The way out at a `?`.
    pub fn exit_of_try(&self, it: &ExprTry) -> Option<Exit> {
        self.place.is_in_frame().then(|| Exit {
            wrapper: self.wrapper_of_try(&it.expr),
            at: it.question_token.span,
            source: self.sources.key_of(&it.expr),
        })
    }

    /// The way out with a value that the frame gives, if that may be an `Err` and can be wrapped.
    pub fn exit_of_output(&self, value: &mut Expr, way: Way) -> Option<Exit> {
        if !self.place.is_in_frame() {
            return None;
        }
        if is_variant(value, "Ok") {
            self.hide_needless_try(value);
            return None;
        }
        let wrapper = if is_variant(value, "Err") {
            Wrapper::Tried
        } else if self.place.frame().is_some() && self.sources.of(value).is_some()
            || way == Way::Return && self.gives_result()
        {
            Wrapper::Given
        } else {
            self.leave_unnoted(value);
            return None;
        };
        Some(self.exit(wrapper, value))
    }

    /// The way out with a value of closure work that may itself be work. It is taken if the value is not.
    pub fn exit_of_possible_work(&self, value: &Expr) -> Option<Exit> {
        self.leave_unnoted(value);
        self.sources.of(value)?;
        Some(self.exit(Wrapper::Given, value))
    }

    /// The way out with the result of a child scope, which converts its error to the frame's own.
    pub fn exit_of_scope(&self, scope: &Expr) -> Exit {
        let exit = self.exit(Wrapper::Scoped(Output::Local), scope);
        Exit {
            source: None,
            ..exit
        }
    }

    /// The statement that goes before `mac`, if that is a `bail!`.
    pub fn note_bail(&self, mac: &Macro) -> Option<TokenStream> {
        if !self.place.is_in_frame() || !is_named(mac, &["bail"]) {
            return None;
        }
        let (hidden, key) = (self.hidden, self.sources.key_of_mention(&mac.tokens));
        let line = line(hidden, mac.bang_token.span, key.unwrap_or(0));
        Some(code!(#hidden::note_exit(#line);))
    }

    /// Annotates the arguments of `mac`. `preamble` is the code that is to precede its statement.
    pub fn visit_macro(&self, mac: &mut Macro, preamble: &mut Option<TokenStream>) {
        let (hidden, is_in_frame) = (self.hidden, self.place.is_in_frame());
        // This wait is out of reach, so a process that must stop at it stops before its statement.
        let waits = is_named(mac, WAITING_MACROS)
            || !has_lowered_arguments(name_of(mac))
                && mentions(&mac.tokens, &|word| word == "await");
        if waits && preamble.is_none() {
            let site = waits::site_of_macro(hidden, mac);
            let stop = is_in_frame.then(|| code!(#hidden::opened().await;));
            *preamble = Some(code!(#stop #hidden::mark(#site);));
        }
        if is_named(mac, SELECTS) {
            *preamble = refuse_sleep_as_a_branch(mac).or(preamble.take());
        }
        if let Some(frame) = self.place.frame() {
            top_level::mark(frame, mac);
        }
        discard::mark_in_arguments(hidden, mac);
        let mut foreign = Foreign {
            hidden,
            sources: is_in_frame.then_some(&self.sources),
            knows_error: self.knows_error(),
            is_in_frame,
        };
        foreign.visit_macro_mut(mac);
    }

    fn exit(&self, wrapper: Wrapper, value: &Expr) -> Exit {
        let (at, _) = ends(&value.to_token_stream());
        let source = self.sources.key_of(value);
        Exit {
            wrapper,
            at,
            source,
        }
    }

    /// Has the frame's site say if `value`, whose line may go unnoted, may pass on the error of a call.
    fn leave_unnoted(&self, value: &Expr) {
        if let Some(frame) = self.place.frame()
            && self.sources.key_of(value).is_some()
        {
            frame.may_pass_on.set(true);
        }
    }

    /// In `Ok(value?)`, the error may be converted before the `?`, which clippy would then call needless.
    fn hide_needless_try(&self, ok: &mut Expr) {
        if let Expr::Call(ok) = ok
            && let Some(Expr::Try(it)) = ok.args.first()
            && !matches!(
                self.wrapper_of_try(&it.expr),
                Wrapper::Tried | Wrapper::Sent
            )
        {
            ok.paren_token = Paren(shown_at(ok.paren_token.span.join()));
        }
    }

    fn wrapper_of_try(&self, operand: &Expr) -> Wrapper {
        if self.gives_result() && exits::is_call(operand) {
            return Wrapper::Passed;
        }
        let output = self
            .place
            .frame()
            .map_or(Output::OfToken, |_| Output::Local);
        Wrapper::of_try(operand, Some(output), self.knows_error())
    }

    /// Whether the frame's `__ret` can be named, and is known to name a `Result`.
    fn gives_result(&self) -> bool {
        self.place.frame().is_some_and(|frame| frame.gives_result)
    }

    /// Whether the frame's error type is known at each `?`.
    fn knows_error(&self) -> bool {
        self.place.frame().is_some_and(|frame| !frame.infers_error)
    }
}

/// What the site of a frame says of `stmts`, its body.
pub fn summary(stmts: &mut Vec<Stmt>) -> Summary {
    rustc_only(|| summary::of(stmts)).unwrap_or_default()
}

/// A check that says to write `Ok(..)`, if the frame has a `?` and its value is no `Result`.
pub fn check_can_fail(frame: &Frame<'_>, stmts: &mut [Stmt]) -> Option<TokenStream> {
    if frame.gives_result {
        return None;
    }
    let at = ending::first_try(stmts, |_| true)?;
    let path = frame.hidden.at(at);
    rustc_only(|| for_types_only(frame.hidden, &code!(at=> #path::can_fail(__ret);)))
}

/// Notes the waits of an `async` block that is given as work.
pub fn async_work(hidden: &Hidden, block: &mut Block) {
    rustc_only(|| Foreign::new(hidden, None).visit_block_mut(block));
}

/// Notes the ways out of the closure of `blocking!`.
pub fn blocking_work(hidden: &Hidden, body: &mut Expr) {
    rustc_only(|| Foreign::new(hidden, Some(&Sources::default())).visit_expr_mut(body));
}
