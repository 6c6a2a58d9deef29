//! What cannot work in a browser. Each name is kept, with a bound that no call can meet, so that using
//! it is a compile error which says why and what to write instead.
//!
//! The bounds are higher-ranked because rustc would refuse a plain false bound where it is written.

#![allow(missing_docs, reason = "nothing here can be called")]

use std::future::Pending;
use std::pin::Pin;
use std::process::ExitCode;

use crate::error::ScopeError;
use crate::host::launches::root::{RootOutput, Value};
use crate::host::runs::runtime::Runtime;
use crate::host::testing::options::TestOptions;
use crate::kernel::{ArmMode, Cx, IntoRoutine, Job, Kind};
#[cfg(feature = "record")]
use crate::observe::record::Recording;
use crate::ops::{ArmSet, CancelSignal, Receiver, RecvError, SendError, Sender, SourceKind};

pub struct Browser;

#[diagnostic::on_unimplemented(
    message = "`run` and `record` cannot work in a browser, whose thread must not block",
    label = "not available on `wasm32-unknown-unknown`",
    note = "await `shajara::launch_local(routine)`, or `run_async` or `record_async` of a `Runtime`"
)]
pub trait CanRun {}

#[diagnostic::on_unimplemented(
    message = "`#[shajara::main]` cannot work in a browser, whose thread must not block",
    label = "not available on `wasm32-unknown-unknown`",
    note = "give a future that awaits `shajara::launch_local(routine)` to `wasm_bindgen_futures::spawn_local`"
)]
pub trait HasMain {}

#[diagnostic::on_unimplemented(
    message = "`#[shajara::test]` cannot work in a browser, whose thread must not block",
    label = "not available on `wasm32-unknown-unknown`",
    note = "in a `#[wasm_bindgen_test] async fn`, await `Runtime::new().virtual_clock().run_async(routine)`"
)]
pub trait HasTests {}

#[diagnostic::on_unimplemented(
    message = "`parallel!` and the option `parallel` cannot work in a browser, which has one thread",
    label = "not available on `wasm32-unknown-unknown`",
    note = "use `branch!`, or leave the option out, and `cede!()` now and then in a long computation"
)]
pub trait HasCores {}

#[diagnostic::on_unimplemented(
    message = "`blocking!` cannot work in a browser, which has one thread",
    label = "not available on `wasm32-unknown-unknown`",
    note = "call the code directly if it is short, or else move it to a web worker"
)]
pub trait HasPool {}

#[diagnostic::on_unimplemented(
    message = "a blocking wait cannot work in a browser, whose thread must not block",
    label = "not available on `wasm32-unknown-unknown`",
    note = "use `.await` instead"
)]
pub trait CanWait {}

#[diagnostic::on_unimplemented(
    message = "`shutdown_signal` cannot work in a browser, which has no signals",
    label = "not available on `wasm32-unknown-unknown`",
    note = "cancel a `Scope` when the view closes"
)]
pub trait HasSignals {}

#[diagnostic::on_unimplemented(
    message = "`set_local_spawner` is not for a browser, where local launches use the event loop",
    label = "not available on `wasm32-unknown-unknown`",
    note = "remove the call"
)]
pub trait NeedsSpawner {}

#[diagnostic::on_unimplemented(
    message = "`ctrl_c` and `exit` cannot work in a browser, which has no process to stop",
    label = "not available on `wasm32-unknown-unknown`",
    note = "cancel a `Scope` when the view closes"
)]
pub trait HasProcess {}

pub fn run<R: IntoRoutine<Returns: RootOutput>>(_: R) -> Result<Value<R>, ScopeError>
where
    for<'a> &'a Browser: CanRun,
{
    unreachable!()
}

impl Runtime {
    pub fn run<R: IntoRoutine<Returns: RootOutput>>(self, _: R) -> Result<Value<R>, ScopeError>
    where
        for<'a> &'a Browser: CanRun,
    {
        unreachable!()
    }

    #[cfg(feature = "record")]
    pub fn record<R: IntoRoutine<Returns: RootOutput>>(
        self,
        _: R,
    ) -> (Result<Value<R>, ScopeError>, Recording)
    where
        for<'a> &'a Browser: CanRun,
    {
        unreachable!()
    }
}

pub fn main<R>(_: Option<usize>, _: Option<std::time::Duration>, _: R) -> ExitCode
where
    for<'a> &'a Browser: HasMain,
{
    unreachable!()
}

pub fn test<R>(_: TestOptions, _: impl Fn() -> R)
where
    for<'a> &'a Browser: HasTests,
{
    unreachable!()
}

pub fn parallel<W, T>(_: Cx<'_>, _: Job<W, T>) -> Pending<Result<T, ScopeError>>
where
    for<'a> &'a Browser: HasCores,
{
    unreachable!()
}

pub fn on_cores<T>(_: ArmMode, _: SourceKind) -> ArmSet<T>
where
    for<'a> &'a Browser: HasCores,
{
    unreachable!()
}

pub use self::on_cores as on_workers;

pub fn blocking<O>(_: impl FnOnce() -> O) -> Pending<O>
where
    for<'a> &'a Browser: HasPool,
{
    unreachable!()
}

/// The bound is on `O`, so that the generic function which calls this can pass it on.
pub fn abandonable<O: HasPool, K: Kind<O>>(_: impl FnOnce() -> O, _: K) -> Pending<O> {
    unreachable!()
}

impl<T> Sender<T> {
    pub fn send_blocking(&self, _: T) -> Result<(), SendError<T>>
    where
        for<'a> &'a Browser: CanWait,
    {
        unreachable!()
    }
}

impl<T> Receiver<T> {
    pub fn recv_blocking(&self) -> Result<T, RecvError>
    where
        for<'a> &'a Browser: CanWait,
    {
        unreachable!()
    }
}

impl CancelSignal {
    pub fn wait_blocking(&self)
    where
        for<'a> &'a Browser: CanWait,
    {
        unreachable!()
    }
}

pub enum ShutdownSignal {}

pub fn shutdown_signal() -> Pending<()>
where
    for<'a> &'a Browser: HasSignals,
{
    unreachable!()
}

pub enum CtrlC {}

pub fn ctrl_c() -> Pending<()>
where
    for<'a> &'a Browser: HasProcess,
{
    unreachable!()
}

pub fn exit(_: i32) -> !
where
    for<'a> &'a Browser: HasProcess,
{
    unreachable!()
}

pub fn set_local_spawner(_: impl Fn(Pin<Box<dyn Future<Output = ()>>>))
where
    for<'a> &'a Browser: NeedsSpawner,
{
    unreachable!()
}
