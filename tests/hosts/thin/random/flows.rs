//! The flows of random programs, and the ways in which they are read.

use std::pin::pin;
use std::sync::Arc;
use std::task::Context;

use fastrand::Rng;
use futures_lite::future::{pending, poll_fn, poll_once, yield_now};
use futures_lite::{Stream, StreamExt};
use shajara::prelude::*;
use shajara::{BoxFlow, FlowItems, Routine};

use super::{Kind, Step, World, perform};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Emitter {
    Plain,
    WithCleanup,
    InTimeout,
    InArms,
    Map,
    /// A flow that reads another.
    Pipeline,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reader {
    Plain,
    /// It stops after this many items.
    Stopping(usize),
    /// It takes a step of its own after the first item.
    Slow,
    /// It asks for an item, and then takes that step without waiting for it.
    Impatient,
    /// It reads each item in an arm.
    InArms,
    /// It does not poll the stream with the frame's own waker.
    Indirect,
}

pub(super) fn random_flow(random: &mut Rng) -> Kind {
    use Emitter::*;
    let emitters = [Plain, WithCleanup, InTimeout, InArms, Map, Pipeline];
    let emitter = random.choice(emitters).unwrap();
    let reader = match random.u32(..7) {
        // How far a flow with arms has got when it is stopped depends on the order of their turns.
        0 if ![InArms, Map].contains(&emitter) => Reader::Stopping(random.usize(..3)),
        1 => Reader::Slow,
        2 => Reader::Impatient,
        3 => Reader::InArms,
        4 => Reader::Indirect,
        _ => Reader::Plain,
    };
    Kind::Flow(emitter, reader)
}

/// The values of all but the first of the steps inside `step`.
pub(super) fn values<'a>(
    world: &'a Arc<World>,
    step: &'a Step,
    emitter: Emitter,
) -> BoxFlow<'a, usize> {
    let steps = step.inner[1..].iter().cloned();
    let steps = steps.map(|step| perform(world.clone(), step));
    match emitter {
        Emitter::Plain => flow!(|| -> Result<()> {
            for step in steps {
                emit!(step.await?);
            }
            Ok(())
        })
        .boxed(),
        Emitter::WithCleanup => flow!(|| -> Result<()> {
            defer!(|exit| {
                yield_now().await;
                world.note(step.id, exit);
            });
            for step in steps {
                emit!(step.await?);
            }
            Ok(())
        })
        .boxed(),
        Emitter::InTimeout => flow!(|| -> Result<()> {
            for step in steps {
                timeout!(60min, || -> Result<()> {
                    emit!(step.await?);
                    Ok(())
                })?;
            }
            Ok(())
        })
        .boxed(),
        Emitter::InArms => flow!(|| -> Result<()> {
            each!(steps, |step| -> Result<()> {
                emit!(step.await?);
                Ok(())
            })?;
            Ok(())
        })
        .boxed(),
        Emitter::Map => map!(steps, limit = 2, |step| step).boxed(),
        Emitter::Pipeline => flow!(|| -> Result<()> {
            consume!(values(world, step, Emitter::Plain), |mut values| {
                while let Some(value) = values.next().await {
                    emit!(value + 1);
                }
            })?;
            Ok(())
        })
        .boxed(),
    }
}

#[routine]
pub(super) fn read(
    mut values: FlowItems<usize>,
    reader: Reader,
    own_step: impl Routine<Output = Result<usize>>,
) -> Result<usize> {
    let first = match reader {
        Reader::Plain => None,
        Reader::Stopping(count) => return Ok(sum(values.take(count)).await),
        Reader::Slow => Some(values.next().await.unwrap() + own_step.await?),
        Reader::Impatient => {
            let first = poll_once(values.next()).await.flatten();
            Some(first.unwrap_or(0) + own_step.await?)
        }
        Reader::InArms => race!(values.next(), pending())?,
        Reader::Indirect => return Ok(with_cloned_waker(sum(values)).await),
    };
    Ok(first.unwrap_or(0) + sum(values).await)
}

async fn sum(values: impl Stream<Item = usize>) -> usize {
    values.fold(0, |sum, value| sum + value).await
}

async fn with_cloned_waker<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    poll_fn(|context| {
        future
            .as_mut()
            .poll(&mut Context::from_waker(&context.waker().clone()))
    })
    .await
}
