//! The runs that block their thread.

mod executor;
pub(crate) mod run;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
mod with_tokio;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
mod without_tokio;

pub(crate) use self::executor::RunKind;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
use self::with_tokio::RunRuntime;
#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::with_tokio::SpareRuntime;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
use self::without_tokio::RunRuntime;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
pub(crate) use self::without_tokio::SpareRuntime;
