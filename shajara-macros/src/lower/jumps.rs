//! Carries `break` and `continue` out of the `async` block that follows a `defer!`.
//!
//! Inside the block, each loop or label that the code jumps to gets a stand-in, which records the
//! jump. After the cleanup the jump is made again:
//!
//! ```text
//! let mut __jump0 = None;
//! async { __jump0 = Some('outer: loop { rest; break 'frame; }); .. }
//! if let Some(__carried) = __jump0 { break 'outer __carried; }
//! ```
//!
//! A `break` is left as it was written, so one in another macro's arguments is caught as well. A
//! `continue` becomes a `break` to a stand-in of its own. One in a macro's arguments cannot be
//! rewritten, so it starts its stand-in again, which notices.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprBreak, Item, Label, Lifetime, Macro, Stmt, Token};

use super::frame;
use crate::tokens::{is_named, ungroup};

/// The loops and labelled blocks around a point in the code, outermost first.
#[derive(Default)]
pub struct Targets {
    open: Vec<Target>,
    /// How many labels have been made up for `continue`s.
    invented: usize,
}

struct Target {
    label: Option<Lifetime>,
    is_loop: bool,
}

impl Targets {
    /// Visits the children of `expr`, keeping the visitor's targets up to date.
    pub fn walk<V: VisitMut>(visitor: &mut V, targets: fn(&mut V) -> &mut Self, expr: &mut Expr) {
        let name = |label: &Option<Label>| label.as_ref().map(|label| label.name.clone());
        let (label, is_loop, block) = match expr {
            Expr::Loop(it) => (name(&it.label), true, &mut it.body),
            Expr::Block(it) if it.label.is_some() => (name(&it.label), false, &mut it.block),
            // A jump in the iterator belongs to the loop outside.
            Expr::ForLoop(it) => {
                visitor.visit_expr_mut(&mut it.expr);
                (name(&it.label), true, &mut it.body)
            }
            Expr::While(it) => {
                let label = name(&it.label);
                targets(visitor).open.push(Target {
                    label,
                    is_loop: true,
                });
                visit_mut::visit_expr_while_mut(visitor, it);
                targets(visitor).open.pop();
                return;
            }
            _ => return visit_mut::visit_expr_mut(visitor, expr),
        };
        targets(visitor).open.push(Target { label, is_loop });
        visitor.visit_block_mut(block);
        targets(visitor).open.pop();
    }

    pub fn has_loop(&self) -> bool {
        self.resolve(None).is_some()
    }

    /// The position of the target that a jump with this label reaches.
    fn resolve(&self, label: Option<&Lifetime>) -> Option<usize> {
        self.open.iter().rposition(|target| match label {
            Some(_) => target.label.as_ref() == label,
            None => target.is_loop,
        })
    }
}

/// The jumps that leave the code after one `defer!`.
pub struct Jumps(Vec<StandIn>);

struct StandIn {
    /// The label that jumps inside the block use.
    label: Option<Lifetime>,
    /// What a `break` to the stand-in means outside.
    on_break: Option<Jump>,
    /// Whether a macro's arguments `continue` it.
    is_continued: bool,
}

enum Jump {
    Break { has_value: bool },
    Continue(Option<Lifetime>),
}

impl Jumps {
    pub fn find(targets: &mut Targets, rest: &mut [Stmt]) -> Self {
        let mut finder = Finder {
            outside: targets.open.len(),
            targets,
            found: Vec::new(),
        };
        for stmt in rest {
            finder.visit_stmt_mut(stmt);
        }
        // A jump with no label reaches the innermost stand-in.
        finder
            .found
            .sort_by_key(|stand_in| stand_in.label.is_some());
        Self(finder.found)
    }

    /// Each stand-in, with its slot for a `break` and its flag for a `continue`.
    fn slots(&self) -> impl Iterator<Item = (&StandIn, Ident, Ident)> {
        self.0.iter().enumerate().map(|(index, stand_in)| {
            let name = |stem| format_ident!("__{stem}{index}", span = Span::mixed_site());
            (stand_in, name("jump"), name("again"))
        })
    }

    /// Goes before the block.
    pub fn declare(&self, hidden: &TokenStream) -> TokenStream {
        let mut code = TokenStream::new();
        for (stand_in, slot, again) in self.slots() {
            let label = &stand_in.label;
            code.extend(match stand_in.on_break {
                // The slot takes the loop's type first, so that the value coerces.
                Some(Jump::Break { has_value: true }) => code! {
                    let mut #slot = #hidden::None;
                    if false { break #label (#hidden::type_of(&#slot)); }
                },
                _ => code!(let mut #slot = #hidden::None::<()>;),
            });
            if stand_in.is_continued {
                code.extend(code!(let mut #again = false;));
            }
        }
        code
    }

    /// Puts the stand-ins around `stmts`.
    pub fn catch(&self, hidden: &TokenStream, mut stmts: TokenStream) -> TokenStream {
        let frame = frame::label();
        for (stand_in, slot, again) in self.slots() {
            let label = stand_in.label.iter();
            let notice = stand_in.is_continued.then(|| {
                code!(if ::core::mem::replace(&mut __entered, true) { #again = true; break #frame; })
            });
            let entered = notice.as_ref().map(|_| code!(let mut __entered = false;));
            stmts = code! {
                #entered
                #slot = #hidden::Some(#(#label:)* loop {
                    if false { break #hidden::type_of(&#slot); }
                    #notice
                    #stmts
                    break #frame;
                });
            };
        }
        stmts
    }

    /// Goes after the cleanup.
    pub fn resume(&self, hidden: &TokenStream) -> TokenStream {
        let mut code = TokenStream::new();
        for (stand_in, slot, again) in self.slots() {
            let label = &stand_in.label;
            let jump = stand_in.on_break.as_ref().map(|jump| match jump {
                Jump::Break { has_value: true } => code!(break #label (__carried)),
                Jump::Break { has_value: false } => code!(break #label),
                Jump::Continue(label) => code!(continue #label),
            });
            code.extend(jump.map(|jump| code!(if let #hidden::Some(__carried) = #slot { #jump; })));
            if stand_in.is_continued {
                code.extend(code!(if #again { continue #label; }));
            }
        }
        code
    }
}

struct Finder<'a> {
    targets: &'a mut Targets,
    /// How many of the targets lie outside the `async` block.
    outside: usize,
    found: Vec<StandIn>,
}

impl Finder<'_> {
    /// A jump with no known target is for a label that an outer `defer!` made up, or is rustc's to
    /// report.
    fn leaves(&self, label: Option<&Lifetime>) -> bool {
        let target = self.targets.resolve(label);
        target.map_or(label.is_some(), |position| position < self.outside)
    }

    fn stand_in(&mut self, label: Option<&Lifetime>) -> &mut StandIn {
        let known = self.found.iter().position(|it| it.label.as_ref() == label);
        let position = known.unwrap_or_else(|| {
            self.found.push(StandIn {
                label: label.cloned(),
                on_break: None,
                is_continued: false,
            });
            self.found.len() - 1
        });
        &mut self.found[position]
    }

    fn add_break(&mut self, label: Option<&Lifetime>, has_value: bool) {
        let on_break = &mut self.stand_in(label).on_break;
        if has_value || on_break.is_none() {
            *on_break = Some(Jump::Break { has_value });
        }
    }

    /// The label to `break` to in place of a `continue`.
    fn add_continue(&mut self, label: Option<Lifetime>) -> Option<Lifetime> {
        let same = |it: &&StandIn| matches!(&it.on_break, Some(Jump::Continue(to)) if *to == label);
        if let Some(known) = self.found.iter().find(same) {
            return known.label.clone();
        }
        self.targets.invented += 1;
        let name = format!("'__continue{}", self.targets.invented);
        let invented = Lifetime::new(&name, Span::mixed_site());
        self.stand_in(Some(&invented)).on_break = Some(Jump::Continue(label));
        Some(invented)
    }

    /// Finds the jumps in a macro's arguments.
    fn scan(&mut self, tokens: TokenStream, unlabeled: Unlabeled) {
        let tokens = Vec::from_iter(tokens);
        let mut loop_ahead = false;
        for (index, token) in tokens.iter().enumerate() {
            match token {
                TokenTree::Group(group) if loop_ahead && group.delimiter() == Delimiter::Brace => {
                    loop_ahead = false;
                    self.scan(group.stream(), Unlabeled::StaysInMacro);
                }
                TokenTree::Group(group) => self.scan(group.stream(), unlabeled),
                TokenTree::Ident(word) => match word.to_string().as_str() {
                    "loop" | "while" | "for" => loop_ahead = true,
                    "break" | "continue" => self.scan_jump(word, &tokens[index + 1..], unlabeled),
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn scan_jump(&mut self, keyword: &Ident, following: &[TokenTree], unlabeled: Unlabeled) {
        let (label, following) = match following {
            [
                TokenTree::Punct(tick),
                TokenTree::Ident(name),
                following @ ..,
            ] if tick.as_char() == '\'' => {
                let (apostrophe, ident) = (tick.span(), name.clone());
                (Some(Lifetime { apostrophe, ident }), following)
            }
            _ if unlabeled == Unlabeled::StaysInMacro => return,
            _ => (None, following),
        };
        let label = label.as_ref();
        if self.targets.resolve(label).is_none() || !self.leaves(label) {
            return;
        }
        if keyword == "break" {
            let has_value = following.first().is_some_and(
                |next| !matches!(next, TokenTree::Punct(end) if matches!(end.as_char(), ',' | ';')),
            );
            self.add_break(label, has_value);
        } else {
            self.stand_in(label).is_continued = true;
        }
    }
}

/// Where a jump with no label goes, at some point in a macro's arguments.
#[derive(Clone, Copy, PartialEq)]
enum Unlabeled {
    LeavesMacro,
    /// A loop among the arguments is open.
    StaysInMacro,
}

impl VisitMut for Finder<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        ungroup(expr);
        match expr {
            Expr::Closure(_) | Expr::Async(_) | Expr::Const(_) => return,
            Expr::Break(jump) if self.leaves(jump.label.as_ref()) => {
                self.add_break(jump.label.as_ref(), jump.expr.is_some());
            }
            Expr::Continue(jump) if self.leaves(jump.label.as_ref()) => {
                *expr = Expr::Break(ExprBreak {
                    attrs: std::mem::take(&mut jump.attrs),
                    break_token: Token![break](jump.continue_token.span),
                    label: self.add_continue(jump.label.take()),
                    expr: None,
                });
            }
            _ => {}
        }
        Targets::walk(self, |finder| finder.targets, expr);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        if self.outside > 0 && !is_named(mac, &["defer"]) {
            self.scan(mac.tokens.clone(), Unlabeled::LeavesMacro);
        }
    }
}
