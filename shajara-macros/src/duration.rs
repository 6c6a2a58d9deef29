//! Duration literals: `250us`, `5ms`, `1.5s` and `2min` become `Duration`s.

use std::time::Duration;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lit, Macro, UnOp};

use crate::tokens::{Errors, is_named};

/// Each unit, in nanoseconds.
const UNITS: [(&str, u128); 4] = [
    ("us", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("min", 60_000_000_000),
];

const HOW: &str = "write `us`, `ms`, `s` or `min` after the number, as in `250ms`";

/// Rewrites an argument that is itself a duration or an instant.
pub fn lower(expr: &mut Expr, errors: &mut Errors) {
    match expr {
        Expr::Unary(negated) if matches!(negated.op, UnOp::Neg(_)) => {
            if number(&negated.expr).is_some() {
                errors.at(expr, "a duration cannot be negative: remove the `-`");
            }
        }
        _ if number(expr).is_some_and(|(_, suffix)| is_plain(suffix)) => {
            errors.at(expr, format!("a duration needs a unit: {HOW}"));
        }
        _ => lower_within(expr, errors),
    }
}

/// Rewrites an argument that is an iterator of durations.
pub fn lower_list(expr: &mut Expr, errors: &mut Errors) {
    match expr {
        Expr::Array(array) => array.elems.iter_mut().for_each(|it| lower(it, errors)),
        Expr::Repeat(array) => lower(&mut array.expr, errors),
        Expr::Macro(it) => as_array(&mut it.mac, |array| lower_list(array, errors)),
        _ if number(expr).is_some() => {
            let message = "expected one delay for each retry: write a list, as in `[100ms; 3]`";
            errors.at(expr, message);
        }
        _ => lower_within(expr, errors),
    }
}

/// Lets `edit` change the arguments of a `vec!`, as an array.
fn as_array(mac: &mut Macro, edit: impl FnOnce(&mut Expr)) {
    let items = &mac.tokens;
    if is_named(mac, &["vec"])
        && let Ok(mut array) = syn::parse2(code!([#items]))
    {
        edit(&mut array);
        if let Some(TokenTree::Group(items)) = array.into_token_stream().into_iter().next() {
            mac.tokens = items.stream();
        }
    }
}

/// Rewrites the literals with a unit anywhere in `expr`, as in `100ms * attempt`.
pub fn lower_within(expr: &mut Expr, errors: &mut Errors) {
    Literals(errors).visit_expr_mut(expr);
}

struct Literals<'a>(&'a mut Errors);

impl VisitMut for Literals<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match number(expr) {
            Some((digits, unit)) if !is_plain(unit) => match parse(digits, unit) {
                Ok(duration) => *expr = Expr::Verbatim(construct(duration, expr)),
                Err(message) => self.0.at(expr, message),
            },
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        as_array(mac, |array| self.visit_expr_mut(array));
    }
}

/// The digits and suffix of a number literal.
fn number(expr: &Expr) -> Option<(&str, &str)> {
    let Expr::Lit(literal) = expr else {
        return None;
    };
    match &literal.lit {
        Lit::Int(int) => Some((int.base10_digits(), int.suffix())),
        Lit::Float(float) => Some((float.base10_digits(), float.suffix())),
        _ => None,
    }
}

/// Whether the suffix is none, or one of Rust's own.
fn is_plain(suffix: &str) -> bool {
    let width = suffix.strip_prefix(['u', 'i', 'f']);
    suffix.is_empty() || matches!(width, Some("8" | "16" | "32" | "64" | "128" | "size"))
}

/// Works in integers, since `0.1` has no exact float.
fn parse(digits: &str, unit: &str) -> Result<Duration, String> {
    let Some(&(_, scale)) = UNITS.iter().find(|(name, _)| *name == unit) else {
        return Err(format!("`{unit}` is not a unit of time: {HOW}"));
    };
    if digits.contains(['e', 'E']) {
        return Err("a duration takes no exponent: write the number out".to_owned());
    }
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let too_fine = || "a duration is a whole number of nanoseconds: drop some digits".to_owned();
    let too_long = || "this is longer than a `Duration` can be: write `Duration::MAX`".to_owned();

    let places = u32::try_from(fraction.len()).ok();
    let divisor = places.and_then(|places| 10_u64.checked_pow(places));
    let divisor = u128::from(divisor.ok_or_else(too_fine)?);
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok();
    let scaled = scaled.and_then(|number| number.checked_mul(scale));
    let scaled = scaled.ok_or_else(too_long)?;
    if scaled % divisor != 0 {
        return Err(too_fine());
    }
    let nanos = scaled / divisor;
    if nanos > Duration::MAX.as_nanos() {
        return Err(too_long());
    }
    Ok(Duration::new(
        (nanos / 1_000_000_000) as u64,
        (nanos % 1_000_000_000) as u32,
    ))
}

fn construct(duration: Duration, literal: &Expr) -> TokenStream {
    let span = syn::spanned::Spanned::span(literal);
    let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
    code!(span=> ::core::time::Duration::new(#seconds, #nanos))
}

#[cfg(test)]
mod tests {
    use super::{Duration, parse};

    #[test]
    fn fractions_are_exact() {
        assert_eq!(parse("0.1", "s"), Ok(Duration::from_millis(100)));
        assert_eq!(parse("1.500", "min"), Ok(Duration::from_secs(90)));
        assert_eq!(parse("0.001", "us"), Ok(Duration::from_nanos(1)));
    }

    #[test]
    fn the_range_is_that_of_a_duration() {
        let longest = "18446744073709551615.999999999";
        assert_eq!(parse(longest, "s"), Ok(Duration::MAX));
        assert!(parse("18446744073709551616", "s").is_err());
        assert!(parse("0.0001", "us").is_err());
    }
}
