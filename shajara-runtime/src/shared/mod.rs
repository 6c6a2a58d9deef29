//! What several trees share with each other and with the host: a clock, an idle tracker, the sets that
//! trees are waited for in, and the count of cleanups.
//!
//! Any thread may use each of these, and none can reach a scope or a process.

mod cleanups;
mod clock;
mod idle;
mod set;

pub(crate) use self::cleanups::{InCleanup, WaitingCleanups};
pub(crate) use self::clock::Clock;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::clock::TimeSource;
pub(crate) use self::idle::{Busy, IdleTracker, Idleness, Tick, Tracked, Workload};
#[cfg(feature = "tower")]
pub(crate) use self::set::Hold;
pub(crate) use self::set::{Membership, Phase, TreeSet, Watch};
