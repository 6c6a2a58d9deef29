//! Holds the layering that `docs/architecture.md` describes, by reading the runtime's source.

use std::fs;
use std::path::{Path, PathBuf};

/// Each layer, and the layers that it may import.
const LAYERS: &[(&str, &[&str])] = &[
    ("base", &[]),
    ("error", &["base"]),
    ("sys", &["base", "error"]),
    ("shared", &["base", "error", "sys"]),
    ("kernel", &["base", "error", "sys", "shared"]),
    ("ops", &["base", "error", "sys", "shared", "kernel"]),
    ("observe", &["base", "error", "sys", "shared", "kernel"]),
    (
        "host",
        &["base", "error", "sys", "shared", "kernel", "ops", "observe"],
    ),
];

/// The folders that are stacks of modules, each from the bottom up. A module may import only those
/// before it, and never through the folder's `mod.rs`.
const STACKS: &[(&str, &[&str])] = &[
    ("kernel", &["task", "tree", "driver"]),
    (
        "host",
        &[
            "executors",
            "lifecycle",
            "launches",
            "threads",
            "runs",
            "program",
            "testing",
            "browser",
        ],
    ),
    (
        "host::lifecycle",
        &[
            "task",
            "owner",
            "current",
            "platform",
            "recording",
            "scope_shared",
            "launched",
            "thin",
            "scope",
            "now",
        ],
    ),
    (
        "host::lifecycle::platform::native",
        &[
            "test_state",
            "run_state",
            "ambient",
            "own_runtime",
            "stranded",
            "background",
            "home",
            "at_exit",
        ],
    ),
    (
        "host::runs",
        &[
            "real_alarm",
            "stalled",
            "timekeeper",
            "watchdog",
            "supervisor",
            "runtime",
            "native",
        ],
    ),
    ("host::testing", &["options", "trial", "explore", "runner"]),
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|it| it.unwrap().path())
}

/// The files of the module at `path`, each with its code and none of its comments.
fn code_under(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        let is_code = |it: &PathBuf| it.is_dir() || it.extension().is_some_and(|it| it == "rs");
        let children = entries(path).filter(is_code);
        return children.flat_map(|child| code_under(&child)).collect();
    }
    let file = path.with_extension("rs");
    let text = fs::read_to_string(&file).unwrap();
    let lines = text.lines().filter(|line| !line.trim().starts_with("//"));
    vec![(file, lines.collect::<Vec<_>>().join("\n"))]
}

/// What follows each `prefix` in `code`, unless that is one of `allowed`. A `{` or `*` is never allowed.
fn forbidden_after(code: &str, prefix: &str, allowed: &[&str]) -> Vec<String> {
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut found = Vec::new();
    for after in code.split(prefix).skip(1) {
        let target = after.split(|c| !is_in_a_name(c)).next().unwrap();
        if !allowed.contains(&target) {
            found.push(format!("{prefix}{target}"));
        }
    }
    found
}

/// The paths in `code` that go through the module `parent` to any child of it but `allowed`. The code's
/// module is `depth` levels below `parent`.
fn forbidden_paths(code: &str, parent: &str, depth: usize, allowed: &[&str]) -> Vec<String> {
    let mut found = forbidden_after(code, &format!("{parent}::"), allowed);
    found.extend(forbidden_after(code, &"super::".repeat(depth), allowed));
    found
}

/// Checks that the child `name` of the module `parent` imports no other child but those `under` it.
fn assert_imports(parent: &str, name: &str, under: &[&str]) {
    let folder = source().join(PathBuf::from_iter(parent.split("::").skip(1)));
    let allowed = [under, &[name]].concat();
    for (path, code) in code_under(&folder.join(name)) {
        let levels = path.strip_prefix(&folder).unwrap().components().count();
        let depth = levels - usize::from(path.ends_with("mod.rs"));
        // An inline module is one level deeper than its file.
        let code = code.replace("    use super::", "");
        let found = forbidden_paths(&code, parent, depth, &allowed);
        assert!(found.is_empty(), "{} names {found:?}", path.display());
    }
}

#[test]
fn each_layer_imports_only_the_layers_under_it() {
    for &(layer, under) in LAYERS {
        assert_imports("crate", layer, under);
    }
}

#[test]
fn each_module_of_a_stack_imports_only_the_modules_under_it() {
    for &(layer, stack) in STACKS {
        for (height, folder) in stack.iter().enumerate() {
            assert_imports(&format!("crate::{layer}"), folder, &stack[..height]);
        }
    }
}

#[test]
fn the_check_finds_each_way_out_of_a_layer() {
    let code = "use crate::base::X; use crate::host::Y; use crate::{Z}; use super::super::ops::W;";
    let found = forbidden_paths(code, "crate", 2, &["base", "kernel"]);
    assert_eq!(found, ["crate::host", "crate::", "super::super::ops"]);
}

#[test]
fn the_check_finds_each_way_up_a_stack() {
    let code = "use crate::host::low::X; use crate::host::high::Y; use crate::host::{Z}; \
                use crate::base::V; use super::super::W;";
    let found = forbidden_paths(code, "crate::host", 2, &["low"]);
    assert_eq!(
        found,
        ["crate::host::high", "crate::host::", "super::super::W"]
    );
}

#[test]
fn every_module_of_a_stack_has_a_place_in_it() {
    for &(layer, stack) in STACKS {
        for path in entries(&source().join(PathBuf::from_iter(layer.split("::")))) {
            let name = path.file_stem().unwrap();
            let is_listed = stack.iter().any(|folder| name == *folder);
            assert!(
                is_listed || name == "mod",
                "{name:?} is not in the stack of {layer}"
            );
        }
    }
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
    for name in ["State", "Flags", "PollFlags"] {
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
    let allowed = ["kernel/task/mod.rs", "sys/native/os/mod.rs"];
    assert_eq!(allowing, allowed.map(|path| source().join(path)));
}

// `kernel/task/mod.rs` says how each of these keeps what the job's borrow guard stands for.
#[test]
fn only_five_files_take_a_job_apart() {
    let kernel = source().join("kernel");
    let files = code_under(&kernel).into_iter();
    let taking = files.filter(|(_, code)| code.contains(".into_parts()"));
    let mut taking: Vec<_> = taking.map(|(path, _)| path).collect();
    taking.sort();
    let allowed = [
        "driver/parallel.rs",
        "driver/root.rs",
        "tree/running/arms.rs",
        "tree/running/flows.rs",
        "tree/running/spawn.rs",
    ];
    assert_eq!(taking, allowed.map(|path| kernel.join(path)));
}
