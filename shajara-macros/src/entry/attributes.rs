// The attributes that make functions into routines.

/// Makes a function a routine: `fn f() -> T` becomes `fn f() -> impl Routine<Output = T>`.
///
/// The body may `.await` any future and use every primitive. Calling the function runs nothing.
/// Pass its value to [`call!`](../shajara/macro.call.html), to a primitive that takes work, or to
/// [`run`](../shajara/fn.run.html).
///
/// It goes on free functions, methods and trait methods, with or without a body. Arguments move
/// into the routine and drop as those of an `async fn` do.
///
/// A routine is `Send` when it and all that it can start are. `#[routine(Send)]` puts that in the
/// signature, which trait methods and recursion through [`boxed`](../shajara/trait.Routine.html#method.boxed) need.
///
/// | Option | The function returns |
/// |---|---|
/// | `boxed`, `boxed_local` | A [`BoxRoutine`](../shajara/struct.BoxRoutine.html) or a [`LocalBoxRoutine`](../shajara/struct.LocalBoxRoutine.html), for a method of a `dyn` trait and its impls |
/// | `crate = path` | The same. The path leads to shajara, for a crate that has it only through another. |
/// | `yields = T` | A [`Flow`](../shajara/trait.Flow.html) of the items that its body gives to [`emit!`](../shajara/macro.emit.html) |
///
/// # Failure and cancellation
/// Under `call!`, an `Err` goes to the caller. As the body of a process, an `Err` or a panic fails
/// the process's scope. A cancelled routine stops where it is suspended, and its locals and
/// [`defer!`](../shajara/macro.defer.html)s unwind in one reverse order.
///
/// ```
/// use shajara::prelude::*;
///
/// trait Store {
///     #[routine(Send)]
///     fn load(&self, key: &str) -> Result<String>;
/// }
///
/// struct Echo;
///
/// impl Store for Echo {
///     #[routine(Send)]
///     fn load(&self, key: &str) -> Result<String> {
///         sleep!(1ms);
///         Ok(key.to_uppercase())
///     }
/// }
///
/// #[routine]
/// fn greet(store: &impl Store) -> Result<String> {
///     let (greeting, name) = all!(store.load("hello"), store.load("ada"))?;
///     Ok(format!("{greeting}, {name}"))
/// }
///
/// assert_eq!(shajara::run(greet(&Echo)).unwrap(), "HELLO, ADA");
/// ```
///
/// # Async routines
/// On an `async fn`, the attribute leaves an `async fn` with a `Send` future, which any framework can
/// take as a handler. Its body may use every primitive, and runs as a [`launch`](../shajara/fn.launch.html): if
/// the future is dropped, the body is cancelled and its cleanup finishes. Its arguments must be `Send`
/// and `'static`, so a method takes `self: Arc<Self>`. It works under `#[async_trait]`.
///
/// | If | The caller gets, after all cleanup |
/// |---|---|
/// | The body returns | Its output. An `Err` first cancels what the body spawned. |
/// | A spawned process fails | `Err(error.into())` if the error type is `From<ScopeError>`, and otherwise a panic |
/// | The body or a spawned process panics | That panic |
/// | Its owner cancels it | That same `Err` if it can. Otherwise a `Scope`'s layer answers 503, and with no layer the awaiting task unwinds. |
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// async fn quote(item: String) -> Result<usize, u16> {
///     defer!(println!("done with {item}"));
///     timeout!(2s, || item.len()).map_err(|_| 504)
/// }
///
/// assert_eq!(futures_lite::future::block_on(quote("tea".into())), Ok(3));
/// ```
#[proc_macro_attribute]
pub fn routine(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Routine, options.into(), item.into()).into()
}

/// Makes `main` a routine, and runs it as the root of a tree on the real clock.
///
/// The function returns `()`, an [`ExitCode`](std::process::ExitCode), or a `Result` of either.
///
/// It starts tokio's multi-thread runtime, as `#[tokio::main]` does. `#[shajara::main(threads = n)]`
/// sets the number of workers, and with 1, tasks share the main thread. The root stays on the main
/// thread, so it need not be `Send`.
///
/// # Failure and cancellation
/// A failure prints its report and exits with status 1. Ctrl-C, SIGTERM, SIGHUP or closing the console cancels
/// the root, and after its cleanup the program dies of that signal. A second signal, half a second
/// or more later, ends it at once. The signal handlers are removed when the function returns.
///
/// Before it returns, the function waits for the cleanup of dropped launches, and for tokio's
/// pending writes to files and to standard output.
///
/// ```
/// use shajara::prelude::*;
///
/// #[shajara::main]
/// fn main() -> Result<()> {
///     defer!(println!("goodbye"));
///     let answer = timeout!(1min, async { 42 })?;
///     println!("{answer}");
///     Ok(())
/// }
/// ```
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Main, options.into(), item.into()).into()
}

/// Makes a test function a routine, and runs it on the virtual clock, where sleeping takes no time.
///
/// | Option | Effect |
/// |---|---|
/// | `real_clock` | Uses the real clock, as a test with sockets or other crates' timers needs. |
/// | `explore = n` | Runs it under `n` orders of ready processes. `SHAJARA_SEED` replays one. |
/// | `explore_cancel` | Runs it once for each suspension in [`interruptible!`], cancelled there. |
///
/// [`interruptible!`]: ../shajara/macro.interruptible.html
///
/// `#[should_panic]` and `#[ignore]` work as on any test, and so does a second test attribute, such as
/// test-log's. Above rstest's or test-case's attributes, the function may take arguments.
///
/// # Failure and cancellation
/// The test panics with the report if its tree fails. One that is stuck on the virtual clock is
/// cancelled after five seconds, and fails with a snapshot.
///
/// ```test_harness
/// use shajara::prelude::*;
///
/// #[shajara::test]
/// fn an_hour_passes_at_once() {
///     let start = now!();
///     sleep!(60min);
///     assert_eq!((now!() - start).as_secs(), 3600);
/// }
/// ```
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Test, options.into(), item.into()).into()
}
