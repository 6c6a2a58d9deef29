// The primitives that add something to the current scope.

primitive! {
    /// Starts [work](../shajara/index.html#work) as a process of the current scope, and gives its
    /// [`Process`](../shajara/struct.Process.html).
    ///
    /// The spawner goes on first. The scope stays open until the process has ended, so dropping the
    /// handle changes nothing.
    ///
    /// At a routine's top level the scope may outlive the routine, so the work must be `'static`.
    /// Inside the closure of a [`branch!`](../shajara/macro.branch.html), or of any primitive that opens a scope, it
    /// may borrow whatever outlives that primitive.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic fails the scope at once, whether or not anyone holds the handle. The process
    /// is cancelled with its scope, or alone by [`Process::cancel`](../shajara/struct.Process.html#method.cancel). If that
    /// comes before it starts, it still runs the `defer!`s that stand before its first wait.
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
    spawn: scope::spawn, "spawn!(work)";
}

primitive! {
    /// Like [`spawn!`](../shajara/macro.spawn.html), but the process does not hold its scope open.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic fails the scope. Daemons run until the scope's other processes have ended,
    /// on every path. They are then cancelled one at a time, newest first, each with what it spawned.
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
    daemon: scope::spawn, "daemon!(work)";
}

primitive! {
    /// Starts a [`daemon!`](../shajara/macro.daemon.html) that hands out one value and then waits to be released.
    /// Gives a [`Resource`](../shajara/struct.Resource.html), which awaits to the value.
    ///
    /// The closure calls `provider.provide(value).await`, which never returns, and releases what it
    /// holds in a [`defer!`](../shajara/macro.defer.html). The value lasts as long as the current scope, even if the
    /// routine that asked for it returns. `resource!(timeout = 5s, |provider| ..)` bounds the time from
    /// its start to its value.
    ///
    /// # Failure and cancellation
    /// A failure fails the scope, before or after the value is provided. The wait gives an error if the
    /// closure ends without providing, or if the timeout passes. Resources are released one at a time,
    /// newest first, after the scope's other processes have ended.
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
    /// Gives the [`Sender`](../shajara/struct.Sender.html) and [`Receiver`](../shajara/struct.Receiver.html) of a channel that the
    /// current scope owns.
    ///
    /// `channel!(n)` buffers `n` values, `channel!(0)` is a rendezvous, and `channel!()` is unbounded.
    /// Both ends clone, and work from any thread.
    ///
    /// # Failure and cancellation
    /// A cancelled send delivers nothing, and a cancelled receive takes nothing. The channel closes
    /// when either side is all dropped, and is revoked when its scope converges. Buffered values can
    /// still be received after that, and a failed send gives its value back.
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
    channel: scope::channel, "channel!(capacity)";
}

primitive! {
    /// Gives the [`Settle`](../shajara/struct.Settle.html) and [`Promise`](../shajara/struct.Promise.html) of one value that the
    /// current scope owns. The first settlement wins, and it may come from any thread.
    ///
    /// # Failure and cancellation
    /// The promise gives an error if it is failed, if the `Settle` is dropped, or if the scope
    /// converges first. That error fails nothing until a process returns it. A cancelled wait takes
    /// nothing.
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
    /// Gives a [`CancelSignal`](../shajara/struct.CancelSignal.html), by which threads and foreign code can learn that
    /// the current scope has started to close.
    ///
    /// # Failure and cancellation
    /// It is set on every path: by a cancellation, a failure, or the scope's ordinary end.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let outcome = timeout!(5ms, || {
    ///     let signal = cancel_signal!();
    ///     blocking!(move || {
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
