//! Starts programs and the servers that they talk to.

use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use rustix::process::{Pid, Signal, kill_process};
use shajara::prelude::*;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::sync::Notify;

/// How long a test waits for anything. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A command that knows of no proxy, and whose program does not outlive its test.
pub fn command(program: &str) -> Command {
    // Tests that were started in the background may have been told to ignore Ctrl-C.
    let mut command = Command::new("env");
    if cfg!(target_os = "linux") {
        command.arg("--default-signal=INT");
    }
    command.arg(program);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    command
}

/// Starts a server program on a free port, and gives its address.
#[routine]
pub fn start_server(command: &mut Command) -> Result<(Child, SocketAddr)> {
    let (child, addresses) = start_listeners(command, 1).await?;
    Ok((child, addresses[0]))
}

/// The same, for a program that prints `count` addresses, each at the end of a line.
#[routine]
pub fn start_listeners(command: &mut Command, count: usize) -> Result<(Child, Vec<SocketAddr>)> {
    let mut child = command.args(["--listen", "127.0.0.1:0"]).spawn()?;
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut addresses = Vec::new();
    while addresses.len() < count {
        let Some(line) = timeout!(PATIENCE, lines.next_line())? else {
            return Err(format!("{:?}", child.wait_with_output().await?).into());
        };
        addresses.push(line.rsplit(' ').next().unwrap().parse()?);
    }
    Ok((child, addresses))
}

/// Sends a signal at once, and gives a future of the program's end.
pub fn stop(child: Child, signal: Signal) -> impl Future<Output = std::io::Result<Output>> {
    let pid = Pid::from_raw(child.id().unwrap().try_into().unwrap());
    kill_process(pid.unwrap(), signal).unwrap();
    child.wait_with_output()
}

/// The status as a shell shows it: 128 plus the signal, for a program that died of one.
pub fn shell_status(status: ExitStatus) -> Option<i32> {
    status.code().or(status.signal().map(|signal| 128 + signal))
}

/// Serves `router` for as long as the current scope lasts, and gives its URL.
#[routine]
pub fn serve(router: Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    daemon!(axum::serve(listener, router));
    Ok(url)
}

pub fn client() -> reqwest::Client {
    shajara_programs::http_client().no_proxy().build().unwrap()
}

/// Lets a test follow a handler in its own process, and hold it up.
#[derive(Clone, Default)]
pub struct Probe(Arc<(Mutex<Vec<&'static str>>, Notify)>);

impl Probe {
    pub fn note(&self, event: &'static str) {
        self.0.0.lock().unwrap().push(event);
    }

    /// Notes the event, and waits for `resume`.
    pub async fn pause(&self, event: &'static str) {
        let resumed = self.0.1.notified();
        self.note(event);
        resumed.await;
    }

    pub fn resume(&self) {
        self.0.1.notify_waiters();
    }

    /// Waits for the next events, which must be these and no more.
    #[routine]
    pub fn expect(&self, events: &[&str]) {
        let count = async || self.0.0.lock().unwrap().len().min(events.len());
        until(events.len(), count).await;
        assert_eq!(std::mem::take(&mut *self.0.0.lock().unwrap()), events);
    }
}

/// Waits until `look` gives `expected`.
#[routine]
pub fn until(expected: usize, look: impl AsyncFn() -> usize) {
    let deadline = now!() + PATIENCE;
    loop {
        let seen = look().await;
        if seen == expected {
            return;
        }
        assert!(now!() < deadline, "still {seen}, and not {expected}");
        sleep!(5ms);
    }
}
