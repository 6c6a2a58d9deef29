//! Remembers the work that gains nothing from being thin, as work that spawns does not. That costs more than
//! a scope that opens in the tree, so such work skips being thin for a while.

use std::cell::Cell;

use crate::base::label::Site;

/// How many scopes in a row must gain nothing, and how many then open in the tree.
const MISSES: u8 = 2;
const SKIPS: u8 = 64;

/// A count for each line of the source. Lines may share one, which costs only time.
#[derive(Default)]
pub(crate) struct History([Cell<u8>; 32]);

impl History {
    #[inline(always)]
    fn count(&self, site: &'static Site) -> &Cell<u8> {
        &self.0[site.line as usize % self.0.len()]
    }

    /// Whether this scope should open in the tree.
    #[inline(always)]
    pub(super) fn skips(&self, site: &'static Site) -> bool {
        let count = self.count(site);
        match count.get() {
            ..MISSES => return false,
            // One more miss starts the skipping again.
            last if last + 1 == MISSES + SKIPS => count.set(MISSES - 1),
            so_far => count.set(so_far + 1),
        }
        true
    }

    /// Notes whether a scope that has just had its first poll has cost less than it would in the tree.
    #[inline(always)]
    pub(super) fn note(&self, site: &'static Site, has_gained: bool) {
        let count = self.count(site);
        count.set(if has_gained {
            0
        } else {
            (count.get() + 1).min(MISSES)
        });
    }
}
