//! An end that takes values cannot be made to take shorter ones (rule 26).

use shajara::prelude::*;

fn sender<'a>(end: shajara::Sender<&'static str>) -> shajara::Sender<&'a str> {
    end
}

fn settle<'a>(end: shajara::Settle<&'static str>) -> shajara::Settle<&'a str> {
    end
}

fn provider<'a>(end: shajara::Provider<&'static str>) -> shajara::Provider<&'a str> {
    end
}

fn key<'a>(key: &'a ContextKey<&'static str>) -> &'a ContextKey<&'a str> {
    key
}

fn main() {}
