//! Runs `consume!`, and the steps that emit and read a flow's items.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara::{BoxRoutine, FlowItems};

use super::actor::{Actor, Value};
use super::entries::{Spelling, process};
use super::program::Work;
use super::shadow::{Id, Kind, Wait};
use super::wires::within;

/// The most items that one flow emits.
const ITEMS: Id = 24;

/// A flow's port in the shadow, and a routine to emit each item that is left. These are made in
/// advance, since `emit!` can only be written in the flow's own body.
pub type Outlet = (Id, Arc<Mutex<Vec<(Id, BoxRoutine<'static, ()>)>>>);

/// A flow's port in the shadow, and its items.
pub type Inlet = (Id, Mutex<FlowItems<Id>>);

#[routine(Send)]
pub fn consume(actor: &Actor, flow: &Work, reader: &Work) -> Result<Value, ScopeError> {
    let (flow, work) = (flow.clone(), reader.clone());
    let mut reader = actor.entry(Kind::Plain);
    let port = actor.shadow().add_flow(reader.id);
    let mut source = actor.other(|shadow| shadow.add_source(port));
    let flow = flow!(move || {
        let emits = (0..ITEMS).map(|item| (item, work!(move || emit!(item)).boxed()));
        source.outlet = Some((port, Arc::new(Mutex::new(emits.collect()))));
        source.shadow().start_flow(port);
        call!(process(source, flow)).map(drop)
    });
    consume!(flow, move |items| {
        reader.inlet = Some((port, Mutex::new(items)));
        match reader.spelling() {
            Spelling::Call => call!(process(reader, work)),
            Spelling::Await => process(reader, work).await,
            Spelling::Async => process(reader, work),
        }
    })
}

/// Does nothing outside a flow.
#[routine(Send)]
pub fn emit(actor: &Actor) {
    let Some((port, emits)) = &actor.outlet else {
        return;
    };
    let Some((item, emit)) = emits.lock().unwrap().pop() else {
        return;
    };
    actor.shadow().offer(*port, item);
    let wait = actor.waits(Wait::Emit(*port, item));
    call!(emit);
    wait.defuse().emitted(actor.id, *port, item);
}

/// Does nothing outside the entry of a `consume!`.
#[routine(Send)]
pub fn read(actor: &Actor, time: u64) {
    let Some((port, items)) = &actor.inlet else {
        return;
    };
    actor.shadow().ask(*port);
    let next = poll_fn(|context| items.lock().unwrap().poll_next(context));
    if let Some(next) = call!(within(actor, Wait::Read(*port), time, next)) {
        actor.shadow().read(actor.id, *port, next);
    }
}
