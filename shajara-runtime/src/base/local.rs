//! Access to the thread-locals of hot paths.

use super::sync::LocalKey;

/// Like `LocalKey::with`, for a value that has no destructor. Unlike that, this is inlined in every build,
/// provided that `read` is small.
#[inline(always)]
pub(crate) fn with_local<T, R>(key: &'static LocalKey<T>, read: impl FnOnce(&T) -> R) -> R {
    key.try_with(read)
        .unwrap_or_else(|_| unreachable!("it has no destructor"))
}
