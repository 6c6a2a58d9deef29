//! Remembers the work that gains nothing from being thin, as work that spawns does not. That costs more than
//! a scope that opens in the tree, so such work skips being thin for a while.

use std::cell::Cell;

use crate::base::label::Site;

/// How many scopes in a row must gain nothing, and how many then open in the tree.
const MISSES: u8 = 2;
const SKIPS: u8 = 64;

/// The work that has lately gained nothing, by its line in the source. Lines may share a place, which costs
/// only time.
pub(crate) struct History([Cell<Misses>; 32]);

#[derive(Clone, Copy)]
struct Misses {
    line: u16,
    count: u8,
}

impl History {
    pub(crate) const fn new() -> Self {
        Self([const { Cell::new(Misses { line: 0, count: 0 }) }; 32])
    }

    #[inline(always)]
    fn place(&self, site: &'static Site) -> &Cell<Misses> {
        &self.0[site.line as usize % self.0.len()]
    }

    #[inline(always)]
    fn count(&self, site: &'static Site) -> u8 {
        let Misses { line, count } = self.place(site).get();
        if line == site.line as u16 { count } else { 0 }
    }

    fn set_count(&self, site: &'static Site, count: u8) {
        let line = site.line as u16;
        self.place(site).set(Misses { line, count });
    }

    /// Whether this work should start in the tree.
    #[inline(always)]
    pub(crate) fn will_skip(&self, site: &'static Site) -> bool {
        self.count(site) >= MISSES
    }

    /// The same, and counts it if so.
    #[inline(always)]
    pub(crate) fn skips(&self, site: &'static Site) -> bool {
        match self.count(site) {
            ..MISSES => return false,
            // One more miss starts the skipping again.
            last if last + 1 == MISSES + SKIPS => self.set_count(site, MISSES - 1),
            so_far => self.set_count(site, so_far + 1),
        }
        true
    }

    /// Notes whether work that has started thin has cost less than it would in the tree.
    #[inline(always)]
    pub(crate) fn note(&self, site: &'static Site, has_gained: bool) {
        match (self.count(site), has_gained) {
            (0, true) => {}
            (_, true) => self.set_count(site, 0),
            (count, false) => self.set_count(site, (count + 1).min(MISSES)),
        }
    }
}
