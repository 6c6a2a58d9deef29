// The primitives that use other threads.

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), but the child scope and everything below it run on
    /// another core.
    ///
    /// The work and its value must be `Send`, and the work may borrow.
    /// To use every core, write `each!(items, parallel, |item| ..)`.
    ///
    /// # Failure and cancellation
    /// Failures and cancellation cross the thread boundary as they cross any scope's boundary. Cancelled work
    /// stops at its next suspension point, and the caller waits until it has stopped.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let numbers: Vec<u64> = (1..=1000).collect();
    /// assert_eq!(parallel!(|| numbers.iter().sum::<u64>())?, 500_500);
    /// # Ok(())
    /// # }
    /// ```
    parallel: child::parallel, "parallel!(work)";
}

primitive! {
    /// Runs a plain closure on a pool thread, and returns its value. A `Result` is treated as for any
    /// [work](../shajara/index.html#work).
    ///
    /// The closure is blocking, [plain code](../shajara/index.html#plain-code). It must be `Send`, and may
    /// borrow.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic is returned as a [`ScopeError`](../shajara/struct.ScopeError.html). A thread
    /// cannot be stopped, so a cancelled caller waits for the closure to return. To end early, the closure
    /// should check a [`cancel_signal!`](../shajara/macro.cancel_signal.html). Cancellation does interrupt
    /// `send_blocking` and `recv_blocking` in the closure. With `blocking!(abandon, move || ..)`, a cancelled
    /// caller does not wait, so the closure must be `'static`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let mut words = vec!["pear", "apple"];
    /// blocking!(|| words.sort_unstable())?;
    /// assert_eq!(words, ["apple", "pear"]);
    /// # Ok(())
    /// # }
    /// ```
    blocking: child::blocking, "blocking!(|| ..)";
}
