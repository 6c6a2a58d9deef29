//! Runs `retry!`, with and without a `when`.

use std::sync::Mutex;
use std::time::Instant;

use shajara::prelude::*;
use shajara_tests::ms;

use super::actor::{Actor, Value, cause_of};
use super::entries::process;
use super::program::Work;
use super::shadow::{Id, Kind, Outcome, Wait};

/// How far a `retry!` has come.
#[derive(Default)]
struct Tries {
    started: usize,
    /// How many errors `when` has been shown.
    judged: usize,
    /// The failures and the cause of the error that it has just accepted.
    accepted: Option<(Vec<Id>, Option<Id>)>,
    /// When the next try must start, if there must be one.
    due: Option<Instant>,
}

#[routine(Send)]
pub fn retry(
    actor: &Actor,
    first: &Work,
    later: &[(u64, Work)],
    accepts: Option<usize>,
) -> Result<Value, ScopeError> {
    let tries = Mutex::new(Tries::default());
    let judge = |error: &ScopeError| {
        let (mut tries, failures) = (tries.lock().unwrap(), actor.read(error));
        actor.shadow().check_shown(&failures, error.is_canceled());
        tries.judged += 1;
        let is_accepted = Some(tries.judged) <= accepts;
        tries.accepted = is_accepted.then(|| (failures, cause_of(error)));
        is_accepted
    };
    // With no `when`, taking a delay is the only sign that a try has ended.
    let delays = later.iter().map(|&(delay, _)| {
        let (mut tries, mut shadow) = (tries.lock().unwrap(), actor.shadow());
        shadow.receive(&actor.world.reported());
        if let Some((failures, cause)) = tries.accepted.take() {
            shadow.converged(actor.id, &Outcome::Failed(failures.clone()));
            shadow.dismiss(&failures, cause);
            shadow.receive(cause.as_slice());
        } else {
            shadow.require(accepts.is_none(), "rule 35: `when` was not heeded");
            let failures = shadow.converged(actor.id, &Outcome::Unlisted);
            shadow.check_retried(&failures);
            shadow.receive(&failures);
        }
        shadow.wait(actor.id, Wait::Plain);
        tries.due = Some(shadow.now() + ms(delay));
        ms(delay)
    });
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
    let result = match accepts {
        Some(_) => retry!(delays, when = |error| judge(error), next()),
        None => retry!(delays, next()),
    };

    let tries = tries.lock().unwrap();
    let has_delay = tries.started <= later.len();
    let is_cut_off = tries.due.is_some() || tries.accepted.is_some() && has_delay;
    actor
        .shadow()
        .require(!is_cut_off, "rule 35: one try too few");
    if let Err(error) = &result {
        let (failures, canceled) = (actor.read(error), error.is_canceled());
        let mut shadow = actor.shadow();
        match accepts {
            Some(_) if tries.judged < tries.started => shadow.check_not_shown(&failures, canceled),
            None if has_delay => shadow.check_not_retried(actor.id, &failures, canceled),
            _ => {}
        }
    }
    result
}
