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
    ///
    /// # Details
    /// - Cancellation, timeouts, the grace period, traces, context, the clock, snapshots, the recording, the
    ///   tokio runtime and the `tracing` span reach the other thread. A scheduler, `guard!` handlers and
    ///   tokio's task-locals do not, and each `parallel!` has its own queue.
    /// - tokio treats the work as async code. A loop of ready tokio operations suspends occasionally, and
    ///   blocking calls belong in `blocking!`.
    /// - The pool has one work-stealing thread for each core, named `shajara-parallel`, with the main
    ///   thread's stack size. They all start at first use, and stay. If none can start, the scope fails with
    ///   an `io::Error`.
    /// - A waiting `parallel!` holds no thread, so nesting cannot deadlock the pool, provided that each
    ///   computation ends or cedes.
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
    ///
    /// # Details
    /// - A closure that is still queued when its caller is cancelled never starts. One that has started is
    ///   waited for, even beyond a grace period. If an abandoned closure fails, the failure goes to the
    ///   [report hook](../shajara/fn.set_report_hook.html).
    /// - After a cancellation, a `send_blocking` or `recv_blocking` that would wait, or that finds the
    ///   channel closed, returns an error that `is_canceled()`. Returning that error, directly or as a
    ///   source, is not a failure. Ready calls still succeed for long enough to drain the channel, and then
    ///   fail too, so every loop ends.
    /// - The pool's threads are named `shajara-blocking`, and have the main thread's stack size. One starts
    ///   when none is idle, up to 512, and exits after ten idle seconds. If none can start, the scope fails
    ///   with an `io::Error`.
    /// - A closure may call [`run`](../shajara/fn.run.html). It does not count against the pool's limit while
    ///   it does, or while it waits in `send_blocking`, `recv_blocking` or `wait_blocking`. Any other wait
    ///   for work in the same pool can deadlock once the pool is full.
    blocking: child::blocking, "blocking!(|| ..)";
}
