//! Programs that must not compile, each beside the errors that it must give.
//!
//! After a change of wording, run this with `TRYBUILD=overwrite` and read the difference.

use std::fs;
use std::path::{Path, PathBuf};

#[test]
fn each_mistake_gives_its_errors() {
    trybuild::TestCases::new().compile_fail("fail/*/*.rs");
}

/// A doctest that must not compile passes on any error, even a typo. Its copy in `fail` does not.
#[test]
fn each_failing_example_in_the_docs_is_a_case() {
    let cases = Vec::from_iter(files(&root().join("ui-tests/fail"), "rs").map(|(_, text)| text));
    let mut examples = 0;
    for (path, text) in files(root(), "md").chain(files(root(), "rs")) {
        for example in failing_examples(&text) {
            examples += 1;
            assert!(
                cases.iter().any(|case| case.contains(&example)),
                "copy this example of {path:?} to a file in ui-tests/fail/docs:\n{example}"
            );
        }
    }
    assert!(examples > 0, "no example was found");
}

/// rustc words such an error differently when `rust-src` is installed.
#[test]
fn no_error_points_into_the_standard_library() {
    for (path, errors) in files(&root().join("ui-tests/fail"), "stderr") {
        assert!(!errors.contains("$RUST"), "{path:?} does");
    }
}

/// The code of each `compile_fail` block in Markdown or in doc comments, with its hidden lines.
fn failing_examples(text: &str) -> Vec<String> {
    let mut lines = text.lines().map(|line| {
        let comment = ["/// ", "//! ", "///", "//!"]
            .iter()
            .find_map(|mark| line.trim_start().strip_prefix(mark));
        comment.unwrap_or(line)
    });
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let mut examples = Vec::new();
    while lines.any(|line| is_fence(line) && line.contains("compile_fail")) {
        let code = lines.by_ref().take_while(|line| !is_fence(line));
        let code = code.map(|line| line.strip_prefix("# ").unwrap_or(line));
        examples.push(Vec::from_iter(code).join("\n"));
    }
    examples
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The path and text of each source file with that extension, at any depth in `folder`.
fn files(folder: &Path, extension: &str) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let (mut folders, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_string_lossy();
            if name.starts_with('.') || name == "target" || name == "node_modules" {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|found| found == extension) {
                let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
                files.push((path, text));
            }
        }
    }
    files.into_iter()
}
