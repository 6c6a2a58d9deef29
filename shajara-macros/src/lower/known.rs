//! The macros that the lowering knows by name.

use proc_macro2::Ident;
use syn::{Expr, Macro};

use crate::crate_path::Hidden;
use crate::tokens::name_of;

/// What the code around a primitive needs to know of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// It gives a `Result<_, ScopeError>`.
    ChildScope,
    /// It starts a process in the current scope, and gives a handle that may be discarded.
    Spawner,
    Other,
}

/// Each primitive but `defer!`, which is lowered by its frame.
const PRIMITIVES: &[(&str, Kind)] = &[
    ("all", Kind::ChildScope),
    ("any", Kind::ChildScope),
    ("autonomy", Kind::ChildScope),
    ("bind", Kind::Other),
    ("blocking", Kind::ChildScope),
    ("branch", Kind::ChildScope),
    ("call", Kind::Other),
    ("cancel", Kind::Other),
    ("cancel_signal", Kind::Other),
    ("cede", Kind::Other),
    ("channel", Kind::Other),
    ("consume", Kind::ChildScope),
    ("daemon", Kind::Spawner),
    ("deadline", Kind::Other),
    ("each", Kind::ChildScope),
    ("emit", Kind::Other),
    ("flow", Kind::Other),
    ("future", Kind::Other),
    ("guard", Kind::ChildScope),
    ("here", Kind::Other),
    ("interruptible", Kind::ChildScope),
    ("interval", Kind::Other),
    ("lookup", Kind::Other),
    ("map", Kind::Other),
    ("now", Kind::Other),
    ("parallel", Kind::ChildScope),
    ("race", Kind::ChildScope),
    ("resource", Kind::Other),
    ("resumable", Kind::ChildScope),
    ("retry", Kind::ChildScope),
    ("serve", Kind::ChildScope),
    ("shield", Kind::ChildScope),
    ("sleep", Kind::Other),
    ("snapshot", Kind::Other),
    ("spawn", Kind::Spawner),
    ("timeout", Kind::ChildScope),
    ("timer", Kind::Other),
    ("unbind", Kind::Other),
    ("work", Kind::Other),
];

/// Macros that evaluate the expressions among their arguments in place, and that either do not return
/// from the function or note it themselves.
pub const TRANSPARENT: &[&str] = &[
    "anyhow",
    "assert",
    "assert_eq",
    "assert_ne",
    "bail",
    "dbg",
    "debug",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "error",
    "event",
    "format",
    "info",
    "json",
    "log",
    "matches",
    "panic",
    "print",
    "println",
    "todo",
    "trace",
    "unreachable",
    "vec",
    "warn",
    "write",
    "writeln",
];

/// Macros of other crates that await, though the word may not be among their arguments.
pub const WAITING_MACROS: &[&str] = &["select", "select_biased", "join", "try_join"];

/// Those whose branches end in `=> handler`.
pub const SELECTS: &[&str] = &["select", "select_biased"];

/// The kind of the primitive with this name, if there is one.
pub fn primitive(name: &Ident) -> Option<Kind> {
    let name = name.to_string();
    PRIMITIVES.iter().find(|it| it.0 == name).map(|it| it.1)
}

/// Whether the arguments of the macro with this name are lowered: by the macro itself if it is a
/// primitive, or else by its frame. Any other macro may hide a wait, a way out or work to run.
pub fn has_lowered_arguments(name: &Ident) -> bool {
    primitive(name).is_some() || TRANSPARENT.contains(&name.to_string().as_str())
}

/// Whether `expr` is a primitive that gives a `Result<_, ScopeError>`.
pub fn opens_a_scope(expr: &Expr) -> bool {
    match expr {
        Expr::Group(it) => opens_a_scope(&it.expr),
        Expr::Paren(it) => opens_a_scope(&it.expr),
        Expr::Macro(it) => primitive(name_of(&it.mac)) == Some(Kind::ChildScope),
        _ => false,
    }
}

pub fn is_spawner(name: &Ident) -> bool {
    primitive(name) == Some(Kind::Spawner)
}

/// Whether `mac` is shajara's `spawn!` or `daemon!`.
pub fn is_spawner_call(hidden: &Hidden, mac: &Macro) -> bool {
    is_spawner(name_of(mac)) && may_be_ours(hidden, mac)
}

/// Whether the path of `mac` may lead to shajara. Another crate's macro is left alone if its path says so.
pub fn may_be_ours(hidden: &Hidden, mac: &Macro) -> bool {
    let module = mac.path.segments.iter().rev().nth(1);
    module.is_none_or(|module| hidden.is_named(&module.ident))
}
