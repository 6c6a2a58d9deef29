//! The two pools: lazy, bounded, and free of deadlock when nested.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::thread;

use shajara::prelude::*;
use shajara::run;
use shajara_tests::{Log, alone};

use crate::support::hosts::*;

const BLOCKING_LIMIT: usize = 512;

fn cores() -> usize {
    thread::available_parallelism().unwrap().get()
}

/// Blocks each thread that comes, until enough have come.
#[derive(Default)]
struct Meeting(Mutex<usize>, Condvar);

impl Meeting {
    fn attend(&self, quorum: usize) {
        let mut count = self.0.lock().unwrap();
        *count += 1;
        if *count == quorum {
            self.1.notify_all();
        }
        let waited = self
            .1
            .wait_timeout_while(count, PATIENCE, |count| *count < quorum);
        assert!(!waited.unwrap().1.timed_out(), "too few threads came");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn threads_start_only_when_there_is_work_for_them() {
    /// Linux keeps the first 15 bytes of a thread's name.
    fn threads() -> Vec<String> {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap();
        let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm"));
        let mut names: Vec<_> = tasks.map(|task| name(task.unwrap()).unwrap()).collect();
        names.retain(|name| name.starts_with("shajara-") && name != "shajara-timer\n");
        names.sort();
        names
    }
    #[routine]
    fn work() -> Result<()> {
        all!(|| cede!(), || ())?;
        assert!(threads().is_empty(), "{:?}", threads());
        blocking!(|| ())?;
        assert_eq!(threads(), ["shajara-blockin\n"]);
        parallel!(|| ())?;
        // A thread takes its name once it runs.
        assert!(threads().contains(&"shajara-paralle\n".to_owned()));
        Ok(())
    }
    alone(|| run(work()).unwrap());
}

#[test]
fn each_over_parallel_uses_every_core_and_no_more_threads() {
    #[routine]
    fn work() -> Result<HashSet<thread::ThreadId>> {
        let meeting = Meeting::default();
        let threads = each!(0..20 * cores(), |_| parallel!(|| {
            meeting.attend(cores());
            thread::current().id()
        }))?;
        Ok(threads.into_iter().collect())
    }
    alone(|| assert_eq!(run(work()).unwrap().len(), cores()));
}

#[test]
fn blocking_grows_to_its_limit_and_queues_the_rest() {
    #[routine]
    fn work() -> Result<HashSet<thread::ThreadId>> {
        let meeting = Meeting::default();
        let (threads, ()) = all!(
            || each!(0..BLOCKING_LIMIT + 50, |_| blocking!(|| {
                meeting.attend(BLOCKING_LIMIT + 1);
                thread::current().id()
            })),
            || {
                // The virtual clock would stand still, so this is on the real one.
                while *meeting.0.lock().unwrap() < BLOCKING_LIMIT {
                    sleep!(1ms);
                }
                meeting.attend(BLOCKING_LIMIT + 1);
            },
        )?;
        Ok(threads.into_iter().collect())
    }
    alone(|| assert_eq!(run(work()).unwrap().len(), BLOCKING_LIMIT));
}

/// Rule 9.
#[test]
fn queued_blocking_work_that_is_cancelled_never_starts() {
    #[routine]
    fn work(log: &Log) -> Result<()> {
        let meeting = Meeting::default();
        all!(
            || each!(0..BLOCKING_LIMIT, |_| {
                blocking!(|| meeting.attend(BLOCKING_LIMIT + 1))
            }),
            || {
                while *meeting.0.lock().unwrap() < BLOCKING_LIMIT {
                    sleep!(1ms);
                }
                let queued = timeout!(1ms, || blocking!(|| log.push("started")));
                log.push(format!("timed out: {}", queued.unwrap_err().is_timeout()));
                meeting.attend(BLOCKING_LIMIT + 1);
            },
        )?;
        Ok(())
    }
    alone(|| {
        let log = Log::default();
        run(work(&log)).unwrap();
        assert_eq!(log.take(), ["timed out: true"]);
    });
}

#[shajara::test]
fn parallel_nests_deeper_and_wider_than_its_pool() -> Result<()> {
    #[routine(Send)]
    fn leaves(depth: usize, width: usize) -> Result<usize> {
        if depth == 0 {
            sleep!(1s);
            return Ok(blocking!(|| 1)?);
        }
        let counts = each!(0..width, |_| parallel!(leaves(depth - 1, width).boxed()))?;
        Ok(counts.into_iter().sum())
    }
    assert_eq!(call!(leaves(10 * cores(), 1))?, 1);
    assert_eq!(call!(leaves(4, 3))?, 81);
    Ok(())
}

#[test]
fn a_full_blocking_pool_whose_threads_all_run_more_blocking_work_does_not_deadlock() {
    #[routine]
    fn inner() -> Result<usize> {
        Ok(parallel!(|| blocking!(|| 1))?)
    }
    #[routine]
    fn work() -> Result<usize> {
        let meeting = Meeting::default();
        // Each `run` takes a few file descriptors, so they take turns.
        let door = Mutex::new(());
        let counts = each!(0..BLOCKING_LIMIT, |_| blocking!(|| {
            meeting.attend(BLOCKING_LIMIT);
            let _inside = door.lock().unwrap();
            run(inner())
        }))?;
        Ok(counts.into_iter().sum())
    }
    alone(|| assert_eq!(run(work()).unwrap(), BLOCKING_LIMIT));
}

#[shajara::test(real_clock)]
fn closures_that_wait_on_a_handle_leave_room_for_the_one_that_they_wait_for() -> Result<()> {
    let ((sender, queue), (arrive, arrivals)) = (channel!(), channel!());
    let receive = work!(|| each!(0..600, |_| blocking!(|| {
        arrive.try_send(()).unwrap();
        queue.recv_blocking()
    })));
    all!(receive, || -> Result<()> {
        for _ in 0..600 {
            arrivals.recv().await?;
        }
        Ok(blocking!(
            || (0..600).try_for_each(|n| sender.send_blocking(n))
        )?)
    })?;
    Ok(())
}
