//! The walk over code that stands directly in a frame.
//!
//! It lowers each `defer!`, each `.await` and each value that the frame gives. The notes and checks are
//! left to an [`Annotator`], and so are other macros' arguments.
//!
//! It stops at closures, `async` blocks and items. Each primitive walks its own arguments when it is expanded.

use std::mem;

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::token::Brace;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Arm, Block, Expr, ExprBreak, ExprContinue, ExprMatch, ExprReturn, Item, Local, Macro, Pat,
    Stmt, StmtMacro, UseTree,
};

use super::annotate::Annotator;
use super::frame::{self, Frame};
use super::jumps::Targets;
use super::known::opens_a_scope;
use super::waits::{self, Position};
use super::{defer, instrument, tail};
use crate::crate_path::Hidden;
use crate::editor::{self, shown_at};
use crate::site::{ANY_CALL, PENDING, call_key};
use crate::tokens::ungroup;

pub struct Body<'a> {
    hidden: &'a Hidden,
    place: Place<'a>,
    /// What a `break` or `continue` at this point could aim at.
    pub(super) targets: Targets,
    /// The code that is to precede the statement being walked.
    preamble: Option<TokenStream>,
    annotator: Option<Annotator<'a>>,
}

/// What becomes of a block's value.
#[derive(Clone, Copy, PartialEq)]
pub enum BlockKind {
    /// It is the frame's value.
    Tail,
    /// It stays in the frame.
    Inner,
}

/// Where the walked code stands.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// In a frame that this expansion writes, and whose label and locals it can therefore name.
    Frame(&'a Frame<'a>),
    /// In a primitive's arguments, and so in a frame that another expansion wrote.
    Arguments,
    /// In the arguments of a primitive that works outside a routine too, such as `map!`.
    Anywhere,
}

impl<'a> Place<'a> {
    pub fn frame(self) -> Option<&'a Frame<'a>> {
        match self {
            Self::Frame(frame) => Some(frame),
            Self::Arguments | Self::Anywhere => None,
        }
    }

    pub fn is_in_frame(self) -> bool {
        !matches!(self, Self::Anywhere)
    }
}

/// How a frame gives a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Tail,
    Return,
}

impl<'a> Body<'a> {
    pub fn new(hidden: &'a Hidden, place: Place<'a>) -> Self {
        Self {
            hidden,
            place,
            targets: Targets::default(),
            preamble: None,
            annotator: Annotator::new(hidden, place),
        }
    }

    pub fn of_frame(frame: &'a Frame<'a>) -> Self {
        Self::new(frame.hidden, Place::Frame(frame))
    }

    /// Lowers a block's statements.
    pub fn lower_block(&mut self, stmts: &mut Vec<Stmt>, kind: BlockKind) {
        if let Some(frame) = self.place.frame().filter(|_| kind == BlockKind::Tail) {
            instrument::lower_span(frame, stmts);
        }
        if let Some(annotator) = &self.annotator {
            annotator.check_block(stmts);
        }
        let outer_preamble = self.preamble.take();
        *stmts = self.in_scope(|body| body.lower_statements(mem::take(stmts), kind));
        self.preamble = outer_preamble;
    }

    fn lower_statements(&mut self, mut stmts: Vec<Stmt>, kind: BlockKind) -> Vec<Stmt> {
        let deferred = self
            .place
            .frame()
            .and_then(|frame| defer::split(frame, &mut stmts));
        let mut lowered = Vec::with_capacity(stmts.len());
        // The prelude has a stand-in for the token. If a block imports it, rustc calls the name
        // ambiguous unless the same block defines the real one.
        if let Some(frame) = self.place.frame()
            && stmts.iter().any(imports_a_glob)
        {
            lowered.push(frame::verbatim(frame.define_token()));
        }
        let mut remaining = stmts.into_iter().peekable();
        while let Some(mut stmt) = remaining.next() {
            let is_last = deferred.is_none() && remaining.peek().is_none();
            match &mut stmt {
                Stmt::Expr(expr, None) if kind == BlockKind::Tail && is_last => {
                    self.lower_tail(expr)
                }
                Stmt::Expr(expr @ Expr::Await(_), Some(semicolon)) => {
                    // After the `match` that this becomes, clippy would call the user's own needless.
                    semicolon.span = shown_at(semicolon.span);
                    self.visit_expr_mut(expr);
                }
                stmt => self.visit_stmt_mut(stmt),
            }
            lowered.extend(self.preamble.take().map(frame::verbatim));
            lowered.push(stmt);
        }
        if let Some(deferred) = deferred {
            lowered.push(frame::verbatim(deferred.lower(self, kind)));
        }
        lowered
    }

    fn lower_braced(&mut self, block: &mut Block, kind: BlockKind) {
        // A block that ends in generated code becomes the macro's, or clippy would judge its style.
        if self.place.frame().is_some() && defer::position(self.hidden, &mut block.stmts).is_some()
        {
            let braces = block.brace_token.span.join();
            block.brace_token = Brace(shown_at(braces));
        }
        self.lower_block(&mut block.stmts, kind);
    }

    fn lower_tail(&mut self, expr: &mut Expr) {
        ungroup(expr);
        match expr {
            Expr::Block(block) if block.label.is_none() => {
                self.lower_braced(&mut block.block, BlockKind::Tail);
            }
            Expr::Unsafe(block) => self.lower_braced(&mut block.block, BlockKind::Tail),
            Expr::If(choice) => {
                self.in_scope(|body| {
                    body.visit_expr_mut(&mut choice.cond);
                    body.lower_braced(&mut choice.then_branch, BlockKind::Tail);
                });
                if let Some((_, otherwise)) = &mut choice.else_branch {
                    self.lower_tail(otherwise);
                }
            }
            Expr::Match(choice) => self.lower_match(choice, Self::lower_tail),
            _ => self.lower_output(expr, Way::Tail),
        }
    }

    /// Lowers a value that the frame gives.
    fn lower_output(&mut self, expr: &mut Expr, way: Way) {
        ungroup(expr);
        let (frame, annotator) = (self.place.frame(), self.annotator.as_ref());
        let closure = frame.filter(|frame| frame.tails.is_some());
        let position = closure.map_or(Position::Inner, |_| Position::Tail);

        // This may diverge, and so is not wrapped.
        if matches!(expr, Expr::Await(_)) && frame.is_some() && way == Way::Tail {
            return self.lower_await(expr, position, Some(PENDING));
        }
        if frame.is_some_and(|frame| frame.converts_scopes) && opens_a_scope(expr) {
            return match annotator {
                Some(annotator) => annotator.exit_of_scope(expr).wrap(self.hidden, expr),
                None => *expr = editor::typed_scope(expr),
            };
        }
        if let Some(frame) = closure
            && tail::may_be_work(expr)
        {
            let exit = annotator.and_then(|it| it.exit_of_possible_work(expr));
            let written = expr.to_token_stream();
            self.visit_expr_mut(expr);
            return tail::run(frame, expr, written, exit);
        }

        let exit = annotator.and_then(|it| it.exit_of_output(expr, way));
        match expr {
            Expr::Await(_) => self.lower_await(expr, position, None),
            _ => self.visit_expr_mut(expr),
        }
        if let (Some(_), Expr::Macro(it)) = (closure, &mut *expr) {
            tail::mark_call(self.hidden, &mut it.mac);
        }
        if let Some(exit) = exit {
            exit.wrap(self.hidden, expr);
        }
    }

    fn lower_await(&mut self, expr: &mut Expr, position: Position, key: Option<u32>) {
        let Expr::Await(mut wait) = mem::replace(expr, Expr::PLACEHOLDER) else {
            unreachable!("the caller has seen the `.await`");
        };
        let (hidden, at) = (self.hidden, wait.await_token.span);
        let written = wait.base.to_token_stream();
        self.visit_expr_mut(&mut wait.base);
        let cx = match self.place {
            Place::Frame(frame) => frame.cx(at),
            Place::Arguments => frame::token(hidden, &Ident::new("call", shown_at(at))),
            Place::Anywhere => {
                if self.annotator.is_some() {
                    waits::lower_plain(hidden, &mut wait, written);
                }
                *expr = Expr::Await(wait);
                return;
            }
        };
        let key = key.unwrap_or_else(|| call_key(at));
        *expr = match self.annotator {
            Some(_) => waits::lower(hidden, wait, written, cx, position, key),
            None => editor::typed_await(wait),
        };
    }

    fn lower_match(&mut self, choice: &mut ExprMatch, lower: fn(&mut Self, &mut Expr)) {
        let source = self.source_of(&choice.expr);
        self.visit_expr_mut(&mut choice.expr);
        for arm in &mut choice.arms {
            self.in_scope(|body| {
                body.bind(&mut arm.pat, source);
                body.lower_arm(arm, lower);
            });
        }
    }

    /// An arm drops its own temporaries, so a block around it changes nothing.
    fn lower_arm(&mut self, arm: &mut Arm, lower: fn(&mut Self, &mut Expr)) {
        self.visit_pat_mut(&mut arm.pat);
        let outer_preamble = self.preamble.take();
        lower(self, &mut arm.body);
        if let Some(preamble) = mem::replace(&mut self.preamble, outer_preamble) {
            prepend(frame::verbatim(preamble), &mut arm.body);
        }
    }

    /// Refuses a `break` or `continue` that has no loop. rustc would speak of the frame's label.
    fn check_jump(&self, jump: &mut Expr) {
        let message = "closure work and cleanup cannot jump to a loop outside them: return a value, and jump on that outside";
        if self.place.frame().is_some() && !self.targets.has_loop() {
            *jump = Expr::Verbatim(syn::Error::new_spanned(&jump, message).into_compile_error());
        }
    }

    fn fence(&self, block: &mut Block) {
        if let Some(fence) = self.annotator.as_ref().and_then(|it| it.fence(block)) {
            block.stmts.insert(0, fence);
        }
    }

    /// Runs `lower`, and then has the annotator forget the variables that were bound meanwhile.
    fn in_scope<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.annotator.as_ref().map_or(0, |it| it.sources.0.len());
        let lowered = lower(self);
        if let Some(annotator) = &mut self.annotator {
            annotator.sources.0.truncate(outside);
        }
        lowered
    }

    /// The key of the call whose error `expr` may hold. It must be read before `expr` is lowered.
    fn source_of(&self, expr: &Expr) -> Option<u32> {
        self.annotator.as_ref()?.sources.key_of(expr)
    }

    fn bind(&mut self, pattern: &mut Pat, source: Option<u32>) {
        if let Some(annotator) = &mut self.annotator {
            annotator.sources.bind(pattern, source);
        }
    }
}

impl VisitMut for Body<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        self.lower_braced(block, BlockKind::Inner);
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        let source = match &local.init {
            Some(init) => self.source_of(&init.expr),
            // Anything may be assigned later.
            None => Some(ANY_CALL),
        };
        visit_mut::visit_local_mut(self, local);
        self.bind(&mut local.pat, source);
    }

    fn visit_stmt_macro_mut(&mut self, stmt: &mut StmtMacro) {
        self.visit_macro_mut(&mut stmt.mac);
        if stmt.attrs.is_empty()
            && let Some(note) = self
                .annotator
                .as_ref()
                .and_then(|it| it.note_bail(&stmt.mac))
        {
            self.preamble = Some(note);
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        // rustc ignores a group that a macro hands back. Without it, syn adds the parentheses.
        ungroup(expr);
        if let Some(frame) = self.place.frame() {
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
                if let Some(fence) = self
                    .annotator
                    .as_ref()
                    .and_then(|it| it.fence(&nested.body))
                {
                    prepend(fence, &mut nested.body);
                }
            }
            Expr::Match(choice) => self.lower_match(choice, Self::visit_expr_mut),
            Expr::Return(ExprReturn {
                expr: Some(value), ..
            }) => self.lower_output(value, Way::Return),
            Expr::Try(it) => {
                ungroup(&mut it.expr);
                let exit = self
                    .annotator
                    .as_ref()
                    .and_then(|annotator| annotator.exit_of_try(it));
                self.visit_expr_mut(&mut it.expr);
                if let Some(exit) = exit {
                    exit.wrap(self.hidden, &mut it.expr);
                }
            }
            Expr::Let(it) => {
                let source = self.source_of(&it.expr);
                self.visit_expr_mut(&mut it.expr);
                self.bind(&mut it.pat, source);
            }
            Expr::Macro(it) => {
                self.visit_macro_mut(&mut it.mac);
                if let Some(note) = self
                    .annotator
                    .as_ref()
                    .and_then(|annotator| annotator.note_bail(&it.mac))
                {
                    prepend(frame::verbatim(note), expr);
                }
            }
            // The variables of a `let` in a condition last beyond it.
            Expr::Binary(_) => Targets::walk(self, |body| &mut body.targets, expr),
            _ => self.in_scope(|body| {
                if let Expr::ForLoop(it) = expr {
                    body.bind(&mut it.pat, None);
                }
                Targets::walk(body, |body| &mut body.targets, expr);
            }),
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
        if let Some(annotator) = &self.annotator {
            annotator.visit_macro(mac, &mut self.preamble);
        }
    }
}

/// Makes `expr` the block `{ stmt expr }`.
fn prepend(stmt: Stmt, expr: &mut Expr) {
    let value = Stmt::Expr(mem::replace(expr, Expr::PLACEHOLDER), None);
    *expr = Expr::Verbatim(code!({ #stmt #value }));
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
