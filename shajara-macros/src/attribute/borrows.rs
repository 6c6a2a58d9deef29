//! Whether a parameter is written with a borrow. A lifetime that a path leaves out is not seen.

use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, ParenthesizedGenericArguments, ReceiverKind, TypeFnPtr, TypeReference};

pub fn is_borrowed(parameter: &FnArg) -> bool {
    let is_elided_receiver = matches!(parameter, FnArg::Receiver(it) if matches!(it.kind, ReceiverKind::Reference(_, None, _)));
    let mut borrows = Borrows(is_elided_receiver);
    borrows.visit_fn_arg_mut(&mut parameter.clone());
    borrows.0
}

/// Finds a lifetime other than `'static` in the type of a parameter.
struct Borrows(bool);

impl VisitMut for Borrows {
    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        self.0 |= lifetime.ident != "static" && lifetime.ident != "async_trait";
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        self.0 |= reference.lifetime.is_none();
        visit_mut::visit_type_reference_mut(self, reference);
    }

    // The lifetimes in `fn(&T)`, `Fn(&T)` and `for<'a> Trait<'a>` are their own.
    fn visit_type_fn_ptr_mut(&mut self, _: &mut TypeFnPtr) {}

    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        if bound.lifetimes.is_none() {
            visit_mut::visit_trait_bound_mut(self, bound);
        }
    }
}
