//! The macros that the lowering knows by name.

/// The primitives that give a `Result<_, ScopeError>`.
pub const SCOPED: &[&str] = &[
    "all",
    "any",
    "autonomy",
    "blocking",
    "branch",
    "consume",
    "each",
    "guard",
    "interruptible",
    "parallel",
    "race",
    "resumable",
    "retry",
    "serve",
    "shield",
    "timeout",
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
