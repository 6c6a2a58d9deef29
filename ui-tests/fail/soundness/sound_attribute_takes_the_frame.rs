//! An attribute below `#[routine]` finds no frame that it could return as a future (rule 26).

use macro_rules_attribute::apply;
use shajara::prelude::*;

macro_rules! last_argument {
    (fn $name:ident $params:tt -> $ty:ty { $first:stmt; $(::$path:ident)+($a:expr, $b:expr, $last:expr) }) => {
        fn $name $params -> impl Future<Output = ()> { $first $last }
    };
    ($($other:tt)*) => {
        compile_error!("found no frame");
    };
}

macro_rules! whole_body {
    (fn $name:ident $params:tt -> $ty:ty $body:block) => {
        fn $name $params -> impl Future<Output = ()> $body
    };
}

#[routine]
#[apply(last_argument)]
fn below(text: &String) {
    let _ = branch!(|| text.len());
}

#[routine]
#[cfg_attr(all(), apply(last_argument))]
fn conditional(text: &String) {
    let _ = branch!(|| text.len());
}

#[routine]
fn inner(text: &String) {
    #![apply(last_argument)]
    let _ = branch!(|| text.len());
}

#[routine]
#[apply(whole_body)]
fn whole(text: &String) {
    let _ = branch!(|| text.len());
}

fn main() {}
