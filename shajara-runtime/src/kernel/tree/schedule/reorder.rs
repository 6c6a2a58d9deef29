//! Lets a seed, or a test's script, choose which ready process is polled next.
//!
//! The chosen process moves to the front of the queue, and the others keep their order. So the run loop
//! knows nothing of this, and a run under a seed can be written as its departures from FIFO.

use slotmap::Key;

use super::script::{Decision, Deed, Script};
use crate::base::label::Label;
use crate::kernel::task::{ProcessKey, Task};
use crate::kernel::tree::{Flags, State};

/// The longest queue that is searched at each step. In a longer one, an entry that polls nothing only
/// makes two orders the same.
const SEARCHED: usize = 256;

impl State {
    /// Decides which process the queue gives next.
    pub(in crate::kernel) fn reorder(&mut self) {
        if self.queue.has_no_choice() {
            return;
        }
        let fingerprint = match self.queue.len() {
            ..=SEARCHED => self.drop_idle_entries(),
            _ => 0,
        };
        if self.queue.has_no_choice() {
            return;
        }
        let drawn = self.queue.draw();
        let decide = |script: &mut Script| {
            let first = self.queue.ready[0];
            let site = self.mark_of(first).unwrap_or_else(|| self.label_at(0).site);
            let decision = Decision {
                options: self.queue.len(),
                place: (site.file, site.line),
                fingerprint,
            };
            script.decide(decision, drawn, |place| Deed::Overtook {
                process: self.label_at(place),
                first: self.label_at(0),
            })
        };
        let scripted = if self.queue.is_scripted {
            Script::with_current(decide)
        } else {
            None
        };
        self.queue.move_to_front(scripted.or(drawn).unwrap_or(0));
    }

    /// Removes the entries for which the run loop would poll nothing, and returns a hash of the rest.
    fn drop_idle_entries(&mut self) -> u64 {
        let mut hash = 0_u64;
        self.queue.ready.retain(|&key| {
            let Some(process) = self.processes.get_mut(key) else {
                return false;
            };
            if process.flags.contains(Flags::REQUEUED) {
                process.flags -= Flags::REQUEUED;
                return false;
            }
            if process.flags.contains(Flags::WAITING) {
                process.flags -= Flags::QUEUED | Flags::WOKEN;
                return false;
            }
            let mark = self.side_table.get(key).and_then(|entry| entry.mark);
            let line = mark.map_or(0, |site| site.line);
            let entry = key.data().as_ffi() ^ (u64::from(line) << 16);
            hash = (hash.rotate_left(5) ^ entry).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            true
        });
        hash
    }

    /// Names the process at this place in the queue, with the site where it waits.
    fn label_at(&self, place: usize) -> Label {
        let key: ProcessKey = self.queue.ready[place];
        let Some(process) = self.processes.get(key) else {
            return Label::OUTSIDE;
        };
        // The entry of a custom scheduler has no task.
        let of_scope = || self.scopes[process.scope].label.clone();
        let mut label = process.task.as_ref().map_or_else(of_scope, Task::label);
        label.site = self.mark_of(key).unwrap_or(label.site);
        label
    }
}
