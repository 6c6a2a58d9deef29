//! Runs the steps of a process with the real primitives.

use futures_lite::future::yield_now;
use shajara::prelude::*;
use shajara::{BoxRoutine, Exit, Provider};
use shajara_tests::ms;

use super::actor::{Actor, Value, failures_in};
use super::flows::{emit, read};
use super::program::{Step, Work};
use super::scopes::open;
use super::shadow::{Id, Wait};

static KEY: ContextKey<u8> = ContextKey::new("key");

#[routine(Send)]
pub fn process(actor: Actor, work: Work) -> Result<Value> {
    actor.shadow().start(actor.id);
    let Some(steps) = &work.cleanup else {
        actor.heed(call!(block(&actor, &work.body).boxed()))?;
        return Ok(actor.value());
    };
    let place = actor.shadow().push(actor.id, true);
    defer!(|exit| actor.heed(call!(cleanup(&actor, place, exit, steps).boxed()))?);
    actor.heed(actor.leave(place, call!(block(&actor, &work.body).boxed())))?;
    Ok(actor.value())
}

/// Like `process`, but its `defer!` comes before any wait, and so is an opening one (rule 9).
#[routine(Send)]
fn guarded(actor: Actor, work: Work) -> Result<Value> {
    actor.shadow().start_opening(actor.id);
    let place = actor.shadow().push(actor.id, true);
    let steps = work.cleanup.unwrap_or_default();
    defer!(|exit| actor.heed(call!(cleanup(&actor, place, exit, &steps).boxed()))?);
    actor.shadow().start(actor.id);
    actor.heed(actor.leave(place, call!(block(&actor, &work.body).boxed())))?;
    Ok(actor.value())
}

/// The routine of a spawned process or a daemon.
fn spawned(actor: Actor, work: &Work) -> BoxRoutine<'static, Result<Value>> {
    if work.cleanup.is_none() {
        return process(actor, work.clone()).boxed();
    }
    actor.shadow().expect_opening(actor.id);
    guarded(actor, work.clone()).boxed()
}

#[routine(Send)]
fn provide(actor: Actor, work: Work, provider: Provider<()>) -> Result<()> {
    actor.shadow().start_opening(actor.id);
    let place = actor.shadow().push(actor.id, true);
    let steps = work.cleanup.unwrap_or_default();
    defer!(|exit| actor.heed(call!(cleanup(&actor, place, exit, &steps).boxed()))?);
    actor.shadow().start(actor.id);
    if let Err(error) = call!(block(&actor, &work.body).boxed()) {
        return actor.heed(actor.leave(place, Err(error)));
    }
    actor.shadow().provide(actor.id);
    let _wait = actor.waits(Wait::Plain);
    provider.provide(()).await
}

impl Actor {
    /// Records the result of the block that the `defer!` at `place` guards.
    fn leave(&self, place: Id, result: Result<()>) -> Result<()> {
        self.shadow().leave(place, result.is_ok());
        result
    }

    /// Records an `Err` that nothing is left to handle.
    fn heed(&self, result: Result<()>) -> Result<()> {
        result.inspect_err(|_| self.shadow().doom(self.id))
    }
}

#[routine(Send)]
fn cleanup(actor: &Actor, place: Id, exit: Exit, steps: &[Step]) -> Result<()> {
    actor.shadow().begin_cleanup(actor.id, place, exit);
    let fuse = actor.unless_defused(|actor| actor.shadow().end_cleanup(actor.id, false));
    let result = call!(block(actor, steps).boxed());
    fuse.defuse().end_cleanup(actor.id, true);
    result
}

#[routine(Send)]
pub fn block(actor: &Actor, steps: &[Step]) -> Result<()> {
    for (number, step) in steps.iter().enumerate() {
        let rest = || block(actor, &steps[number + 1..]).boxed();
        match step {
            Step::Defer(steps) => {
                let place = actor.shadow().push(actor.id, true);
                defer!(|exit| call!(cleanup(actor, place, exit, steps).boxed())?);
                return actor.leave(place, call!(rest()));
            }
            &Step::Local { explodes } => {
                let place = actor.shadow().push(actor.id, false);
                let local = actor.unless_defused(|actor| {
                    actor.shadow().pop(actor.id, place);
                    if explodes && !std::thread::panicking() {
                        actor.panic();
                    }
                });
                let result = call!(rest());
                local.defuse().pop(actor.id, place);
                return result;
            }
            step => call!(perform(actor, step))?,
        }
    }
    Ok(())
}

#[routine(Send)]
fn perform(actor: &Actor, step: &Step) -> Result<()> {
    let id = actor.id;
    match step {
        Step::Cede | Step::Yield | Step::Sleep(_) => {
            let (start, wait, mut time) = (now!(), actor.waits(Wait::Plain), 0);
            match *step {
                Step::Cede => cede!(),
                Step::Sleep(length) => {
                    time = length;
                    sleep!(ms(length));
                }
                _ => yield_now().await,
            }
            wait.defuse().wake(id, start + ms(time));
        }
        &Step::Burn { scopes, short_by } => {
            let wait = actor.waits(Wait::Plain);
            for _ in short_by..if scopes { 64 } else { 128 } {
                if scopes {
                    branch!(|| ())?;
                } else {
                    timer!(0ms).await;
                }
            }
            wait.defuse().go_on(id);
        }
        Step::Fail => Err(actor.error())?,
        Step::Panic => actor.panic(),
        Step::Cancel => {
            actor.shadow().cancel(id);
            let _wait = actor.waits(Wait::Plain);
            cancel!()
        }
        Step::Try(steps) => {
            if let Err(error) = call!(block(actor, steps).boxed()) {
                actor.shadow().receive(&failures_in(&*error));
            }
        }
        Step::Spawn(work) => {
            let other = actor.other(|shadow| shadow.spawn(id));
            let (other_id, handle) = (other.id, spawn!(spawned(other, work)));
            actor.wires.keep(other_id, handle);
        }
        Step::Daemon(work) => {
            let other = actor.other(|shadow| shadow.daemon(id));
            let (other_id, handle) = (other.id, daemon!(spawned(other, work)));
            actor.wires.keep(other_id, handle);
        }
        Step::Resource(work, time) => {
            let (other, work) = (actor.other(|shadow| shadow.daemon(id)), work.clone());
            let other_id = other.id;
            actor.shadow().add_resource(other_id, ms(*time));
            let resource = resource!(timeout = ms(*time), move |provider| {
                call!(provide(other, work, provider))
            });
            let wait = actor.waits(Wait::Plain);
            let timed_out = resource.await.is_err_and(|error| error.is_timeout());
            let mut shadow = wait.defuse();
            shadow.go_on(id);
            shadow.opened(other_id, timed_out);
        }
        Step::Child(child, on_error) => call!(open(actor, child, *on_error).boxed())?,
        Step::Bind(value) => {
            match *value {
                Some(value) => bind!(KEY, value),
                None => unbind!(KEY),
            }
            actor.shadow().bind(id, *value);
        }
        Step::Look => {
            let mut shadow = actor.shadow();
            shadow.look(id, lookup!(KEY), here!().scope_id(), cancel_signal!());
        }
        Step::Emit => call!(emit(actor)),
        Step::Read(time) => call!(read(actor, *time)),
        Step::Wire(wire) => call!(actor.wires.perform(actor, *wire)),
        Step::Defer(_) | Step::Local { .. } => unreachable!("these take the rest of their block"),
    }
    Ok(())
}

/// Sleeps, but for a time of zero does not even suspend.
#[routine]
pub fn pause(time: u64) {
    if time > 0 {
        sleep!(ms(time));
    }
}
