//! A routine's signature, and the bindings that move its arguments into its frame.
//!
//! ```text
//! fn f(mut a: A, (b, _): B) -> T      =>  fn f(a: A, __arg1: B) -> impl Routine<Output = T>
//!                                         let mut a = a;
//!                                         let mut __arg1 = __arg1; let (b, _) = __arg1;
//! ```
//!
//! Arguments then drop as those of an `async fn` do: when the body ends, last first, used or not.

use std::mem;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Pat, PathArguments, ReturnType, Signature, Type};

use crate::editor::shown_at;
use crate::tokens::{ends, mentions};

/// Gives each parameter a plain name, and returns the statements that bind the user's patterns.
pub fn move_parameters(signature: &mut Signature) -> TokenStream {
    let mut bindings = TokenStream::new();
    let mut names = Vec::new();
    for (index, parameter) in signature.inputs.iter_mut().enumerate() {
        match parameter {
            // `self` cannot be bound again. The frame captures it, and so drops it last.
            FnArg::Receiver(receiver) => {
                let this = receiver.self_token;
                let cfgs = receiver.attrs.iter().filter(|attr| is_cfg(attr));
                bindings.extend(code!(#(#cfgs)* let _ = &#this;));
            }
            FnArg::Typed(typed) => {
                // The user's name stays where it can, for docs and editors.
                let is_free =
                    |name: &Ident| !names.contains(name) && !name.to_string().starts_with("__");
                let mut name = match plain_name(&typed.pat) {
                    Some(name) if is_free(name) => name.clone(),
                    _ => format_ident!("__arg{index}"),
                };
                let (span, _) = ends(&typed.pat.to_token_stream());
                name.set_span(shown_at(span));
                let pattern = mem::replace(&mut *typed.pat, Pat::Verbatim(name.to_token_stream()));
                bindings.extend(bind(&typed.attrs, &pattern, &name));
                typed.attrs.retain(is_cfg);
                names.push(name);
            }
        }
    }
    bindings
}

/// Binds `pattern` to `value`, whose unbound parts live as long as the bindings do.
pub fn bind(attrs: &[Attribute], pattern: &Pat, value: &Ident) -> TokenStream {
    let cfgs = attrs.iter().filter(|attr| is_cfg(attr));
    let hold = plain_name(pattern)
        .is_none()
        .then(|| code!(#(#cfgs)* let mut #value = #value;));
    let is_ignored = plain_name(pattern).is_some_and(|name| name.to_string().starts_with('_'));
    let allow = is_ignored.then(|| code!(#[allow(clippy::no_effect_underscore_binding)]));
    code!(#hold #allow #(#attrs)* let #pattern = #value;)
}

fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(&name.ident),
        _ => None,
    }
}

fn is_cfg(attr: &Attribute) -> bool {
    attr.path().is_ident("cfg") || attr.path().is_ident("cfg_attr")
}

/// The type that a frame gives.
pub struct Output {
    written: Option<Type>,
    /// Where errors about it are shown.
    pub span: Span,
}

impl Output {
    /// `absent` stands for the type's place when none is written.
    pub fn new(output: ReturnType, absent: Span) -> Self {
        let ReturnType::Type(_, written) = output else {
            return Self {
                written: None,
                span: absent,
            };
        };
        let (span, _) = ends(&written.to_token_stream());
        let mut written = *written;
        while let Type::Group(group) = written {
            written = *group.elem;
        }
        Self {
            written: Some(written),
            span,
        }
    }

    pub fn written(&self) -> Option<&Type> {
        self.written.as_ref()
    }

    /// Whether the type is evidently some kind of `Result`, whose error type is not left to be inferred.
    pub fn is_result(&self) -> bool {
        let Some(Type::Path(ty)) = &self.written else {
            return false;
        };
        let Some(last) = ty.path.segments.last().filter(|it| it.ident == "Result") else {
            return false;
        };
        let PathArguments::AngleBracketed(it) = &last.arguments else {
            return true;
        };
        !mentions(&it.args.iter().nth(1), &|word| {
            word == "impl" || word == "_"
        })
    }

    /// Whether the type is written, with no part left to be inferred.
    pub fn is_fully_written(&self) -> bool {
        self.nameable().is_some_and(|(_, is_opaque)| !is_opaque) && !self.is_erased()
    }

    /// Writes `_` for each type that a macro gives, since that may hold an `impl Trait`.
    pub fn erase_macros(&mut self) {
        struct Erase;

        impl VisitMut for Erase {
            fn visit_type_mut(&mut self, ty: &mut Type) {
                match ty {
                    Type::Macro(_) => *ty = syn::parse_quote_spanned!(Span::mixed_site()=> _),
                    _ => visit_mut::visit_type_mut(self, ty),
                }
            }
        }

        self.written
            .iter_mut()
            .for_each(|ty| Erase.visit_type_mut(ty));
    }

    /// Whether part of the type is left to be inferred from the function's return type.
    pub fn is_erased(&self) -> bool {
        struct Find(bool);

        impl VisitMut for Find {
            fn visit_type_infer_mut(&mut self, _: &mut syn::TypeInfer) {
                self.0 = true;
            }
        }

        let mut found = Find(false);
        self.written
            .clone()
            .iter_mut()
            .for_each(|ty| found.visit_type_mut(ty));
        found.0
    }

    /// The type as a body can name it, with `_` for each `impl Trait`, and whether there was one.
    pub fn nameable(&self) -> Option<(Type, bool)> {
        self.written.clone().map(nameable)
    }
}

/// Returns `ty` with `_` for each `impl Trait`, and whether there was one.
pub fn nameable(mut ty: Type) -> (Type, bool) {
    struct Erase(bool);

    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if let Type::ImplTrait(opaque) = ty {
                let span = opaque.impl_token.span;
                *ty = Type::Verbatim(code!(span=> _));
                self.0 = true;
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }

    let mut erase = Erase(false);
    erase.visit_type_mut(&mut ty);
    (ty, erase.0)
}
