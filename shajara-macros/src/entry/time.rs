// The primitives that read the tree's clock or wait on it.

primitive! {
    /// Waits for a duration, or until an [`Instant`](std::time::Instant), on the tree's clock.
    ///
    /// A duration is a [`Duration`](std::time::Duration) or a literal with a unit: `250us`, `5ms`,
    /// `1.5s` or `2min`. A zero sleep is a [`cede!`](../shajara/macro.cede.html).
    ///
    /// # Failure and cancellation
    /// It cannot fail, and never ends early. A cancelled process stops sleeping and unwinds at once.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let start = now!();
    /// for attempt in 1..=2 {
    ///     sleep!(2ms * attempt);
    /// }
    /// assert!((now!() - start).as_millis() >= 6);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// Any duration is valid, and one too long for an `Instant` never expires. The timers are shajara's own,
    /// so they need tokio's `enable_time` only on a runtime whose clock is paused.
    sleep: process::sleep, "sleep!(duration)";
}

primitive! {
    /// Returns the current [`Instant`](std::time::Instant) on the tree's clock, real or virtual.
    ///
    /// It does not suspend and cannot fail. It works in [plain code](../shajara/index.html#plain-code) too.
    /// Outside any process, it reads the clock of the enclosing run, or else the real one.
    ///
    /// ```
    /// use shajara::{Runtime, prelude::*};
    ///
    /// #[routine]
    /// fn nap() -> Result<u64> {
    ///     let start = now!();
    ///     sleep!(2min);
    ///     Ok((now!() - start).as_secs())
    /// }
    ///
    /// assert_eq!(Runtime::new().virtual_clock().run(nap()).unwrap(), 120);
    /// ```
    now: process::query, "now!()";
}

primitive! {
    /// Returns the earliest [`Instant`](std::time::Instant) at which a
    /// [`timeout!`](../shajara/macro.timeout.html) around this process will cancel it, or `None` if there is
    /// none. Send it with a request, so that the other service can give up at the same time.
    ///
    /// The deadline is inherited through [`parallel!`](../shajara/macro.parallel.html) and launches. Inside a
    /// [`shield!`](../shajara/macro.shield.html) or cleanup, `deadline!` ignores the timeouts outside,
    /// because they cannot cancel that code.
    ///
    /// It works in [plain code](../shajara/index.html#plain-code) too, and gives `None` outside any process.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let soon = now!() + std::time::Duration::from_secs(60);
    /// assert_eq!(timeout!(soon, || timeout!(5min, || deadline!()))?, Some(soon));
    /// assert_eq!(timeout!(soon, || shield!(|| deadline!()))?, None);
    /// # Ok(())
    /// # }
    /// ```
    deadline: process::query, "deadline!()";
}

primitive! {
    /// Returns a [`Timer`](../shajara/struct.Timer.html): a plain future that is ready after a duration, or
    /// at an [`Instant`](std::time::Instant), on the tree's clock. Use it in any crate's `select!`.
    ///
    /// # Failure and cancellation
    /// It cannot fail. Dropping the timer, as a cancellation does, removes it from the clock.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let start = now!();
    /// let deadline = timer!(2ms);
    /// deadline.await;
    /// assert!((now!() - start).as_millis() >= 2);
    /// # Ok(())
    /// # }
    /// ```
    timer: process::timer, "timer!(duration)";
}

primitive! {
    /// Returns an [`Interval`](../shajara/struct.Interval.html) on the tree's clock. Its first tick comes
    /// after one period, and ticks that were missed are skipped.
    ///
    /// # Failure and cancellation
    /// A zero period panics. A process can be cancelled while it waits for a tick.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let start = now!();
    /// let beat = interval!(1ms);
    /// for _ in 0..3 {
    ///     beat.tick().await;
    /// }
    /// assert!((now!() - start).as_millis() >= 3);
    /// # Ok(())
    /// # }
    /// ```
    interval: process::timer, "interval!(period)";
}
