//! Random nests of scopes, some under `keep`: who owns each daemon, and when it is released (rule 36).
//!
//! Each piece of work gives its own number. A caller under `keep` adds the daemons of the work whose
//! values it got to its own. Every other daemon below it must have been released by then.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use proptest::collection::vec;
use proptest::prelude::*;
use shajara::prelude::*;
use shajara::{CancelSignal, Receiver, Sender};
use shajara_tests::ms;

use super::perform::pause;
use super::shadow::Id;

#[derive(Clone, Debug)]
enum Step {
    Pause(u64),
    Fail,
    /// A channel, and a daemon whose cleanup takes this long.
    Open(u64),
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
    caller: Option<Id>,
    /// Its daemons, oldest first.
    owns: Vec<Id>,
}

struct Daemon {
    owner: Id,
    channel: (Sender<()>, Receiver<()>),
    signal: Option<CancelSignal>,
    releasing: bool,
    released: bool,
}

type Shared = Rc<RefCell<Log>>;

#[test]
fn random_scopes_keep_or_release_their_daemons() {
    super::for_all(steps(3), |steps, seed| {
        let log = Shared::default();
        let ran = super::runtime(seed).run(work(&log, None, steps));
        prop_assert!(!ran.is_err_and(|error| error.is_panic()));
        prop_assert!(log.borrow().daemons.iter().all(|daemon| daemon.released));
        Ok(())
    });
}

fn steps(depth: u32) -> BoxedStrategy<Vec<Step>> {
    let leaf = prop_oneof![
        4 => (0..3_u64).prop_map(Step::Pause),
        1 => Just(Step::Fail),
        5 => (0..3_u64).prop_map(Step::Open),
    ];
    let Some(inner) = depth.checked_sub(1).map(steps) else {
        return vec(leaf, 0..4).boxed();
    };
    let primitive = prop_oneof![
        Just(Primitive::Branch),
        (0..5_u64).prop_map(Primitive::Timeout),
        Just(Primitive::Shield),
        Just(Primitive::Retry),
        Just(Primitive::All),
        Just(Primitive::Race),
        (1..4_usize).prop_map(Primitive::Each),
        Just(Primitive::Any),
    ];
    let child = (primitive, prop::bool::weighted(0.8), [inner.clone(), inner]);
    let child = child.prop_map(|(primitive, keeps, works)| Step::Child {
        primitive,
        keeps,
        works,
    });
    vec(prop_oneof![leaf, child], 0..5).boxed()
}

#[routine]
fn work(log: &Shared, caller: Option<Id>, steps: &[Step]) -> Result<Id> {
    let (id, owns) = (log.borrow().works.len(), Vec::new());
    log.borrow_mut().works.push(Work { caller, owns });
    defer!(log.borrow_mut().ended.push(id));
    for step in steps {
        match *step {
            Step::Pause(time) => call!(pause(time)),
            Step::Fail => return Err("the work failed".into()),
            Step::Open(time) => {
                let channel = channel!();
                let number = log.borrow_mut().open(id, channel);
                daemon!(daemon(log.clone(), number, time));
            }
            Step::Child {
                primitive,
                keeps,
                ref works,
            } => {
                let values = call!(child(log, id, primitive, keeps, works).boxed_local());
                if let Err(error) = &values {
                    assert!(!error.is_panic(), "{error:?}");
                }
                let kept = values.ok().filter(|_| keeps).unwrap_or_default();
                log.borrow_mut().converged(id, &kept);
            }
        }
    }
    Ok(id)
}

#[routine]
fn daemon(log: Shared, id: Id, time: u64) {
    defer!({
        log.borrow_mut().release(id);
        call!(pause(time));
        log.borrow_mut().daemons[id].released = true;
    });
    log.borrow_mut().daemons[id].signal = Some(cancel_signal!());
    pending::<()>().await;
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
    fn open(&mut self, owner: Id, channel: (Sender<()>, Receiver<()>)) -> Id {
        let id = self.daemons.len();
        self.works[owner].owns.push(id);
        self.daemons.push(Daemon {
            owner,
            channel,
            signal: None,
            releasing: false,
            released: false,
        });
        id
    }

    /// The caller's child scope has converged, and has passed on the daemons of the work in `kept`.
    fn converged(&mut self, caller: Id, kept: &[Id]) {
        for &work in self.ended.iter().filter(|work| kept.contains(work)) {
            for id in std::mem::take(&mut self.works[work].owns) {
                let daemon = &mut self.daemons[id];
                let is_set = daemon.signal.as_ref().is_some_and(CancelSignal::is_set);
                assert!(!daemon.releasing, "a kept daemon was released");
                assert!(!is_set, "a kept daemon has its signal set");
                assert!(daemon.is_open(), "a kept channel was revoked");
                daemon.owner = caller;
                self.works[caller].owns.push(id);
            }
        }
        for daemon in &self.daemons {
            let callers = self.works[daemon.owner].caller;
            let mut callers = std::iter::successors(callers, |&work| self.works[work].caller);
            if callers.any(|work| work == caller) {
                assert!(daemon.released, "a daemon outlived its scope");
                assert!(!daemon.is_open(), "a channel outlived its scope");
            }
        }
    }

    /// The daemon's cleanup begins.
    fn release(&mut self, id: Id) {
        self.daemons[id].releasing = true;
        let Daemon { owner, signal, .. } = &self.daemons[id];
        let is_set = signal.as_ref().is_none_or(CancelSignal::is_set);
        let mut newer = (self.works[*owner].owns.iter().rev()).take_while(|&&other| other != id);
        assert!(self.ended.contains(owner), "a daemon was released early");
        assert!(is_set, "a released daemon has its signal unset");
        assert!(
            newer.all(|&other| self.daemons[other].released),
            "a daemon was released before a newer one"
        );
    }
}

impl Daemon {
    fn is_open(&self) -> bool {
        self.channel.0.try_send(()).is_ok()
    }
}
