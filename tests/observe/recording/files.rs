//! `SHAJARA_RECORD`, and what a program prints when signals end it.

use std::fs;
#[cfg(unix)]
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use shajara::prelude::*;
use shajara_tests::fail;
use shajara_tests::rerun::Rerun;
use tempfile::tempdir;

use super::Trace;

fn observed(directory: &Path, ending: &str, file: &str) -> Command {
    let mut command = crate::support::hosts::command(env!("CARGO_BIN_EXE_observed"));
    command
        .arg(ending)
        .current_dir(directory)
        .env("SHAJARA_RECORD", file);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn scopes_in(file: &Path) -> Vec<String> {
    Trace::parse(&fs::read_to_string(file).unwrap()).outcomes("scope")
}

fn files_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn stderr(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[test]
fn a_program_is_recorded_however_it_ends() {
    let directory = tempdir().unwrap();
    for (ending, status, scopes) in [
        ("failure", 1, ["main: failed", "job: failed"]),
        ("done", 0, ["main: done", "job: done"]),
        ("panic", 1, ["main: failed", "job: failed"]),
        ("elsewhere", 0, ["main: done", "job: done"]),
    ] {
        let output = observed(directory.path(), ending, "out.json")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(stderr(&output).contains("Recorded to "));
        assert_eq!(scopes_in(&directory.path().join("out.json")), scopes);
    }
}

#[test]
fn under_another_main_the_launches_are_saved_at_exit() {
    let directory = tempdir().unwrap();
    let served = |file| {
        let mut command = crate::support::hosts::command(env!("CARGO_BIN_EXE_served"));
        command.current_dir(&directory).env("SHAJARA_RECORD", file);
        command.output().unwrap()
    };
    assert!(stderr(&served("out.json")).starts_with("Recorded to "));
    assert_eq!(
        scopes_in(&directory.path().join("out.json")),
        [
            "launches: done",
            "request: done",
            "handle: failed",
            "dropped: cancelled"
        ]
    );

    let output = served("missing/out.json");
    assert!(output.status.success());
    assert!(stderr(&output).starts_with("shajara: SHAJARA_RECORD: cannot write "));
}

#[test]
fn a_program_that_calls_exit_replaces_the_last_recording() {
    let directory = tempdir().unwrap();
    let file = directory.path().join("out.json");
    // On Windows, `std::process::exit` runs no hook.
    let endings = ["own exit", "exit", "exit on a thread"];
    for ending in endings.into_iter().take(if cfg!(unix) { 3 } else { 1 }) {
        fs::write(&file, "the last run").unwrap();
        let output = observed(directory.path(), ending, "out.json")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert_eq!(stderr(&output).matches("Recorded to ").count(), 1);
        assert_eq!(scopes_in(&file)[..2], ["main: open", "job: open"]);
    }
}

#[test]
fn the_extension_chooses_the_format() {
    let directory = tempdir().unwrap();
    for file in ["", "my run.HTML"] {
        let output = observed(directory.path(), "done", file).output().unwrap();
        assert!(output.status.success());
    }
    assert_eq!(files_in(directory.path()), ["my run.HTML"]);
    let page = fs::read_to_string(directory.path().join("my run.HTML")).unwrap();
    assert!(page.starts_with("<!doctype html>") && page.contains("\"job\""));
}

#[test]
fn a_bad_path_stops_the_program_before_it_starts() {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("folder.html")).unwrap();
    for (file, complaint) in [
        ("missing/out.html", "Error: SHAJARA_RECORD: cannot write "),
        ("folder.html", "Error: SHAJARA_RECORD: cannot write "),
        (
            "out.txt",
            "Error: SHAJARA_RECORD is \"out.txt\", but must end in .html",
        ),
    ] {
        let output = observed(directory.path(), "done", file).output().unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &[][..]));
        assert!(
            stderr(&output).starts_with(complaint),
            "{}",
            stderr(&output)
        );
    }
    assert_eq!(files_in(directory.path()), ["folder.html"]);
}

#[test]
fn a_recording_that_cannot_be_saved_at_the_end_fails_the_program() {
    let directory = tempdir().unwrap();
    fs::create_dir(directory.path().join("out")).unwrap();
    let output = observed(directory.path(), "homeless", "out/run.html")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).starts_with("Error: SHAJARA_RECORD: cannot write "));
}

/// Sends Ctrl-C as the program prints each of `cues`. Gives its output and its recorded scopes.
#[cfg(unix)]
fn interrupt(ending: &str, cues: &[&str]) -> (Output, Vec<String>) {
    use std::io::{BufRead, BufReader};

    let directory = tempdir().unwrap();
    let mut child = observed(directory.path(), ending, "out.json")
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (index, cue) in cues.iter().enumerate() {
        if index > 0 {
            std::thread::sleep(crate::support::child::LATER);
        }
        assert!(lines.any(|line| line.unwrap() == *cue));
        let kill = format!("kill -INT {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }
    let output = child.wait_with_output().unwrap();
    (output, scopes_in(&directory.path().join("out.json")))
}

#[cfg(unix)]
#[test]
fn an_interrupted_program_is_recorded() {
    let (output, scopes) = interrupt("waiting", &["waiting"]);
    assert_eq!(output.status.signal(), Some(2));
    assert_eq!(scopes, ["main: cancelled", "job: cancelled"]);
}

#[cfg(unix)]
#[test]
fn a_second_signal_prints_the_snapshot_and_records_what_is_open() {
    let (output, scopes) = interrupt("stuck", &["waiting", "cleaning"]);
    assert_eq!(output.status.signal(), Some(2));
    assert_eq!(scopes, ["main: open", "job: open"]);
    let expected = "\
Stopped by a second signal, with this still open:
main scope (closing)
├─ main (cancelled): waits for scope `job` at tests/src/bin/observed.rs:12
└─ job scope (closing)
   └─ job (cancelled, in cleanup): waits for `pending::<()>()` at tests/src/bin/observed.rs:33
";
    let errors = stderr(&output);
    let lines = errors
        .lines()
        .map(|line| line.split(" (for ").next().unwrap());
    assert!(lines.take(5).eq(expected.lines()), "{errors}");
    assert_eq!(errors.matches(" (for ").count(), 2);
}

#[cfg(unix)]
#[test]
fn a_second_signal_prints_the_error_that_began_a_cleanup() {
    let (output, _) = interrupt("hung", &["cleaning", "still cleaning"]);
    let errors = stderr(&output);
    let is_job = |line: &&str| line.contains("job (") && line.contains("in cleanup)");
    let job = errors.lines().find(is_job).expect(errors);
    assert!(job.ends_with(", after the error: out of toner"), "{errors}");
}

#[shajara::test]
fn passing() {
    let start = now!();
    sleep!(1s);
    assert_eq!((now!() - start).as_secs(), 1);
}

#[shajara::test(explore_cancel)]
#[should_panic(expected = "interrupted")]
fn failing() -> Result<()> {
    interruptible!("work", || cede!()).or_else(|_| fail("interrupted"))?;
    Ok(())
}

#[test]
fn each_test_has_a_file_of_its_own_with_its_last_run() {
    let directory = tempdir().unwrap();
    let tests = Rerun::of(module_path!(), &["passing", "failing"]);
    assert!(
        tests
            .env("SHAJARA_RECORD", directory.path().join("out.json"))
            .output()
            .passed
    );

    let files = ["failing", "passing"]
        .map(|test| format!("out.shajara-tests.main.observe.recording.files.{test}.json"));
    assert_eq!(files_in(directory.path()), files);
    let scopes = files.map(|file| scopes_in(&directory.path().join(file)).join(", "));
    assert_eq!(
        scopes,
        ["failing: failed, work: cancelled", "passing: done"]
    );
}

#[test]
fn a_bad_path_fails_a_test() {
    let directory = tempdir().unwrap();
    let test = Rerun::of(module_path!(), &["passing"]);
    let output = test
        .env("SHAJARA_RECORD", directory.path().join("missing/out.html"))
        .output();
    assert!(!output.passed);
    assert!(
        output
            .last_panic()
            .starts_with("SHAJARA_RECORD: cannot write ")
    );
}
