//! Runs tests of the current binary again, in a process of their own, to see what they print.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, thread};

/// A run of some tests, before it starts.
pub struct Rerun(Command);

/// What a [`Rerun`] gave.
pub struct Output {
    /// Whether the harness says that they all passed.
    pub passed: bool,
    /// Their standard output.
    pub stdout: String,
    /// Their standard error.
    pub stderr: String,
}

impl Rerun {
    /// Chooses tests by their names in `module`, which is a `module_path!()`.
    pub fn of(module: &str, tests: &[&str]) -> Self {
        let (_, module) = module.split_once("::").unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "--nocapture"]);
        command.args(tests.iter().map(|test| format!("{module}::{test}")));
        command.env("RUST_BACKTRACE", "0");
        for variable in [
            "SHAJARA_SEED",
            "SHAJARA_ORDER",
            "SHAJARA_CANCEL_AT",
            "SHAJARA_RECORD",
        ] {
            command.env_remove(variable);
        }
        Self(command)
    }

    /// Sets a variable for them.
    pub fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(variable, value);
        self
    }

    /// Runs them to their end.
    pub fn output(mut self) -> Output {
        let output = self.0.output().unwrap();
        Output {
            passed: output.status.success(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Output {
    /// The message of the last panic, which is the report of a test that failed.
    pub fn last_panic(&self) -> &str {
        let (_, panic) = self.stderr.rsplit_once(" panicked at ").unwrap();
        let (_place, message) = panic.split_once('\n').unwrap();
        message.split("\nnote: ").next().unwrap().trim_end()
    }
}

/// Reruns the calling test alone, and runs `test` there. It is for what a whole program shares: the
/// pools, the report hook and the global subscriber.
pub fn alone(test: impl FnOnce()) {
    const MARK: &str = "SHAJARA_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return test();
    }
    let path = format!("crate::{}", thread::current().name().unwrap());
    let (module, name) = path.rsplit_once("::").unwrap();
    let output = Rerun::of(module, &[name]).env(MARK, "1").output();
    let passed = output.passed && output.stdout.contains(" 1 passed");
    assert!(passed, "{}{}", output.stdout, output.stderr);
}
