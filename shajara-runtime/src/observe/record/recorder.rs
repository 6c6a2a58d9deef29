//! The handle of a recording in progress, and the one that records the whole program.

use std::sync::LazyLock;

use super::decode::Decoder;
use super::segment::Segment;
use super::store::{Core, Subject};
use super::{Dropped, Recording, reports};
use crate::base::id::ScopeId;
use crate::base::label::Site;
use crate::base::sharded::Sharded;
use crate::base::sync::{Arc, AtomicBool, Mutex, Ordering::*};
use crate::error::{FailureDescription, on_each_report};
use crate::kernel::{Event, Observer, Severity};
use crate::observe::Placement;
use crate::shared::Clock;

/// The size of a run's recording, and of the one that `SHAJARA_RECORD` asks for.
pub(crate) const DEFAULT_BYTES: usize = 128 << 20;

/// The program's recorder. Each core has a copy, so that starting a tree takes no shared lock.
static PROGRAM: LazyLock<Sharded<Mutex<Option<Arc<Recorder>>>>> =
    LazyLock::new(|| Sharded::new(|_| Mutex::default()));
static IS_ON: AtomicBool = AtomicBool::new(false);
/// Is held while `PROGRAM` changes.
static SWITCH: Mutex<()> = Mutex::new(());

/// Records trees. Dropping it frees what it has kept, and its trees then record nothing new.
pub(crate) struct Recorder {
    core: Arc<Core>,
    /// Is held while a recording is taken.
    reader: Mutex<()>,
}

/// Starts the journal of a tree in the program's recording, if that is on.
#[inline]
pub(crate) fn journal_of_program(placement: Placement) -> Option<Arc<dyn Observer>> {
    if !Recorder::is_on() {
        return None;
    }
    PROGRAM.local().lock().as_ref()?.journal(placement)
}

impl Recorder {
    /// Whether the program is being recorded.
    #[inline]
    pub(crate) fn is_on() -> bool {
        IS_ON.load(Acquire)
    }

    pub(crate) fn of_run(clock: Clock) -> Self {
        Self::new(Core::new(clock, DEFAULT_BYTES, Subject::Run))
    }

    fn new(core: Arc<Core>) -> Self {
        on_each_report(reports::record);
        let reader = Mutex::default();
        Self { core, reader }
    }

    /// Returns the program's recorder, if it is on.
    pub(crate) fn of_program() -> Option<Arc<Self>> {
        PROGRAM.local().lock().clone()
    }

    /// Returns the program's recorder, which this starts with room for `bytes` if it is off.
    pub(crate) fn start(bytes: usize) -> Arc<Self> {
        let _switch = SWITCH.lock();
        Self::of_program().unwrap_or_else(|| {
            let core = Core::new(Clock::real(), bytes, Subject::Program);
            let recorder = Arc::new(Self::new(core));
            for slot in PROGRAM.iter() {
                *slot.lock() = Some(recorder.clone());
            }
            IS_ON.store(true, Release);
            recorder
        })
    }

    pub(crate) fn stop() {
        let _switch = SWITCH.lock();
        let _dropped_last = Self::of_program();
        IS_ON.store(false, Release);
        for slot in PROGRAM.iter() {
            *slot.lock() = None;
        }
    }

    /// Starts the journal of a tree that is under no other, if there is room.
    pub(crate) fn journal(&self, placement: Placement) -> Option<Arc<dyn Observer>> {
        Some(Segment::of_tree(&self.core, None, placement)?)
    }

    /// Adds a failure that has gone to the report hook, and whose scope is not in the recording.
    pub(super) fn add_report(&self, site: &'static Site, description: &FailureDescription) {
        // No scope has the key 0.
        let unknown = ScopeId { tree: 0, key: 0 };
        let event = Event::Failed(unknown, None, description, site, Severity::Reported);
        Segment::of_report(&self.core, None, unknown.tree, event);
    }

    /// Returns a copy of what has been kept so far. Trees may still be running, on any thread.
    pub(crate) fn recording(&self) -> Recording {
        let (mut decoder, mut seen) = (Decoder::default(), Dropped::default());
        let reader = self.reader.lock();
        self.core.read(&mut seen, |segment| decoder.add(segment));
        drop(reader);
        decoder.finish(seen, &self.core)
    }

    /// Draws the scopes so far, with their processes, as text.
    pub(crate) fn drawing(&self) -> String {
        self.recording().tree().with_processes().to_string()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.core.close();
    }
}
