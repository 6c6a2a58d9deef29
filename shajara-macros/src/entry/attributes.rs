// The attributes that make functions into routines.

/// Makes a function a routine: `fn f() -> T` becomes `fn f() -> impl Routine<Output = T>`.
///
/// The body may `.await` any routine or future, and use every primitive. Calling the function runs nothing.
/// Await the returned routine in another one, or pass it to a primitive that takes work, or to
/// [`run`](../shajara/fn.run.html).
///
/// An awaited routine runs in the calling process, like a function call. It opens no scope and allocates
/// nothing, and whatever it spawns belongs to the caller's scope.
///
/// The attribute applies to free functions, methods and trait methods, with or without a body. Arguments are
/// moved into the routine and dropped as in an `async fn`.
///
/// A routine is `Send` if its own state and all the work it can start are `Send`. `#[routine(Send)]` declares
/// that bound in the signature. Trait methods need the declaration, as does recursion through
/// [`boxed`](../shajara/trait.Routine.html#method.boxed).
///
/// | Option | The function returns |
/// |---|---|
/// | `boxed`, `boxed_local` | A [`BoxRoutine`](../shajara/struct.BoxRoutine.html) or a [`LocalBoxRoutine`](../shajara/struct.LocalBoxRoutine.html), for recursion, or for a method of a `dyn` trait and its impls |
/// | `crate = path` | The same type as without this option. `path` says where to find shajara, for a crate that uses it through a re-export. |
/// | `yields = T` | A [`Flow`](../shajara/trait.Flow.html) of the items that its body passes to [`emit!`](../shajara/macro.emit.html) |
///
/// # Failure and cancellation
/// Under `.await`, an `Err` is returned to the caller. If the routine is the body of a process, an `Err` or a
/// panic fails that process's scope. A cancelled routine stops where it is suspended. Its locals drop and its
/// [`defer!`](../shajara/macro.defer.html)s run, together in reverse order of declaration.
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
/// An `async fn` with this attribute returns an [`AsyncRoutine`](../shajara/trait.AsyncRoutine.html): a
/// routine that is also a `Send` future, so any framework accepts it as a handler. Its arguments must be
/// `Send` and `'static`, so a method takes `self: Arc<Self>`. It works under `#[async_trait]`.
///
/// Given to a primitive, it is that work's entry, like any routine.
///
/// Awaited in a routine, it is a [`branch!`](../shajara/macro.branch.html) whose own `Err` comes back as it
/// is. A panic, another failure or a `cancel!()` becomes its `Err` if the error type is `From<ScopeError>`,
/// and otherwise fails or cancels the caller's scope.
///
/// Polled by plain async code, it runs as a [`launch`](../shajara/fn.launch.html): if the future is dropped,
/// the body is cancelled and its cleanup finishes.
///
/// | If | After all cleanup, plain async code receives |
/// |---|---|
/// | The body returns | Its output. An `Err` first cancels what the body spawned, and later failures go to the report hook. |
/// | A spawned process fails | `Err(error.into())` if the error type is `From<ScopeError>`, and otherwise a panic |
/// | The body or a spawned process panics | That panic |
/// | The launch's owner cancels it | `Err(error.into())` if the error type is `From<ScopeError>`. Otherwise a `Scope`'s layer responds with 503 or, if there is no layer, the awaiting task unwinds. |
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// async fn quote(item: String) -> std::io::Result<usize> {
///     defer!(println!("done with {item}"));
///     Ok(timeout!(2s, || item.len())?)
/// }
///
/// assert_eq!(futures_lite::future::block_on(quote("tea".into())).unwrap(), 3);
/// ```
///
/// # Traces
/// A failure's trace continues through each call whose caller visibly passes the error on: directly, through
/// an adapter such as `map_err`, or through a variable. Any other way out starts a new trace. The `Err` of a
/// launched async routine is a plain value, so its trace starts in the caller. A panic's own line is known
/// only in a program that has `#[shajara::main]` or `#[shajara::test]`, which add a panic hook.
///
/// # Limits
/// - A routine cannot return `!`. Return [`Infallible`](std::convert::Infallible).
/// - rust-analyzer shows no inlay hints in closure work or a `defer!`, as in the arguments of any macro.
/// - Under `boxed`, argument types must show their lifetimes, as in `Row<'_>`.
/// - In a browser, the awaiting task cannot unwind. So if an async routine's error type is not
///   `From<ScopeError>`, a cancellation leaves its future pending, and any other failure that it cannot
///   return becomes a panic.
#[proc_macro_attribute]
pub fn routine(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Routine, options.into(), item.into()).into()
}

/// Makes `main` a routine, and runs it as the root of a tree on the real clock.
///
/// The function returns `()`, an [`ExitCode`](std::process::ExitCode), or a `Result` of either.
///
/// The attribute starts tokio's multi-thread runtime, as `#[tokio::main]` does.
/// `#[shajara::main(threads = n)]` sets the number of workers. With `threads = 1`, tokio's tasks share the
/// main thread. The root stays on the main thread, so it need not be `Send`.
///
/// # Failure and cancellation
/// A failure prints its report and exits with status 1. Ctrl-C, SIGTERM, SIGHUP or closing the console
/// cancels the root. After the cleanup, that signal kills the program. A second signal, at least half a
/// second after the first, kills the program at once. The signal handlers are removed when the function
/// returns.
///
/// Before it returns, the function cancels the launches that began in it, and waits for their cleanup. It
/// then ends tokio's reads of standard input, and waits for its writes and for `spawn_blocking`.
///
/// `#[shajara::main(exit_within = 25s)]` bounds a shutdown, from the first signal or the end of the body.
/// After that long, the program prints what is still open, and exits with status 1.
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
///
/// # Signals
/// - Because the signal kills the program, one Ctrl-C also stops a shell loop around it. A container's first
///   process cannot kill itself with a signal, so it exits with the number that a shell would show.
/// - Signals in quick succession count as one, because `timeout` and wrappers that forward Ctrl-C deliver
///   two.
/// - Once the handler has run, no process of `main`'s tree resumes uncancelled. So a child process that dies
///   of the same Ctrl-C is not taken for a failure.
/// - A second signal works even if the main thread or standard error is blocked.
/// - A signal that was ignored at startup, as under `nohup`, stays ignored. A signal to a forked child does
///   not reach the parent.
/// - Other handlers, such as those of `tokio::signal`, still run. If the program has its own SIGHUP handler,
///   shajara leaves SIGHUP alone.
/// - On Windows, the exit status is `STATUS_CONTROL_C_EXIT`. Windows gives a closing console only a few
///   seconds, and sends each event to the newest handler that accepts it.
///
/// # Limits
/// - Work that the body spawned, and has not waited for, counts against `exit_within`. shajara sees the end
///   of the body at the tree's next suspension. So with no signal, the limit does not cover a `defer!` of
///   `main` that blocks the thread before then.
/// - A read of tokio's that is queued behind a plain thread's read of standard input cannot be ended.
/// - Nothing waits for `blocking!(abandon, ..)`.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Main, options.into(), item.into()).into()
}

/// Makes a test function a routine, and runs it on the virtual clock, where sleeping takes no time.
///
/// | Option | Effect |
/// |---|---|
/// | `real_clock` | Uses the real clock. |
/// | `io_wait = 250ms` | Allows tokio's sockets and child processes on the virtual clock, which waits that long in real time before each jump. |
/// | `stall_limit = 30s` | Sets how long the test may get nowhere. The default is five seconds, or none on the real clock. |
/// | `explore_all = k` | Runs every order of the ready processes, and every result of `shajara::choose`, that departs from FIFO at most `k` times. `SHAJARA_ORDER` replays one run. |
/// | `explore = n` | Runs the test `n` times, each with a different seed for that order, and shrinks a run that fails. `SHAJARA_SEED` replays one seed. |
/// | `explore_cancel` | Runs the test once for each suspension point in [`interruptible!`], and cancels the work at that point. |
///
/// [`interruptible!`]: ../shajara/macro.interruptible.html
///
/// tokio's timers run on the virtual clock too, which needs tokio's feature `test-util`.
///
/// `#[should_panic]` and `#[ignore]` work as on any test, and so does a second test attribute, such as
/// test-log's. The function may take arguments if this attribute is written above those of rstest or
/// test-case.
///
/// # Failure and cancellation
/// The test panics with the failure report if its tree fails. A test that stalls is cancelled, and fails
/// with a snapshot.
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
///
/// # The virtual clock
/// The clock jumps to the next deadline when no process or tokio task is ready, and no thread of shajara's or
/// of tokio's blocking pool is working for the run. A `blocking!` closure that is waiting on a shajara handle
/// does not count as working. The clock also jumps if processes have done nothing but cede many times in a row.
///
/// A tokio timer without `test-util` fails the test. So does opening a tokio socket or child process without
/// `io_wait` or `real_clock`, because the clock cannot tell when it will answer.
///
/// A test stalls if nothing happens for its whole stall limit, or if one of these holds for that long:
///
/// - Only daemons or tokio's tasks take steps, and no other process has a timer.
/// - Processes or tokio's tasks spin while the clock stands still and a timer is pending. A timer of tokio's
///   counts only against the processes of a tree that is not a tokio task.
/// - Only tokio's blocking pool holds the clock.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(attribute::Kind::Test, options.into(), item.into()).into()
}
