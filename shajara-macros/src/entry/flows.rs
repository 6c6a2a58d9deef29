// The primitives that make flows and read them.

primitive! {
    /// Makes a [`Flow`](../shajara/trait.Flow.html) from closure work. Nothing runs until the flow is read.
    ///
    /// The body yields items with [`emit!`](../shajara/macro.emit.html), returns `()` or a `Result` of `()`,
    /// and may use every primitive. It may borrow, like the body of [`work!`](../shajara/macro.work.html). A
    /// string literal before the closure names the flow. `flow!` also works outside a routine.
    ///
    /// # Failure and cancellation
    /// The flow runs in a scope of its own, under the scope that reads it. A failure in the flow fails the
    /// reader's scope. When the reader stops, the flow is cancelled, and the reader waits for its cleanup.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let names = ["ada", "grace"];
    /// let shouted = flow!(|| {
    ///     for name in &names {
    ///         emit!(name.to_uppercase());
    ///     }
    /// });
    /// assert_eq!(each!(shouted, |name| name)?, ["ADA", "GRACE"]);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// A daemon in the reader's scope opens the flow's scope, and is released last. A timeout inside a flow
    /// covers only the flow's code.
    ///
    /// When `each!`, `any!`, `map!` or `serve!` stops reading, a flow that is working on its next item is
    /// cancelled at once. A flow that is waiting in `emit!` is cancelled after the items have ended, since
    /// they may be using what it holds. Either way, the flow's daemons are released after the items.
    ///
    /// Whatever the flow has produced still starts, within the `limit`, and reaches the `defer!`s ahead of
    /// its first wait. For this, give the flow itself to the combinator. The stream of `consume!` or
    /// `into_stream` is only dropped, with any item that is on its way.
    ///
    /// ```test_harness
    /// use shajara::prelude::*;
    /// use std::cell::Cell;
    ///
    /// #[shajara::test(explore_cancel)]
    /// fn every_lease_is_released() {
    ///     let leased = Cell::new(0);
    ///     let jobs = flow!(|| -> Result<()> {
    ///         for job in 0..3 {
    ///             shield!(|| {
    ///                 leased.set(leased.get() + 1);
    ///                 sleep!(1ms);
    ///             })?;
    ///             emit!(job);
    ///         }
    ///         Ok(())
    ///     });
    ///     let _ = interruptible!(|| serve!(jobs, limit = 2, |_job| {
    ///         defer!(leased.set(leased.get() - 1));
    ///         sleep!(1s);
    ///     }));
    ///     assert_eq!(leased.get(), 0);
    /// }
    /// ```
    flow: flow::flow, "flow!(|| ..)";
}

primitive! {
    /// Yields one item to the reader of the enclosing flow, and returns when the reader requests the next
    /// item.
    ///
    /// `emit!` also works in closure work inside the flow, so children can emit concurrently. Their items are
    /// delivered in the order in which the children began to wait.
    ///
    /// # Failure and cancellation
    /// `emit!` is a suspension point. If it is cancelled before the reader requests its item, it delivers
    /// nothing. After that, a `timeout!` around it makes it return, so the timeout's `Err` means "not
    /// delivered".
    ///
    /// Once the reader has stopped, an `emit!` in cleanup or in a shield returns without waiting. `each!`,
    /// `any!`, `map!` and `serve!` still start the item of an `emit!` that they stop, as cancelled. Any other
    /// reader drops it.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// #[routine(yields = &'static str)]
    /// fn merged() -> Result<()> {
    ///     all!(|| emit!("left"), || emit!("right"))?;
    ///     Ok(())
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// assert_eq!(each!(merged(), |side| side)?, ["left", "right"]);
    /// # Ok(())
    /// # }
    /// ```
    emit: flow::emit, "emit!(item)";
}

primitive! {
    /// Reads a [`Flow`](../shajara/trait.Flow.html) in a child scope: `consume!(flow, |items| ..)`.
    ///
    /// `items` is a plain `Stream + Unpin`, so any crate's adapters work on it. The flow starts when the
    /// first item is requested. `consume!` returns the closure's value.
    ///
    /// # Failure and cancellation
    /// When the closure and the processes that it spawned have ended, the flow is cancelled and cleans up. If
    /// the flow fails, the closure is cancelled, and `consume!` returns the flow's error. Only cleanup then
    /// sees the stream end. Any other reader is cancelled, even in a `shield!`.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// use futures_lite::StreamExt;
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let mut closed = false;
    /// let numbers = flow!(|| {
    ///     defer!(closed = true);
    ///     for number in 1.. {
    ///         emit!(number);
    ///     }
    /// });
    /// let third = consume!(numbers, |mut numbers| numbers.nth(2).await)?;
    /// assert_eq!((third, closed), (Some(3), true));
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// A reader of a failed flow adds nothing to the error. In a shield, a daemon or a second flow, it is
    /// cancelled together with that shield, daemon or flow. A `blocking!` closure or a plain thread unwinds,
    /// without calling the panic hook. Code outside the `consume!` that was handed the stream cancels its own
    /// scope, as `cancel!()` does. So does `parallel!` work or a launch inside a shield.
    consume: flow::consume, "consume!(flow, |items| ..)";
}

primitive! {
    /// Like [`each!`](../shajara/macro.each.html), but returns the values as a
    /// [`Flow`](../shajara/trait.Flow.html): `map!(items, limit = n, |item| ..)`.
    ///
    /// `items` is an iterator, a `Stream` or a flow. The values come in input order, or as they finish with
    /// `map!(items, limit = n, unordered, |item| ..)`. The flow holds at most `n` items, including finished
    /// items and the item that the reader is handling. A limit of 0 panics, unless there are no items.
    /// Items keep running while the reader is busy. `map!` also works outside a routine.
    ///
    /// # Failure and cancellation
    /// One failure cancels the running items and fails the flow, without waiting for earlier items. A
    /// failed or cancelled `map!` lets go of its source at once, as `each!` does.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let squares = map!(1.., limit = 4, |number: u32| {
    ///     sleep!(1ms);
    ///     number * number
    /// });
    /// let first_big = any!(squares, |square| (square > 50).then_some(square).ok_or("too small"))?;
    /// assert_eq!(first_big, 64);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Details
    /// - A combinator that stops reading a `map!` cancels it at once, and still starts its finished values,
    ///   as cancelled. A flow behind that `map!` which is waiting in `emit!` is only released, so an item
    ///   that one of its other emitters holds is dropped.
    /// - To report failures in order instead of failing the flow, turn them into values: `|item|
    ///   Ok(branch!(check(item)))`.
    /// - A `move` closure can capture only `Copy` values. To own anything else, write the `map!` inside a
    ///   flow that owns it.
    map: flow::map, "map!(items, limit = n, |item| ..)";
}
