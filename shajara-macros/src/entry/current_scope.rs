// The primitives that add something to the current scope.

primitive! {
    /// Starts [work](../shajara/index.html#work) as a process of the current scope, and returns its
    /// [`Process`](../shajara/struct.Process.html).
    ///
    /// The caller keeps running, and the new process starts later. The scope stays open until the process has
    /// ended, so dropping the handle changes nothing.
    ///
    /// At a routine's top level the scope may outlive the routine, so the work must be `'static`. Inside the
    /// closure of a [`branch!`](../shajara/macro.branch.html), or of any primitive that opens a scope, the
    /// work may borrow whatever outlives that primitive.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic fails the scope at once, whether or not anyone holds the handle. The process is
    /// cancelled with its scope, or alone by
    /// [`Process::cancel`](../shajara/struct.Process.html#method.cancel). A process that is cancelled before
    /// it starts still reaches each `defer!` ahead of its first wait, even in a routine that it awaits, and
    /// may run all the code up to that wait.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let words = ["one", "three"];
    /// let letters = branch!(|| {
    ///     let first = spawn!(|| words[0].len());
    ///     let second = spawn!("count_second", || words[1].len());
    ///     Ok(first.await? + second.await?)
    /// })?;
    /// assert_eq!(letters, 8);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Cancelling what a process has spawned
    /// `Process::cancel` leaves the processes that the work spawned, because they belong to the scope. To
    /// cancel them too, give the work a scope of its own:
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # use std::{cell::Cell, rc::Rc};
    /// #[routine]
    /// fn download(stopped: Rc<Cell<bool>>) {
    ///     spawn!(move || {
    ///         defer!(stopped.set(true));
    ///         sleep!(60min);
    ///     });
    ///     sleep!(60min);
    /// }
    ///
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| -> Result<()> {
    /// let stopped = Rc::new(Cell::new(false));
    /// let job = spawn!({
    ///     let stopped = stopped.clone();
    ///     move || branch!(download(stopped))
    /// });
    /// sleep!(1s);
    /// job.cancel();
    /// assert!(job.await.is_err() && stopped.get());
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    ///
    /// # Details
    /// - The scope fails before the `defer!`s of the process's own routine run. A routine that closure work
    ///   ends with counts as the process's own. A routine that the process awaits cleans up first, since its
    ///   `Err` may yet be handled.
    /// - A process that is cancelled before it starts never begins its first wait. What it spawns on the way
    ///   runs nothing, and an `Err` that it meets goes to the [report
    ///   hook](../shajara/fn.set_report_hook.html). A body with no `defer!`, call or `.await` runs nothing.
    /// - If dropping an unclaimed value panics, the scope fails. A panic poisons locks as usual.
    spawn: scope::spawn, "spawn!(work)";
}

primitive! {
    /// Like [`spawn!`](../shajara/macro.spawn.html), but the process does not hold its scope open.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic fails the scope. Daemons run until the scope's other processes have ended, even
    /// after a failure or cancellation. The daemons are then cancelled one at a time, newest first, each
    /// together with the processes that it spawned.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let beats = std::cell::Cell::new(0);
    /// branch!(|| {
    ///     daemon!(|| loop {
    ///         beats.set(beats.get() + 1);
    ///         sleep!(60min);
    ///     });
    ///     sleep!(1ms);
    /// })?;
    /// assert_eq!(beats.get(), 1);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// A process that a daemon spawns does not hold the scope open either. If daemon A starts daemon B, then
    /// A is cancelled first, then B, and only then the daemons older than A.
    daemon: scope::spawn, "daemon!(work)";
}

primitive! {
    /// Starts a [`daemon!`](../shajara/macro.daemon.html) that provides one value and then waits to be
    /// released. Returns a [`Resource`](../shajara/struct.Resource.html), which you await for the value.
    ///
    /// The closure calls `provider.provide(value).await`, which never returns, so put the teardown before
    /// that call, in a [`defer!`](../shajara/macro.defer.html). The value lasts as long as the current scope,
    /// even if the routine that asked for it returns. `resource!(timeout = 5s, |provider| ..)` limits how
    /// long the closure may take to provide the value. The timeout cancels the resource even if nobody is
    /// awaiting it.
    ///
    /// # Failure and cancellation
    /// A failure fails the scope, before or after the value is provided. Awaiting the `Resource` returns an
    /// error if the closure ends without providing a value, and an error that `is_timeout()` if the timeout
    /// expires. Resources are released one at a time, newest first, after the scope's other processes have
    /// ended.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let events = std::cell::RefCell::new(Vec::new());
    /// branch!(|| {
    ///     let pool = resource!(|provider| {
    ///         defer!(events.borrow_mut().push("released"));
    ///         provider.provide("pool").await
    ///     });
    ///     let pool = pool.await?;
    ///     events.borrow_mut().push(pool);
    ///     Ok(())
    /// })?;
    /// assert_eq!(events.take(), ["pool", "released"]);
    /// # Ok(())
    /// # }
    /// ```
    resource: scope::resource, "resource!(timeout = duration, |provider| ..)";
}

primitive! {
    /// Creates a channel that the current scope owns, and returns its
    /// [`Sender`](../shajara/struct.Sender.html) and [`Receiver`](../shajara/struct.Receiver.html).
    ///
    /// `channel!(n)` buffers `n` values, `channel!(0)` is a rendezvous, and `channel!()` is unbounded. Both
    /// ends can be cloned, and work from any thread.
    ///
    /// # Failure and cancellation
    /// A cancelled send drops its value without delivering it, and a cancelled receive takes nothing. The
    /// channel closes when all its senders or all its receivers are dropped, and is revoked when its scope
    /// ends. In both cases, buffered values can still be received, and a send fails with an error that holds
    /// the unsent value.
    ///
    /// A closed channel does not prove that its producer succeeded. The end of a
    /// [flow](../shajara/macro.flow.html) does.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let (sender, receiver) = channel!(1);
    /// spawn!(move || {
    ///     for number in 1..=3 {
    ///         sender.send(number).await?;
    ///     }
    ///     Ok(())
    /// });
    /// let mut total = 0;
    /// while let Ok(number) = receiver.recv().await {
    ///     total += number;
    /// }
    /// assert_eq!(total, 6);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// A bounded channel allocates no buffer up front. A cancelled receive passes its wake-up to the next
    /// receiver. A rendezvous has three special cases:
    ///
    /// - `try_send` succeeds only if a receiver is waiting, either in `recv` or as a `Stream` that a process
    ///   is suspended on. A stream that another executor polls does not count, because shajara cannot tell
    ///   when that executor stops waiting. Such a stream still receives from `send`.
    /// - `try_recv` takes the value of a waiting sender. The value stays delivered even if a `select!` or
    ///   timeout drops the send before the sender runs again.
    /// - If the receiver is cancelled after a send completes, the channel keeps the value for the next
    ///   receiver.
    channel: scope::channel, "channel!(capacity)";
}

primitive! {
    /// Creates a promise that the current scope owns, and returns its two ends: a
    /// [`Settle`](../shajara/struct.Settle.html) and a [`Promise`](../shajara/struct.Promise.html). Any
    /// thread may settle the promise, and the first settlement wins.
    ///
    /// # Failure and cancellation
    /// Awaiting the promise returns an error if `Settle::fail` is called, the `Settle` is dropped, or the
    /// scope ends first. That error fails no scope until a process returns it. A cancelled wait does not
    /// consume the value.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let (settle, promise) = future!();
    /// std::thread::spawn(move || settle.settle("ready"));
    /// assert_eq!(promise.await?, "ready");
    /// # Ok(())
    /// # }
    /// ```
    future: scope::future, "future!()";
}

primitive! {
    /// Returns a [`CancelSignal`](../shajara/struct.CancelSignal.html), which tells threads and foreign code
    /// when the current scope has started to close.
    ///
    /// It works in [plain code](../shajara/index.html#plain-code) too, and panics outside any process.
    ///
    /// # Failure and cancellation
    /// The signal is set however the scope closes: by cancellation, by failure, or by ending normally.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let outcome = timeout!(5ms, || {
    ///     blocking!(|| {
    ///         let signal = cancel_signal!();
    ///         while !signal.is_set() {
    ///             std::thread::yield_now();
    ///         }
    ///     })?;
    ///     sleep!(60min);
    ///     Ok(())
    /// });
    /// assert!(outcome.unwrap_err().is_timeout());
    /// # Ok(())
    /// # }
    /// ```
    cancel_signal: process::query, "cancel_signal!()";
}
