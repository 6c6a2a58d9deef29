//! rust-analyzer must help in a routine as it does under `#[tokio::main]`. `.ci/editor` runs this.

mod client;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use self::client::Editor;

const SHARED: &str = "use shajara::prelude::*;
struct Job { id: u32 }
impl Job { fn retries(&self) -> u32 { 0 } }
async fn fetch(id: u32) -> Result<String> { Ok(id.to_string()) }
#[routine] fn load(id: u32) -> Result<String> { fetch(id).await }
async fn plain(id: u32) -> Job { Job { id } }
#[routine] fn routine(id: u32) -> Job { Job { id } }
#[routine] async fn either(id: u32) -> Job { Job { id } }
";

const LOCALS: &str = "let job = Job { id: 1 };\nlet jobs = vec![Job { id: 2 }];";

/// Where code may stand, at `@`. The standard for each is the body of a `#[tokio::main]`.
const PLACES: &[&str] = &[
    "@",
    "defer!(cede!());\n@",
    "load(1).await?;\nloop {\ndefer!(cede!());\n@\n}",
    "defer!({\n@\n});",
    "defer!(|exit| {\n@\n});",
    "spawn!(move || {\n@\n});",
    "spawn!({\nlet job = Job { id: 3 };\nmove || {\n@\n}\n});",
    "timeout!(1s, || {\ndefer!(cede!());\n@\n})?;",
    "each!(&jobs, limit = 2, |job| {\n@\n})?;",
    "branch!(|| {\ndaemon!(|| {\n@\n});\n})?;",
];

/// Each request, with the edits that it is made in.
const EDITS: &[(&str, &str)] = &[
    ("completion", "job.$"),
    ("completion", "job.re$;"),
    ("completion", "fetch(job.$).await?;"),
    ("completion", "job.$\nfetch(1).await?;"),
    ("completion", "let n = job.$\nlet m = 1;"),
    ("completion", "if job.$ { fetch(1).await?; }"),
    ("completion", "println!(\"{}\", job.$);"),
    ("hover", "let count = 1_u8;\nfetch(cou$nt.into()).await?;"),
    ("hover", "let count = 1_u8;\ncou$nt.pow(2);"),
    ("hover", "fet$ch(1).await?;"),
    ("definition", "let count = 1_u32;\nfetch(cou$nt).await?;"),
    ("definition", "fet$ch(1).await?;"),
    ("signatureHelp", "fetch($).await?;"),
    ("signatureHelp", "drop(fetch(u32::max(1, $)));"),
];

/// Edits after the `.await` of `@`. A routine must give there what a future gives under tokio.
const AWAITED: &[(&str, &str)] = &[
    ("completion", "@(1).await.$"),
    ("completion", "let n = @(1).await.re$;"),
    ("completion", "let next = @(1).await;\nnext.$"),
    ("hover", "let ne$xt = @(1).await;"),
    ("hover", "@(1).await.ret$ries();"),
];

/// Edits in a primitive's own arguments. Each must complete as `job.$` does.
const ARGUMENTS: &[&str] = &[
    "spawn!(|| job.$);",
    "spawn!(load(job.$));",
    "call!(load(job.$))?;",
    "each!(0..2, |_| load(job.$))?;",
    "branch!(|| routine(1))?.$",
    "branch!(|| plain(1))?.$",
    "defer!(job.$);",
    "defer!(|exit| job.$);",
    "timeout!(1s, || job.$)?;",
    "timeout!(job.$);",
    "each!(&jobs, |job| job.$)?;",
    "each!(&jobs, move |job| job.$)?;",
    "each!(&jobs, limit = job.$, |job| ())?;",
    "all!(load(1), load(job.$))?;",
    "sleep!(1ms * job.$);",
];

fn under_tokio(code: &str) -> String {
    format!(
        "{SHARED}#[tokio::main]\nasync fn main() -> Result<()> {{\n{LOCALS}\n{code}\n;Ok(())\n}}\n"
    )
}

fn in_a_routine(code: &str) -> String {
    format!("{SHARED}#[shajara::main]\nfn main() -> Result<()> {{\n{LOCALS}\n{code}\n;Ok(())\n}}\n")
}

/// What the user sees of the answer to `method`, whatever line the cursor is on.
fn seen(editor: &mut Editor, method: &str, text: &str) -> Vec<String> {
    let answer = editor.ask(method, text);
    let each = |list: &Value, show: &dyn Fn(&Value) -> String| {
        Vec::from_iter(list.as_array().into_iter().flatten().map(show))
    };
    let label = |it: &Value| it["label"].to_string();
    match method {
        "completion" => {
            let mut labels = each(&answer["items"], &label);
            labels.retain(|it| {
                ["\"id", "\"retries", "\"len"]
                    .iter()
                    .any(|name| it.starts_with(name))
            });
            labels.sort();
            labels.dedup();
            labels
        }
        "hover" => Vec::from_iter(answer["contents"]["value"].as_str().map(str::to_owned)),
        "signatureHelp" => each(&answer["signatures"], &label),
        "inlayHint" => each(&answer, &label),
        _ => each(&answer, &|target| {
            let line = target["range"]["start"]["line"].as_u64().unwrap();
            text.lines().nth(line as usize).unwrap_or("").to_owned()
        }),
    }
}

#[test]
#[ignore = "needs rust-analyzer: run .ci/editor"]
fn the_editor_helps_as_it_does_under_tokio() {
    let editor = &mut Editor::open(&project());
    let (mut checks, mut failures) = (0, Vec::new());
    let mut compare = |editor: &mut Editor, method, standard: &str, code: &str| {
        let expected = seen(editor, method, &under_tokio(standard));
        assert!(!expected.is_empty(), "no {method} under tokio: {standard}");
        let found = seen(editor, method, &in_a_routine(code));
        checks += 1;
        if found != expected {
            failures.push(format!(
                "{method} in {code:?}\n  is {found:?}\n  not {expected:?}"
            ));
        }
    };
    for (method, edit) in EDITS {
        for place in PLACES {
            compare(editor, method, edit, &place.replace('@', edit));
        }
    }
    for (method, edit) in AWAITED {
        for (place, callee) in PLACES
            .iter()
            .zip(["routine", "either", "plain"].iter().cycle())
        {
            let code = place.replace('@', &edit.replace('@', callee));
            compare(editor, method, &edit.replace('@', "plain"), &code);
        }
    }
    for code in ARGUMENTS {
        compare(editor, "completion", "job.$", code);
    }
    // rust-analyzer gives no hints in the arguments of any macro, so closure work has none.
    let hinted = "let $page = fetch(1).await?;";
    for place in &PLACES[..3] {
        compare(editor, "inlayHint", hinted, &place.replace('@', hinted));
    }
    assert!(
        failures.is_empty(),
        "{} of {checks}:\n{}",
        failures.len(),
        failures.join("\n")
    );

    for code in [
        "sp$awn!(|| ());",
        "de$fer!(());",
        "branch!(|| time$out!(1s, || ()));",
    ] {
        let docs = seen(editor, "hover", &in_a_routine(code)).concat();
        assert!(
            docs.contains("ancel") && !docs.contains("__"),
            "{code}: {docs}"
        );
    }
    for attribute in [
        "#[routine] fn",
        "#[routine] async fn",
        "#[routine(boxed)] fn",
    ] {
        for code in [
            "fetch(job.$).await?;",
            "defer!(cede!());\ntimeout!(1s, || job.$)?;",
        ] {
            let text =
                format!("{SHARED}{attribute} run(job: Job) -> Result<()> {{\n{code}\nOk(())\n}}");
            assert_eq!(seen(editor, "completion", &text).len(), 2, "{text}");
        }
    }
    let test = format!("{SHARED}#[shajara::test] fn run() {{\n{LOCALS}\nspawn!(|| job.$);\n}}");
    assert_eq!(seen(editor, "completion", &test).len(), 2);
    for place in PLACES {
        let correct = in_a_routine(&place.replace('@', "$_ = load(job.id).await;"));
        let found = editor.ask("diagnostic", &correct)["items"].take();
        let mut found = found.as_array().unwrap().iter();
        assert_eq!(found.find(|it| it["severity"] == 1), None, "{place}");
    }
    let parameter = format!("{SHARED}#[routine] fn run(job: &Job) {{ drop(jo$b); }}");
    let hover = seen(editor, "hover", &parameter).concat();
    assert!(
        hover.contains("job: &Job") && hover.lines().count() < 10,
        "{hover}"
    );
}

#[test]
fn rustfmt_formats_each_form() {
    let forms = [
        "defer!(a + b);",
        "defer!(_ = a + b);",
        "defer!(|exit| a + b);",
        "sleep!(1.5s + 2min);",
        "spawn!(\"name\", move || a + b);",
        "timeout!(2s, keep, || a + b)?;",
        "each!(items, limit = a + b, parallel, |item| a + b)?;",
        "map!(items, limit = 2, unordered, |item| a + b);",
        "any!(items, stagger = 250ms, |item| a + b)?;",
        "retry!([100ms; 3], when = |error| a + b, work)?;",
        "resource!(timeout = 1s, |provider| a + b);",
        "blocking!(abandon, move || a + b)?;",
    ];
    let formatted = format!(
        "#[routine(yields = u8)]\nfn f() {{\n    {}\n}}\n",
        forms.join("\n    ")
    );
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("forms.rs");
    fs::write(&file, formatted.replace(" + ", "+")).unwrap();
    let rustfmt = Command::new("rustfmt")
        .arg("--edition=2024")
        .arg(&file)
        .status();
    assert!(rustfmt.unwrap().success());
    assert_eq!(fs::read_to_string(file).unwrap(), formatted);
}

/// Writes the package that is edited.
fn project() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("editor");
    fs::create_dir_all(project.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = \"edited\"\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n\
         shajara = {{ path = {:?} }}\n\
         tokio = {{ version = \"1\", features = [\"macros\", \"rt-multi-thread\"] }}\n",
        root.join("shajara")
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    fs::write(project.join("src/main.rs"), "fn main() {}\n").unwrap();
    project
}
