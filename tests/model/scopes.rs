//! Runs the primitives that open a child scope.

use shajara::prelude::*;
use shajara::{Policy, Ready, Scheduler};
use shajara_tests::ms;

use super::actor::{Actor, Value, cause_of};
use super::entries::{Spelling, as_async, process};
use super::flows::consume;
use super::program::{Child, OnError, Work};
use super::retry::retry;
use super::shadow::{Kind, Outcome, Wait};
use super::wires::Wires;

#[routine(Send)]
pub fn open(actor: &Actor, child: &Child, on_error: OnError) -> Result<()> {
    if let (Child::Branch(work), Spelling::Async) = (child, actor.spelling()) {
        return await_async(actor, work, on_error).await;
    }
    let wait = actor.waits(Wait::Child);
    let result = match child {
        Child::All(..) | Child::Race(..) | Child::Each(..) | Child::Any(..) => {
            call!(several(actor, child).boxed())
        }
        _ => call!(single(actor, child).boxed()).map(|value| vec![value]),
    };
    let outcome = match (&result, on_error) {
        (Ok(values), _) => Outcome::Values(values.iter().map(|value| value.of).collect()),
        (Err(error), _) if error.is_timeout() => Outcome::TimedOut,
        (Err(_), OnError::Ignore) => Outcome::Unlisted,
        (Err(error), _) => Outcome::Failed(actor.read(error)),
    };
    let mut shadow = wait.defuse();
    shadow.receive(&actor.world.reported());
    let failures = shadow.converged(actor.id, &outcome);
    match (result, on_error) {
        (Ok(_), _) => {}
        (Err(error), OnError::PassUp) => {
            shadow.pass_up(actor.id, &failures);
            return Err(error.into());
        }
        (Err(_), OnError::Handle) => shadow.receive(&failures),
        (Err(_), OnError::Ignore) => shadow.drop_unread(&failures),
    }
    Ok(())
}

/// Awaits an async routine in place of a `branch!`. Its own `Err` does not list the failures behind it,
/// which follow it if it is passed up, and otherwise go to the hook.
#[routine(Send)]
fn await_async(actor: &Actor, work: &Work, on_error: OnError) -> Result<()> {
    let wait = actor.waits(Wait::Child);
    let entry = actor.entry(Kind::Awaited);
    let entry_id = entry.id;
    let result = as_async(entry, work.clone()).await;
    let (outcome, listed) = match &result {
        Ok(value) => (Outcome::Values(vec![value.of]), Vec::new()),
        Err(error) => (Outcome::Unlisted, actor.read(&**error)),
    };
    let mut shadow = wait.defuse();
    shadow.receive(&actor.world.reported());
    let failures = shadow.converged(actor.id, &outcome);
    shadow.check_own_error(entry_id, &listed);
    match (result, on_error) {
        (Err(error), OnError::PassUp) => {
            shadow.hold_behind(actor.id, &failures);
            shadow.pass_up(actor.id, &listed);
            return Err(error);
        }
        _ => {
            shadow.begin_try(actor.id);
            shadow.hold_behind(actor.id, &failures);
            shadow.end_try(actor.id, &listed);
        }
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
                match entry.spelling() {
                    Spelling::Call => call!(process(entry, work)),
                    Spelling::Await => process(entry, work).await,
                    Spelling::Async => as_async(entry, work),
                }
            })
        }
        &Child::Blocking { fails } => {
            let entry = actor.entry(Kind::Remote);
            blocking!(move || {
                entry.shadow().start(entry.id);
                if fails {
                    let error = entry.error();
                    let failures = entry.read(&error);
                    entry.shadow().doom(entry.id, failures);
                    return Err(error);
                }
                Ok(entry.value())
            })
        }
        _ => unreachable!("it has several arms"),
    }
}

#[routine(Send)]
fn handle(guard: &Actor, error: &ScopeError, work: &Work, answers: bool) -> Result<Option<Value>> {
    let failures = guard.read(error);
    let asker = error.to_string().split('`').nth(1).unwrap().parse()?;
    let handler = guard.other(|shadow| shadow.handle(asker));
    let value = call!(process(handler, work.clone()))?;
    if answers {
        guard.shadow().dismiss(&failures, cause_of(error));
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
    let (scope, spelling) = (actor.shadow().open(actor.id, kind), actor.spelling());
    let arm = |work: &Work| process(actor.other(|shadow| shadow.add_arm(scope)), work.clone());
    let lazily = |items: &[Work]| Vec::from(items).into_iter().map(move |work| arm(&work));
    match child {
        Child::All(a, b) => all!(arm(a), arm(b)).map(|(a, b)| vec![a, b]),
        Child::Race(a, b, c) => race!(arm(a), arm(b), arm(c)).map(|value| vec![value]),
        Child::Each(limit, items) => each!(lazily(items), limit = *limit, |arm| match spelling {
            Spelling::Call => call!(arm),
            Spelling::Await => arm.await,
            Spelling::Async => arm,
        }),
        Child::Any(None, items) => any!(lazily(items), |arm| match spelling {
            Spelling::Call => call!(arm),
            Spelling::Await => arm.await,
            Spelling::Async => arm,
        })
        .map(|value| vec![value]),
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
