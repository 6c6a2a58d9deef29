//! Programs that must not compile, each beside the errors that it must give.
//!
//! After a change of wording, run this with `TRYBUILD=overwrite` and read the difference.

use std::fs;
use std::path::{Path, PathBuf};

#[test]
fn each_mistake_gives_its_errors() {
    trybuild::TestCases::new().compile_fail("fail/*/*.rs");
}

/// Readers search that page for the words of their error, so they must be words that an error has.
#[test]
fn each_message_that_the_manual_quotes_is_given_by_a_case() {
    let errors = String::from_iter(files(&root().join("ui-tests/fail"), "stderr").map(|it| it.1));
    let page = fs::read_to_string(root().join("docs/compile-errors.md")).unwrap();
    let quotes = page.lines().filter_map(|line| line.strip_prefix("> "));
    let messages = Vec::from_iter(quotes.flat_map(|line| line.split("`, `")));
    assert!(!messages.is_empty());
    for message in messages {
        let message = message.trim_matches(['`', ',', ' ']);
        assert!(errors.contains(message), "no case gives: {message}");
    }
}

/// rustc words such an error differently when `rust-src` is installed.
#[test]
fn no_error_points_into_the_standard_library() {
    for (path, errors) in files(&root().join("ui-tests/fail"), "stderr") {
        assert!(!errors.contains("$RUST"), "{path:?} does");
    }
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
