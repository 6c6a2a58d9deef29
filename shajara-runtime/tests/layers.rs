//! Holds the layering that `docs/architecture.md` describes, by reading the runtime's source.

use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, and the layers that it may import.
const LAYERS: &[(&str, &[&str])] = &[
    ("base", &[]),
    ("error", &["base"]),
    ("sys", &["base", "error"]),
    ("kernel", &["base", "error", "sys"]),
    ("ops", &["base", "error", "sys", "kernel"]),
    ("observe", &["base", "error", "sys", "kernel"]),
    (
        "host",
        &["base", "error", "sys", "kernel", "ops", "observe"],
    ),
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|it| it.unwrap().path())
}

/// The Rust files under `folder`, each with its code and none of its comments.
fn code_under(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for path in entries(folder) {
        if path.is_dir() {
            files.extend(code_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().filter(|line| !line.trim().starts_with("//"));
            files.push((path, lines.collect::<Vec<_>>().join("\n")));
        }
    }
    files
}

/// The paths in `code` that leave `layer` for anywhere but `allowed`. The code's module is `depth`
/// levels below the crate's root.
fn forbidden_paths(code: &str, depth: usize, layer: &str, allowed: &[&str]) -> Vec<String> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut found = Vec::new();
    for to_root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for after in code.split(&to_root).skip(1) {
            let target = after.split(|c| !is_in_a_name(c)).next().unwrap();
            if target != layer && !allowed.contains(&target) {
                found.push(format!("{to_root}{target}"));
            }
        }
    }
    found
}

#[test]
fn each_layer_imports_only_the_layers_under_it() {
    for &(layer, allowed) in LAYERS {
        for (path, code) in code_under(&source().join(layer)) {
            let levels = path.strip_prefix(source()).unwrap().components().count();
            let depth = levels - usize::from(path.ends_with("mod.rs"));
            // An inline module is one level deeper than its file.
            let code = code.replace("    use super::", "");
            let found = forbidden_paths(&code, depth, layer, allowed);
            assert!(found.is_empty(), "{} names {found:?}", path.display());
        }
    }
}

#[test]
fn the_check_finds_each_way_out_of_a_layer() {
    let code = "use crate::base::X; use crate::host::Y; use crate::{Z}; use super::super::ops::W;";
    let found = forbidden_paths(code, 2, "kernel", &["base"]);
    assert_eq!(found, ["crate::host", "crate::", "super::super::ops"]);
}

#[test]
fn every_module_is_in_a_layer() {
    for path in entries(&source()) {
        let name = path.file_name().unwrap();
        let is_layer = LAYERS.iter().any(|(layer, _)| name == *layer);
        assert!(is_layer || name == "lib.rs", "{name:?} is in no layer");
    }
}

#[test]
fn the_kernel_keeps_its_state_to_itself() {
    let kernel = code_under(&source().join("kernel"));
    for name in ["State", "Flags", "Signals"] {
        let private = format!("pub(in crate::kernel) struct {name}");
        assert!(kernel.iter().any(|(_, code)| code.contains(&private)));
    }
}

#[test]
fn only_one_module_of_the_kernel_and_one_of_sys_may_use_unsafe() {
    let files = code_under(&source()).into_iter();
    let allowing = files.filter(|(_, code)| code.contains("allow(unsafe_code"));
    let mut allowing: Vec<_> = allowing.map(|(path, _)| path).collect();
    allowing.sort();
    let allowed = ["kernel/raw/mod.rs", "sys/native/os/mod.rs"];
    assert_eq!(allowing, allowed.map(|path| source().join(path)));
}
