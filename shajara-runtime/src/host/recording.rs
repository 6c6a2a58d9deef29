//! The recorder types that `#[shajara::main]` and tests use. Without the feature `record` they are
//! uninhabited, and setting `SHAJARA_RECORD` is an error.

#[cfg(feature = "record")]
pub(super) use crate::observe::record::{Destination, Recorder};

#[cfg(not(feature = "record"))]
pub(super) use self::absent::{Destination, Recorder};

#[cfg(not(feature = "record"))]
mod absent {
    pub(crate) enum Recorder {}

    pub(crate) enum Destination {}

    impl Recorder {
        pub(crate) fn drawing(&self) -> String {
            match *self {}
        }
    }

    impl Destination {
        pub(crate) fn from_env(_: Option<&str>) -> Result<Option<Self>, &'static str> {
            match std::env::var_os("SHAJARA_RECORD").filter(|path| !path.is_empty()) {
                Some(_) => Err("SHAJARA_RECORD is set, but shajara's feature `record` is off"),
                None => Ok(None),
            }
        }

        pub(crate) fn save(&self, _: &Recorder) -> Result<&std::path::Path, &'static str> {
            match *self {}
        }
    }
}
