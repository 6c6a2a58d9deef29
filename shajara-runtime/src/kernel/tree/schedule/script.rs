//! The decisions of one run of a test: which ready process goes next, and what `choose` gives.
//!
//! A *decision* has two options or more, and its default is the first. A script lists the *departures*
//! from those defaults, and logs what the run did. It reaches only the thread that it is installed on,
//! since the decisions of several threads have no order.

use std::cell::RefCell;
use std::fmt;
use std::panic::Location;

use fastrand::Rng;

use crate::base::label::Label;
use crate::kernel::tree::TreeOptions;
use crate::kernel::tree::with_tree;

/// How many decisions a script has room for at first.
const FIRST_ROOM: usize = 24;

std::thread_local! {
    static CURRENT: RefCell<Option<Script>> = const { RefCell::new(None) };
}

/// Gives a number below `n`, for a fake that may fail, delay or reorder.
///
/// Under `#[shajara::test(explore_all = k)]`, each number other than 0 is tried as one departure. Under a
/// seed, the number is random. Anywhere else it is 0, so make 0 the case in which nothing goes wrong.
/// `explore_all` reaches only the test's own thread, and so not `blocking!` or `parallel!` work.
///
/// # Panics
///
/// If `n` is 0.
///
/// ```
/// use shajara::prelude::*;
///
/// #[routine]
/// fn flaky_write() -> Result<()> {
///     match shajara::choose(3) {
///         0 => {}
///         1 => sleep!(1min),
///         _ => return Err("connection reset".into()),
///     }
///     Ok(())
/// }
///
/// assert!(shajara::run(flaky_write()).is_ok());
/// ```
#[track_caller]
pub fn choose(n: usize) -> usize {
    assert!(n > 0, "`choose(0)` has no number to give: pass 1 or more");
    if n == 1 {
        return 0;
    }
    let caller = Location::caller();
    let drawn = with_tree(|tree| tree?.state.borrow_mut().queue.draw_below(n));
    let scripted = Script::with_current(|script| {
        let drawn = drawn.or_else(|| Some(script.rng.as_mut()?.u64(0..n as u64) as usize));
        let decision = Decision {
            options: n,
            place: (caller.file(), caller.line()),
            fingerprint: 0,
        };
        script.decide(decision, drawn, |given| Deed::Chose { caller, n, given })
    });
    scripted.or(drawn).unwrap_or(0)
}

#[derive(Default)]
pub(crate) struct Script {
    /// The departures that are still to be made, last first.
    planned: Vec<Departure>,
    /// Under a seed, serves a `choose` outside any tree, and seeds the trees that the script adopts.
    rng: Option<Rng>,
    /// How many decisions have been made.
    count: usize,
    /// Every decision so far. Under a seed there is no need for them.
    pub(crate) decisions: Vec<Decision>,
    pub(crate) departures: Vec<(Departure, Deed)>,
}

/// Takes `option` at the decision with the number `at`. Both count from 0.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Departure {
    pub(crate) at: usize,
    pub(crate) option: usize,
}

/// A decision that a run came to. A test that repeats itself comes to an equal one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Decision {
    pub(crate) options: usize,
    /// The file and line of the `choose`, or of the first ready process.
    pub(crate) place: (&'static str, u32),
    /// A hash of the ready processes.
    pub(super) fingerprint: u64,
}

/// What a departure did.
pub(crate) enum Deed {
    /// Each label has the place where its process was waiting.
    Overtook { process: Label, first: Label },
    Chose {
        caller: &'static Location<'static>,
        n: usize,
        given: usize,
    },
}

impl Script {
    /// Makes a script with these departures, which are in order.
    pub(crate) fn of(departures: &[Departure]) -> Self {
        Self {
            planned: departures.iter().rev().copied().collect(),
            decisions: Vec::with_capacity(FIRST_ROOM),
            departures: Vec::with_capacity(departures.len()),
            ..Self::default()
        }
    }

    /// Makes a script that only logs what a seed decides.
    pub(crate) fn under_seed(seed: u64) -> Self {
        Self {
            rng: Some(Rng::with_seed(!seed)),
            ..Self::default()
        }
    }

    /// Calls `run` with the script installed on this thread.
    pub(crate) fn during<R>(&mut self, run: impl FnOnce() -> R) -> R {
        struct Installed<'a>(&'a mut Script, Option<Script>);

        impl Drop for Installed<'_> {
            fn drop(&mut self) {
                *self.0 = CURRENT.replace(self.1.take()).unwrap_or_default();
            }
        }

        let outer = CURRENT.replace(Some(std::mem::take(self)));
        let _installed = Installed(self, outer);
        run()
    }

    /// Lets this thread's script, if it has one, order a tree that inherits from no process.
    pub(crate) fn adopt(options: &mut TreeOptions) {
        Self::with_current(|script| {
            options.is_scripted = true;
            options.seed = script.rng.as_mut().map(|rng| rng.u64(..));
        });
    }

    pub(super) fn with_current<R>(change: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let changed = CURRENT.try_with(|script| script.borrow_mut().as_mut().map(change));
        changed.ok().flatten()
    }

    /// Returns the option to take: the one that a seed has `drawn`, or else the planned one. A plan that
    /// does not fit the decision gives the default.
    pub(super) fn decide(
        &mut self,
        decision: Decision,
        drawn: Option<usize>,
        deed: impl FnOnce(usize) -> Deed,
    ) -> usize {
        let at = self.count;
        self.count += 1;
        if self.rng.is_none() {
            self.decisions.push(decision);
        }
        let planned = self.planned.pop_if(|next| next.at == at);
        let option = drawn.or(planned.map(|departure| departure.option));
        let option = option.filter(|&it| it < decision.options).unwrap_or(0);
        if option > 0 {
            self.departures
                .push((Departure { at, option }, deed(option)));
        }
        option
    }
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overtook { process, first } => {
                let (place, first_place) = (process.site, first.site);
                write!(
                    f,
                    "{process} at {place} ran before {first} at {first_place}"
                )
            }
            Self::Chose { caller, n, given } => {
                let (file, line) = (caller.file(), caller.line());
                write!(f, "`choose({n})` at {file}:{line} gave {given}")
            }
        }
    }
}
