//! Catches panics from user code, and converts them to raw failures.
//!
//! A payload's destructor is user code too, so a caught panic is dropped with [`Panic::discard`].

use std::any::Any;
use std::cell::Cell;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind, set_hook, take_hook};
use std::sync::{Arc, Mutex, Once, OnceLock};

use super::errors::Panicked;
use super::partial_trace::{PartialTrace, Stop};
use super::raw_failure::RawFailure;

/// A panic that has been caught.
pub(crate) struct Panic(Box<dyn Any + Send>, Option<Box<Stop>>);

std::thread_local! {
    /// Where the panic that is unwinding this thread began.
    static PLACE: Cell<Option<Box<Stop>>> = const { Cell::new(None) };
}

static LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// Has `listener` called with the message of each panic, on the thread that panics.
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) fn on_panic(listener: fn(&str)) {
    LISTENER.get_or_init(|| listener);
    if !std::thread::panicking() {
        note_panic_locations();
    }
}

/// Adds a panic hook that notes where each panic began, and then calls the hook that was there.
pub(crate) fn note_panic_locations() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let previous = take_hook();
        set_hook(Box::new(move |panic| {
            let place = panic
                .location()
                .map(|it| Stop::at(it.file().to_owned(), it.line()));
            let _ = PLACE.try_with(|slot| slot.set(place.map(Box::new)));
            previous(panic);
            let text = panic.payload().downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.payload().downcast_ref::<&str>().copied());
            if let Some((listener, text)) = LISTENER.get().zip(text) {
                listener(text);
            }
        }));
    });
}

/// A panic that has become a failure, kept so that an async routine can resume it.
pub(super) struct KeptPanic(Mutex<Option<Panic>>);

impl KeptPanic {
    pub(super) fn take(&self) -> Option<Panic> {
        self.0.lock().ok()?.take()
    }
}

impl Drop for KeptPanic {
    fn drop(&mut self) {
        if let Some(panic) = self.take() {
            panic.discard();
        }
    }
}

/// The payload of a panic that resumes after cleanup. The original is already recorded as a
/// failure.
struct Reported;

/// Runs user code and catches its panic. Asserting unwind safety is fine: as with a thread that
/// panics, any state left half updated is only dropped afterwards.
#[inline(always)]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Panic::caught)
}

/// Drops a user's value, and catches its panic. Unlike [`catch`], it compiles little for each type.
#[inline]
pub(crate) fn catch_drop<T>(value: T) -> Result<(), Panic> {
    #[inline]
    fn call(code: &mut dyn FnMut()) -> Result<(), Panic> {
        catch(code)
    }
    let mut slot = Some(value);
    call(&mut || slot = None)
}

impl Panic {
    #[cold]
    fn caught(payload: Box<dyn Any + Send>) -> Self {
        Self(payload, PLACE.try_with(Cell::take).ok().flatten())
    }

    /// Whether this panic has already failed its process, and is only unwinding further.
    pub(crate) fn is_reported(&self) -> bool {
        self.0.is::<Reported>()
    }

    #[cold]
    pub(crate) fn into_raw(self) -> RawFailure {
        self.into_raw_on(PartialTrace::default())
    }

    /// Like `into_raw`, for a panic that has left the routines of `trace`.
    pub(crate) fn into_raw_on(self, trace: PartialTrace) -> RawFailure {
        if let Some(place) = &self.1 {
            trace.start_at(Stop::clone(place));
        }
        let text = self.0.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| self.0.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("a payload that is not text").to_owned();
        let panic = Arc::new(KeptPanic(Mutex::new(Some(self))));
        RawFailure::error(Panicked { message, panic }).on(Some(trace))
    }

    /// Drops the payload, whose destructor may itself panic. After two such panics, leaks the last
    /// payload.
    pub(crate) fn discard(self) {
        if let Err(Self(again, _)) = catch_drop(self.0)
            && let Err(Self(endless, _)) = catch_drop(again)
        {
            mem::forget(endless);
        }
    }

    /// Resumes the panic in the user's frame, with the original payload.
    pub(crate) fn rethrow(self) -> ! {
        let _ = PLACE.try_with(|slot| slot.set(self.1));
        resume_unwind(self.0)
    }

    /// Resumes unwinding after cleanup, so that the outer locals see a panic and poison their
    /// locks.
    pub(crate) fn resume() -> ! {
        resume_unwind(Box::new(Reported))
    }
}
