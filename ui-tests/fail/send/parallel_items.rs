//! Under `parallel`, the items cross threads (rule 42).

use shajara::prelude::*;

#[routine]
fn each(items: Vec<std::rc::Rc<u32>>) -> Result<()> {
    each!(items, parallel, |item| *item)?;
    Ok(())
}

#[routine]
fn serve(items: Vec<std::rc::Rc<u32>>) -> Result<()> {
    serve!(items, parallel, |item| drop(item))?;
    Ok(())
}

fn main() {}
