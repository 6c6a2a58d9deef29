//! Runs the primitives that open a child scope.

use shajara::prelude::*;
use shajara::{Policy, Ready, Scheduler};
use shajara_tests::ms;

use super::actor::{Actor, Value, failures_in};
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
        Child::Parallel(work) => {
            let (mut entry, work) = (actor.entry(Kind::Remote), work.clone());
            parallel!(move || {
                entry.wires = call!(Wires::new(entry.world.clone()));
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
