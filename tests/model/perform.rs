//! Runs the steps of a process with the real primitives.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_lite::future::yield_now;
use shajara::Exit;
use shajara::prelude::*;
use shajara_tests::ms;

use super::actor::Actor;
use super::entries::{Spelling, process, provide};
use super::flows::{emit, read};
use super::program::Step;
use super::scopes::open;
use super::shadow::{Id, Wait};

static KEY: ContextKey<u8> = ContextKey::new("key");

#[routine(Send)]
pub fn cleanup(actor: &Actor, place: Id, exit: Exit, steps: &[Step]) -> Result<()> {
    actor.shadow().begin_cleanup(actor.id, place, exit);
    let fuse = actor.unless_defused(|actor| actor.shadow().end_cleanup(actor.id, false));
    let result = match actor.spelling() {
        Spelling::Call => call!(block(actor, steps).boxed()),
        _ => block(actor, steps).boxed().await,
    };
    fuse.defuse().end_cleanup(actor.id, true);
    result
}

/// Each `?` stands on its own call, so that the macro can tell which error it passes on (rule 43).
#[routine(Send)]
pub fn block(actor: &Actor, steps: &[Step]) -> Result<()> {
    for (number, step) in steps.iter().enumerate() {
        let rest = || block(actor, &steps[number + 1..]).boxed();
        match step {
            Step::Defer(steps) => {
                let place = actor.shadow().push(actor.id, true);
                defer!(|exit| match actor.spelling() {
                    Spelling::Call => call!(cleanup(actor, place, exit, steps).boxed())?,
                    _ => cleanup(actor, place, exit, steps).boxed().await?,
                });
                let leave = |is_ok| actor.shadow().leave(actor.id, place, is_ok);
                match actor.spelling() {
                    Spelling::Call => call!(rest()).inspect_err(|_| leave(false))?,
                    _ => rest().await.inspect_err(|_| leave(false))?,
                }
                leave(true);
                return Ok(());
            }
            &Step::Local { explodes } => {
                let place = actor.shadow().push(actor.id, false);
                let explodes = AtomicBool::new(explodes);
                let _local = actor.unless_defused(|actor| {
                    actor.shadow().pop(actor.id, place);
                    if explodes.load(Relaxed) && !std::thread::panicking() {
                        actor.panic();
                    }
                });
                let disarm = || explodes.store(false, Relaxed);
                match actor.spelling() {
                    Spelling::Call => call!(rest()).inspect_err(|_| disarm())?,
                    _ => rest().await.inspect_err(|_| disarm())?,
                }
                disarm();
                return Ok(());
            }
            step => match actor.spelling() {
                Spelling::Call => call!(perform(actor, step))?,
                _ => perform(actor, step).await?,
            },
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
            actor.shadow().begin_try(id);
            let result = match actor.spelling() {
                Spelling::Call => call!(block(actor, steps).boxed()),
                _ => block(actor, steps).boxed().await,
            };
            let failures = result.map_or_else(|error| actor.read(&*error), |()| Vec::new());
            actor.shadow().end_try(id, &failures);
        }
        Step::Spawn(work) => {
            let other = actor.other(|shadow| shadow.spawn(id));
            let (other_id, handle) = (other.id, spawn!(process(other, work.clone())));
            actor.wires.keep(other_id, handle);
        }
        Step::Daemon(work) => {
            let other = actor.other(|shadow| shadow.daemon(id));
            let (other_id, handle) = (other.id, daemon!(process(other, work.clone())));
            actor.wires.keep(other_id, handle);
        }
        Step::Resource(work, time) => {
            let (other, work) = (actor.other(|shadow| shadow.daemon(id)), work.clone());
            let other_id = other.id;
            actor.shadow().add_resource(other_id, ms(*time));
            let resource = resource!(timeout = ms(*time), move |provider| {
                match other.spelling() {
                    Spelling::Call => call!(provide(other, work, provider)),
                    Spelling::Await => provide(other, work, provider).await,
                    Spelling::Async => provide(other, work, provider),
                }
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
