//! Programs as data, and how to make random ones.
//!
//! Every wait has an end, so any program must finish. Durations are a few milliseconds, so that
//! things often happen at the same instant.

use std::sync::Arc;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::Union;

pub const CAPACITIES: [Option<usize>; 4] = [Some(0), Some(1), Some(2), None];
/// A wait that is meant to be cut short.
const LONG: u64 = 1000;

#[derive(Clone, Debug)]
pub enum Step {
    Cede,
    /// A future from outside shajara that wakes itself.
    Yield,
    Sleep(u64),
    /// So many child scopes, or ready operations, that what follows is at the edge of rule 7.
    Burn {
        scopes: bool,
        short_by: u32,
    },
    Fail,
    Panic,
    Cancel,
    /// A local, for the rest of the block. It may panic if the block is cancelled.
    Local {
        explodes: bool,
    },
    /// Cleanup, for the rest of the block.
    Defer(Vec<Step>),
    /// A `call!` whose `Err` is handled.
    Try(Vec<Step>),
    Spawn(Work),
    Daemon(Work),
    Resource(Work, u64),
    Child(Child, OnError),
    Bind(Option<u8>),
    /// `lookup!`, `here!` and `cancel_signal!`.
    Look,
    Wire(Wire),
    /// `emit!`, in whatever flow the process runs in.
    Emit,
    /// Takes the next item of a flow, but gives up after this time.
    Read(u64),
}

/// A use of a handle that the processes of one thread share. A wait is given up after its time.
#[derive(Clone, Copy, Debug)]
pub enum Wire {
    Send(usize, u64),
    Receive(usize, u64),
    TrySend(usize),
    TryReceive(usize),
    Close(usize),
    Settle,
    Await(u64),
    /// Processes are counted back from the newest.
    Kill(usize),
    Join(usize, u64),
}

/// What a process does. Its `cleanup` is a `defer!` in its own frame, as rule 13 needs.
#[derive(Clone, Debug)]
pub struct Work {
    pub cleanup: Option<Arc<[Step]>>,
    pub body: Arc<[Step]>,
}

#[derive(Clone, Debug)]
pub enum Child {
    Branch(Work),
    Timeout(u64, Work),
    Shield(Work),
    Grace(u64, Work),
    /// Under a scheduler that runs the newest first.
    Scheduled(Work),
    All(Work, Work),
    Race(Work, Work, Work),
    Each(usize, Vec<Work>),
    Any(Option<u64>, Vec<Work>),
    Guard {
        answers: bool,
        handler: Work,
        work: Work,
    },
    Resumable(Work),
    /// There is a delay between each two tries. `when`, if any, accepts the first `accepts` errors.
    Retry {
        first: Work,
        later: Vec<(u64, Work)>,
        accepts: Option<usize>,
    },
    Consume {
        flow: Work,
        reader: Work,
    },
    Parallel(Work),
    Blocking {
        fails: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum OnError {
    Handle,
    PassUp,
    /// Drops the error unread.
    Ignore,
}

/// A mix of steps. Some bugs need many steps of a kind to meet, which an even mix seldom gives.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Even,
    /// Many processes on one channel.
    Channel(usize),
    /// Cleanup within cleanup, that waits and fails.
    Unwinding,
    /// Many processes that emit.
    Emitting,
}

pub fn program() -> impl Strategy<Value = Child> {
    let work = |theme| work(&step(theme, 3));
    let crowd = |channel| {
        let process = self::work(&step(Theme::Channel(channel), 1));
        vec(process.prop_map(Step::Spawn), 3..9).prop_map(|body| {
            let (cleanup, body) = (None, body.into());
            Child::Branch(Work { cleanup, body })
        })
    };
    prop_oneof![
        4 => child_of(&work(Theme::Even)),
        2 => child_of(&work(Theme::Unwinding)),
        1 => (time(), work(Theme::Unwinding)).prop_map(|(time, work)| Child::Grace(time, work)),
        2 => consume(&work(Theme::Emitting), &self::work(&step(Theme::Emitting, 1))),
        2 => recovery(&self::work(&step(Theme::Unwinding, 1))),
        3 => Union::new((0..CAPACITIES.len()).map(crowd)),
    ]
}

fn step(theme: Theme, depth: u32) -> BoxedStrategy<Step> {
    let Some(depth) = depth.checked_sub(1) else {
        return leaf(theme).boxed();
    };
    let inner = step(theme, depth);
    let (block, work) = (vec(inner.clone(), 0..3), work(&inner));
    let on_error = prop_oneof![2 => Just(OnError::Handle), 3 => Just(OnError::PassUp), 1 => Just(OnError::Ignore)];
    prop_oneof![
        if let Theme::Channel(_) = theme { 60 } else { 16 } => leaf(theme),
        if theme == Theme::Unwinding { 10 } else { 4 } => block.clone().prop_map(Step::Defer),
        if theme == Theme::Unwinding { 4 } else { 1 } => block.prop_map(Step::Try),
        4 => work.clone().prop_map(Step::Spawn),
        2 => work.clone().prop_map(Step::Daemon),
        1 => (work.clone(), time()).prop_map(|(work, time)| Step::Resource(work, time)),
        6 => (child_of(&work), on_error).prop_map(|(child, then)| Step::Child(child, then)),
    ]
    .boxed()
}

fn time() -> impl Strategy<Value = u64> + Clone {
    (0..6_u64).prop_map(|time| if time == 5 { LONG } else { time })
}

fn leaf(theme: Theme) -> impl Strategy<Value = Step> {
    let (failures, wires, channels) = match theme {
        Theme::Even => (3, 14, 0..CAPACITIES.len()),
        Theme::Channel(channel) => (1, 150, channel..channel + 1),
        Theme::Emitting => (1, 4, 0..CAPACITIES.len()),
        Theme::Unwinding => (8, 4, 0..CAPACITIES.len()),
    };
    let burn = |(scopes, short_by)| Step::Burn { scopes, short_by };
    prop_oneof![
        5 => Just(Step::Cede),
        2 => Just(Step::Yield),
        12 => time().prop_map(Step::Sleep),
        1 => (any::<bool>(), 0..3_u32).prop_map(burn),
        failures => Just(Step::Fail),
        1 => Just(Step::Panic),
        1 => Just(Step::Cancel),
        3 => prop::bool::weighted(0.3).prop_map(|explodes| Step::Local { explodes }),
        1 => option::of(0..9_u8).prop_map(Step::Bind),
        2 => Just(Step::Look),
        if theme == Theme::Emitting { 40 } else { 2 } => Just(Step::Emit),
        wires => (0..40_u8, channels, 0..6_usize, time()).prop_map(wire),
    ]
}

fn wire((choice, channel, back, time): (u8, usize, usize, u64)) -> Step {
    Step::Wire(match choice {
        0..10 => Wire::Send(channel, time),
        10..22 => Wire::Receive(channel, time),
        22..24 => Wire::TrySend(channel),
        24..26 => Wire::TryReceive(channel),
        26 => Wire::Close(channel),
        27 => Wire::Settle,
        28..30 => Wire::Await(time),
        30..37 => Wire::Kill(back),
        _ => Wire::Join(back, time),
    })
}

fn work(step: &BoxedStrategy<Step>) -> BoxedStrategy<Work> {
    let cleanup = option::weighted(0.3, vec(step.clone(), 0..3));
    let work = |(cleanup, body): (Option<Vec<_>>, Vec<_>)| Work {
        cleanup: cleanup.map(Arc::from),
        body: body.into(),
    };
    (cleanup, vec(step.clone(), 0..5)).prop_map(work).boxed()
}

fn consume(flow: &BoxedStrategy<Work>, reader: &BoxedStrategy<Work>) -> BoxedStrategy<Child> {
    let read = prop_oneof![Just(LONG), time()].prop_map(Step::Read);
    let drain = option::weighted(0.2, vec(read.clone(), 1..3));
    let reader = (mixed(reader, read, 8), drain).prop_map(|(mut reader, drain)| {
        reader.cleanup = drain.map(Arc::from).or(reader.cleanup);
        reader
    });
    // An `emit!` under a timeout may or may not have delivered its item when that expires.
    let impatient = time().prop_map(|time| {
        let (cleanup, body) = (None, [Step::Emit].into());
        Step::Child(
            Child::Timeout(time, Work { cleanup, body }),
            OnError::Handle,
        )
    });
    let emit = prop_oneof![3 => Just(Step::Emit), 1 => impatient];
    let works = (mixed(flow, emit, 3), reader);
    let consume = |(flow, reader)| Child::Consume { flow, reader };
    works.prop_map(consume).boxed()
}

/// A `retry!` or an `any!`, with the failures that it must tell apart.
fn recovery(work: &BoxedStrategy<Work>) -> BoxedStrategy<Child> {
    let failed_cleanup = || Step::Defer(vec![Step::Fail]);
    let late = |time| {
        let (cleanup, body) = (None, [Step::Sleep(time), Step::Fail].into());
        Step::Child(Child::Shield(Work { cleanup, body }), OnError::PassUp)
    };
    let failure = prop_oneof![
        Just(failed_cleanup()),
        Just(Step::Try(vec![failed_cleanup(), Step::Fail])),
        Just(Step::Try(vec![failed_cleanup()])),
        time().prop_map(late),
    ];
    let work = mixed(work, failure, 2);
    let tries = (
        work.clone(),
        time(),
        work.clone(),
        option::weighted(0.4, 0..3_usize),
    );
    let retry = tries.prop_map(|(mut first, delay, second, accepts)| {
        first.body = first.body.iter().cloned().chain([Step::Fail]).collect();
        Child::Retry {
            first,
            later: vec![(delay, second)],
            accepts,
        }
    });
    let any = (work, time()).prop_map(|(loser, time)| {
        let (cleanup, body) = (None, [Step::Sleep(time)].into());
        Child::Any(None, vec![loser, Work { cleanup, body }])
    });
    prop_oneof![retry, any].boxed()
}

/// Work with up to `most` steps put at random places in its body.
fn mixed(
    work: &BoxedStrategy<Work>,
    step: impl Strategy<Value = Step> + 'static,
    most: usize,
) -> BoxedStrategy<Work> {
    let mix = |(mut work, steps): (Work, Vec<(Index, Step)>)| {
        let mut body = work.body.to_vec();
        for (place, step) in steps {
            body.insert(place.index(body.len() + 1), step);
        }
        work.body = body.into();
        work
    };
    let steps = vec((any::<Index>(), step), 0..=most);
    (work.clone(), steps).prop_map(mix).boxed()
}

fn child_of(work: &BoxedStrategy<Work>) -> BoxedStrategy<Child> {
    let (one, many) = (|| work.clone(), || vec(work.clone(), 1..4));
    let guard = |(answers, handler, work)| Child::Guard {
        answers,
        handler,
        work,
    };
    let retry = |(first, later, accepts)| Child::Retry {
        first,
        later,
        accepts,
    };
    // Most work succeeds, which would leave the later tries unused.
    let failing = || {
        (one(), any::<bool>()).prop_map(|(mut work, fails)| {
            let last = fails.then_some(Step::Fail);
            work.body = work.body.iter().cloned().chain(last).collect();
            work
        })
    };
    prop_oneof![
        8 => one().prop_map(Child::Branch),
        8 => (time(), one()).prop_map(|(time, work)| Child::Timeout(time, work)),
        3 => one().prop_map(Child::Shield),
        2 => (time(), one()).prop_map(|(time, work)| Child::Grace(time, work)),
        2 => one().prop_map(Child::Scheduled),
        3 => (one(), one()).prop_map(|(a, b)| Child::All(a, b)),
        3 => (one(), one(), one()).prop_map(|(a, b, c)| Child::Race(a, b, c)),
        2 => (1..4_usize, many()).prop_map(|(limit, items)| Child::Each(limit, items)),
        2 => (option::of(time()), many()).prop_map(|(time, items)| Child::Any(time, items)),
        3 => (any::<bool>(), one(), one()).prop_map(guard),
        4 => one().prop_map(Child::Resumable),
        4 => (failing(), vec((time(), failing()), 0..3), option::of(0..5_usize)).prop_map(retry),
        4 => consume(work, work),
        1 => one().prop_map(Child::Parallel),
        1 => any::<bool>().prop_map(|fails| Child::Blocking { fails }),
    ]
    .boxed()
}
