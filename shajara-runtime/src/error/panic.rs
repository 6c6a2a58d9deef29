//! Catches panics from user code, and converts them to raw failures.
//!
//! A payload's destructor is user code too, so a caught panic is dropped with [`Panic::discard`].

use std::any::Any;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use super::errors::Panicked;
use super::raw_failure::RawFailure;

/// A panic that has been caught.
pub(crate) struct Panic(Box<dyn Any + Send>);

/// A panic that has become a failure, kept so that an async routine can resume it.
pub(super) struct Payload(Mutex<Option<Panic>>);

impl Payload {
    pub(super) fn take(&self) -> Option<Panic> {
        self.0.lock().ok()?.take()
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        self.take().into_iter().for_each(Panic::discard);
    }
}

/// The payload of a panic that resumes after cleanup. The original is already recorded as a
/// failure.
struct Reported;

/// Runs user code and catches its panic. Asserting unwind safety is fine: as with a thread that
/// panics, any state left half updated is only dropped afterwards.
#[inline(always)]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Panic)
}

impl Panic {
    /// Whether this panic has already failed its process, and is only unwinding further.
    pub(crate) fn is_reported(&self) -> bool {
        self.0.is::<Reported>()
    }

    #[cold]
    pub(crate) fn into_raw(self) -> RawFailure {
        let text = self.0.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| self.0.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("a payload that is not text").to_owned();
        let payload = Arc::new(Payload(Mutex::new(Some(self))));
        RawFailure::error(Panicked { message, payload })
    }

    /// Drops the payload, whose destructor may itself panic. After two such panics, leaks the last
    /// payload.
    pub(crate) fn discard(self) {
        if let Err(Self(again)) = catch(|| drop(self.0))
            && let Err(endless) = catch(|| drop(again))
        {
            mem::forget(endless);
        }
    }

    /// Resumes the panic in the user's frame, with the original payload.
    pub(crate) fn rethrow(self) -> ! {
        resume_unwind(self.0)
    }

    /// Resumes unwinding after cleanup, so that the outer locals see a panic and poison their
    /// locks.
    pub(crate) fn resume() -> ! {
        resume_unwind(Box::new(Reported))
    }
}
