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
