//! Without the feature `tower`, no request is ever being polled.

use crate::base::label::Site;
use crate::base::sync::Arc;
use crate::host::lifecycle::launched::{Launched, ScopeEntry};
use crate::host::lifecycle::scope::ScopeLaunches;
use crate::host::lifecycle::thin::ThinMembership;
use crate::kernel::TreeOptions;

pub(crate) fn is_present() -> bool {
    false
}

pub(crate) fn admit(_: &Arc<Launched>) -> Option<Option<ScopeEntry>> {
    None
}

pub(crate) fn admit_thin(_: &'static Site) -> Option<ThinMembership> {
    None
}

pub(crate) fn options() -> Option<Box<TreeOptions>> {
    None
}

pub(crate) fn is_in_flight(_: &ScopeLaunches) -> bool {
    false
}

pub(crate) fn stop_counting(_: &ScopeLaunches) {}

pub(crate) fn abandon() -> bool {
    false
}
