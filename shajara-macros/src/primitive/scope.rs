//! The primitives that add to the current scope.

use proc_macro2::TokenStream;

use super::Call;
use super::job::Placement;
use crate::lower::annotate::top_level;
use crate::lower::value_check;
use crate::lower::work::Parameter;
use crate::tokens::ends;

/// `spawn!` and `daemon!`. The `.await` is always ready. It puts the job's type in the frame, which
/// is then `Send` only if the job is (rule 25). The `let` drops the arguments' temporaries first.
pub fn spawn(call: &mut Call<'_>) -> TokenStream {
    let work = call.last_argument_ends();
    let mut job = call.named_job(Placement::CurrentScope);
    if call.is_discarded {
        job = value_check::discarded(call.hidden, &job, work);
    }
    if call.is_top_level {
        job = top_level::owned(call.hidden, &job);
    }
    let spawn = call.invoke(&[job]);
    code!({ let __spawn = #spawn; __spawn.await })
}

pub fn resource(call: &mut Call<'_>) -> TokenStream {
    let timeout = call.duration_option("timeout");
    let name = call.job_name();
    let Some(closure) = call.closure() else {
        return TokenStream::new();
    };
    let job = call.closure_job(&name, closure, Placement::CurrentScope, Parameter::Item);
    let (hidden, token) = (call.hidden, call.token());
    let spawn = call.invoke(&[timeout, code!(__promise), job]);
    code!({
        let (__item, __promise) = #hidden::provider(#token);
        let __spawn = #spawn;
        __spawn.await
    })
}

pub fn channel(call: &mut Call<'_>) -> TokenStream {
    let capacity = (call.remaining() > 0).then(|| call.value("a capacity"));
    call.invoke(&[call.count(capacity)])
}

pub fn future(call: &mut Call<'_>) -> TokenStream {
    let (hidden, token) = (call.hidden, call.token());
    code!(#hidden::promise(#token))
}

pub fn bind(call: &mut Call<'_>) -> TokenStream {
    let (key, value) = (key(call), call.value("a value"));
    call.invoke(&[key, value])
}

pub fn lookup(call: &mut Call<'_>) -> TokenStream {
    let key = key(call);
    call.invoke_anywhere(&[key])
}

pub fn unbind(call: &mut Call<'_>) -> TokenStream {
    let key = key(call);
    call.invoke(&[key])
}

fn key(call: &mut Call<'_>) -> TokenStream {
    let key = call.value("a key");
    let (span, _) = ends(&key);
    code!(span=> &#key)
}
