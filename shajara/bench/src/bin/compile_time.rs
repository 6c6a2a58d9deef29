//! What the macros cost in build time and frame size.
//!
//! Generates programs under `target/compile_time`, and builds each against ready dependencies, with
//! no incremental cache. A time is the least processor time of four builds: user and system, of
//! cargo, rustc and the linker. Arguments, such as `--release`, go to cargo.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 4;
const FUNCTIONS: usize = 500;

/// Five functions that a service might have. `NN` becomes a number.
const ROUTINES: &str = r#"
#[routine]
fn fetch_NN(store: &Store, id: u64) -> Result<String> {
    sleep!(1ms);
    let row = store.get(id + NN).await?;
    Ok(format!("{id}:{row}"))
}

#[routine]
fn total_NN(store: &Store, ids: &[u64]) -> Result<usize> {
    let mut total = NN;
    for &id in ids {
        match fetch_NN(store, id).await {
            Ok(row) if row.is_empty() => continue,
            Ok(row) => total += row.len(),
            Err(error) => return Err(format!("row {id}: {error}").into()),
        }
    }
    Ok(total)
}

#[routine]
fn bounded_NN(store: &Store, id: u64) -> Result<usize> {
    let row = timeout!(2s, fetch_NN(store, id))?;
    store.put(id, &row).await?;
    Ok(row.len())
}

#[routine]
fn page_NN(store: &Store, id: u64) -> Result<usize> {
    let ids = [id, id + 1];
    let (total, size) = all!(total_NN(store, &ids), bounded_NN(store, id))?;
    let background = store.clone();
    spawn!(move || background.put(id, "seen").await);
    Ok(total + size)
}

#[routine]
fn handle_NN(store: &Store, id: u64) -> Result<usize> {
    let lease = store.get(id).await?;
    defer!(store.put(id, &lease).await?);
    let size = page_NN(store, id).await?;
    Ok(size + lease.len())
}
"#;

/// The same five, as they would be written for tokio.
const ASYNC_FNS: &str = r#"
async fn fetch_NN(store: &Store, id: u64) -> Result<String> {
    tokio::time::sleep(Duration::from_millis(1)).await;
    let row = store.get(id + NN).await?;
    Ok(format!("{id}:{row}"))
}

async fn total_NN(store: &Store, ids: &[u64]) -> Result<usize> {
    let mut total = NN;
    for &id in ids {
        match fetch_NN(store, id).await {
            Ok(row) if row.is_empty() => continue,
            Ok(row) => total += row.len(),
            Err(error) => return Err(format!("row {id}: {error}").into()),
        }
    }
    Ok(total)
}

async fn bounded_NN(store: &Store, id: u64) -> Result<usize> {
    let row = tokio::time::timeout(Duration::from_secs(2), fetch_NN(store, id)).await??;
    store.put(id, &row).await?;
    Ok(row.len())
}

async fn page_NN(store: &Store, id: u64) -> Result<usize> {
    let ids = [id, id + 1];
    let (total, size) = tokio::try_join!(total_NN(store, &ids), bounded_NN(store, id))?;
    let background = store.clone();
    tokio::spawn(async move { background.put(id, "seen").await });
    Ok(total + size)
}

async fn handle_NN(store: &Store, id: u64) -> Result<usize> {
    let lease = store.get(id).await?;
    let size = page_NN(store, id).await;
    store.put(id, &lease).await?;
    Ok(size? + lease.len())
}
"#;

const STORE: &str = "
#[derive(Clone, Default)]
struct Store(std::sync::Arc<std::sync::Mutex<std::collections::BTreeMap<u64, String>>>);

impl Store {
    async fn get(&self, id: u64) -> Result<String> {
        Ok(self.0.lock().unwrap().get(&id).cloned().unwrap_or_default())
    }

    async fn put(&self, id: u64, row: &str) -> Result<()> {
        self.0.lock().unwrap().insert(id, row.to_owned());
        Ok(())
    }
}
";

const TOKIO_HEAD: &str = "
use std::{pin::Pin, time::Duration};
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Handler = fn(&Store) -> Pin<Box<dyn Future<Output = Result<usize>> + Send + '_>>;

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for handler in HANDLERS {
        runtime.block_on(handler(&Store::default())).unwrap();
    }
}
";

const SHAJARA_HEAD: &str = "
use shajara::prelude::*;
type Handler = fn(&Store) -> shajara::BoxRoutine<'_, Result<usize>>;

fn main() {
    for handler in HANDLERS {
        shajara::run(handler(&Store::default())).unwrap();
    }
}
";

fn main() -> Result<()> {
    let project = Project::new()?;
    project.write(
        "routines",
        &service(SHAJARA_HEAD, ROUTINES, "handle_NN(store, 1).boxed()"),
    )?;
    project.write(
        "async_fns",
        &service(TOKIO_HEAD, ASYNC_FNS, "Box::pin(handle_NN(store, 1))"),
    )?;
    println!(
        "| {FUNCTIONS} functions | routines | `async fn`s on tokio | ratio |\n|---|--:|--:|--:|"
    );
    for command in ["check", "build"] {
        let [ours, theirs] = project.time(command, ["routines", "async_fns"])?;
        println!(
            "| `cargo {command}` | {ours:.2} s | {theirs:.2} s | {:.2} |",
            ours / theirs
        );
    }

    println!("\n| One routine with | `cargo build` | its size |\n|---|--:|--:|");
    let shapes = [
        ("nothing", chain(0, "")),
        ("10 `defer!`s", defers(10)),
        ("20 `defer!`s", defers(20)),
        ("primitives nested 5 deep", nested(5)),
        ("primitives nested 10 deep", nested(10)),
        ("a chain of 24 calls", chain(24, "")),
        (
            "a chain of 12, with a `defer!` each",
            chain(12, "defer!(cede!());"),
        ),
    ];
    for (label, routines) in shapes {
        project.write("shape", &sized(&routines))?;
        let [seconds] = project.time("build", ["shape"])?;
        let size = String::from_utf8(project.cargo("run", "shape")?)?;
        println!("| {label} | {seconds:.2} s | {} B |", size.trim());
    }
    Ok(())
}

/// A program of `FUNCTIONS` functions, all of which `main` reaches.
fn service(head: &str, group: &str, handler: &str) -> String {
    let repeat = |text: &str| -> String {
        let numbered = |number: usize| text.replace("NN", &number.to_string());
        (0..FUNCTIONS / 5).map(numbered).collect()
    };
    let (functions, handlers) = (repeat(group), repeat(&format!("|store| {handler},\n")));
    format!("{head}{STORE}{functions}const HANDLERS: &[Handler] = &[{handlers}];")
}

/// A program that runs `link_0`, which must be `Send`, and prints its size.
fn sized(routines: &str) -> String {
    format!(
        "use shajara::prelude::*;
        {routines}
        fn main() {{
            let count = &mut 0;
            println!(\"{{}}\", size_of_val(&link_0(count)));
            shajara::run(link_0(count).boxed()).unwrap();
        }}"
    )
}

fn link(number: usize, body: &str) -> String {
    format!("#[routine] fn link_{number}(count: &mut u64) -> Result<()> {{ {body} }}\n")
}

fn defers(count: usize) -> String {
    let defer = "defer!({ cede!(); *count += 1; }); *count *= 2;";
    link(0, &format!("{} Ok(())", defer.repeat(count)))
}

fn nested(depth: usize) -> String {
    let openers = ["branch!(", "timeout!(1s, ", "shield!(", "race!("];
    let wrap = |inner, opener| format!("{opener}|| {{ *count += 1; {inner} }})?; Ok(())");
    link(
        0,
        &openers
            .iter()
            .cycle()
            .take(depth)
            .fold("Ok(())".to_owned(), wrap),
    )
}

/// `length` routines that each run `prefix` and call the next, and the last one.
fn chain(length: usize, prefix: &str) -> String {
    let caller = |number| {
        link(
            number,
            &format!("{prefix} link_{}(count).await", number + 1),
        )
    };
    let last = link(length, "*count += 1; Ok(())");
    (0..length).map(caller).chain([last]).collect()
}

/// The package that holds the generated programs.
struct Project(PathBuf);

impl Project {
    fn new() -> Result<Self> {
        let bench = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
        let root = bench.join("target/compile_time");
        fs::create_dir_all(root.join("src/bin"))?;
        let manifest = r#"
            [package]
            name = "generated"
            edition = "2024"

            [workspace]

            [dependencies]
            shajara = { path = "../../.." }
            tokio = { version = "1", features = ["macros", "rt", "time"] }
        "#;
        fs::write(root.join("Cargo.toml"), manifest)?;
        Ok(Self(root))
    }

    fn source(&self, program: &str) -> PathBuf {
        self.0.join(format!("src/bin/{program}.rs"))
    }

    fn write(&self, program: &str, source: &str) -> Result<()> {
        Ok(fs::write(self.source(program), source)?)
    }

    /// The least processor time, in seconds, in which `command` rebuilds each program alone. They
    /// take turns, so that a change in the machine's load falls on all.
    fn time<const N: usize>(&self, command: &str, programs: [&str; N]) -> Result<[f64; N]> {
        let mut least = [f64::INFINITY; N];
        // A build that also had to make the dependencies is never the least.
        for _ in 0..ROUNDS {
            for (program, least) in programs.into_iter().zip(&mut least) {
                self.write(program, &fs::read_to_string(self.source(program))?)?;
                let before = seconds_of_children()?;
                self.cargo(command, program)?;
                *least = least.min(seconds_of_children()? - before);
            }
        }
        Ok(least)
    }

    /// Gives the command's standard output.
    fn cargo(&self, command: &str, program: &str) -> Result<Vec<u8>> {
        let output = Command::new(env!("CARGO"))
            .args([command, "--quiet", "--bin", program])
            .args(std::env::args().skip(1))
            .current_dir(&self.0)
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TARGET_DIR", self.0.join("target"))
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err(format!("`cargo {command}` failed for {program}").into());
        }
        Ok(output.stdout)
    }
}

fn seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}
