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

/// Macros whose arguments are expressions that they evaluate in place, and do not quote.
pub const TRANSPARENT: &[&str] = &[
    "assert_eq",
    "assert_ne",
    "eprint",
    "eprintln",
    "format",
    "print",
    "println",
    "vec",
    "write",
    "writeln",
];

/// Other macros that are known not to return from the function.
pub const STAYING: &[&str] = &[
    "anyhow",
    "assert",
    "bail",
    "dbg",
    "debug",
    "defer",
    "error",
    "info",
    "json",
    "matches",
    "panic",
    "todo",
    "trace",
    "unreachable",
    "warn",
];

/// Macros of other crates that await, though the word may not be among their arguments.
pub const WAITING_MACROS: &[&str] = &["select", "select_biased", "join", "try_join"];

/// Those whose branches end in `=> handler`.
pub const SELECTS: &[&str] = &["select", "select_biased"];
