//! The primitives that open a child scope and wait for it.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lit, ReturnType};

use super::Call;
use super::job::Placement::{self, ChildScope, Keeping};
use crate::duration;
use crate::editor::shown_at;
use crate::lower::annotate;
use crate::lower::frame::for_types_only;
use crate::lower::work::{Parameter, ValueType, kind_check};
use crate::tokens::{ends, is_variant};

impl Call<'_> {
    fn open(&self, arguments: &[TokenStream]) -> TokenStream {
        self.wait_for(&self.invoke(arguments), ChildScope)
    }

    /// Takes the option `keep`, if it is the next argument.
    fn placement(&mut self) -> Placement {
        if self.keep() { Keeping } else { ChildScope }
    }

    /// Awaits `scope`, whose work was placed as `placement`.
    fn wait_for(&self, scope: &TokenStream, placement: Placement) -> TokenStream {
        let (hidden, token) = (self.hidden, self.token());
        match placement {
            // The work's closures have the token `__cx`, which is what `Keep` asks for.
            Keeping => {
                code!(match #token { __cx => #scope.keep(unsafe { #hidden::Keep::new() }).await })
            }
            _ => code!(#scope.await),
        }
    }

    /// The site of `all!`, `race!`, `each!` or `any!`, which names their scope.
    fn group_site(&self) -> TokenStream {
        self.site(&self.name.to_string())
    }

    /// The function that makes the arms: `elsewhere` under the option `parallel`. An error about
    /// `Send` is shown at that word.
    pub(super) fn new_arms(&self, parallel: Option<&Expr>, elsewhere: &str) -> TokenStream {
        let Some(word) = parallel else {
            let hidden = self.hidden;
            return code!(#hidden::in_tree);
        };
        let (span, _) = ends(&word.to_token_stream());
        let function = Ident::new(elsewhere, shown_at(span));
        let hidden = self.hidden.at(span);
        code!(span=> #hidden::#function)
    }

    /// The jobs of all the arguments, as nested pairs.
    fn arms(&mut self, placement: Placement) -> TokenStream {
        let unnamed = self.unnamed();
        let count = self.remaining().max(1);
        nest((0..count).map(|_| self.job(&unnamed, placement)).collect())
    }
}

/// `(a, (b, ()))`.
fn nest(parts: Vec<TokenStream>) -> TokenStream {
    parts
        .iter()
        .rfold(code!(()), |rest, part| code!((#part, #rest)))
}

/// `branch!` and `shield!`.
pub fn branch(call: &mut Call<'_>) -> TokenStream {
    let placement = call.placement();
    let job = call.named_job(placement);
    call.wait_for(&call.invoke(&[job]), placement)
}

/// `resumable!` and `interruptible!`, which take no `keep`.
pub fn plain(call: &mut Call<'_>) -> TokenStream {
    let job = call.named_job(ChildScope);
    call.open(&[job])
}

pub fn parallel(call: &mut Call<'_>) -> TokenStream {
    let job = call.named_job(ChildScope);
    call.wait(&call.invoke(&[job]))
}

pub fn timeout(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "a duration and work");
    let (when, placement) = (call.duration(), call.placement());
    let job = call.named_job(placement);
    call.wait_for(&call.invoke(&[when, job]), placement)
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
    let (hidden, moves) = (call.hidden, call.next_moves());
    let number = call.peek().and_then(untyped_number);
    let mut handler = call.job_maker(ChildScope, Parameter::BorrowedItem);
    if moves {
        handler = code!(#hidden::for_errors(#handler));
    }
    let job = call.named_job(ChildScope);
    let Some(number) = number else {
        return call.open(&[handler, job]);
    };
    let check = code!(number=> #hidden::substitute(&__handler, &__job).has_a_type(&()););
    let (check, scope) = (
        for_types_only(hidden, &check),
        call.invoke(&[code!(__handler), code!(__job)]),
    );
    code!(match (#hidden::handler(#handler), #job) { (__handler, __job) => { #check #scope } }.await)
}

/// A number with no suffix inside a `Some(..)` of a handler that names no return type.
fn untyped_number(handler: &Expr) -> Option<Span> {
    #[derive(Default)]
    struct Finder {
        is_in_some: bool,
        found: Option<Span>,
    }

    impl VisitMut for Finder {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            let outside = self.is_in_some;
            match expr {
                Expr::Lit(it) if outside && it.lit.suffix().is_empty() => {
                    if matches!(it.lit, Lit::Int(_) | Lit::Float(_)) {
                        self.found.get_or_insert(it.lit.span());
                    }
                }
                Expr::Call(_) => self.is_in_some = is_variant(expr, "Some"),
                Expr::MethodCall(it) => self.is_in_some = it.method == "then_some",
                Expr::Cast(_) | Expr::Index(_) | Expr::Struct(_) => self.is_in_some = false,
                // An operand takes the type of the other, if that has one.
                Expr::Binary(it)
                    if !matches!((&*it.left, &*it.right), (Expr::Lit(_), Expr::Lit(_))) =>
                {
                    self.is_in_some = false;
                }
                _ => {}
            }
            visit_mut::visit_expr_mut(self, expr);
            self.is_in_some = outside;
        }
    }

    let Expr::Closure(closure) = handler else {
        return None;
    };
    let mut finder = Finder::default();
    finder.visit_expr_mut(&mut closure.body.clone());
    finder
        .found
        .filter(|_| matches!(closure.output, ReturnType::Default))
}

/// A `branch!` over a future that runs a plain closure on another thread.
pub fn blocking(call: &mut Call<'_>) -> TokenStream {
    let is_abandoned = call.flag("abandon");
    let (name, mut closure) = (call.job_name(), call.next("a closure"));
    if let Expr::Closure(closure) = &mut closure {
        annotate::blocking_work(call.hidden, &mut closure.body);
    }
    let closure = call.lower(closure).into_token_stream();
    let (hidden, token, site) = (call.hidden, call.token(), call.job_site());
    let check = kind_check(hidden, "closure", ends(&closure), ValueType::Inferred);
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
    let placement = call.placement();
    let values: Vec<_> = (0..call.remaining()).map(name).collect();
    let (nested, arms) = (nest(values.clone()), call.arms(placement));
    let hidden = call.hidden;
    let scope = call.wait_for(&call.invoke(&[call.group_site(), arms]), placement);
    code! {
        match #scope {
            #hidden::Ok(#nested) => #hidden::Ok((#(#values,)*)),
            #hidden::Err(__error) => #hidden::Err(__error),
        }
    }
}

pub fn race(call: &mut Call<'_>) -> TokenStream {
    let placement = call.placement();
    let arms = call.arms(placement);
    call.wait_for(&call.invoke(&[call.group_site(), arms]), placement)
}

pub fn each(call: &mut Call<'_>) -> TokenStream {
    let limit = call.limit();
    let (limit, parallel) = (call.count(limit), call.word("parallel"));
    let arms = call.new_arms(parallel.as_ref(), "on_cores");
    call.require(2, "items and a closure");
    let (items, placement) = (call.value("items"), call.placement());
    if let (Some(word), Keeping) = (parallel, placement) {
        let message = "nothing can be kept from another core: remove `parallel` or `keep`";
        call.errors.at(word, message);
    }
    over_items(call, items, &[limit, arms], placement)
}

pub fn serve(call: &mut Call<'_>) -> TokenStream {
    let limit = call.limit();
    let (limit, parallel) = (call.count(limit), call.word("parallel"));
    let arms = call.new_arms(parallel.as_ref(), "on_workers");
    call.require(2, "items and a closure");
    let items = call.value("items");
    over_items(call, items, &[limit, arms], ChildScope)
}

pub fn any(call: &mut Call<'_>) -> TokenStream {
    let stagger = call.duration_option("stagger");
    call.require(2, "items and a closure");
    let (items, placement) = (call.value("items"), call.placement());
    over_items(call, items, &[stagger], placement)
}

/// Awaits the primitive's function, which takes the items, `options` and then the closure.
fn over_items(
    call: &mut Call<'_>,
    items: TokenStream,
    options: &[TokenStream],
    placement: Placement,
) -> TokenStream {
    let scope = call.with_items(items, placement, |call, items, maker| {
        call.invoke(&[&[call.group_site(), items], options, &[maker]].concat())
    });
    call.wait_for(&scope, placement)
}

/// A loop of `branch!` and `sleep!`. The labelled block refuses a `break` or `continue` in the work's
/// arguments, which would otherwise act on this loop.
pub fn retry(call: &mut Call<'_>) -> TokenStream {
    call.require(2, "delays and work");
    let mut delays = call.next("delays");
    duration::lower_list(&mut delays, &mut call.errors);
    let delays = call.lower(delays).into_token_stream();
    let when = call
        .option("when")
        .map(|when| call.lower(when).into_token_stream());
    let hidden = call.hidden;
    let retry = call.invoke(&[
        delays,
        when.unwrap_or_else(|| code!(#hidden::unless_cleanup_failed)),
    ]);
    let placement = call.placement();
    let (job, token) = (call.named_job(placement), call.token());
    let attempt = call.wait_for(&code!(#hidden::branch(#token, #job)), placement);
    let delay = call.wait(&code!(__delay));
    code! {
        match #retry {
            mut __retry => loop {
                let __result = 'work_of_retry: { #attempt };
                let __delay = match __retry.after(__result) {
                    #hidden::ControlFlow::Break(__result) => break __result,
                    #hidden::ControlFlow::Continue(__delay) => __delay,
                };
                #delay;
            },
        }
    }
}
