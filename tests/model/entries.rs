//! The routine that a process runs, in each spelling.
//!
//! The three are the same but for how they are written. Each has the work's `defer!` in its own frame,
//! as rules 13 and 15 need, and passes an `Err` on where the macro can see it, as rule 35 does.

use shajara::prelude::*;
use shajara::{BoxRoutine, IntoRoutine, Provider};

use super::actor::{Actor, Value};
use super::perform::{block, cleanup};
use super::program::Work;
use super::shadow::{Id, Wait};

/// How a program is written. It must do the same in each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Call,
    Await,
    /// As `Await`, but each process is an async routine, and is awaited in place of a `branch!`.
    Async,
}

pub fn process(actor: Actor, work: Work) -> BoxRoutine<'static, Result<Value>> {
    match actor.spelling() {
        Spelling::Call => with_call(actor, work).boxed(),
        Spelling::Await => with_await(actor, work).boxed(),
        Spelling::Async => as_async(actor, work).into_routine().boxed(),
    }
}

#[routine(Send)]
fn with_call(actor: Actor, work: Work) -> Result<Value> {
    actor.shadow().start(actor.id);
    let body = block(&actor, &work.body).boxed();
    let Some(steps) = &work.cleanup else {
        call!(body).inspect_err(|error| actor.doom(error))?;
        return Ok(actor.value());
    };
    let place = actor.shadow().push(actor.id, true);
    defer!(|exit| {
        call!(cleanup(&actor, place, exit, steps).boxed()).inspect_err(|error| actor.doom(error))?
    });
    call!(body).inspect_err(|error| actor.leave_entry(place, error))?;
    actor.shadow().leave(actor.id, place, true);
    Ok(actor.value())
}

#[routine(Send)]
fn with_await(actor: Actor, work: Work) -> Result<Value> {
    actor.shadow().start(actor.id);
    let body = block(&actor, &work.body).boxed();
    let Some(steps) = &work.cleanup else {
        body.await.inspect_err(|error| actor.doom(error))?;
        return Ok(actor.value());
    };
    let place = actor.shadow().push(actor.id, true);
    defer!(|exit| {
        let cleanup = cleanup(&actor, place, exit, steps).boxed();
        cleanup.await.inspect_err(|error| actor.doom(error))?
    });
    body.await
        .inspect_err(|error| actor.leave_entry(place, error))?;
    actor.shadow().leave(actor.id, place, true);
    Ok(actor.value())
}

#[routine]
pub async fn as_async(actor: Actor, work: Work) -> Result<Value> {
    actor.shadow().start(actor.id);
    let body = block(&actor, &work.body).boxed();
    let Some(steps) = &work.cleanup else {
        body.await.inspect_err(|error| actor.doom(error))?;
        return Ok(actor.value());
    };
    let place = actor.shadow().push(actor.id, true);
    defer!(|exit| {
        let cleanup = cleanup(&actor, place, exit, steps).boxed();
        cleanup.await.inspect_err(|error| actor.doom(error))?
    });
    body.await
        .inspect_err(|error| actor.leave_entry(place, error))?;
    actor.shadow().leave(actor.id, place, true);
    Ok(actor.value())
}

/// The routine of a `resource!`.
#[routine(Send)]
pub fn provide(actor: Actor, work: Work, provider: Provider<()>) -> Result<()> {
    actor.shadow().start(actor.id);
    let body = block(&actor, &work.body).boxed();
    let place = actor.shadow().push(actor.id, true);
    let steps = work.cleanup.as_deref().unwrap_or_default();
    defer!(|exit| {
        call!(cleanup(&actor, place, exit, steps).boxed()).inspect_err(|error| actor.doom(error))?
    });
    call!(body).inspect_err(|error| actor.leave_entry(place, error))?;
    actor.shadow().provide(actor.id);
    let _wait = actor.waits(Wait::Plain);
    provider.provide(()).await
}

impl Actor {
    /// Records an `Err` that nothing is left to handle.
    fn doom(&self, error: &BoxError) {
        let failures = self.read(&**error);
        self.shadow().doom(self.id, failures);
    }

    /// The same, for one that leaves the block of the entry's `defer!` at `place`.
    fn leave_entry(&self, place: Id, error: &BoxError) {
        self.doom(error);
        let mut shadow = self.shadow();
        shadow.leave(self.id, place, false);
        shadow.fail_before_cleanup(self.id);
    }
}
