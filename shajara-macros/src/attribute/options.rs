//! The options in an attribute's parentheses.

use proc_macro2::{Ident, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Expr, Lit, LitStr, Path, Token, Type};

use super::{Kind, build};
use crate::duration;
use crate::tokens::Errors;

#[derive(Default)]
pub struct Options {
    pub is_send: bool,
    pub boxed: bool,
    pub boxed_local: bool,
    /// The type of the items, if the function makes a flow.
    pub yields: Option<Type>,
    /// A module that re-exports shajara.
    pub krate: Option<Path>,
    threads: Option<Expr>,
    exit_within: Option<Expr>,
    real_clock: bool,
    explore: Option<Expr>,
    explore_all: Option<Expr>,
    explore_cancel: bool,
    io_wait: Option<Expr>,
    stall_limit: Option<Expr>,
}

impl Options {
    pub fn parse(kind: Kind, tokens: TokenStream, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| options.set(kind, &option));
        if let Err(error) = parser.parse2(tokens) {
            errors.add(error);
        }
        let durations = [
            &mut options.exit_within,
            &mut options.io_wait,
            &mut options.stall_limit,
        ];
        for duration in durations.into_iter().flatten() {
            duration::lower(duration, errors);
        }
        options
    }

    fn set(&mut self, kind: Kind, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let name = option
            .path
            .get_ident()
            .map(Ident::to_string)
            .unwrap_or_default();
        let flag = match (kind, name.as_str()) {
            (_, "crate") => {
                let message =
                    "`crate` needs the path of shajara, as in `crate = framework::shajara`";
                let path = option.value().and_then(|value| match value.peek(LitStr) {
                    true => value.parse::<LitStr>()?.parse_with(Path::parse_mod_style),
                    false => value.call(Path::parse_mod_style),
                });
                let path = path.map_err(|_| option.error(message))?;
                return once(self.krate.replace(path).is_some(), option, &name);
            }
            (Kind::Routine, "boxed_local") if self.is_send || self.boxed => {
                return Err(not_send(option));
            }
            (Kind::Routine, "Send" | "boxed") if self.boxed_local => return Err(not_send(option)),
            (Kind::Routine, "Send") => &mut self.is_send,
            (Kind::Routine, "boxed") => &mut self.boxed,
            (Kind::Routine, "boxed_local") => &mut self.boxed_local,
            (Kind::Routine, "yields") => {
                let message = "`yields` needs the type of the items, as in `yields = String`";
                let item = option.value().and_then(|value| value.parse());
                let item = item.map_err(|_| option.error(message))?;
                return once(self.yields.replace(item).is_some(), option, &name);
            }
            (Kind::Main, "threads") => {
                let threads = count(
                    option,
                    "`threads` needs a number above 0, as in `threads = 4`",
                )?;
                return once(self.threads.replace(threads).is_some(), option, &name);
            }
            (Kind::Main, "exit_within") => {
                let message = "`exit_within` needs a duration, as in `exit_within = 25s`";
                let limit = value(option, message)?;
                return once(self.exit_within.replace(limit).is_some(), option, &name);
            }
            (Kind::Test, "real_clock") if self.io_wait.is_some() => return Err(two_clocks(option)),
            (Kind::Test, "io_wait") if self.real_clock => return Err(two_clocks(option)),
            (Kind::Test, "explore") if self.explore_all.is_some() => {
                return Err(two_searches(option));
            }
            (Kind::Test, "explore_all") if self.explore.is_some() => {
                return Err(two_searches(option));
            }
            (Kind::Test, "io_wait") => {
                let wait = value(
                    option,
                    "`io_wait` needs a duration, as in `io_wait = 250ms`",
                )?;
                return once(self.io_wait.replace(wait).is_some(), option, &name);
            }
            (Kind::Test, "stall_limit") => {
                let message = "`stall_limit` needs a duration, as in `stall_limit = 30s`";
                let limit = value(option, message)?;
                return once(self.stall_limit.replace(limit).is_some(), option, &name);
            }
            (Kind::Test, "explore_all") => {
                let message =
                    "`explore_all` needs a number of departures from FIFO, as in `explore_all = 2`";
                let bound = value(option, message)?;
                return once(self.explore_all.replace(bound).is_some(), option, &name);
            }
            (Kind::Test, "real_clock") => &mut self.real_clock,
            (Kind::Test, "explore_cancel") => &mut self.explore_cancel,
            (Kind::Test, "explore") => {
                let seeds = count(
                    option,
                    "`explore` needs a number of seeds, as in `explore = 1000`",
                )?;
                return once(self.explore.replace(seeds).is_some(), option, &name);
            }
            (Kind::Routine, _) => {
                return Err(option.error(
                    "unknown option: write `Send`, `boxed`, `boxed_local` or `yields = Item`",
                ));
            }
            (Kind::Main, _) => {
                return Err(option.error(
                    "unknown option: write `threads = 4` or `exit_within = 25s`, or for any other call `Runtime::new()` in a plain `main`",
                ));
            }
            (Kind::Test, _) => {
                return Err(option.error(
                    "unknown option: write `real_clock`, `io_wait = 250ms`, `stall_limit = 30s`, `explore = 1000`, `explore_all = 2` or `explore_cancel`",
                ));
            }
        };
        if !option.input.is_empty() && !option.input.peek(Token![,]) {
            return Err(option.error(format!("`{name}` takes no value: write it alone")));
        }
        once(std::mem::replace(flag, true), option, &name)
    }

    /// Whether a test may run more than once.
    pub fn explores(&self) -> bool {
        self.explore.is_some() || self.explore_all.is_some() || self.explore_cancel
    }

    /// The arguments of `main`: its number of workers and its limit on a shutdown, each as an `Option`.
    pub fn of_main(&self, hidden: &TokenStream) -> TokenStream {
        let threads = optional(hidden, self.threads.as_ref());
        let exit_within = optional(hidden, self.exit_within.as_ref());
        code!(#threads, #exit_within)
    }

    /// The `TestOptions` of the test `name`.
    pub fn of_test(&self, hidden: &TokenStream, name: &Ident) -> TokenStream {
        let Self {
            real_clock,
            explore_cancel,
            ..
        } = self;
        let (name, target, features) = (name.to_string(), build::target(), build::features());
        let explore = optional(hidden, self.explore.as_ref());
        let explore_all = optional(hidden, self.explore_all.as_ref());
        let io_wait = optional(hidden, self.io_wait.as_ref());
        let stall_limit = optional(hidden, self.stall_limit.as_ref());
        code! {
            #hidden::TestOptions {
                path: ::core::concat!(::core::module_path!(), "::", #name),
                package: match ::core::option_env!("CARGO_PKG_NAME") { #hidden::Some(name) => name, #hidden::None => "" },
                target: #target,
                features: #features,
                real_clock: #real_clock,
                explore: #explore,
                explore_all: #explore_all,
                io_wait: #io_wait,
                stall_limit: #stall_limit,
                explore_cancel: #explore_cancel,
            }
        }
    }
}

fn optional(hidden: &TokenStream, value: Option<&Expr>) -> TokenStream {
    value.map_or_else(
        || code!(#hidden::None),
        |value| code!(#hidden::Some(#value)),
    )
}

fn value(option: &ParseNestedMeta<'_>, message: &str) -> syn::Result<Expr> {
    let value = option.value().and_then(|value| value.parse());
    value.map_err(|_| option.error(message))
}

/// Parses the value of an option that must be a whole number other than 0.
fn count(option: &ParseNestedMeta<'_>, message: &str) -> syn::Result<Expr> {
    let count = option.value().map_err(|_| option.error(message))?.parse()?;
    match &count {
        Expr::Lit(literal) if !matches!(&literal.lit, Lit::Int(n) if n.base10_digits() != "0") => {
            Err(option.error(message))
        }
        _ => Ok(count),
    }
}

fn not_send(option: &ParseNestedMeta<'_>) -> syn::Error {
    option.error(
        "`boxed_local` is for a routine that need not be `Send`: write it alone, or write `boxed`",
    )
}

fn two_clocks(option: &ParseNestedMeta<'_>) -> syn::Error {
    option.error("`io_wait` is for the virtual clock: remove either it or `real_clock`")
}

fn two_searches(option: &ParseNestedMeta<'_>) -> syn::Error {
    option.error("`explore` and `explore_all` both decide the order: remove one")
}

fn once(repeated: bool, option: &ParseNestedMeta<'_>, name: &str) -> syn::Result<()> {
    if repeated {
        return Err(option.error(format!("`{name}` is given twice: remove one")));
    }
    Ok(())
}
