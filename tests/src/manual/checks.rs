//! Reads the manual as text: no link is broken, no page is left out of a list, and the tutorial
//! hides no code.

use std::fs;
use std::path::{Path, PathBuf};

#[test]
fn every_relative_link_and_anchor_resolves() {
    let others =
        ["README.md", "CHANGELOG.md", "shajara/programs/README.md"].map(|file| root().join(file));
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(others) {
        let prose = prose(&page);
        let targets = prose.split("](").skip(1);
        for target in targets.filter_map(|rest| rest.split(')').next()) {
            if !target.contains("://") && !resolves(&page, target) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_is_in_the_guide_and_the_readme() {
    let [guide, readme] = ["shajara/src/guide.rs", "README.md"].map(read);
    for page in pages() {
        let name = page.file_stem().unwrap().to_str().unwrap();
        let module = format!("{},", name.replace('-', "_"));
        assert!(
            guide.lines().any(|line| line.trim() == module),
            "add `{module}` to shajara/src/guide.rs"
        );
        assert!(
            readme.contains(&format!("](docs/{name}.md")),
            "link docs/{name}.md from README.md"
        );
    }
}

#[test]
fn every_page_has_its_examples_compiled() {
    let lists = [
        "tests/src/manual.rs",
        "shajara/programs/src/lib.rs",
        "tests/wasm/src/lib.rs",
        "ui-tests/lib.rs",
    ];
    let lists = lists.map(read).concat();
    for page in pages() {
        let name = page.file_name().unwrap().to_str().unwrap();
        let is_compiled = |line: &str| line.starts_with("```rust") && !line.contains("ignore");
        assert!(
            !read(&page).lines().any(is_compiled) || lists.contains(&format!("/docs/{name}\")]")),
            "add docs/{name} to tests/src/manual.rs"
        );
    }
}

/// rustdoc adds a missing `main` and drops the `#` of a hidden line, but a reader who pastes a step gets
/// neither.
#[test]
fn each_step_of_the_tutorial_is_tested_as_it_is_shown() {
    let tutorial = read("docs/tutorial.md");
    let steps = Vec::from_iter(tutorial.split("\n## ").skip(1));
    assert!(!steps.is_empty());
    for step in steps {
        let (_, code) = step.split_once("\n```rust").expect("a step has code");
        let (code, _) = code.split_once("\n```").unwrap();
        let (options, code) = code.split_once('\n').unwrap();
        assert!(["", ",test_harness"].contains(&options), "not run:\n{code}");
        assert!(code.contains("\nfn main()"), "no `main`:\n{code}");
        let is_hidden = |line: &str| line.trim_start().starts_with("# ");
        assert!(!code.lines().any(is_hidden), "a hidden line:\n{code}");
    }
}

#[test]
fn no_link_leads_into_the_macro_crate() {
    for page in pages() {
        assert!(
            !prose(&page).contains("](../shajara-macros/src/entry/"),
            "in {}, link the primitive to its section, or to primitives.md",
            page.display()
        );
    }
}

fn resolves(page: &Path, target: &str) -> bool {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = match path {
        "" => page.to_owned(),
        _ => page.with_file_name(path),
    };
    file.exists() && (anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor))
}

/// Returns the anchor of each heading. GitHub and rustdoc make them in the same way.
fn anchors(page: &Path) -> Vec<String> {
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    Vec::from_iter(headings.map(|heading| {
        let title = heading.trim_start_matches(['#', ' ']);
        let mut anchor = title.to_lowercase().replace(' ', "-");
        anchor.retain(|it| it.is_alphanumeric() || "-_".contains(it));
        anchor
    }))
}

/// Returns a page's text without its code blocks.
fn prose(page: &Path) -> String {
    read(page).split("\n```").step_by(2).collect()
}

fn pages() -> Vec<PathBuf> {
    let files = fs::read_dir(root().join("docs")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "md")))
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
