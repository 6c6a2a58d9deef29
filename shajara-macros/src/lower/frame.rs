//! The skeleton of a frame, and the token through which primitives find it.
//!
//! ```text
//! if false { return never(__ret); }       // fixes the output type, so that the body coerces
//! 'frame: {
//!     macro_rules! token { () => {{ if false { break 'frame any_value() } cx }} }
//!     { body }
//! }
//! ```
//!
//! A label cannot be reached from a nested closure or `async` block. So a primitive compiles only
//! directly in a frame, and the user's code never holds a future that owns a child scope. Borrowing
//! is sound because of that. The frames that `defer!` and `#[instrument]` nest in a frame are awaited
//! behind the same check, since syn and rustc can disagree on where a closure ends.
//!
//! The code around a frame declares `__ret`, which names its output.

use std::cell::Cell;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::{Lifetime, Stmt};

use super::annotate;
use super::body::{BlockKind, Body};
use super::signature::Output;
use crate::crate_path::Hidden;
use crate::editor::{self, shown_at};
use crate::site::Summary;

pub struct Frame<'a> {
    pub hidden: &'a Hidden,
    /// The token of the scope that the frame runs in, if that is known. It is written out at each
    /// use, since rustc would blame a `let` of it for every `spawn!` that borrows too much.
    pub scope: Option<TokenStream>,
    /// Whether its output is written as some kind of `Result`.
    pub gives_result: bool,
    /// Whether its own code may decide its error type, which is then unknown at a `?`.
    pub infers_error: bool,
    /// Whether a child scope's result, as the frame's value, is converted to the frame's own error.
    pub converts_scopes: bool,
    /// For closure work, how many of its tails may be work to run. `__tails` has a mark for each.
    pub tails: Option<Cell<usize>>,
    /// Whether a way out that notes no line may pass on the error of a call.
    pub may_pass_on: Cell<bool>,
}

impl<'a> Frame<'a> {
    /// The frame of a function, which may run in any scope.
    pub fn of_function(hidden: &'a Hidden, output: &Output) -> Self {
        Self {
            hidden,
            scope: None,
            gives_result: output.is_result(),
            infers_error: false,
            converts_scopes: output.is_result() || output.is_fully_written(),
            tails: None,
            may_pass_on: Cell::new(false),
        }
    }

    /// The mark for one more tail of closure work.
    pub fn next_tail(&self) -> TokenStream {
        let tails = self
            .tails
            .as_ref()
            .expect("only closure work has such tails");
        let earlier = 0..tails.replace(tails.get() + 1);
        let rest = earlier.fold(code!(__tails), |list, _| code!((#list.1)));
        code!(#rest.0)
    }

    /// The frame's token, for the code that awaits a nested frame. Like a primitive's, it compiles
    /// only directly in this frame. An error is shown at `span`.
    pub fn cx(&self, span: Span) -> TokenStream {
        let cx = self.scope.clone().unwrap_or_else(|| any_scope(self.hidden));
        let check = break_to(self.hidden, label(), span);
        code!({ #check #cx })
    }

    /// Lowers a whole body. Returns its [`statements`](Self::statements), and what its site says of it.
    pub fn lower(
        &self,
        mut stmts: Vec<Stmt>,
        braces: Span,
        output: Span,
    ) -> (TokenStream, Summary) {
        let mut summary = annotate::summary(&mut stmts);
        let lowered = self.statements(stmts, braces, output);
        summary.may_pass_on |= self.may_pass_on.get();
        (lowered, summary)
    }

    /// The statements of a frame whose value is that of `stmts`. Errors about the body as a whole
    /// are shown at `braces`, and those about its type at `output`.
    pub fn statements(&self, mut stmts: Vec<Stmt>, braces: Span, output: Span) -> TokenStream {
        let check = annotate::check_can_fail(self, &mut stmts);
        Body::of_frame(self).lower_block(&mut stmts, BlockKind::Tail);
        let frame = self.returning(&code!(braces=> { #(#stmts)* }), output);
        code!(#check #frame)
    }

    /// The skeleton around a block that has been lowered already.
    pub fn returning(&self, block: &TokenStream, output: Span) -> TokenStream {
        let (label, token) = (label(), self.define_token());
        let fix_output = self.fix_output(output);
        code!(output=> #fix_output #label: { #token #block })
    }

    /// The skeleton around lowered statements after which the frame ends with no output.
    pub fn leaving(&self, stmts: &TokenStream, span: Span) -> TokenStream {
        let (label, token) = (label(), self.define_token());
        let (hidden, fix_output) = (self.hidden.at(span), self.fix_output(span));
        code! {span=>
            #fix_output
            #label: {
                #token
                if false { break #label; }
                #stmts
            }
            match #hidden::leave().await {}
        }
    }

    fn fix_output(&self, span: Span) -> TokenStream {
        let hidden = self.hidden.at(span);
        for_types_only(self.hidden, &code!(span=> return #hidden::never(__ret);))
    }

    pub fn define_token(&self) -> TokenStream {
        let (token, label) = (token_macro(), label());
        // This macro is local to the user's crate, where an `unsafe` of its own may be forbidden.
        let cx = self.scope.clone().unwrap_or_else(|| code!($any_scope));
        let hidden = self.hidden;
        let check = editor::rustc_only(|| code!(#hidden::reach!(#label $name);));
        let import = editor::import(hidden);
        code! {
            #import
            macro_rules! #token {
                (output) => { __ret };
                ($name:ident $any_scope:expr) => {{ #check #cx }};
            }
        }
    }
}

/// Expands `reach!('label name)`, by which the primitive `name` breaks to its frame's label. It is a
/// macro of its own so that an error is shown at the primitive, and not where the label was written.
pub fn reach(input: TokenStream) -> TokenStream {
    let parser = |input: ParseStream<'_>| Ok((input.parse()?, input.parse::<Ident>()?));
    match parser.parse2(input) {
        Ok((label, name)) => break_to(&Hidden::find(), label, name.span()),
        Err(error) => error.into_compile_error(),
    }
}

/// A dead `break`, which compiles only directly in the frame that has `label`.
fn break_to(hidden: &Hidden, mut label: Lifetime, span: Span) -> TokenStream {
    label.set_span(label.ident.span().located_at(shown_at(span)));
    let path = hidden.at(span);
    for_types_only(hidden, &code!(span=> break #label (#path::any_value());))
}

/// A frame's `async` block, ready to be passed on. Its value may rightly be a future: a handle.
pub fn as_argument(block: &TokenStream) -> TokenStream {
    code!(#[allow(clippy::async_yields_async)] #block)
}

/// Statements that are type-checked and then found to be dead. They add no path to the frame, and
/// the borrow checker spends no time on them.
///
/// The first statement is inferred to give `!` only after rustc has looked for unreachable code. So that lint
/// needs no `allow`, which the user's `forbid` would refuse.
pub fn for_types_only(hidden: &Hidden, stmts: &TokenStream) -> TokenStream {
    code!(if false {
        let _: #hidden::Never = !#hidden::Inferring::NEW;
        #stmts
    })
}

/// The names of the label and the token's macro are what rustc shows when it cannot find them.
pub fn label() -> Lifetime {
    let name = "'primitives_must_stand_directly_in_a_routine";
    Lifetime::new(name, Span::mixed_site())
}

fn token_macro() -> Ident {
    Ident::new("__shajara_primitive_outside_a_routine", Span::mixed_site())
}

/// The token of the nearest frame, as the primitive `name` asks for it.
pub fn token(hidden: &Hidden, name: &Ident) -> TokenStream {
    let (token, any_scope) = (token_macro(), any_scope(hidden));
    code!(#token!(#name #any_scope))
}

/// The `__ret` of the nearest frame, for code that another expansion writes.
pub fn output() -> TokenStream {
    let token = token_macro();
    code!(#token!(output))
}

/// The token of a frame that may run in any scope, so that what it spawns may borrow nothing.
pub fn any_scope(hidden: &Hidden) -> TokenStream {
    code!(unsafe { #hidden::any_scope() })
}

/// Hides the frame's token from nested code, for a better error than an unreachable label.
pub fn fence(hidden: &Hidden) -> Stmt {
    let token = token_macro();
    verbatim(code! {
        macro_rules! #token {
            (output) => { #hidden::misplaced!() };
            ($name:ident $any_scope:expr) => { #hidden::misplaced!($name nested) };
        }
    })
}

/// Any number of statements, which later passes leave alone.
pub fn verbatim(tokens: impl ToTokens) -> Stmt {
    Stmt::Item(syn::Item::Verbatim(tokens.into_token_stream()))
}
