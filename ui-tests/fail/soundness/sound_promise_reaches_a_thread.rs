//! A promise or a resource crosses threads only if its value may (rule 25).

use shajara::prelude::*;

type Local = std::rc::Rc<()>;

fn promise(promise: shajara::Promise<Local>) {
    std::thread::spawn(move || drop(promise));
}

fn resource(resource: shajara::Resource<Local>) {
    std::thread::spawn(move || drop(resource));
}

fn main() {}
