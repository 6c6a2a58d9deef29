//! Random nests of scopes, some under `keep`: who owns each daemon, and when it is released (rule 36).
//!
//! Each piece of work gives its own number. A caller under `keep` adds the daemons of the work whose
//! values it got to its own. Every other daemon below it must have been released by then.
//! A daemon is a piece of work too, so it may own daemons, which go wherever it goes.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use proptest::collection::vec;
use proptest::prelude::*;
use shajara::prelude::*;
use shajara::{CancelSignal, Exit, LocalBoxRoutine, Receiver, ScopeId, Sender};
use shajara_tests::ms;

use super::perform::pause;
use super::shadow::Id;

/// How often a daemon that stays looks where it is.
const LOOKS: usize = 4;

#[derive(Clone, Debug)]
enum Step {
    Pause(u64),
    Fail,
    /// A channel, and a daemon that runs `steps`. Unless it `stays`, it then ends by itself.
    Open {
        steps: Vec<Step>,
        stays: bool,
        cleanup: u64,
    },
    /// A primitive with one piece of work runs the first, and `retry!` runs the second if that fails.
    Child {
        primitive: Primitive,
        keeps: bool,
        works: [Vec<Step>; 2],
    },
}

#[derive(Clone, Copy, Debug)]
enum Primitive {
    Branch,
    Timeout(u64),
    Shield,
    Retry,
    All,
    Race,
    Each(usize),
    Any,
}

#[derive(Default)]
struct Log {
    works: Vec<Work>,
    daemons: Vec<Daemon>,
    /// The pieces of work that have ended, in order.
    ended: Vec<Id>,
}

struct Work {
    place: Place,
    /// Its daemons, oldest first.
    owns: Vec<Id>,
}

#[derive(Clone, Copy)]
enum Place {
    /// It is the entry of this scope.
    Entry {
        scope: ScopeId,
        caller: Option<Id>,
    },
    Daemon(Id),
}

struct Daemon {
    owner: Id,
    work: Id,
    channel: (Sender<()>, Receiver<()>),
    signal: Option<CancelSignal>,
    releasing: bool,
    /// Its frame has been dropped. The daemons that it owns may be left.
    is_dropped: bool,
}

/// Tells the log when a daemon's frame is dropped, even if it never ran.
struct Frame(Shared, Id);

impl Drop for Frame {
    fn drop(&mut self) {
        let mut log = self.0.borrow_mut();
        let work = log.daemons[self.1].work;
        log.daemons[self.1].is_dropped = true;
        log.ended.push(work);
    }
}

type Shared = Rc<RefCell<Log>>;

#[test]
fn random_scopes_keep_or_release_their_daemons() {
    let programs = prop_oneof![steps(3), nest()];
    super::for_all(600, programs, |steps, seed| {
        let log = Shared::default();
        let ran = super::runtime(seed).run(work(&log, None, steps));
        prop_assert!(!ran.is_err_and(|error| error.is_panic()));
        prop_assert!(log.borrow().daemons.iter().all(|daemon| daemon.is_dropped));
        Ok(())
    });
}

fn steps(depth: u32) -> BoxedStrategy<Vec<Step>> {
    let leaf = prop_oneof![
        4 => (0..3_u64).prop_map(Step::Pause),
        1 => Just(Step::Fail),
        4 => open(Just(Vec::new())),
    ];
    let Some(inner) = depth.checked_sub(1).map(steps) else {
        return vec(leaf, 0..4).boxed();
    };
    let works = [inner.clone(), inner.clone()];
    let child = (primitive(), prop::bool::weighted(0.8), works);
    let child = child.prop_map(|(primitive, keeps, works)| Step::Child {
        primitive,
        keeps,
        works,
    });
    vec(prop_oneof![4 => leaf, 3 => child, 1 => open(inner)], 0..5).boxed()
}

fn open(steps: impl Strategy<Value = Vec<Step>>) -> impl Strategy<Value = Step> {
    let daemon = (steps, prop::bool::weighted(0.7), 0..3_u64);
    daemon.prop_map(|(steps, stays, cleanup)| Step::Open {
        steps,
        stays,
        cleanup,
    })
}

fn primitive() -> impl Strategy<Value = Primitive> {
    prop_oneof![
        Just(Primitive::Branch),
        (0..5_u64).prop_map(Primitive::Timeout),
        Just(Primitive::Shield),
        Just(Primitive::Retry),
        Just(Primitive::All),
        Just(Primitive::Race),
        (1..4_usize).prop_map(Primitive::Each),
        Just(Primitive::Any),
    ]
}

/// A narrow, deep program: each level is a `keep` scope or a daemon, with a few steps around the next.
/// No level fails, so that daemons are passed a long way.
fn nest() -> impl Strategy<Value = Vec<Step>> {
    let pause = || (0..3_u64).prop_map(Step::Pause);
    let few = || {
        vec(
            prop_oneof![pause(), open(vec(open(Just(Vec::new())), 0..2))],
            0..3,
        )
    };
    let scope = prop_oneof![2 => Just(Primitive::Branch), 1 => primitive()];
    let level = (
        prop::option::weighted(0.75, scope),
        any::<bool>(),
        few(),
        few(),
    );
    vec(level, 1..16).prop_map(|levels| {
        let mut steps = Vec::new();
        for (primitive, stays, before, after) in levels {
            let inner = match primitive {
                Some(primitive) => Step::Child {
                    primitive,
                    keeps: true,
                    works: [steps, vec![Step::Pause(9)]],
                },
                None => Step::Open {
                    steps,
                    stays,
                    cleanup: 1,
                },
            };
            steps = before.into_iter().chain([inner]).chain(after).collect();
        }
        steps
    })
}

#[routine]
fn work(log: &Shared, caller: Option<Id>, steps: &[Step]) -> Result<Id> {
    let scope = here!().scope_id();
    let id = log.borrow_mut().add_work(Place::Entry { scope, caller });
    defer!(log.borrow_mut().ended.push(id));
    perform(log, id, steps).await?;
    Ok(id)
}

#[routine]
fn perform(log: &Shared, id: Id, steps: &[Step]) -> Result<()> {
    for step in steps {
        match *step {
            Step::Pause(time) => pause(time).await,
            Step::Fail => {
                // Without a wait, the `Err` of a daemon that is released at once would go to the hook.
                if matches!(log.borrow().works[id].place, Place::Daemon(_)) {
                    cede!();
                }
                return Err("the work failed".into());
            }
            Step::Open {
                ref steps,
                stays,
                cleanup,
            } => {
                let channel = channel!();
                let frame = Frame(log.clone(), log.borrow_mut().open(id, channel));
                daemon!(daemon(frame, steps.clone(), stays, cleanup));
            }
            Step::Child {
                primitive,
                keeps,
                ref works,
            } => {
                let values = child(log, id, primitive, keeps, works).boxed_local().await;
                if let Err(error) = &values {
                    assert!(!error.is_panic(), "{error:?}");
                }
                let kept = values.ok().filter(|_| keeps).unwrap_or_default();
                log.borrow_mut().converged(id, &kept);
            }
        }
        log.borrow().check_scope(id, here!().scope_id());
    }
    Ok(())
}

fn daemon(
    frame: Frame,
    steps: Vec<Step>,
    stays: bool,
    cleanup: u64,
) -> LocalBoxRoutine<'static, Result<()>> {
    let routine = work!(move || -> Result<()> {
        let Frame(log, id) = &frame;
        let work = log.borrow().daemons[*id].work;
        defer!(|exit| {
            if exit == Exit::Canceled {
                log.borrow_mut().release(*id);
            }
            pause(cleanup).await;
        });
        log.borrow_mut().daemons[*id].signal = Some(cancel_signal!());
        perform(log, work, &steps).await?;
        if stays {
            for _ in 0..LOOKS {
                sleep!(2ms);
                log.borrow().check_scope(work, here!().scope_id());
            }
            pending::<()>().await;
        }
        Ok(())
    });
    routine.boxed_local()
}

#[routine]
fn child(
    log: &Shared,
    caller: Id,
    primitive: Primitive,
    keeps: bool,
    works: &[Vec<Step>; 2],
) -> Result<Vec<Id>, ScopeError> {
    let arm = |number: usize| work(log, Some(caller), &works[number]).boxed_local();
    let mut tries = (0..2).map(arm);
    let value = match (primitive, keeps) {
        (Primitive::Branch, true) => branch!(keep, arm(0)),
        (Primitive::Timeout(time), true) => timeout!(ms(time), keep, arm(0)),
        (Primitive::Timeout(time), false) => timeout!(ms(time), arm(0)),
        (Primitive::Shield, true) => shield!(keep, arm(0)),
        (Primitive::Retry, true) => retry!([ms(1)], keep, tries.next().unwrap()),
        (Primitive::Race, true) => race!(keep, arm(0), arm(1)),
        (Primitive::Race, false) => race!(arm(0), arm(1)),
        (Primitive::Any, true) => any!(0..2, keep, |number| call!(arm(number))),
        (Primitive::All, true) => return all!(keep, arm(0), arm(1)).map(|(a, b)| vec![a, b]),
        (Primitive::All, false) => return all!(arm(0), arm(1)).map(|(a, b)| vec![a, b]),
        (Primitive::Each(limit), true) => {
            return each!(0..2, limit = limit, keep, |number| call!(arm(number)));
        }
        (_, false) => branch!(arm(0)),
    };
    value.map(|value| vec![value])
}

impl Log {
    fn add_work(&mut self, place: Place) -> Id {
        let owns = Vec::new();
        self.works.push(Work { place, owns });
        self.works.len() - 1
    }

    fn open(&mut self, owner: Id, channel: (Sender<()>, Receiver<()>)) -> Id {
        let id = self.daemons.len();
        let work = self.add_work(Place::Daemon(id));
        self.works[owner].owns.push(id);
        self.daemons.push(Daemon {
            owner,
            work,
            channel,
            signal: None,
            releasing: false,
            is_dropped: false,
        });
        id
    }

    /// The entry in whose scope the work runs, with that scope and its caller.
    fn entry_of(&self, mut work: Id) -> (Id, ScopeId, Option<Id>) {
        loop {
            match self.works[work].place {
                Place::Entry { scope, caller } => return (work, scope, caller),
                Place::Daemon(daemon) => work = self.daemons[daemon].owner,
            }
        }
    }

    /// Once an entry has ended, its daemons may be on their way to its caller, and so in any scope.
    fn check_scope(&self, work: Id, here: ScopeId) {
        let (entry, scope, _) = self.entry_of(work);
        let is_right = here == scope || self.ended.contains(&entry);
        assert!(is_right, "a daemon is not in its owner's scope");
    }

    /// The caller's child scope has converged, and has passed on the daemons of the work in `kept`.
    fn converged(&mut self, caller: Id, kept: &[Id]) {
        for daemon in &self.daemons {
            let (entry, _, entry_caller) = self.entry_of(daemon.owner);
            if kept.contains(&entry) {
                let is_set = daemon.signal.as_ref().is_some_and(CancelSignal::is_set);
                assert!(!daemon.releasing, "a kept daemon was released");
                assert!(
                    !is_set || daemon.is_dropped,
                    "a kept daemon has its signal set"
                );
                assert!(daemon.is_open(), "a kept channel was revoked");
            } else if entry_caller == Some(caller) {
                assert!(daemon.is_dropped, "a daemon outlived its scope");
                assert!(!daemon.is_open(), "a channel outlived its scope");
            }
        }
        for &work in self.ended.iter().filter(|work| kept.contains(work)) {
            for id in std::mem::take(&mut self.works[work].owns) {
                self.daemons[id].owner = caller;
                self.works[caller].owns.push(id);
            }
        }
    }

    /// The daemon has been cancelled, and its cleanup begins.
    fn release(&mut self, id: Id) {
        self.daemons[id].releasing = true;
        let signal = self.daemons[id].signal.as_ref();
        let is_set = signal.is_none_or(CancelSignal::is_set);
        assert!(is_set, "a released daemon has its signal unset");
        self.check_turn(id);
    }

    /// A daemon is released after its owner and the newer daemons. If a daemon owns it, it must be that
    /// one's turn too, even if that one has ended by itself.
    fn check_turn(&self, id: Id) {
        let owner = self.daemons[id].owner;
        let mut newer = (self.works[owner].owns.iter().rev()).take_while(|&&other| other != id);
        assert!(self.ended.contains(&owner), "a daemon was released early");
        assert!(
            newer.all(|&other| self.is_gone(other)),
            "a daemon was released before a newer one"
        );
        if let Place::Daemon(owner) = self.works[owner].place {
            self.check_turn(owner);
        }
    }

    fn is_gone(&self, id: Id) -> bool {
        let daemon = &self.daemons[id];
        let owned = &self.works[daemon.work].owns;
        daemon.is_dropped && owned.iter().all(|&other| self.is_gone(other))
    }
}

impl Daemon {
    fn is_open(&self) -> bool {
        self.channel.0.try_send(()).is_ok()
    }
}
