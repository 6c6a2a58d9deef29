// The primitives that run several pieces of work concurrently.

primitive! {
    /// Runs each piece of [work](../shajara/index.html#work) in a scope of its own, and returns their values
    /// as a tuple.
    ///
    /// # Failure and cancellation
    /// One failure cancels the other arms at once. After every arm has cleaned up, the caller receives a
    /// [`ScopeError`](../shajara/struct.ScopeError.html) with every failure. Cancelling the caller cancels
    /// every arm.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let name = String::from("ada");
    /// let (length, shout) = all!(async { name.len() }, || {
    ///     sleep!(1ms);
    ///     name.to_uppercase()
    /// })?;
    /// assert_eq!((length, shout.as_str()), (3, "ADA"));
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// An arm that calls `cancel!()` has no value, so it fails the `all!` with `Canceled`. The same goes for
    /// `race!` and `each!`.
    all: child::all, "all!(work, work, ..)";
}

primitive! {
    /// Runs each piece of [work](../shajara/index.html#work) in a scope of its own, and returns the result of
    /// the first to end. All arms must have the same value type.
    ///
    /// # Failure and cancellation
    /// The first arm to end decides the result, whether it succeeds or fails. The other arms are cancelled,
    /// and the caller continues after their cleanup. For the first success, use
    /// [`any!`](../shajara/macro.any.html).
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// #[routine]
    /// fn reply(delay_ms: u64, text: &'static str) -> &'static str {
    ///     sleep!(std::time::Duration::from_millis(delay_ms));
    ///     text
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// assert_eq!(race!(reply(60_000, "far"), reply(1, "near"))?, "near");
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Earlier arms are preferred
    /// The arms start in order, so if several are ready at once, the earliest wins. A loop of races therefore
    /// starves a later arm for as long as an earlier one is ready. For a fair loop, give each source a loop
    /// of its own under [`all!`](../shajara/macro.all.html), or use `tokio::select!`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let ((order, orders), (refund, refunds)) = (channel!(), channel!());
    /// refund.send("refund").await?;
    /// for _ in 0..3 {
    ///     order.send("order").await?;
    ///     assert_eq!(race!(orders.recv(), refunds.recv())?, "order");
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// An arm wins as soon as it has its value and its processes have ended, before its cleanup runs. A
    /// failure in any arm's cleanup still fails the race. A loser's value is dropped, so an arm that receives
    /// a message should return it without waiting for anything else.
    race: child::race, "race!(work, work, ..)";
}

primitive! {
    /// Runs closure work for each item, in a scope of its own, and returns the values in input order:
    /// `each!(items, limit = n, |item| ..)`.
    ///
    /// `items` is an iterator, a `Stream` or a [flow](../shajara/trait.Flow.html), and an item is taken only
    /// when its work starts. Without `limit`, all items run at once. A limit of 0 panics, unless there are no
    /// items. All runs of the closure share what it borrows, and a `move` closure can capture only `Copy`
    /// values.
    ///
    /// With `parallel` before the closure, the items are spread over the cores, each as under
    /// [`parallel!`](../shajara/macro.parallel.html). They may still borrow.
    ///
    /// # Failure and cancellation
    /// One failure cancels the running items and starts no more. After every item has cleaned up, the caller
    /// receives a [`ScopeError`](../shajara/struct.ScopeError.html). Cancelling the caller stops the items in
    /// the same way.
    ///
    /// Either one drops an iterator or a stream at once, and cancels a flow that is working on its next item.
    /// An item that a stream or a flow has already produced still reaches the `defer!`s ahead of its first
    /// wait.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let base = 10;
    /// let sums = each!([3, 1, 2], limit = 2, |number| {
    ///     sleep!(1ms * number);
    ///     base + number
    /// })?;
    /// assert_eq!(sums, [13, 11, 12]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// - Dropping the source at once closes a listener, and frees a permit that the stream was waiting for,
    ///   so that the items' cleanup can take it.
    /// - If the `each!` is cancelled while a failed scope inside an item is still cleaning up, that failure
    ///   has no caller to go to, and fails the `each!`.
    /// - Under `parallel`, an item's failure cancels the others before its own cleanup has ended. An
    ///   iterator's items are taken in chunks, and a cancellation drops those that have not started. An item
    ///   of a stream or a flow is taken only for a thread that is not starting another, which costs a round
    ///   trip between threads. So batch small items, or use an iterator.
    each: child::each, "each!(items, limit = n, |item| ..)";
}

primitive! {
    /// [`each!`](../shajara/macro.each.html) for servers: `serve!(items, limit = n, |item| ..)`.
    ///
    /// Each item runs in a scope of its own, and may borrow. `serve!` keeps nothing from an item that has
    /// ended. It returns `Ok(())` once the source is exhausted and every item has ended.
    ///
    /// With `parallel` before the closure, the items run on the workers of tokio's multi-thread runtime,
    /// where their sockets are polled. With no such runtime, they run where
    /// [`parallel!`](../shajara/macro.parallel.html) work does.
    ///
    /// # Failure and cancellation
    /// An item's failure or panic goes to the [report hook](../shajara/fn.set_report_hook.html), and affects
    /// no other item. Cancelling the caller cancels every item, and waits for their cleanup. A failure of the
    /// source does the same, and is then returned to the caller. A cancelled `serve!` lets go of its source at
    /// once, as `each!` does.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let sum = std::sync::Mutex::new(0);
    /// serve!(["1", "two", "3"], limit = 100, parallel, |request| {
    ///     let number: u32 = request.parse()?;
    ///     *sum.lock().unwrap() += number;
    ///     Ok(())
    /// })?;
    /// assert_eq!(*sum.lock().unwrap(), 4);
    /// # Ok(())
    /// # }
    /// ```
    serve: child::serve, "serve!(items, limit = n, |item| ..)";
}

primitive! {
    /// Tries closure work on the items, and returns the first success: `any!(items, stagger = d, |item| ..)`.
    ///
    /// The next item starts after `d`, or as soon as one fails. Without `stagger`, all start at once.
    ///
    /// # Failure and cancellation
    /// A success cancels the other attempts, and discards their `Err`s, even later ones. A panic or a failed
    /// cleanup is never discarded. If every attempt fails, the
    /// [`ScopeError`](../shajara/struct.ScopeError.html) has every failure. `any!` also fails if there are no items.
    ///
    /// At a success, a failure or a cancellation, `any!` lets go of its source at once, as
    /// [`each!`](../shajara/macro.each.html) does.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let port = any!(["http", "8080", "9090"], stagger = 1min, |text| text.parse::<u16>())?;
    /// assert_eq!(port, 8080);
    /// # Ok(())
    /// # }
    /// ```
    any: child::any, "any!(items, stagger = duration, |item| ..)";
}
