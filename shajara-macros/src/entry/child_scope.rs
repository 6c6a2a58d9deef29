// The primitives that run one piece of work in a child scope.

primitive! {
    /// Runs [work](../shajara/index.html#work) in a child scope, and returns the work's value once everything
    /// in that scope has ended.
    ///
    /// The work, and any [`spawn!`](../shajara/macro.spawn.html) inside its closure, may borrow from the caller.
    ///
    /// # Failure and cancellation
    /// A failure cancels the rest of the child scope, but not the caller, which receives a
    /// [`ScopeError`](../shajara/struct.ScopeError.html) after the cleanup. Cancelling the caller cancels the
    /// child scope, and the caller unwinds once that scope has ended. If the work finishes anyway, the caller
    /// still receives its value.
    ///
    /// If the only failure has the calling routine's own error type, `?` passes it on as itself. That holds
    /// for every primitive that opens a scope, but not after a timeout, a cancellation or a failed cleanup.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let outcome = branch!("upload", || {
    ///     spawn!(async { "seven".parse::<u32>() });
    ///     sleep!(60min);
    /// });
    /// assert!(outcome.unwrap_err().find::<std::num::ParseIntError>().is_some());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// - Entering the scope is a suspension point. If the caller is already cancelled, the work runs nothing.
    /// - Cancelled work gives no value if the cancellation stopped any process of the scope, or if the work
    ///   saw its cancel signal set, and so may have given up early. After `cancel!()`, a scope never gives a
    ///   value.
    /// - If the caller has been cancelled, the child scope's failures go to the caller's scope.
    /// - `?` passes a failure on as itself only if its type implements `Error`. `.into()` always converts the
    ///   whole `ScopeError`, and so does a `?` directly on a function call or an `.await`. So end a `match`
    ///   on a scope's result with `other => Ok(other?)`.
    ///
    /// # The option `keep`
    /// With `branch!(keep, work)`, successful work passes its daemons, resources, channels and promises to
    /// the caller's scope, where they count as the newest. An arm or item passes them to its combinator's
    /// scope, which passes them on if it succeeds too. A flow is never passed on. The cancel signal of a kept
    /// daemon is set when that daemon is released.
    ///
    /// ```
    /// # use shajara::{Sender, prelude::*};
    /// #[routine]
    /// fn connect(wire: Sender<&'static str>) {
    ///     daemon!("heartbeat", move || -> Result<()> {
    ///         loop {
    ///             sleep!(10s);
    ///             wire.send("ping").await?;
    ///         }
    ///     });
    ///     sleep!(1s); // The handshake.
    /// }
    ///
    /// # shajara::Runtime::new().virtual_clock().run(work!(|| -> Result<()> {
    /// let (wire, peer) = channel!();
    /// branch!(keep, connect(wire))?;
    /// assert_eq!(peer.recv().await?, "ping");
    /// # Ok(())
    /// # })).unwrap();
    /// ```
    branch: child::branch, "branch!(work)";
}

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), but cancels the child scope after a duration or at an
    /// [`Instant`](std::time::Instant).
    ///
    /// The timeout is disabled once the work has produced its value and only cleanup and daemons are left, so
    /// slow cleanup does not turn a success into a timeout. If the instant is already past, the work does not
    /// start. A zero duration does start the work, and returns its value if it is ready at once.
    ///
    /// # Failure and cancellation
    /// If the timeout interrupts the work, `timeout!` waits for the cleanup, and then returns an error that
    /// [`is_timeout`](../shajara/struct.ScopeError.html#method.is_timeout). If the work finishes anyway, as
    /// it can in a [`shield!`](../shajara/macro.shield.html), `timeout!` returns its value. A failure in the
    /// cleanup takes priority over the timeout. When an outer timeout expires, the caller of an inner
    /// `timeout!` is cancelled, and sees no error. A timeout that is passed up with `?` becomes a failure of
    /// the parent scope.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// assert_eq!(timeout!(1min, async { "quick" })?, "quick");
    ///
    /// let slow = timeout!(2ms, "report", || sleep!(60min));
    /// assert!(slow.unwrap_err().is_timeout());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// - A reply that arrived in time wins, even if the program was too busy to notice. Before a timeout
    ///   fires on the real clock, tokio polls its sockets, and the processes whose wait is over get to run.
    ///   So do the processes that those wake, for a few rounds.
    /// - When a failure takes priority, `is_timeout()` is false, but `find::<TimedOut>()` still finds the
    ///   timeout.
    /// - As an `io::Error`, a timeout has the kind `TimedOut`.
    timeout: child::timeout, "timeout!(duration, work)";
}

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), but a cancellation from outside waits until the work has ended.
    ///
    /// Use it to acquire something that must be released: `let lease = shield!(take())?; defer!(..);`.
    ///
    /// # Failure and cancellation
    /// A caller that is cancelled meanwhile still receives the result, and stops at its next suspension
    /// point. A shield starts even if its caller is already cancelled, unless that cancellation has waited
    /// for an earlier shield. So a loop of shields can still be cancelled. Inside a shield, failures,
    /// `cancel!()` and `timeout!` work as in any other scope.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let mut receipt = None;
    /// let outcome = timeout!(1ms, || {
    ///     receipt = Some(shield!(|| {
    ///         sleep!(5ms);
    ///         "committed"
    ///     })?);
    ///     sleep!(60min);
    ///     Ok(())
    /// });
    /// assert!(outcome.unwrap_err().is_timeout());
    /// assert_eq!(receipt, Some("committed"));
    /// # Ok(())
    /// # }
    /// ```
    shield: child::branch, "shield!(work)";
}

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), under a [`Policy`](../shajara/struct.Policy.html): a grace period for cleanup,
    /// or a scheduler for the subtree.
    ///
    /// # Failure and cancellation
    /// Under `grace(d)`, a scope that is still open `d` after it began to close is dropped by force,
    /// innermost first, and fails with an error that names what was stuck.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// use shajara::Policy;
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let outcome = autonomy!(Policy::new().grace(2ms), || {
    ///     spawn!("flusher", || {
    ///         defer!(sleep!(60min));
    ///         sleep!(60min);
    ///     });
    ///     cede!();
    ///     cancel!()
    /// });
    /// assert!(outcome.is_err_and(|error| error.failures()[0].to_string().contains("flusher")));
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// A scope begins to close when it is cancelled, when one of its processes fails, or when only cleanup
    /// and daemons are left. If the stuck process was returning an `Err`, that `Err` comes first in
    /// `failures()`. A thread that borrows from the scope is waited for, even after the grace period.
    autonomy: child::autonomy, "autonomy!(policy, work)";
}

primitive! {
    /// Marks the work that [`#[shajara::test(explore_cancel)]`](macro@crate::test) cancels. Anywhere else, it
    /// behaves as [`branch!`](../shajara/macro.branch.html).
    ///
    /// # Failure and cancellation
    /// The test runs once for each suspension point that the work reaches, and each run cancels the work at a
    /// different point. The caller then receives an error that
    /// [`is_canceled`](../shajara/struct.ScopeError.html#method.is_canceled), and can check its invariants.
    ///
    /// ```test_harness
    /// use shajara::prelude::*;
    ///
    /// #[shajara::test(explore_cancel)]
    /// fn the_lease_is_always_given_back() {
    ///     let mut leases = 0;
    ///     let _ = interruptible!(|| {
    ///         leases += 1;
    ///         defer!(leases -= 1);
    ///         sleep!(1s);
    ///     });
    ///     assert_eq!(leases, 0);
    /// }
    /// ```
    ///
    /// # Details
    /// - The suspension points of every process under the work count, including entering a child scope, and
    ///   those inside an async routine. An `.await` that is ready at once does not count. `parallel!` and
    ///   `blocking!` are cancelled as a whole.
    /// - If a test has several `interruptible!`s, each run cancels one of them.
    /// - A test fails if its interruptible work never suspends, because it would check nothing.
    interruptible: child::plain, "interruptible!(work)";
}

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), with a handler that can supply a value for each failed
    /// [`resumable!`](../shajara/macro.resumable.html) inside: `guard!(|error| .., work)`.
    ///
    /// The handler receives a `&ScopeError`, and may await. It returns `Ok(Some(substitute))`, or `Ok(None)`
    /// to pass the request to the next guard outward. A `resumable!` asks the handler only if both are on the
    /// same thread, and the substitute has the type of the `resumable!`'s value.
    ///
    /// # Failure and cancellation
    /// An `Err` from the handler is reported with the original failure. Failure and cancellation of the work
    /// are the same as under `branch!`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let total = guard!(|_error| Ok(Some(0_u32)), || {
    ///     let mut total = 0;
    ///     for text in ["1", "two", "3"] {
    ///         total += resumable!(|| text.parse::<u32>())?;
    ///     }
    ///     Ok(total)
    /// })?;
    /// assert_eq!(total, 4);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// - The substitute must be `'static`. It discards the failure, but a failed cleanup behind that goes to
    ///   the [report hook](../shajara/fn.set_report_hook.html).
    /// - A handler is asked about panics too. It is not asked if the caller of the `resumable!` has been
    ///   cancelled.
    /// - A handler runs in a child scope of the process that asked, and several can run at once. A
    ///   `resumable!` inside a handler asks only the guards outside that handler's `guard!`.
    guard: child::guard, "guard!(|error| .., work)";
}

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), but if the work fails or cancels itself, asks the nearest
    /// [`guard!`](../shajara/macro.guard.html) for a substitute value.
    ///
    /// # Failure and cancellation
    /// The work's cleanup runs before a guard is asked. If no guard supplies a value, the caller receives the
    /// error.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// #[routine]
    /// fn port(text: &str) -> Result<u16> {
    ///     Ok(resumable!(|| text.parse::<u16>())?)
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// assert!(port("http").await.is_err());
    /// assert_eq!(guard!(|_| Ok(Some(80_u16)), port("http"))?, 80);
    /// # Ok(())
    /// # }
    /// ```
    resumable: child::plain, "resumable!(work)";
}

primitive! {
    /// Runs [work](../shajara/index.html#work) in a child scope, and retries it after each delay until it
    /// succeeds: `retry!(delays, work)` or `retry!(delays, when = |error| .., work)`.
    ///
    /// `delays` is any iterator of durations. `work` is evaluated afresh for each try, so it may borrow
    /// mutably. `when` is a plain closure that receives the
    /// `&`[`ScopeError`](../shajara/struct.ScopeError.html), and returns whether to try again. A `timeout!`
    /// that expires inside the work is a failure of that try, so test for it with `error.find::<TimedOut>()`.
    ///
    /// # Failure and cancellation
    /// If no try succeeds, `retry!` returns the last try's error. A panic and a
    /// [`cancel!`](../shajara/macro.cancel.html) are never retried. Neither is a failed cleanup, unless `when`
    /// says so. A failed cleanup behind an error that is retried goes to the
    /// [report hook](../shajara/fn.set_report_hook.html).
    ///
    /// Cancelling the caller stops the current try or delay. After a delay is stopped, the report of that
    /// timeout or cancellation shows the last error as a note.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let mut tries = 0;
    /// retry!([1ms, 2ms, 4ms], || {
    ///     tries += 1;
    ///     if tries < 3 { Err("busy") } else { Ok(()) }
    /// })?;
    /// assert_eq!(tries, 3);
    /// # Ok(())
    /// # }
    /// ```
    retry: child::retry, "retry!(delays, when = |error| .., work)";
}
