// The primitives that make flows and read them.

primitive! {
    /// Makes a [`Flow`](../shajara/trait.Flow.html) of closure syntax. Nothing runs until the flow is read.
    ///
    /// The body hands items over with [`emit!`](../shajara/macro.emit.html), returns `()` or a `Result` of it, and may
    /// use every primitive. It may borrow, as that of [`work!`](../shajara/macro.work.html) may. A string literal before
    /// the closure names it. `flow!` needs no routine around it.
    ///
    /// # Failure and cancellation
    /// The flow runs in a scope of its own, under the scope that reads it. A failure there fails the
    /// reader's scope. When the reader stops, the flow is cancelled and its cleanup is waited for.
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
    flow: flow::flow, "flow!(|| ..)";
}

primitive! {
    /// Hands one item to the reader of the enclosing flow, and returns when the next is asked for.
    ///
    /// It works in the flow's closure work too, so children can emit side by side. They are served in
    /// the order in which they began to wait.
    ///
    /// # Failure and cancellation
    /// It is a suspension. If it is cancelled before its item is asked for, it delivers nothing. Once
    /// the reader has stopped, an `emit!` in cleanup or in a shield drops its item and returns.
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
    /// first item is asked for. The caller gets the closure's value.
    ///
    /// # Failure and cancellation
    /// When the closure and what it spawned have ended, the flow is cancelled and cleans up. A flow that
    /// fails cancels the closure, and the caller gets its error: the stream never just ends.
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
    consume: flow::consume, "consume!(flow, |items| ..)";
}

primitive! {
    /// The streaming [`each!`](../shajara/macro.each.html): a [`Flow`](../shajara/trait.Flow.html) of the values of closure work,
    /// `map!(items, limit = n, |item| ..)`.
    ///
    /// `items` is an iterator, a `Stream` or a flow. The values come in input order, or as they finish
    /// with `map!(items, limit = n, unordered, |item| ..)`. At most `n` items are held, counting those
    /// that have finished and the one that the reader has. A limit of 0 panics. Running items go on
    /// while the reader is busy. `map!` needs no routine around it.
    ///
    /// # Failure and cancellation
    /// One failure cancels the running items and fails the flow, without waiting for earlier items.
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
    map: flow::map, "map!(items, limit = n, |item| ..)";
}
