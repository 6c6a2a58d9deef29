//! Remembers the work that keeps being promoted in its first poll, as work that spawns is. A scope that is
//! promoted costs more than one that opens in the tree, so such work skips being thin for a while.

use std::cell::Cell;

use super::Step;
use crate::base::label::Site;

/// How many promotions in a row start the skipping, and how many scopes then skip.
const PROMOTIONS: u8 = 2;
const SKIPS: u8 = 32;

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
        let skips = count.get() >= PROMOTIONS;
        if skips {
            let next = count.get() + 1;
            count.set(if next < PROMOTIONS + SKIPS {
                next
            } else {
                PROMOTIONS - 1
            });
        }
        skips
    }

    /// Notes how the first poll of a thin scope has left it.
    #[inline(always)]
    pub(super) fn note(&self, site: &'static Site, step: Step) {
        let count = self.count(site);
        count.set(match step {
            Step::Promoted => (count.get() + 1).min(PROMOTIONS),
            Step::Ended | Step::Suspended => 0,
        });
    }
}
