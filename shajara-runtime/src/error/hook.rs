//! The report hook, which receives the failures that no scope or caller can.
//!
//! The hook is user code, so no lock is held while it runs or is dropped, and its panics are
//! caught.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::panic::catch;
use super::scope_error::ScopeError;
use crate::base::label::Label;

type Hook = dyn Fn(&ScopeError) + Send + Sync;

static HOOK: RwLock<Option<Arc<Hook>>> = RwLock::new(None);
static ON_DEFAULT: OnceLock<fn(&str)> = OnceLock::new();
static ON_EACH: OnceLock<fn(&ScopeError)> = OnceLock::new();

/// Sets what is done with a failure that nobody is left to receive, for the whole program.
///
/// Such failures come from the items of `serve!`, from `Scope::spawn`, from the cleanup of a dropped [`launch`](crate::launch), from abandoned
/// `blocking!` work, from a `defer!` that failed behind an `Err` which was then handled, from what
/// [`ScopeError::downcast`] leaves behind, from a failed cleanup in a [`ScopeError`] that was retried or dropped unread, from a
/// process that was cancelled before it started, and from a foreign waker that panics. The report is
/// written to standard error, or to a browser's console, if no hook is set, or if the hook panics. It then also fails the
/// `#[shajara::test]` that it came from, unless the test's own code had received it in a `ScopeError`.
///
/// The hook may be called on any thread, and should not block.
///
/// ```
/// use futures_lite::future::{block_on, poll_once};
/// use shajara::prelude::*;
///
/// let (sender, reports) = std::sync::mpsc::channel();
/// shajara::set_report_hook(move |error| drop(sender.send(error.to_string())));
///
/// let request = shajara::launch(work!("request", || -> Result<()> {
///     defer!(Err::<(), _>("rollback failed")?);
///     sleep!(60min);
///     Ok(())
/// }));
/// // It starts, and is then dropped.
/// assert!(block_on(poll_once(request)).is_none());
/// assert_eq!(reports.recv().unwrap(), "scope `request` failed: rollback failed");
/// ```
pub fn set_report_hook(hook: impl Fn(&ScopeError) + Send + Sync + 'static) {
    let mut slot = HOOK.write().unwrap_or_else(PoisonError::into_inner);
    let previous = slot.replace(Arc::new(hook));
    drop(slot);
    drop(previous);
}

/// Passes `error` to the hook, unless it is a bare timeout or cancellation. Never panics.
pub(crate) fn report(error: ScopeError) {
    deliver(error, ON_DEFAULT.get().copied());
}

/// Like [`report`], for failures that the user's code has chosen to leave behind.
pub(crate) fn report_set_aside(error: ScopeError) {
    deliver(error, None);
}

/// Has `listener` called too, on the reporting thread, with each report that no hook of the user's takes.
pub(crate) fn on_default_report(listener: fn(&str)) {
    ON_DEFAULT.get_or_init(|| listener);
}

/// Has `recorder` called with every report, on the reporting thread, before the hook is.
pub(crate) fn on_each_report(recorder: fn(&ScopeError)) {
    ON_EACH.get_or_init(|| recorder);
}

fn deliver(error: ScopeError, listener: Option<fn(&str)>) {
    if !error.has_failures() {
        return;
    }
    error.node().mark_all_read();
    let hook = HOOK.read().unwrap_or_else(PoisonError::into_inner).clone();
    let reported = catch(move || {
        if let Some(record) = ON_EACH.get() {
            record(&error);
        }
        let hooked = hook.map(|hook| catch(|| hook(&error)).map_err(|panic| panic.discard()));
        if hooked != Some(Ok(())) {
            let text = format!("shajara: a failure had nobody to receive it: {error:?}\n");
            listener.inspect(|listener| listener(&text));
            print_error(&text);
        }
    });
    if let Err(panic) = reported {
        panic.discard();
    }
}

#[cfg(not(target_os = "unknown"))]
fn print_error(text: &str) {
    // With standard error closed, there is nowhere left to say so.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
}

#[cfg(target_os = "unknown")]
#[wasm_bindgen::prelude::wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn print_error(text: &str);
}

/// Runs foreign code that belongs to no scope, such as a waker. Its panic goes to the hook.
pub(crate) fn call_out(code: impl FnOnce()) {
    if let Err(panic) = catch(code) {
        report(ScopeError::of(Label::OUTSIDE, panic.into_raw()));
    }
}
