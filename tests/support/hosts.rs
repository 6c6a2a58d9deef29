//! What the tests of launches and threads share: executors to run on, and ways to meet.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use futures_lite::future;
use shajara::{Launch, ScopeError};
use shajara_tests::{Fault, messages};
use tokio::runtime::{Builder, Runtime};

/// How long a test waits for another thread. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn multi_thread(workers: usize) -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(workers).enable_all();
    builder.build().unwrap()
}

/// Runs `test` as a task of each of tokio's runtimes, and of smol, each with one thread for tasks.
pub fn on_every_host<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    on_tokio(&test);
    let executor = smol::Executor::new();
    smol::block_on(executor.run(executor.spawn(test())));
}

pub fn on_tokio<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    for runtime in [current_thread(), multi_thread(1)] {
        runtime.block_on(runtime.spawn(test())).unwrap();
    }
}

/// Polls a launch once, which takes its entry to its first suspension.
pub async fn started<T>(mut launch: Launch<T>) -> Launch<T> {
    assert!(future::poll_once(&mut launch).await.is_none());
    launch
}

/// Sets the report hook, so it is for tests that run `alone`. Gives the messages of each report.
pub fn reports() -> mpsc::Receiver<Vec<String>> {
    let (reporter, reports) = mpsc::channel();
    shajara::set_report_hook(move |error| reporter.send(messages(error)).unwrap());
    reports
}

/// The message of the first [`Fault`] among the failures.
pub fn fault_of(error: &ScopeError) -> Option<&'static str> {
    error.find::<Fault>().map(|fault| fault.0)
}

pub fn thread_name() -> String {
    std::thread::current().name().unwrap_or("").to_owned()
}

/// A command whose program ignores no signal, even if the tests were started in the background.
pub fn command(program: &str) -> Command {
    if cfg!(target_os = "linux") {
        let mut command = Command::new("env");
        command.args(["--default-signal=HUP,INT,TERM", program]);
        command
    } else {
        Command::new(program)
    }
}

/// Hides that `future` is an async routine, as plain async code does, so that it is launched.
pub fn launched<F: Future>(future: F) -> impl Future<Output = F::Output> {
    future
}
