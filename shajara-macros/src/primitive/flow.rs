//! The primitives that make flows and read them.

use proc_macro2::{Span, TokenStream};

use super::Call;
use super::job::Placement;
use crate::lower::emitter;
use crate::lower::work::Parameter;
use crate::tokens::ends;

pub fn flow(call: &mut Call<'_>) -> TokenStream {
    let (hidden, (first, _)) = (call.hidden, call.last_argument_ends());
    let routine = call.routine(Some(code!(the_flow)));
    let flow = code!(first=> #hidden::flow(__port, #routine));
    code!({
        let (__port, the_flow) = #hidden::emitters();
        #flow
    })
}

pub fn emit(call: &mut Call<'_>) -> TokenStream {
    let (emitter, value) = (emitter::nearest(&call.name), call.value("an item"));
    let emit = call.invoke(&[call.site_of_wait(), emitter, value]);
    code!(#emit.await)
}

/// The `match` keeps the temporaries of the flow's arguments.
pub fn consume(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "a flow and a closure");
    let (flow, name) = (call.value("a flow"), call.job_name());
    let Some(closure) = call.closure() else {
        return TokenStream::new();
    };
    let job = call.closure_job(&name, closure, Placement::ChildScope, Parameter::Item);
    let ((first, _), token) = (ends(&flow), call.token());
    let (hidden, scope) = (call.hidden.at(first), call.invoke(&[code!(__source), job]));
    let connect = code!(first=> #hidden::connect(#token, #flow));
    code!(match #connect { (__source, __item) => #scope.await })
}

/// It takes no token, since nothing runs until the flow is read.
pub fn map(call: &mut Call<'_>) -> TokenStream {
    let (ordered, parallel) = (call.word("unordered").is_none(), call.word("parallel"));
    let arms = call.new_arms(parallel.as_ref(), "on_cores");
    call.require(2, "items and a closure");
    let (items, limit) = (call.value("items"), call.limit());
    if limit.is_none() && call.errors.is_empty() {
        let message = format!(
            "`map!` needs a limit on the items that it holds: write `{}`",
            call.usage
        );
        call.errors.add(syn::Error::new(Span::call_site(), message));
    }

    let (hidden, site) = (call.hidden, call.site("map"));
    call.with_items(items, Placement::ChildScope, |_, items, maker| {
        code!(#hidden::opaque_flow(#hidden::map(#site, #items, #limit, #ordered, #arms, #maker)))
    })
}
