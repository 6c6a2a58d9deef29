// The primitives that act in the calling process.

primitive! {
    /// Does what `.await` does to a routine, inside a macro that shajara cannot see into.
    ///
    /// Everywhere else, write `.await`. That includes the arguments of `assert!`, `matches!`, format and log
    /// macros, and the handlers of `select!`.
    ///
    /// # Failure and cancellation
    /// An `Err` is returned to the caller with its original type, and fails no scope. A panic or a
    /// cancellation unwinds the routine and then its caller.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// use std::num::ParseIntError;
    ///
    /// #[routine]
    /// fn parse(text: &str) -> Result<u32, ParseIntError> {
    ///     cede!();
    ///     text.parse()
    /// }
    ///
    /// macro_rules! or_zero {
    ///     ($result:expr) => { $result.unwrap_or(0) };
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// assert_eq!(parse("7").await?, 7);
    /// assert_eq!(or_zero!(call!(parse("seven"))), 0);
    /// # Ok(())
    /// # }
    /// ```
    call: process::call, "call!(routine)";
}

/// Runs cleanup when the enclosing block is left: at its end, or by `return`, `break`, `continue`, `?`, a
/// panic or a cancellation.
///
/// `defer!` is a statement, and cannot appear in another macro's arguments. Locals drop and `defer!`s run
/// together, in reverse order of declaration. The cleanup may `.await`, use every primitive, and change the
/// locals declared before it. `defer!` is not a suspension point, so no cancellation can come between
/// acquiring something and the `defer!` that releases it.
///
/// `defer!(|exit| ..)` tells the cleanup how the block was left, as an [`Exit`](../shajara/enum.Exit.html).
///
/// # Failure and cancellation
/// Cleanup is shielded: no cancellation or failure interrupts it, though a
/// [`timeout!`](../shajara/macro.timeout.html) inside it works. `?` in the cleanup makes the routine return
/// that error, and the outer `defer!`s still run. If the block was already being left by an `Err` or a panic,
/// that failure is kept, and the cleanup's error is listed after it.
///
/// ```
/// # use shajara::prelude::*;
/// # #[shajara::main]
/// # fn main() -> Result<()> {
/// let mut events = Vec::new();
/// let outcome = timeout!(5ms, || {
///     events.push("opened");
///     defer!({
///         sleep!(1ms);
///         events.push("closed");
///     });
///     sleep!(60min);
///     events.push("finished");
/// });
/// assert!(outcome.unwrap_err().is_timeout());
/// assert_eq!(events, ["opened", "closed"]);
/// # Ok(())
/// # }
/// ```
///
/// # Details
/// - A cancellation that arrives during cleanup takes effect at the first suspension point after it.
/// - If the block was being cancelled, the cleanup's error fails the scope.
/// - If a caller handles the `Err` that was leaving the block, the cleanup's error goes to the [report
///   hook](../shajara/fn.set_report_hook.html). The `Err` counts as handled once its process suspends outside
///   cleanup, or ends successfully.
/// - An `Err` of a generic type counts as `Failed`. But an inner block whose value is an `Err` counts as
///   `Done`, if that value's type is inferred only from later code.
/// - A `defer!` that ends an `if`, an `else` or a `match` arm would run at once, so it does not compile.
///   Write `defer!(if condition { .. });`.
/// - The rest of the block captures earlier locals as a closure does. So if it moves one and the move is not
///   reached, that local still drops before the cleanup. If the order matters, borrow the local, or move it
///   with `Option::take`.
/// - A routine stores a large argument that is moved after several `defer!`s once for each of them, so box
///   it. For the same reason, a combinator should box the routine that it wraps.
#[proc_macro]
pub fn defer(input: TokenStream) -> TokenStream {
    misplaced::defer(input.into()).into()
}

primitive! {
    /// Cancels the current scope, the caller included. It never returns.
    ///
    /// # Failure and cancellation
    /// Every process in the scope's subtree unwinds and runs its cleanup. The code that opened the scope
    /// receives an error that [`is_canceled`](../shajara/struct.ScopeError.html#method.is_canceled), unless a
    /// cleanup failed.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let outcome = branch!(|| {
    ///     spawn!(|| sleep!(60min));
    ///     cancel!()
    /// });
    /// assert!(outcome.is_err_and(|error| error.is_canceled()));
    /// # Ok(())
    /// # }
    /// ```
    cancel: process::cancel, "cancel!()";
}

primitive! {
    /// Lets the other ready processes run: the caller goes to the back of the queue.
    ///
    /// # Failure and cancellation
    /// It cannot fail. It is a suspension point, so a long computation that cedes can be cancelled there.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let order = std::cell::RefCell::new(Vec::new());
    /// branch!(|| {
    ///     spawn!(|| order.borrow_mut().push("spawned"));
    ///     cede!();
    ///     order.borrow_mut().push("spawner");
    /// })?;
    /// assert_eq!(order.take(), ["spawned", "spawner"]);
    /// # Ok(())
    /// # }
    /// ```
    cede: process::cede, "cede!()";
}

primitive! {
    /// Makes a routine from closure work, for example to pass to a combinator of your own.
    ///
    /// Nothing runs until the routine is awaited or started. The closure may borrow. Work that it spawns may
    /// not, because the routine could run in any scope. A string literal before the closure names the
    /// routine. `work!` also works outside a routine.
    ///
    /// # Failure and cancellation
    /// The routine fails and is cancelled like any other. Its error type is the one that the closure
    /// declares, or else that of its last expression, or else [`BoxError`](../shajara/type.BoxError.html).
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// #[routine]
    /// fn or_default<T: Default>(attempt: impl Routine<Output = Result<T>>) -> T {
    ///     timeout!(5ms, attempt).unwrap_or_default()
    /// }
    ///
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let name = String::from("ada");
    /// let slow = work!(|| -> Result<usize> {
    ///     sleep!(60min);
    ///     Ok(name.len())
    /// });
    /// assert_eq!(or_default(slow).await, 0);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # A combinator that lends
    /// To lend the work something that the combinator owns, take a closure that returns a `BoxRoutine<'c, _>`
    /// for any lifetime `'c`. Give the lent type a lifetime `'a` too. Then `&'c mut Lent<'a>` tells rustc
    /// that `'a` outlives `'c`, so the closure can borrow from its caller. An `AsyncFnMut` would fail rustc's
    /// `Send` check ("not general enough").
    ///
    /// ```test_harness
    /// use shajara::{BoxRoutine, prelude::*};
    /// use std::marker::PhantomData;
    ///
    /// type Connection = Vec<String>;
    /// struct Lent<'a>(Connection, PhantomData<&'a ()>);
    ///
    /// #[routine]
    /// fn with_connection<'a, T>(
    ///     pool: &mut Vec<Connection>,
    ///     work: impl for<'c> FnOnce(&'c mut Lent<'a>) -> BoxRoutine<'c, Result<T>>,
    /// ) -> Result<T> {
    ///     let mut lent = Lent(pool.pop().ok_or("the pool is empty")?, PhantomData);
    ///     defer!(pool.push(lent.0));
    ///     Ok(timeout!(5s, work(&mut lent))?)
    /// }
    ///
    /// #[routine]
    /// fn execute(connection: &mut Connection, statement: &str, count: &mut u32) -> Result<()> {
    ///     sleep!(1s);
    ///     connection.push(statement.into());
    ///     *count += 1;
    ///     Ok(())
    /// }
    ///
    /// #[shajara::test]
    /// fn the_work_borrows_the_connection_and_its_callers_locals() -> Result<()> {
    ///     fn require_send<R: Send>(routine: R) -> R {
    ///         routine
    ///     }
    ///     let mut pool = vec![Connection::new()];
    ///     let (statement, mut count) = (String::from("VACUUM"), 0);
    ///     let lending = with_connection(&mut pool, |lent| {
    ///         execute(&mut lent.0, &statement, &mut count).boxed()
    ///     });
    ///     require_send(lending).await?;
    ///     assert_eq!((pool, count), (vec![vec![statement]], 1));
    ///     Ok(())
    /// }
    /// ```
    work: process::work, "work!(|| ..)";
}

primitive! {
    /// Returns a [`Here`](../shajara/struct.Here.html), which identifies the calling process and the scopes
    /// from the root down to it.
    ///
    /// It does not suspend. It works in [plain code](../shajara/index.html#plain-code) too, and panics outside
    /// any process.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// let path = branch!("render", || here!().scope_path())?;
    /// assert_eq!(path, "main/render");
    /// # Ok(())
    /// # }
    /// ```
    here: process::query, "here!()";
}

primitive! {
    /// Returns a [`Snapshot`](../shajara/struct.Snapshot.html) of the live tree: its scopes and processes,
    /// what each process waits for, and at which line. `Display` draws it.
    ///
    /// It does not suspend and cannot fail. It blocks for up to 250 ms if `parallel!` work of this tree
    /// is in a long poll. The routines that a process awaits are known from its suspension, so they are missing for
    /// the running process, and may be for the callers of its scopes.
    ///
    /// ```
    /// # use shajara::prelude::*;
    /// # #[shajara::main]
    /// # fn main() -> Result<()> {
    /// daemon!("janitor", || sleep!(60min));
    /// cede!();
    /// let picture = snapshot!().to_string();
    /// assert!(picture.contains("janitor") && picture.contains("sleep!(60min)"));
    /// # Ok(())
    /// # }
    /// ```
    snapshot: process::snapshot, "snapshot!()";
}
