//! The signature of a `#[routine(boxed)]` function, whose box must outlive nothing that it borrows.
//!
//! ```text
//! fn f<T>(&self, a: &A, t: T) -> R
//!     =>  fn f<'life0, 'life1, 'routine, T>(&'life0 self, a: &'life1 A, t: T) -> BoxRoutine<'routine, R>
//!         where 'life0: 'routine, 'life1: 'routine, Self: 'routine, T: 'routine, R: 'routine, ..
//! ```
//!
//! A trait's method and its impls get the same lifetimes and bounds, so their signatures match.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, GenericParam, Lifetime, ParenthesizedGenericArguments, Receiver, ReceiverKind,
    Signature, Type, TypeFnPtr, TypeImplTrait, TypeParamBound, TypeReference, parse_quote,
};

use crate::tokens::mentions;

/// The lifetime of the box.
pub fn lifetime() -> Lifetime {
    Lifetime::new("'routine", Span::call_site())
}

/// Names the elided lifetimes of `sig`, and bounds all that the box may hold. `gives` are the types
/// of the output and of a flow's items. `sends_self` is whether a body takes `self` into a `Send` box.
pub fn bound(sig: &mut Signature, gives: &[&Type], sends_self: bool) {
    let boxed = lifetime();
    let mut elided = Elided::default();
    let mut outliving: Vec<TokenStream> = Vec::new();
    for parameter in &mut sig.inputs {
        match parameter {
            FnArg::Receiver(receiver) => {
                if let ReceiverKind::Reference(and, lifetime, _) = &mut receiver.kind {
                    lifetime.get_or_insert_with(|| Lifetime::new("'_", and.span));
                }
                elided.visit_receiver_mut(receiver);
                outliving.push(code!(Self));
            }
            FnArg::Typed(typed) => {
                elided.visit_type_mut(&mut typed.ty);
                // This covers the type parameters of the trait or impl, which cannot be seen here.
                if typed.attrs.is_empty() && is_nameable(&typed.ty) {
                    outliving.push(typed.ty.to_token_stream());
                }
            }
        }
    }
    let declared = sig.generics.lifetimes().map(|it| it.lifetime.clone());
    let lifetimes: Vec<_> = elided.named.iter().cloned().chain(declared).collect();
    for &given in gives.iter().filter(|given| is_nameable(given)) {
        // An elided lifetime in the output is that of `self`, or the only one.
        let (mut given, mut elided) = (given.clone(), Elided::default());
        elided.all_as = lifetimes.first().cloned();
        elided.visit_type_mut(&mut given);
        outliving.extend(elided.named.is_empty().then(|| given.into_token_stream()));
    }
    outliving.extend(lifetimes.iter().map(ToTokens::to_token_stream));
    outliving.extend(
        sig.generics
            .type_params()
            .map(|it| it.ident.to_token_stream()),
    );

    let auto_traits = sig.receiver().filter(|_| sends_self).map(auto_traits);
    let first = sig.generics.lifetimes().count();
    for (index, lifetime) in (first..).zip(elided.named.into_iter().chain([boxed.clone()])) {
        let parameter: GenericParam = parse_quote!(#lifetime);
        sig.generics.params.insert(index, parameter);
    }
    let predicates = &mut sig.generics.make_where_clause().predicates;
    for outliving in outliving {
        predicates.push(parse_quote!(#outliving: #boxed));
    }
    if let Some(auto_traits) = auto_traits {
        predicates.push(parse_quote!(Self: #auto_traits));
    }
}

/// What `Self` must be for the receiver to be `Send`. A trait's default method needs that stated.
fn auto_traits(receiver: &Receiver) -> TokenStream {
    let (send, sync) = (code!(::core::marker::Send), code!(::core::marker::Sync));
    match &receiver.kind {
        ReceiverKind::Reference(_, _, None) => sync,
        ReceiverKind::Typed(_, ty) if mentions(ty, &|word| word == "Arc") => code!(#send + #sync),
        ReceiverKind::Typed(_, ty) if matches!(&**ty, Type::Reference(it) if it.mutability.is_none()) => {
            sync
        }
        _ => send,
    }
}

fn is_nameable(ty: &Type) -> bool {
    !mentions(ty, &|word| word == "impl")
}

/// Names each elided lifetime, and bounds each `impl Trait`.
#[derive(Default)]
struct Elided {
    named: Vec<Lifetime>,
    /// The name for all of them, in place of a new one for each.
    all_as: Option<Lifetime>,
}

impl VisitMut for Elided {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.all_as.clone().unwrap_or_else(|| {
                let name = Lifetime::new(&format!("'life{}", self.named.len()), Span::call_site());
                self.named.push(name.clone());
                name
            });
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        let span = reference.and_token.span;
        reference
            .lifetime
            .get_or_insert_with(|| Lifetime::new("'_", span));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_type_impl_trait_mut(&mut self, opaque: &mut TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, opaque);
        opaque.bounds.push(TypeParamBound::Lifetime(lifetime()));
    }

    // The lifetimes that are elided in `fn(&T)` and `Fn(&T)` are their own.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}

    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}
