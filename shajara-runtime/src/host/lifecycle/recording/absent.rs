//! Without the feature `record` the recorder's types are uninhabited, and setting `SHAJARA_RECORD` is
//! an error.

use crate::base::sync::Arc;
use crate::kernel::Observer;
use crate::observe::{Placement, ProgramEnd};

pub(super) const DEFAULT_BYTES: usize = 0;

pub(crate) enum Recorder {}

pub(crate) enum Destination {}

pub(super) fn journal_of_program(_: Placement) -> Option<Arc<dyn Observer>> {
    None
}

pub(super) fn branch_of(_: Arc<dyn Observer>, _: Placement) -> Option<Arc<dyn Observer>> {
    None
}

pub(super) fn is_closed(_: &dyn Observer) -> bool {
    true
}

impl Recorder {
    pub(super) fn start(_: usize) -> Arc<Self> {
        unreachable!("there is no destination")
    }

    pub(super) fn is_on() -> bool {
        false
    }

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

    pub(crate) fn save(
        &self,
        _: &Recorder,
        _: ProgramEnd,
    ) -> Result<&std::path::Path, &'static str> {
        match *self {}
    }
}
