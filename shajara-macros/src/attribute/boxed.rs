//! The signature of a `#[routine(boxed)]` function, whose box must outlive nothing that it borrows.
//!
//! ```text
//! fn f<T>(&self, a: &A, t: T) -> R
//!     =>  fn f<'life0, 'life1, 'routine, T>(&'life0 self, a: &'life1 A, t: T) -> BoxRoutine<'routine, R>
//!         where 'life0: 'routine, 'life1: 'routine, Self: 'routine, T: 'routine, R: 'routine, ..
//! ```
//!
//! A trait's method and its impls get the same lifetimes and bounds, so their signatures match.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, GenericArgument, GenericParam, Generics, Lifetime, ParenthesizedGenericArguments,
    PathArguments, Receiver, ReceiverKind, Signature, TraitBound, Type, TypeFnPtr, TypeImplTrait,
    TypeParamBound, TypeReference, parse_quote,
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
        // An elided lifetime in the output is that of an argument, which is bounded already.
        let (mut given, mut elided) = (given.clone(), Elided::default());
        elided.all_as = Some(lifetime());
        elided.visit_type_mut(&mut given);
        outliving.push(given.into_token_stream());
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
    let mut seen = HashSet::new();
    for outliving in outliving.iter().filter(|it| seen.insert(it.to_string())) {
        outlive_the_box(&mut sig.generics, outliving);
    }
    if let Some(auto_traits) = auto_traits {
        let predicates = &mut sig.generics.make_where_clause().predicates;
        predicates.push(parse_quote!(Self: #auto_traits));
    }
}

/// Bounds a type or a lifetime. A parameter's bounds stay in one place, as clippy wants.
fn outlive_the_box(generics: &mut Generics, outliving: &TokenStream) {
    let (boxed, name) = (lifetime(), outliving.to_string());
    for parameter in &mut generics.params {
        match parameter {
            GenericParam::Type(it) if it.ident == name && !it.bounds.is_empty() => {
                return it.bounds.push(TypeParamBound::Lifetime(boxed));
            }
            GenericParam::Lifetime(it)
                if it.lifetime.to_string() == name && !it.bounds.is_empty() =>
            {
                return it.bounds.push(boxed);
            }
            _ => {}
        }
    }
    let predicates = &mut generics.make_where_clause().predicates;
    predicates.push(parse_quote!(#outliving: #boxed));
}

/// Returns the output type `ty` with its elided lifetimes named, as those of `sig` are by now.
/// rustc would warn of the mixture.
pub fn name_elided(sig: &Signature, ty: &Type) -> Type {
    let of_receiver = sig.receiver().and_then(|receiver| {
        let mut found = Lifetimes::default();
        found.visit_receiver_mut(&mut receiver.clone());
        found.0.into_iter().next()
    });
    let only_one = || {
        let mut found = Lifetimes::default();
        for mut parameter in sig.inputs.clone() {
            found.visit_fn_arg_mut(&mut parameter);
        }
        found.0.dedup();
        found.0.pop().filter(|_| found.0.is_empty())
    };
    let mut ty = ty.clone();
    if let all_as @ Some(_) = of_receiver.or_else(only_one) {
        let named = Vec::new();
        Elided { named, all_as }.visit_type_mut(&mut ty);
    }
    ty
}

/// Collects the lifetimes that elision chooses among.
#[derive(Default)]
struct Lifetimes(Vec<Lifetime>);

impl VisitMut for Lifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        self.0.push(lifetime.clone());
    }

    fn visit_type_impl_trait_mut(&mut self, _: &mut TypeImplTrait) {}

    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}

    fn visit_trait_bound_mut(&mut self, bound: &mut TraitBound) {
        if bound.lifetimes.is_none() {
            visit_mut::visit_trait_bound_mut(self, bound);
        }
    }
}

/// What `Self` must be for the receiver to be `Send`. A trait's default method needs that stated.
fn auto_traits(receiver: &Receiver) -> TokenStream {
    let (send, sync) = (code!(::core::marker::Send), code!(::core::marker::Sync));
    match &receiver.kind {
        ReceiverKind::Reference(_, _, None) => sync,
        ReceiverKind::Typed(_, ty) if mentions(ty, &|word| word == "Arc") => code!(#send + #sync),
        ReceiverKind::Typed(_, ty) if is_shared_reference(ty) => sync,
        _ => send,
    }
}

/// Whether `ty` is `&T` or `Pin<&T>`.
fn is_shared_reference(ty: &Type) -> bool {
    match ty {
        Type::Reference(reference) => reference.mutability.is_none(),
        Type::Path(path) => path.path.segments.iter().any(|segment| {
            matches!(&segment.arguments, PathArguments::AngleBracketed(it)
                if matches!(it.args.first(), Some(GenericArgument::Type(ty)) if is_shared_reference(ty)))
        }),
        _ => false,
    }
}

fn is_nameable(ty: &Type) -> bool {
    !mentions(ty, &|word| word == "impl")
}

/// Names each elided lifetime, and bounds each `impl Trait` of an argument.
#[derive(Default)]
struct Elided {
    named: Vec<Lifetime>,
    /// In an output, the name for all of them, in place of a new one for each.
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
        // The bound that was added would make `&impl Trait + 'routine` ambiguous.
        if let opaque @ Type::ImplTrait(_) = &mut *reference.elem
            && self.all_as.is_none()
        {
            *opaque = parse_quote!((#opaque));
        }
    }

    fn visit_type_impl_trait_mut(&mut self, opaque: &mut TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, opaque);
        if self.all_as.is_none() {
            opaque.bounds.push(TypeParamBound::Lifetime(lifetime()));
        }
    }

    // The lifetimes that are elided in `fn(&T)` and `Fn(&T)` are their own.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}

    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}
