//! The request that this thread is polling under a `Scope`'s layer, which owns the launches that are
//! first polled in it (rule 40). Without the feature `tower` there never is one.

#[cfg(not(feature = "tower"))]
mod absent;
#[cfg(feature = "tower")]
mod present;

#[cfg(not(feature = "tower"))]
pub(crate) use self::absent::*;
#[cfg(feature = "tower")]
pub(crate) use self::present::*;
