//! Starts the programs of `src/bin`, signals them, and sees how they end.
#![cfg(unix)]

use std::io::{BufRead, BufReader, read_to_string};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::hosts::PATIENCE;

/// Long enough after a signal for the next one to be a second request.
pub const LATER: Duration = Duration::from_millis(800);

/// A program in a process group of its own. Its standard input stays open and empty, and its
/// standard error is not read until it has ended.
pub struct Program {
    pub child: Child,
    lines: Receiver<String>,
}

/// What a program printed after the lines that were expected, and how it ended.
pub struct End {
    pub lines: Vec<String>,
    pub errors: String,
    pub status: ExitStatus,
}

impl Program {
    pub fn of(command: &mut Command) -> Self {
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let command = command.stdin(Stdio::piped()).process_group(0);
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        thread::spawn(move || (output.lines()).try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines }
    }

    #[track_caller]
    pub fn expect(self, line: &str) -> Self {
        assert_eq!(self.lines.recv_timeout(PATIENCE).unwrap(), line);
        self
    }

    pub fn pause(self, time: Duration) -> Self {
        thread::sleep(time);
        self
    }

    pub fn signal(self, signal: Signal) -> Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Sends `signal` once the program has printed `line`.
    #[track_caller]
    pub fn after(self, line: &str, signal: Signal) -> Self {
        self.expect(line).signal(signal)
    }

    #[track_caller]
    pub fn end(mut self) -> End {
        let (mut lines, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.lines.recv_timeout(left) {
                Ok(line) => lines.push(line),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("it did not end, after {lines:?}"),
            }
        }
        End {
            lines,
            errors: read_to_string(self.child.stderr.take().unwrap()).unwrap(),
            status: self.child.wait().unwrap(),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
