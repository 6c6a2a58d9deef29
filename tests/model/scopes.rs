//! Runs the primitives that open a child scope.

use std::sync::Mutex;
use std::time::Instant;

use shajara::prelude::*;
use shajara::{Policy, Ready, Scheduler};
use shajara_tests::ms;

use super::actor::{Actor, Value, failures_in};
use super::flows::consume;
use super::perform::process;
use super::program::{Child, OnError, Work};
use super::shadow::{Kind, Outcome, Wait};
use super::wires::Wires;

#[routine(Send)]
pub fn open(actor: &Actor, child: &Child, on_error: OnError) -> Result<()> {
    let wait = actor.waits(Wait::Child);
    let result = match child {
        Child::All(..) | Child::Race(..) | Child::Each(..) | Child::Any(..) => {
            call!(several(actor, child).boxed())
        }
        _ => call!(single(actor, child).boxed()).map(|value| vec![value]),
    };
    let outcome = match &result {
        Ok(values) => Outcome::Values(values.iter().map(|value| value.of).collect()),
        Err(error) if error.is_timeout() => Outcome::TimedOut,
        Err(error) => Outcome::Failed(failures_in(error)),
    };
    let mut shadow = wait.defuse();
    shadow.receive(&actor.world.reported());
    shadow.converged(actor.id, &outcome);
    match (result, on_error, outcome) {
        (Err(error), OnError::PassUp, _) => {
            shadow.taint(actor.id);
            return Err(error.into());
        }
        (_, _, Outcome::Failed(failures)) => shadow.receive(&failures),
        _ => {}
    }
    Ok(())
}

#[routine(Send)]
fn single(actor: &Actor, child: &Child) -> Result<Value, ScopeError> {
    let entry = |kind, work: &Work| process(actor.entry(kind), work.clone());
    match child {
        Child::Branch(work) => branch!(entry(Kind::Plain, work)),
        Child::Shield(work) => shield!(entry(Kind::Shield, work)),
        Child::Timeout(time, work) => timeout!(ms(*time), entry(Kind::Timeout(ms(*time)), work)),
        Child::Grace(time, work) => {
            autonomy!(
                Policy::new().grace(ms(*time)),
                entry(Kind::Grace(ms(*time)), work)
            )
        }
        Child::Scheduled(work) => {
            let policy = Policy::new().scheduler(NewestFirst(Vec::new()));
            autonomy!(policy, entry(Kind::Plain, work))
        }
        Child::Guard {
            answers,
            handler,
            work,
        } => guard!(
            |error| call!(handle(actor, error, handler, *answers)),
            entry(Kind::Plain, work)
        ),
        // The name tells a handler who is asking.
        Child::Resumable(work) => resumable!(actor.id.to_string(), entry(Kind::Plain, work)),
        Child::Retry {
            first,
            later,
            accepts,
        } => call!(retry(actor, first, later, *accepts).boxed()),
        Child::Consume { flow, reader } => call!(consume(actor, flow, reader).boxed()),
        Child::Parallel(work) => {
            let (mut entry, work) = (actor.entry(Kind::Remote), work.clone());
            parallel!(move || {
                entry.wires = call!(Wires::new(entry.world.clone()));
                entry.outlet = None;
                call!(process(entry, work))
            })
        }
        &Child::Blocking { fails } => {
            let entry = actor.entry(Kind::Remote);
            blocking!(move || {
                entry.shadow().start(entry.id);
                if fails {
                    entry.shadow().doom(entry.id);
                    return Err(entry.error());
                }
                Ok(entry.value())
            })
        }
        _ => unreachable!("it has several arms"),
    }
}

/// How far a `retry!` has come.
#[derive(Default)]
struct Tries {
    started: usize,
    /// How many errors `when` has been shown.
    judged: usize,
    /// When the next try must start, if there must be one.
    due: Option<Instant>,
}

#[routine(Send)]
fn retry(
    actor: &Actor,
    first: &Work,
    later: &[(u64, Work)],
    accepts: usize,
) -> Result<Value, ScopeError> {
    let tries = Mutex::new(Tries::default());
    let judge = |error: &ScopeError| {
        let (mut tries, mut shadow) = (tries.lock().unwrap(), actor.shadow());
        let failures = failures_in(error);
        shadow.check_retriable(&failures, error.is_canceled());
        let delay = later.get(tries.judged).map(|&(delay, _)| ms(delay));
        tries.judged += 1;
        let accepted = tries.judged <= accepts;
        if let Some(delay) = delay.filter(|_| accepted) {
            shadow.receive(&actor.world.reported());
            shadow.converged(actor.id, &Outcome::Failed(failures.clone()));
            shadow.receive(&failures);
            shadow.wait(actor.id, Wait::Plain);
            tries.due = Some(shadow.now() + delay);
        }
        accepted
    };
    let next = || {
        let mut tries = tries.lock().unwrap();
        let mut work = first;
        if let Some(number) = tries.started.checked_sub(1) {
            work = &later[number].1;
            let (due, mut shadow) = (tries.due.take(), actor.shadow());
            shadow.require(due.is_some(), "rule 35: one try too many");
            due.inspect(|&due| shadow.wake(actor.id, due));
            shadow.wait(actor.id, Wait::Child);
        }
        tries.started += 1;
        process(actor.entry(Kind::Plain), work.clone())
    };
    let delays = Vec::from_iter(later.iter().map(|&(delay, _)| ms(delay)));
    let result = retry!(delays, when = |error| judge(error), next());
    let (tries, mut shadow) = (tries.lock().unwrap(), actor.shadow());
    shadow.require(tries.due.is_none(), "rule 35: one try too few");
    if let Err(error) = &result
        && tries.judged < tries.started
    {
        shadow.check_final(actor.id, &failures_in(error), error.is_canceled());
    }
    result
}

#[routine(Send)]
fn handle(guard: &Actor, error: &ScopeError, work: &Work, answers: bool) -> Result<Option<Value>> {
    let asker = error.to_string().split('`').nth(1).unwrap().parse()?;
    let handler = guard.other(|shadow| shadow.handle(asker));
    let value = call!(process(handler, work.clone()))?;
    if answers {
        guard.shadow().excuse(&failures_in(error));
    }
    Ok(answers.then_some(value))
}

#[routine(Send)]
fn several(actor: &Actor, child: &Child) -> Result<Vec<Value>, ScopeError> {
    let kind = match *child {
        Child::Race(..) => Kind::Race,
        Child::Any(..) => Kind::Any,
        Child::Each(limit, ref items) => Kind::Every {
            limit,
            arms: items.len(),
        },
        _ => Kind::Every {
            limit: usize::MAX,
            arms: 2,
        },
    };
    let scope = actor.shadow().open(actor.id, kind);
    let arm = |work: &Work| process(actor.other(|shadow| shadow.add_arm(scope)), work.clone());
    let lazily = |items: &[Work]| Vec::from(items).into_iter().map(move |work| arm(&work));
    match child {
        Child::All(a, b) => all!(arm(a), arm(b)).map(|(a, b)| vec![a, b]),
        Child::Race(a, b, c) => race!(arm(a), arm(b), arm(c)).map(|value| vec![value]),
        Child::Each(limit, items) => each!(lazily(items), limit = *limit, |arm| call!(arm)),
        Child::Any(None, items) => any!(lazily(items), |arm| call!(arm)).map(|value| vec![value]),
        Child::Any(Some(time), items) => {
            any!(lazily(items), stagger = ms(*time), |arm| call!(arm)).map(|value| vec![value])
        }
        _ => unreachable!("it has one arm"),
    }
}

struct NewestFirst(Vec<Ready>);

impl Scheduler for NewestFirst {
    fn push(&mut self, process: Ready) {
        self.0.push(process);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.0.pop()
    }
}
