// The primitives that use other threads.

primitive! {
    /// Like [`branch!`](../shajara/macro.branch.html), but the child scope and all under it run on another core.
    ///
    /// The work and its value must be `Send`, and the work may borrow.
    /// To use every core, write `each!(items, parallel, |item| ..)`.
    ///
    /// # Failure and cancellation
    /// Both cross the thread boundary as they do any scope's. The work stops at its next suspension,
    /// and the caller waits for that.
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
    /// Runs a plain closure on a pool thread, and gives its value as [work](../shajara/index.html#work) does.
    ///
    /// The closure is ordinary blocking code, with no primitives in it. It must be `Send`, and may
    /// borrow.
    ///
    /// # Failure and cancellation
    /// An `Err` or a panic comes back as a [`ScopeError`](../shajara/struct.ScopeError.html). A thread cannot be
    /// stopped, so a cancelled caller waits for the closure to return: give it a
    /// [`cancel_signal!`](../shajara/macro.cancel_signal.html) to check. A blocking send or receive in the closure
    /// ends by itself. `blocking!(abandon, move || ..)` is not waited for, and so must be `'static`.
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
