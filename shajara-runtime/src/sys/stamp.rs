//! A reading of a clock, made small.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use super::Instant;

/// An instant in one word, which is cheap to store at every suspension. The default is no instant.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp(Option<NonZero<u64>>);

impl Stamp {
    pub(crate) const NONE: Self = Self(None);

    #[cold]
    pub(crate) fn new(instant: Instant) -> Self {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        let nanos = instant.saturating_duration_since(*EPOCH).as_nanos();
        Self(NonZero::new(u64::try_from(nanos + 1).unwrap_or(u64::MAX)))
    }

    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    pub(crate) fn or_read(&mut self, read: impl FnOnce() -> Instant) -> Self {
        if self.0.is_none() {
            *self = Self::new(read());
        }
        *self
    }

    /// Returns the nanoseconds since `earlier`, or 0 if that is later or either is no instant.
    #[inline]
    pub(crate) fn nanos_since(self, earlier: Self) -> u64 {
        (self.0.zip(earlier.0)).map_or(0, |(end, start)| end.get().saturating_sub(start.get()))
    }

    pub(crate) fn since(self, earlier: Self) -> Option<Duration> {
        Some(Duration::from_nanos(
            self.0?.get().saturating_sub(earlier.0?.get()),
        ))
    }
}
