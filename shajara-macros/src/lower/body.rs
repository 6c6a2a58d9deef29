//! The walk over code that stands directly in a frame.
//!
//! It lowers each `defer!`, has [`exits`] note each way out, and has [`waits`] lower each `.await`.
//!
//! It stops at closures, `async` blocks and items, and leaves other macros' arguments to [`Foreign`].
//! Each primitive walks its own arguments when it is expanded.

use std::mem;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::token::{Brace, Paren};
use syn::visit_mut::{self, VisitMut};
use syn::{
    Arm, Block, Expr, ExprBreak, ExprContinue, ExprMatch, ExprReturn, ExprTry, Item, Local, Macro,
    Stmt, StmtMacro, UseTree,
};

use super::exits::{self, Output, Sources, Wrapper, is_variant};
use super::foreign::{Foreign, refuse_sleep_as_a_branch};
use super::frame::{self, Frame};
use super::jumps::Targets;
use super::known::{SELECTS, TRANSPARENT, WAITING_MACROS};
use super::waits::{self, Position};
use super::{defer, instrument, tail};
use crate::PRIMITIVES;
use crate::crate_path::Hidden;
use crate::editor;
use crate::editor::shown_at;
use crate::site::{call_key, line};
use crate::tokens::{ends, invokes, is_named, mentions, ungroup};

pub struct Body<'a> {
    hidden: &'a Hidden,
    /// The frame, if this expansion wrote it and so can name its label and locals.
    frame: Option<&'a Frame<'a>>,
    /// What a `break` or `continue` at this point could aim at.
    pub(super) targets: Targets,
    /// The code that is to precede the statement being walked.
    mark: Option<TokenStream>,
    /// Whether the code is certain to stand in a frame. The arguments of `map!` may not.
    is_in_frame: bool,
    sources: Sources,
}

impl<'a> Body<'a> {
    pub fn of_frame(frame: &'a Frame<'a>) -> Self {
        Self {
            frame: Some(frame),
            ..Self::of_arguments(frame.hidden)
        }
    }

    pub fn of_arguments(hidden: &'a Hidden) -> Self {
        Self {
            hidden,
            frame: None,
            targets: Targets::default(),
            mark: None,
            is_in_frame: true,
            sources: Sources::default(),
        }
    }

    /// For the arguments of a primitive that works outside a routine too.
    pub fn of_arguments_anywhere(hidden: &'a Hidden) -> Self {
        Self {
            is_in_frame: false,
            ..Self::of_arguments(hidden)
        }
    }

    fn notes_exits(&self) -> bool {
        self.is_in_frame && !editor::is_active()
    }

    fn output(&self) -> Output {
        self.frame.map_or(Output::OfToken, |_| Output::Local)
    }

    /// Lowers a block's statements. It is a tail block if its value is the frame's.
    pub fn lower_block(&mut self, stmts: &mut Vec<Stmt>, is_tail: bool) {
        if let Some(frame) = self.frame.filter(|_| is_tail) {
            instrument::lower_span(frame, stmts);
        }
        if !editor::is_active() {
            super::discard::mark_statements(self.hidden, stmts);
            super::defer_order::check(self.hidden, stmts);
        }
        let deferred = self.frame.and_then(|frame| defer::split(frame, stmts));
        let (outer_mark, variables) = (self.mark.take(), self.sources.0.len());

        let mut lowered = Vec::with_capacity(stmts.len());
        // The prelude has a stand-in for the token. If a block imports it, rustc calls the name
        // ambiguous unless the same block defines the real one.
        if let Some(frame) = self.frame
            && stmts.iter().any(imports_a_glob)
        {
            lowered.push(frame::verbatim(frame.define_token()));
        }
        let mut remaining = mem::take(stmts).into_iter().peekable();
        while let Some(mut stmt) = remaining.next() {
            let is_last = deferred.is_none() && remaining.peek().is_none();
            match &mut stmt {
                Stmt::Expr(expr, None) if is_tail && is_last => self.lower_tail(expr),
                Stmt::Expr(expr @ Expr::Await(_), Some(semicolon)) => {
                    // After the `match` that this becomes, clippy would call the user's own needless.
                    semicolon.span = shown_at(semicolon.span);
                    self.visit_expr_mut(expr);
                }
                stmt => self.visit_stmt_mut(stmt),
            }
            lowered.extend(self.mark.take().map(frame::verbatim));
            lowered.push(stmt);
        }
        if let Some(deferred) = deferred {
            lowered.push(frame::verbatim(deferred.lower(self, is_tail)));
        }
        *stmts = lowered;
        self.mark = outer_mark;
        self.sources.0.truncate(variables);
    }

    fn lower_braced(&mut self, block: &mut Block, is_tail: bool) {
        // A block that ends in generated code becomes the macro's, or clippy would judge its style.
        if self.frame.is_some() && defer::position(self.hidden, &mut block.stmts).is_some() {
            let braces = block.brace_token.span.join();
            block.brace_token = Brace(shown_at(braces));
        }
        self.lower_block(&mut block.stmts, is_tail);
    }

    fn lower_tail(&mut self, expr: &mut Expr) {
        ungroup(expr);
        match expr {
            Expr::Block(block) if block.label.is_none() => {
                self.lower_braced(&mut block.block, true);
            }
            Expr::Unsafe(block) => self.lower_braced(&mut block.block, true),
            Expr::If(choice) => {
                let variables = self.sources.0.len();
                self.visit_expr_mut(&mut choice.cond);
                self.lower_braced(&mut choice.then_branch, true);
                self.sources.0.truncate(variables);
                if let Some((_, otherwise)) = &mut choice.else_branch {
                    self.lower_tail(otherwise);
                }
            }
            Expr::Match(choice) => self.lower_match(choice, Self::lower_tail),
            _ => self.lower_output(expr, false),
        }
    }

    /// Lowers a value that the frame gives, as its tail or by `return`.
    fn lower_output(&mut self, expr: &mut Expr, is_returned: bool) {
        ungroup(expr);
        // This may diverge, and so is not wrapped.
        if let (Expr::Await(_), Some(frame)) = (&*expr, self.frame.filter(|_| !is_returned)) {
            let position = frame
                .tails
                .as_ref()
                .map_or(Position::Inner, |_| Position::Tail);
            return self.lower_await(expr, position, Some(exits::PENDING));
        }
        let written = expr.to_token_stream();
        let (source, key, (at, _)) = (
            self.sources.of(expr),
            self.sources.key_of(expr),
            ends(&written),
        );
        let is_result = is_returned && self.gives_result();
        if self.frame.is_some_and(|frame| frame.converts_scopes) && exits::opens_a_scope(expr) {
            return exits::convert(self.hidden, expr, at);
        }
        let wrapper = match source {
            _ if is_variant(expr, "Ok") => None,
            _ if is_variant(expr, "Err") => Some(Wrapper::Tried),
            Some(_) => self.frame.map(|_| Wrapper::Given),
            None => is_result.then_some(Wrapper::Given),
        };
        let converts = is_variant(expr, "Ok") && self.converts_in_argument(expr);
        let closure = self.frame.filter(|frame| frame.tails.is_some());
        let runs = closure.filter(|_| tail::may_be_work(expr));
        if let Some(frame) = self.frame
            && key.is_some()
            && !is_variant(expr, "Ok")
            && (wrapper.is_none() || runs.is_some())
        {
            frame.may_pass_on.set(true);
        }
        match expr {
            Expr::Await(_) if closure.is_some() => self.lower_await(expr, Position::Tail, None),
            _ => self.visit_expr_mut(expr),
        }
        if let Some(frame) = runs {
            return tail::run(frame, expr, written, source);
        }
        if let (Some(_), Expr::Macro(it)) = (closure, &mut *expr) {
            tail::mark_call(self.hidden, &mut it.mac);
        }
        // The error may be converted before the `?`, which clippy would call needless in the user's `Ok`.
        if converts && let Expr::Call(ok) = expr {
            ok.paren_token = Paren(shown_at(ok.paren_token.span.join()));
        }
        if let Some(wrapper) = wrapper.filter(|_| self.notes_exits()) {
            exits::wrap(self.hidden, expr, wrapper, at, key);
        }
    }

    fn lower_await(&mut self, expr: &mut Expr, position: Position, key: Option<u32>) {
        let Expr::Await(mut wait) = mem::replace(expr, Expr::PLACEHOLDER) else {
            unreachable!("the caller has seen the `.await`");
        };
        let (hidden, at) = (self.hidden, wait.await_token.span);
        let cx = match self.frame {
            Some(frame) => frame.cx(at),
            None if self.is_in_frame => frame::token(hidden, &Ident::new("call", shown_at(at))),
            None => {
                waits::lower_plain(hidden, &mut wait, |it| self.visit_expr_mut(it));
                *expr = Expr::Await(wait);
                return;
            }
        };
        *expr = waits::lower(
            hidden,
            wait,
            cx,
            position,
            key.unwrap_or_else(|| call_key(at)),
            |it| self.visit_expr_mut(it),
        );
    }

    /// Whether the frame's `__ret` can be named, and is known to name a `Result`.
    fn gives_result(&self) -> bool {
        self.frame.is_some_and(|frame| frame.gives_result)
    }

    /// Whether the frame's error type is known at each `?`.
    fn knows_error(&self) -> bool {
        self.frame.is_some_and(|frame| !frame.infers_error)
    }

    /// Whether `expr` is a call whose argument is a `?` that converts its error beforehand.
    fn converts_in_argument(&self, expr: &Expr) -> bool {
        let Expr::Call(call) = expr else { return false };
        let Some(Expr::Try(it)) = call.args.first() else {
            return false;
        };
        self.notes_exits()
            && !matches!(
                self.wrapper_of_try(&it.expr),
                Wrapper::Tried | Wrapper::Sent
            )
    }

    fn wrapper_of_try(&self, operand: &Expr) -> Wrapper {
        match self.gives_result() && exits::is_call(operand) {
            true => Wrapper::Passed,
            false => Wrapper::of_try(operand, Some(self.output()), self.knows_error()),
        }
    }

    fn lower_try(&mut self, it: &mut ExprTry) {
        ungroup(&mut it.expr);
        let (source, wrapper) = (self.sources.key_of(&it.expr), self.wrapper_of_try(&it.expr));
        self.visit_expr_mut(&mut it.expr);
        exits::wrap(
            self.hidden,
            &mut it.expr,
            wrapper,
            it.question_token.span,
            source,
        );
    }

    fn lower_match(&mut self, choice: &mut ExprMatch, lower: fn(&mut Self, &mut Expr)) {
        let source = self.sources.key_of(&choice.expr);
        self.visit_expr_mut(&mut choice.expr);
        for arm in &mut choice.arms {
            let variables = self.sources.0.len();
            self.sources.bind(&mut arm.pat, source);
            self.lower_arm(arm, lower);
            self.sources.0.truncate(variables);
        }
    }

    /// The statement that goes before `mac`, if that is a `bail!`.
    fn note_bail(&self, mac: &Macro) -> Option<TokenStream> {
        let (hidden, at) = (self.hidden, mac.bang_token.span);
        if !self.notes_exits() || !is_named(mac, &["bail"]) {
            return None;
        }
        let line = line(
            hidden,
            at,
            self.sources.key_of_mention(&mac.tokens).unwrap_or(0),
        );
        Some(code!(#hidden::note_exit(#line);))
    }

    /// An arm drops its own temporaries, so a block around it changes nothing.
    fn lower_arm(&mut self, arm: &mut Arm, lower: fn(&mut Self, &mut Expr)) {
        self.visit_pat_mut(&mut arm.pat);
        let outer_mark = self.mark.take();
        lower(self, &mut arm.body);
        if let Some(mark) = mem::replace(&mut self.mark, outer_mark) {
            prepend(frame::verbatim(mark), &mut arm.body);
        }
    }

    /// Refuses a `break` or `continue` that has no loop. rustc would speak of the frame's label.
    fn check_jump(&self, jump: &mut Expr) {
        let message = "closure work and cleanup cannot jump to a loop outside them: return a value, and jump on that outside";
        if self.frame.is_some() && !self.targets.has_loop() {
            *jump = Expr::Verbatim(syn::Error::new_spanned(&jump, message).into_compile_error());
        }
    }

    fn fence(&self, block: &mut Block) {
        if names_a_primitive(block) {
            block.stmts.insert(0, frame::fence(self.hidden));
        }
    }
}

impl VisitMut for Body<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        self.lower_braced(block, false);
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        let source = local
            .init
            .as_ref()
            .and_then(|init| self.sources.key_of(&init.expr));
        visit_mut::visit_local_mut(self, local);
        self.sources.bind_local(local, source);
    }

    fn visit_stmt_macro_mut(&mut self, stmt: &mut StmtMacro) {
        self.visit_macro_mut(&mut stmt.mac);
        self.mark = self
            .note_bail(&stmt.mac)
            .filter(|_| stmt.attrs.is_empty())
            .or(self.mark.take());
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // rustc ignores a group that a macro hands back. Without it, syn adds the parentheses.
        ungroup(expr);
        if let Some(frame) = self.frame {
            instrument::lower_wrapped_body(frame, expr);
        }
        match expr {
            Expr::Await(_) => self.lower_await(expr, Position::Inner, None),
            Expr::Break(ExprBreak {
                label: None,
                expr: None,
                ..
            })
            | Expr::Continue(ExprContinue { label: None, .. }) => self.check_jump(expr),
            Expr::Async(nested) => self.fence(&mut nested.block),
            Expr::Const(nested) => self.fence(&mut nested.block),
            Expr::Closure(nested) => {
                if names_a_primitive(&nested.body) {
                    prepend(frame::fence(self.hidden), &mut nested.body);
                }
            }
            Expr::Match(choice) => self.lower_match(choice, Self::visit_expr_mut),
            Expr::Return(ExprReturn {
                expr: Some(value), ..
            }) => self.lower_output(value, true),
            Expr::Try(it) if self.notes_exits() => self.lower_try(it),
            Expr::Let(it) => {
                let source = self.sources.key_of(&it.expr);
                self.visit_expr_mut(&mut it.expr);
                self.sources.bind(&mut it.pat, source);
            }
            Expr::Macro(it) => {
                self.visit_macro_mut(&mut it.mac);
                if let Some(note) = self.note_bail(&it.mac) {
                    prepend(frame::verbatim(note), expr);
                }
            }
            // The variables of a `let` in a condition last beyond it.
            Expr::Binary(_) => Targets::walk(self, |body| &mut body.targets, expr),
            _ => {
                let variables = self.sources.0.len();
                if let Expr::ForLoop(it) = expr {
                    self.sources.bind(&mut it.pat, None);
                }
                Targets::walk(self, |body| &mut body.targets, expr);
                self.sources.0.truncate(variables);
            }
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        // One with an attribute may be a routine itself.
        if let Item::Fn(nested) = item
            && nested.attrs.is_empty()
        {
            self.fence(&mut nested.block);
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        if editor::is_active() {
            return;
        }
        // This wait is out of reach, so a process that must stop at it stops before its statement.
        let is_lowered = is_named(mac, PRIMITIVES) || is_named(mac, TRANSPARENT);
        let waits = is_named(mac, WAITING_MACROS)
            || !is_lowered && mentions(&mac.tokens, &|word| word == "await");
        if waits && self.mark.is_none() {
            let (hidden, site) = (self.hidden, waits::site_of_macro(self.hidden, mac));
            let stop = self.is_in_frame.then(|| code!(#hidden::opened().await;));
            self.mark = Some(code!(#stop #hidden::mark(#site);));
        }
        if is_named(mac, SELECTS) {
            self.mark = refuse_sleep_as_a_branch(mac).or(self.mark.take());
        }
        super::discard::mark_in_arguments(self.hidden, mac);
        let mut foreign = Foreign::new(self.hidden, self.notes_exits().then_some(&self.sources));
        foreign.is_in_frame = self.is_in_frame;
        foreign.knows_error = self.knows_error();
        foreign.visit_macro_mut(mac);
    }
}

/// Makes `expr` the block `{ stmt expr }`.
fn prepend(stmt: Stmt, expr: &mut Expr) {
    let value = Stmt::Expr(mem::replace(expr, Expr::PLACEHOLDER), None);
    *expr = Expr::Verbatim(code!({ #stmt #value }));
}

fn names_a_primitive(code: &impl ToTokens) -> bool {
    !editor::is_active() && invokes(code, PRIMITIVES)
}

fn imports_a_glob(stmt: &Stmt) -> bool {
    fn has_glob(tree: &UseTree) -> bool {
        match tree {
            UseTree::Glob(_) => true,
            UseTree::Path(path) => has_glob(&path.tree),
            UseTree::Group(group) => group.items.iter().any(has_glob),
            _ => false,
        }
    }
    matches!(stmt, Stmt::Item(Item::Use(import)) if has_glob(&import.tree))
}
