// The primitives that run one piece of work in a child scope.

primitive! {
    /// Runs [work](../shajara/index.html#work) in a child scope, and gives its value once all that the scope owns has
    /// ended.
    ///
    /// The work, and any [`spawn!`](../shajara/macro.spawn.html) inside its closure, may borrow from the caller.
    ///
    /// # Failure and cancellation
    /// A failure cancels the rest of the child scope and spares the caller, which gets a
    /// [`ScopeError`](../shajara/struct.ScopeError.html) after the cleanup. Cancelling the caller cancels the child
    /// scope, and the caller unwinds after it. A value that was finished is still delivered.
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
    /// The timeout is off once the work has its value and only cleanup and daemons are left. An
    /// instant that has passed starts no work.
    ///
    /// # Failure and cancellation
    /// If the expiry cuts the work short, the caller gets, after the cleanup, an error that
    /// [`is_timeout`](../shajara/struct.ScopeError.html#method.is_timeout). Work that finishes all the same, as in a
    /// [`shield!`](../shajara/macro.shield.html), gives its value. A failure in the cleanup outranks the timeout.
    /// An inner `timeout!` never reports an outer one's expiry. Passed up with `?`, a timeout is a
    /// failure of the parent.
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
    /// Use it to take something that must be given back: `let lease = shield!(take())?; defer!(..);`.
    ///
    /// # Failure and cancellation
    /// The caller gets the result even if it was cancelled meanwhile, and stops at its next suspension.
    /// A shield starts even for a cancelled caller, unless that cancellation has already waited for
    /// one. A failure inside cancels the shielded scope as it would any other.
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
    /// Marks the work that [`#[shajara::test(explore_cancel)]`](macro@crate::test) cancels. Anywhere
    /// else it is a [`branch!`](../shajara/macro.branch.html).
    ///
    /// # Failure and cancellation
    /// The test runs once for each suspension that the work passes, and the work is cancelled there.
    /// The caller then gets an error that [`is_canceled`](../shajara/struct.ScopeError.html#method.is_canceled), and goes on
    /// to check its invariants.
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
    /// The handler gets a `&ScopeError` and may wait. It gives `Ok(Some(substitute))`, or `Ok(None)` to
    /// pass the request outward. It is asked only by a `resumable!` on its thread whose value has the
    /// substitute's type.
    ///
    /// # Failure and cancellation
    /// An `Err` from the handler is reported with the original failure. The work fails and is cancelled
    /// as under `branch!`.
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
    /// The work's cleanup runs before a guard is asked. If no guard supplies a value, the caller gets
    /// the error.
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
    /// assert!(call!(port("http")).is_err());
    /// assert_eq!(guard!(|_| Ok(Some(80_u16)), port("http"))?, 80);
    /// # Ok(())
    /// # }
    /// ```
    resumable: child::plain, "resumable!(work)";
}

primitive! {
    /// Runs [work](../shajara/index.html#work) in a child scope, and again after each delay for as long as it fails:
    /// `retry!(delays, work)` or `retry!(delays, when = |error| .., work)`.
    ///
    /// `delays` is any iterator of durations. `work` is evaluated afresh for each try, so it may borrow
    /// mutably. `when` is a plain closure that gets the `&`[`ScopeError`](../shajara/struct.ScopeError.html), and says
    /// whether to try again. A `timeout!` inside the work reaches it as the try's failure, which
    /// `error.find::<TimedOut>()` finds.
    ///
    /// # Failure and cancellation
    /// The error is the last try's. A panic, a failed cleanup and a [`cancel!`](../shajara/macro.cancel.html) are never
    /// retried. A cancellation of the caller stops the current try, or the delay.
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
