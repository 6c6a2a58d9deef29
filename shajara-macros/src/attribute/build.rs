//! What a test needs to know of the build that it is in, which only rustc's own arguments tell.

use std::env;

fn arguments() -> Vec<String> {
    env::args_os()
        .map(|it| it.to_string_lossy().into_owned())
        .collect()
}

/// The kind of the target, with a dot after it. It is empty for an integration test.
pub fn target() -> &'static str {
    let is_in = |folder: &str| {
        let is_root = |it: &&String| it.ends_with(".rs") && !it.starts_with('-');
        let arguments = arguments();
        let root = arguments.iter().find(is_root);
        root.is_some_and(|root| root.split(['/', '\\']).any(|part| part == folder))
    };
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
pub fn features() -> String {
    let arguments = arguments();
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
