//! shajara's own runtime, which never shuts down. It takes the background tasks that no other can.

#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
mod with_tokio;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
mod without_tokio;

#[cfg(all(feature = "tokio", not(shajara_shuttle)))]
pub(crate) use self::with_tokio::*;
#[cfg(not(all(feature = "tokio", not(shajara_shuttle))))]
pub(crate) use self::without_tokio::*;
