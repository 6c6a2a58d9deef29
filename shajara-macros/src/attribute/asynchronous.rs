//! `#[routine] async fn`, whose value is both a routine and a future.
//!
//! ```text
//! async fn f(a: A) -> T { body }  =>  fn f(a: A) -> impl AsyncRoutine<Output = T> {
//!                                         async_call(move || routine of body, ..)
//!                                     }
//! ```
//!
//! An attribute that expands later may need the word `async`. So the function first stays an `async fn`
//! that awaits that call, and `finish_async` changes it last.
//!
//! `#[async_trait]` expands first, and moves the body into an `async` block of its own. The call is then
//! awaited in that block. Nothing here trusts those shapes: wherever it stands, the call takes only a
//! routine that is `Send` and `'static`.

use std::mem;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::visit_mut::VisitMut;
use syn::{
    AssocType, Attribute, Block, Expr, FnArg, Local, Pat, ReturnType, Signature, Stmt, Type,
};

use super::borrows::is_borrowed;
use super::contents::{Contents, is_built_in};
use super::function::{Function, take_inner_attributes};
use super::options::Options;
use crate::crate_path::Hidden;
use crate::editor::{self, shown_at};
use crate::lower::frame::verbatim;
use crate::lower::instrument;
use crate::lower::signature::{Output, move_parameters};
use crate::tokens::{Errors, mentions, ungroup};

/// Whether the function was written as an `async fn`.
pub fn applies_to(sig: &Signature) -> bool {
    sig.asyncness.is_some() || is_from_async_trait(sig)
}

fn is_from_async_trait(sig: &Signature) -> bool {
    (sig.generics.lifetimes()).any(|it| it.lifetime.ident == "async_trait")
}

pub fn generate(
    hidden: &Hidden,
    options: &Options,
    function: Function,
    errors: &mut Errors,
) -> TokenStream {
    let Function {
        mut attrs,
        vis,
        mut sig,
        body,
    } = function;
    validate(options, &sig, errors);
    let output = Output::new(written_output(&sig), sig.ident.span());
    let Some(body) = body else {
        if sig.asyncness.take().is_some() {
            let ty = output
                .written()
                .map_or_else(|| code!(()), Type::to_token_stream);
            let future = code!(impl ::core::future::Future<Output = #ty> + ::core::marker::Send);
            sig.output = ReturnType::Type(Default::default(), Box::new(Type::Verbatim(future)));
        }
        return code!(#(#attrs)* #vis #sig;);
    };
    let body = take_inner_attributes(&body, &mut attrs);
    let call = Call {
        hidden,
        name: sig.ident.clone(),
        attrs: &attrs,
        output,
        is_valid: errors.is_empty(),
    };
    let (braces, mut stmts) = (
        body.span(),
        Block::parse_within
            .parse2(body.stream())
            .unwrap_or_default(),
    );
    let braced = |stmts: &[Stmt]| {
        let mut group = Group::new(Delimiter::Brace, code!(#(#stmts)*));
        group.set_span(braces);
        group
    };
    let stmts = if is_from_async_trait(&sig)
        && let Some(block) = boxed_body(&mut stmts)
    {
        block.stmts = vec![verbatim(call.of(TokenStream::new(), braced(&block.stmts)))];
        code!(#(#stmts)*)
    } else if instrument::unwrap_future(&mut stmts) {
        call.of(move_parameters(&mut sig), braced(&stmts))
    } else {
        call.of(move_parameters(&mut sig), body)
    };
    let import = hidden.import();
    let block = quote::quote_spanned!(braces=> { #import #stmts });
    if attrs.iter().all(is_built_in) {
        finish(hidden, code!(#(#attrs)* #vis #sig #block))
    } else {
        code!(#(#attrs)* #[#hidden::finish_async] #vis #sig #block)
    }
}

/// Expands the attribute that [`generate`] puts after all the others.
pub fn finish_async(item: TokenStream) -> TokenStream {
    editor::keeping_brackets(item, |item| finish(&Hidden::find(), item))
}

/// Makes the function return its call instead of awaiting it. One that another attribute has wrapped stays
/// as it is, and so launches the routine.
fn finish(hidden: &Hidden, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        return item;
    };
    let Some(body) = function
        .body
        .as_ref()
        .filter(|_| function.sig.asyncness.is_some())
    else {
        return item;
    };
    let mut tokens = Vec::from_iter(body.stream());
    let [
        before @ ..,
        TokenTree::Ident(callee),
        _,
        _,
        TokenTree::Ident(last),
    ] = &tokens[..]
    else {
        return item;
    };
    let is_path = |token: &TokenTree| matches!(token, TokenTree::Ident(_) | TokenTree::Punct(_));
    if callee != "async_call" || last != "await" || !before.iter().all(is_path) {
        return item;
    }
    tokens.truncate(tokens.len() - 2);
    let mut changed = Group::new(Delimiter::Brace, tokens.into_iter().collect());
    changed.set_span(body.span());
    function.body = Some(changed);

    let sig = &mut function.sig;
    let output = Output::new(
        mem::replace(&mut sig.output, ReturnType::Default),
        sig.ident.span(),
    );
    let (span, root) = (output.span, hidden.root(shown_at(output.span)));
    let gives = output
        .written()
        .map_or_else(|| code!(span=> ()), Type::to_token_stream);
    let ty = code!(span=> impl #root::AsyncRoutine<Output = #gives>);
    sig.output = ReturnType::Type(
        syn::Token![->](shown_at(span)),
        Box::new(Type::Verbatim(ty)),
    );
    sig.asyncness = None;
    function.into_token_stream()
}

/// The call that makes the routine's value.
struct Call<'a> {
    hidden: &'a Hidden,
    name: Ident,
    attrs: &'a [Attribute],
    output: Output,
    /// If not, the body is only checked, so that rustc does not repeat the error in its own words.
    is_valid: bool,
}

impl Call<'_> {
    fn of(self, bindings: TokenStream, body: Group) -> TokenStream {
        let span = self.name.span();
        let contents = Contents {
            name: self.name,
            check: Ident::new("defined", Span::mixed_site()),
            bindings,
            output: self.output,
            yields: None,
            body,
        };
        let (routine, hidden) = (
            contents.under(self.attrs, self.hidden),
            self.hidden.at(span),
        );
        if !self.is_valid {
            return code!(#hidden::output_of({ #routine }));
        }
        code! {span=>
            #hidden::async_call(move || { #routine }, |__ret| { __ret.defined(&__ret); __ret.conversion() }).await
        }
    }
}

const OWN_RECEIVER: &str = "take `self: Arc<Self>`. Where a trait asks for `&self`, keep a plain \
    `async fn`, and have it pass a clone to an async routine: `handle(self.clone(), request).await`";

fn validate(options: &Options, sig: &Signature, errors: &mut Errors) {
    let word = sig.asyncness.map_or(sig.ident.span(), |word| word.span);
    if options.yields.is_some() {
        let message = "a flow is not `async`: remove the word, and give async code `into_stream()`";
        errors.add(syn::Error::new(word, message));
    } else if options.boxed || options.boxed_local {
        let message = "a boxed routine is not `async`: remove the word, or use `#[async_trait]` without `boxed`";
        errors.add(syn::Error::new(word, message));
    }
    for parameter in sig.inputs.iter().filter(|it| is_borrowed(it)) {
        let (tokens, own) = match parameter {
            FnArg::Receiver(receiver) => (receiver.to_token_stream(), OWN_RECEIVER),
            FnArg::Typed(typed) => (typed.ty.to_token_stream(), "take an owned value"),
        };
        let message = format!(
            "an async routine cannot borrow, since its cleanup may outlast its future: leave out \
             `async`, or {own}"
        );
        errors.at(tokens, message);
    }
}

/// The return type that the user wrote. `#[async_trait]` has made it the `Output` of a boxed future.
fn written_output(sig: &Signature) -> ReturnType {
    struct FirstAssociated(Option<Type>);

    impl VisitMut for FirstAssociated {
        fn visit_assoc_type_mut(&mut self, associated: &mut AssocType) {
            self.0.get_or_insert_with(|| associated.ty.clone());
        }
    }

    let (mut output, mut found) = (sig.output.clone(), FirstAssociated(None));
    if is_from_async_trait(sig) {
        found.visit_return_type_mut(&mut output);
    }
    (found.0).map_or(output, |ty| {
        ReturnType::Type(Default::default(), Box::new(ty))
    })
}

/// The innermost `async` block that `#[async_trait]` and `#[instrument]` have moved the user's body into.
fn boxed_body(stmts: &mut [Stmt]) -> Option<&mut Block> {
    let Stmt::Expr(Expr::Call(pin), None) = stmts.last_mut()? else {
        return None;
    };
    let mut block = async_block(pin.args.first_mut()?)?;
    if instrumented_body(&mut block.stmts).is_some() {
        block = instrumented_body(&mut block.stmts)?;
    }
    restore_tail(&mut block.stmts);
    Some(block)
}

fn instrumented_body(stmts: &mut [Stmt]) -> Option<&mut Block> {
    let stmt = stmts
        .iter_mut()
        .find(|stmt| mentions(stmt, &|word| word == instrument::FUTURE))?;
    let outer = match stmt {
        Stmt::Local(Local {
            init: Some(init), ..
        }) => async_block(&mut init.expr)?,
        Stmt::Expr(Expr::Block(inner), None) => return instrumented_body(&mut inner.block.stmts),
        _ => return None,
    };
    // Under `err` or `ret`, the block awaits another, and looks at its value.
    fn awaited(block: &mut Block) -> Option<&mut Block> {
        let value = match block.stmts.first_mut()? {
            Stmt::Local(local) => &mut local.init.as_mut()?.expr,
            Stmt::Expr(Expr::Match(choice), None) => &mut choice.expr,
            _ => return None,
        };
        let Expr::Await(wait) = &mut **value else {
            return None;
        };
        async_block(&mut wait.base)
    }
    match awaited(outer) {
        Some(_) => awaited(outer),
        None => Some(outer),
    }
}

fn async_block(expr: &mut Expr) -> Option<&mut Block> {
    ungroup(expr);
    match expr {
        Expr::Async(it) => Some(&mut it.block),
        _ => None,
    }
}

/// Makes `let __ret: T = { body }; __ret` and `let _: () = { body };` plain `{ body }` again.
fn restore_tail(stmts: &mut Vec<Stmt>) {
    let is_body = |stmt: &Stmt| {
        matches!(stmt, Stmt::Local(Local { pat: Pat::Type(_), init: Some(init), .. })
            if matches!(*init.expr, Expr::Block(_)))
    };
    if let Some(position) = stmts.iter().rposition(is_body)
        && let Stmt::Local(Local {
            init: Some(init), ..
        }) = stmts.drain(position..).collect::<Vec<_>>().swap_remove(0)
    {
        stmts.push(Stmt::Expr(*init.expr, None));
    }
}
