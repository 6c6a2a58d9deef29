//! Random pipelines whose sources hold resources, stopped at any moment (rules 5, 9, 30, 33 and 42).
//!
//! A source holds a *connection* while it works on an item, and takes a *lease* for each item, which
//! only that item's cleanup releases. A flow also has a daemon, which the items may use.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_lite::{Stream, stream};
use proptest::collection::vec;
use proptest::prelude::*;
use shajara::prelude::*;
use shajara::{BoxFlow, Exit, Instant, Timer};
use shajara_tests::ms;

use super::perform::pause;

#[derive(Clone, Debug)]
struct Program {
    source: Source,
    /// The limit of a `map!` between the source and the reader, and whether it is `parallel`.
    stage: Option<(usize, bool)>,
    reader: Reader,
    limit: usize,
    parallel: bool,
    jobs: Vec<Job>,
    timeout: u64,
    /// How long a flow takes to clean up.
    closing: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Stream,
    Flow,
    /// A flow in which each job has an emitter of its own.
    Emitters,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reader {
    Each,
    Serve,
    Any,
}

/// How long each step of a job takes. A flow claims the job in a shield.
#[derive(Clone, Copy, Debug)]
struct Job {
    find: u64,
    claim: u64,
    stage: u64,
    /// The `map!` fails on it.
    is_refused: bool,
    work: u64,
    cleanup: u64,
    fails: bool,
}

struct Run<'a> {
    program: &'a Program,
    /// Tells the time where `now!` cannot be used.
    clock: Timer,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    leased: Vec<usize>,
    /// How many of the reader's items are between their start and the end of their cleanup.
    live: usize,
    failed: usize,
    /// When the reader's first item failed it, or won.
    stopped: Option<Instant>,
    /// The last time that the source held a connection.
    connected: Option<Instant>,
    /// Whether the flow has ended by itself or by a failure of the `map!`, and whether its daemon has been released.
    has_ended: bool,
    is_released: bool,
    broken: Vec<&'static str>,
}

#[test]
fn random_sources_end_with_their_readers_and_lose_no_lease() {
    let time = || 0..4_u64;
    let job = (
        [(); 5].map(|()| time()),
        prop::bool::weighted(0.15),
        prop::bool::weighted(0.1),
    );
    let job = job.prop_map(
        |([find, claim, stage, work, cleanup], fails, is_refused)| Job {
            find,
            claim,
            stage,
            is_refused,
            work,
            cleanup,
            fails,
        },
    );
    let source = prop::sample::select(&[Source::Stream, Source::Flow, Source::Emitters][..]);
    let reader = prop::sample::select(&[Reader::Each, Reader::Serve, Reader::Any][..]);
    let (limit, parallel) = (|| 1..4_usize, || prop::bool::weighted(0.1));
    let stage = prop::option::weighted(0.4, (limit(), parallel()));
    let shape = (source, stage, reader, limit(), parallel());
    let programs = (shape, vec(job, 0..6), 1..20_u64, time()).prop_map(
        |((source, stage, reader, limit, parallel), jobs, timeout, closing)| Program {
            source,
            // Behind a stopped `map!`, a parked flow's other emitters deliver nothing (rule 33).
            stage: stage.filter(|_| source != Source::Emitters),
            reader,
            limit,
            parallel,
            jobs,
            timeout,
            closing,
        },
    );
    super::for_all(1000, programs, |program, seed| {
        let broken = super::runtime(seed).run(check(program))?;
        prop_assert!(broken.is_empty(), "under seed {seed:?}: {broken:#?}");
        Ok(())
    });
}

#[routine]
fn check(program: &Program) -> Result<Vec<&'static str>> {
    let (clock, log, deadline) = (timer!(0ms), Arc::default(), now!() + ms(program.timeout));
    let run = &Run {
        program,
        clock,
        log,
    };
    let outcome = timeout!(deadline, || match (program.source, program.stage) {
        (Source::Stream, None) => call!(read_stream(run)),
        _ => call!(read_flow(run)),
    });

    let mut log = run.log();
    let heard = outcome.as_ref().map_or_else(own_failures, |()| 0);
    let stopped = log.stopped.map_or(deadline, |it| it.min(deadline));
    let checks = [
        (log.leased.is_empty(), "rule 9: a lease was never released"),
        (log.live == 0, "rule 8: an item outlived its reader"),
        (
            heard == log.failed || program.reader == Reader::Any,
            "rule 17: a failure was lost or invented",
        ),
        (
            !outcome.is_err_and(|error| error.is_panic()),
            "something panicked",
        ),
        // While one emitter is parked, so is the flow, and the others go on.
        (
            log.connected <= Some(stopped) || program.source == Source::Emitters,
            "rule 30: a source went on working after its reader had stopped",
        ),
    ];
    let broken = checks.into_iter().filter(|(holds, _)| !holds);
    log.broken.extend(broken.map(|(_, otherwise)| otherwise));
    Ok(log.broken.clone())
}

fn own_failures(error: &ScopeError) -> usize {
    let failures = error.failures().iter();
    failures
        .filter(|failure| failure.error().to_string() == "the job failed")
        .count()
}

impl Run<'_> {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    fn now(&self) -> Instant {
        let _one_at_a_time = self.log();
        self.clock.reset(ms(0));
        self.clock.deadline().unwrap()
    }

    fn require(&self, holds: impl FnOnce(&Log) -> bool, otherwise: &'static str) {
        let mut log = self.log();
        if !holds(&log) {
            log.broken.push(otherwise);
        }
    }

    fn release(&self, job: usize) {
        self.require(|log| log.leased.contains(&job), "an item started twice");
        self.log().leased.retain(|&other| other != job);
    }
}

/// What a source holds while it looks for its next job.
struct Connection<'a>(&'a Run<'a>);

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let now = self.0.now();
        self.0.log().connected = Some(now);
    }
}

/// `timer` is made in advance, since a stream can use no primitive.
fn job_stream<'a>(
    run: &'a Run<'a>,
    timer: Timer,
) -> Pin<Box<dyn Stream<Item = usize> + Send + 'a>> {
    Box::pin(stream::unfold(
        (0, timer),
        move |(job, mut timer)| async move {
            let time = run.program.jobs.get(job)?.find;
            let _connection = Connection(run);
            timer.reset(ms(time));
            (&mut timer).await;
            run.log().leased.push(job);
            Some((job, (job + 1, timer)))
        },
    ))
}

fn job_flow<'a>(run: &'a Run<'a>) -> BoxFlow<'a, usize> {
    let flow = flow!(move || -> Result<()> {
        daemon!(flow_daemon(run.log.clone()));
        defer!(call!(pause(run.program.closing)));
        let (jobs, is_serial) = (
            0..run.program.jobs.len(),
            run.program.source == Source::Flow,
        );
        if is_serial {
            for job in jobs {
                call!(claim(run, job))?;
                emit!(job);
            }
        } else {
            each!(jobs, |job| -> Result<()> {
                call!(claim(run, job))?;
                emit!(job);
                Ok(())
            })?;
        }
        run.log().has_ended = true;
        Ok(())
    });
    flow.boxed()
}

#[routine]
fn flow_daemon(log: Arc<Mutex<Log>>) {
    defer!({
        let mut log = log.lock().unwrap();
        log.is_released = true;
        if log.live > 0 && !log.has_ended {
            log.broken
                .push("rule 30: a daemon was released before the items");
        }
    });
    sleep!(60min);
}

#[routine]
fn claim<'a>(run: &'a Run<'a>, job: usize) -> Result<()> {
    let Job { find, claim, .. } = run.program.jobs[job];
    {
        let _connection = Connection(run);
        call!(pause(find));
    }
    Ok(shield!(|| {
        run.log().leased.push(job);
        call!(pause(claim));
    })?)
}

/// An item of the `map!`. It passes its lease on with its value, so it must be told `Done` exactly when
/// that value reaches the reader, even if another item fails meanwhile (rule 34).
#[routine(Send)]
fn stage<'a>(run: &'a Run<'a>, job: usize) -> Result<usize> {
    defer!(|exit| if exit != Exit::Done {
        run.release(job);
    });
    let Job {
        stage, is_refused, ..
    } = run.program.jobs[job];
    call!(pause(stage));
    if is_refused {
        // An item that starts cancelled stops here. Its `Err` would go to the hook.
        cede!();
        let mut log = run.log();
        (log.failed, log.has_ended) = (log.failed + 1, true);
        return Err("the job failed".into());
    }
    Ok(job)
}

#[routine(Send)]
fn item<'a>(run: &'a Run<'a>, job: usize) -> Result<()> {
    let (program, Job { work, fails, .. }) = (run.program, run.program.jobs[job]);
    run.log().live += 1;
    let has_room = |log: &Log| log.live <= program.limit || program.reader == Reader::Any;
    run.require(has_room, "a reader went over its limit");
    let is_served = |log: &Log| !log.is_released || log.has_ended;
    run.require(
        is_served,
        "rule 30: an item started after the daemon's release",
    );
    defer!(|exit| {
        // An item that ends by itself ends at once, so its reader stops at the time noted below.
        if exit == Exit::Canceled {
            call!(pause(program.jobs[job].cleanup));
        }
        run.release(job);
        run.log().live -= 1;
    });
    sleep!(ms(work));
    let (now, mut log) = (now!(), run.log());
    match (program.reader, fails) {
        (Reader::Each, true) | (Reader::Any, false) => _ = log.stopped.get_or_insert(now),
        // A failure would go to the hook, and change nothing for the source.
        (Reader::Serve, _) => return Ok(()),
        _ => {}
    }
    log.failed += usize::from(fails);
    if fails {
        Err("the job failed".into())
    } else {
        Ok(())
    }
}

#[routine]
fn read_stream<'a>(run: &'a Run<'a>) -> Result<(), ScopeError> {
    let (jobs, limit) = (job_stream(run, timer!(0ms)), run.program.limit);
    match (run.program.reader, run.program.parallel) {
        (Reader::Each, false) => each!(jobs, limit = limit, |n| call!(item(run, n))).map(drop),
        (Reader::Each, true) => {
            each!(jobs, limit = limit, parallel, |n| call!(item(run, n))).map(drop)
        }
        (Reader::Serve, false) => serve!(jobs, limit = limit, |n| call!(item(run, n))),
        (Reader::Serve, true) => serve!(jobs, limit = limit, parallel, |n| call!(item(run, n))),
        (Reader::Any, _) => any!(jobs, stagger = ms(limit as u64), |n| call!(item(run, n))),
    }
}

/// As `read_stream`. No public trait covers both streams and flows.
#[routine]
fn read_flow<'a>(run: &'a Run<'a>) -> Result<(), ScopeError> {
    let (jobs, limit) = (staged_flow(run, timer!(0ms)), run.program.limit);
    match (run.program.reader, run.program.parallel) {
        (Reader::Each, false) => each!(jobs, limit = limit, |n| call!(item(run, n))).map(drop),
        (Reader::Each, true) => {
            each!(jobs, limit = limit, parallel, |n| call!(item(run, n))).map(drop)
        }
        (Reader::Serve, false) => serve!(jobs, limit = limit, |n| call!(item(run, n))),
        (Reader::Serve, true) => serve!(jobs, limit = limit, parallel, |n| call!(item(run, n))),
        (Reader::Any, _) => any!(jobs, stagger = ms(limit as u64), |n| call!(item(run, n))),
    }
}

fn staged_flow<'a>(run: &'a Run<'a>, timer: Timer) -> BoxFlow<'a, usize> {
    let Some((limit, parallel)) = run.program.stage else {
        return job_flow(run);
    };
    let stream = || job_stream(run, timer);
    match (run.program.source, parallel) {
        (Source::Stream, false) => {
            map!(stream(), limit = limit, move |n| call!(stage(run, n))).boxed()
        }
        (Source::Stream, true) => map!(stream(), limit = limit, parallel, move |n| call!(stage(
            run, n
        )))
        .boxed(),
        (_, false) => map!(job_flow(run), limit = limit, move |n| call!(stage(run, n))).boxed(),
        (_, true) => map!(job_flow(run), limit = limit, parallel, move |n| call!(
            stage(run, n)
        ))
        .boxed(),
    }
}
