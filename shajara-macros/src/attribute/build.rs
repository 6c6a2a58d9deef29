//! What a test needs to know of the build that it is in.

use std::env;

use proc_macro2::Span;

use crate::site::in_source;

/// The kind of the target, with a dot after it. It is empty for an integration test.
pub fn target() -> &'static str {
    let file = in_source(Span::call_site()).map_or_else(String::new, |span| span.file());
    let is_in = |folder: &str| file.split(['/', '\\']).any(|part| part == folder);
    match (
        env::var_os("CARGO_BIN_NAME"),
        env::var_os("CARGO_TARGET_TMPDIR"),
    ) {
        (Some(_), _) if is_in("examples") => "example.",
        (Some(_), _) => "bin.",
        (None, Some(_)) if is_in("benches") => "bench.",
        (None, Some(_)) => "",
        (None, None) => "lib.",
    }
}

/// The arguments, each after a space, with which cargo builds the package with the same features.
///
/// Without them, the command that replays a failed exploration would run other code, or find no test.
/// Only rustc's own arguments tell which features are on.
pub fn features() -> String {
    let arguments = Vec::from_iter(env::args_os().map(|it| it.to_string_lossy().into_owned()));
    let enabled = arguments
        .iter()
        .filter_map(|it| it.strip_prefix("feature=\"")?.strip_suffix('"'));
    let (default, others): (Vec<_>, Vec<_>) = enabled.partition(|&name| name == "default");
    let has_default = arguments
        .iter()
        .any(|it| it.starts_with("cfg(feature,") && it.contains("\"default\""));
    let mut flags = String::new();
    if has_default && default.is_empty() {
        flags += " --no-default-features";
    }
    if !others.is_empty() {
        flags += &format!(" --features {}", others.join(","));
    }
    flags
}
