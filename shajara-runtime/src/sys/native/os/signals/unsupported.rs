//! On other platforms, signals keep their default behaviour.

use super::Signal;

#[derive(Default)]
pub(crate) struct Handlers;

impl Handlers {
    pub(crate) fn install(&mut self, _: fn()) -> std::io::Result<()> {
        Ok(())
    }

    pub(crate) fn remove(&mut self) {}

    pub(crate) fn is_shared(&self, _: Signal) -> bool {
        false
    }
}

impl Signal {
    pub(crate) const CTRL_C: Self = Self(2);
    pub(crate) const HANGUP: Option<Self> = None;
    pub(crate) const ALL: &[Self] = &[];

    pub(crate) fn die(self) -> ! {
        std::process::exit(128 + self.0)
    }
}

pub(crate) fn deliver_pending() {}
