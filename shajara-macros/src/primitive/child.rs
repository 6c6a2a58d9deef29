//! The primitives that open a child scope and wait for it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident};

use super::Call;
use super::job::Placement::ChildScope;
use crate::duration;
use crate::lower::work::{Parameter, kind_check};
use crate::tokens::ends;

impl Call<'_> {
    fn open(&self, arguments: &[TokenStream]) -> TokenStream {
        let scope = self.invoke(arguments);
        code!(#scope.await)
    }

    /// The site of `all!`, `race!`, `each!` or `any!`, which names their scope.
    fn group_site(&self) -> TokenStream {
        self.site(&self.name.to_string())
    }

    /// The jobs of all the arguments, as nested pairs.
    fn arms(&mut self) -> TokenStream {
        let unnamed = self.unnamed();
        let count = self.remaining().max(1);
        nest((0..count).map(|_| self.job(&unnamed, ChildScope)).collect())
    }
}

/// `(a, (b, ()))`.
fn nest(parts: Vec<TokenStream>) -> TokenStream {
    parts
        .iter()
        .rfold(code!(()), |rest, part| code!((#part, #rest)))
}

/// `branch!`, `shield!`, `resumable!` and `interruptible!`.
pub fn branch(call: &mut Call<'_>) -> TokenStream {
    let job = call.named_job(ChildScope);
    call.open(&[job])
}

pub fn parallel(call: &mut Call<'_>) -> TokenStream {
    let job = call.named_job(ChildScope);
    call.wait(&call.invoke(&[job]))
}

pub fn timeout(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "a duration and work");
    let (when, job) = (call.duration(), call.named_job(ChildScope));
    call.open(&[when, job])
}

pub fn autonomy(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "a policy and work");
    let mut policy = call.next("a policy");
    duration::lower_within(&mut policy, &mut call.errors);
    let policy = call.lower(policy).into_token_stream();
    let job = call.named_job(ChildScope);
    call.open(&[policy, job])
}

pub fn guard(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "a handler and work");
    let handler = call.job_maker(Parameter::BorrowedItem);
    let job = call.named_job(ChildScope);
    call.open(&[handler, job])
}

/// A `branch!` over a future that runs a plain closure on another thread.
pub fn blocking(call: &mut Call<'_>) -> TokenStream {
    let is_abandoned = call.flag("abandon");
    let (name, closure) = (call.job_name(), call.value("a closure"));
    let (hidden, token, site) = (call.hidden, call.token(), call.job_site());
    let check = kind_check(hidden, "closure", ends(&closure), true);
    let job = if is_abandoned {
        code!(#hidden::abandoned_job(#name, #site, #closure, #check))
    } else {
        code!(#hidden::job(#name, #site, #hidden::blocking(#closure), #check))
    };
    code!(#hidden::branch(#token, #job).await)
}

pub fn all(call: &mut Call<'_>) -> TokenStream {
    let name =
        |index| format_ident!("__value{index}", span = Span::mixed_site()).into_token_stream();
    let values: Vec<_> = (0..call.remaining()).map(name).collect();
    let (nested, arms) = (nest(values.clone()), call.arms());
    let (hidden, scope) = (call.hidden, call.open(&[call.group_site(), arms]));
    code! {
        match #scope {
            #hidden::Ok(#nested) => #hidden::Ok((#(#values,)*)),
            #hidden::Err(__error) => #hidden::Err(__error),
        }
    }
}

pub fn race(call: &mut Call<'_>) -> TokenStream {
    let arms = call.arms();
    call.open(&[call.group_site(), arms])
}

pub fn each(call: &mut Call<'_>) -> TokenStream {
    let limit = call.option("limit");
    let limit = limit.map(|limit| call.lower(limit).into_token_stream());
    let limit = call.optional(limit);
    over_items(call, limit)
}

pub fn any(call: &mut Call<'_>) -> TokenStream {
    let stagger = call.duration_option("stagger");
    over_items(call, stagger)
}

fn over_items(call: &mut Call<'_>, option: TokenStream) -> TokenStream {
    call.require(2, "items and a closure");
    let (items, maker) = (call.value("items"), call.job_maker(Parameter::Item));
    call.open(&[call.group_site(), items, option, maker])
}
