//! What gives values cannot be made to give longer ones (rule 26).

use shajara::prelude::*;

fn process(handle: shajara::Process<&str>) -> shajara::Process<&'static str> {
    handle
}

fn boxed(routine: shajara::BoxRoutine<'_, ()>) -> shajara::BoxRoutine<'static, ()> {
    routine
}

fn main() {}
