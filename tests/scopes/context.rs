//! Values that a process binds for itself and for what it starts (rule 21).

use std::sync::{Arc, Mutex};

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara_tests::{Bomb, Log, alone, ending};

use crate::support::hosts::reports;

static USER: ContextKey<&str> = ContextKey::new("user");

// Rule 21.
#[shajara::test]
fn lookup_finds_the_nearest_binding_above_the_current_scope() -> Result<()> {
    static LOCALE: ContextKey<&str> = ContextKey::new("locale");

    #[routine]
    fn locale() -> Option<&'static str> {
        lookup!(LOCALE)
    }

    let unset = call!(locale());
    bind!(LOCALE, "en");
    let inherited = branch!(locale())?;
    let shadowed = branch!(|| {
        bind!(LOCALE, "fr");
        branch!(locale())
    })?;
    let afterwards = call!(locale());
    assert_eq!(
        [unset, inherited, shadowed, afterwards],
        [None, Some("en"), Some("fr"), Some("en")]
    );
    Ok(())
}

#[shajara::test]
fn a_process_keeps_what_was_bound_when_it_started() -> Result<()> {
    #[routine]
    fn later() -> Option<&'static str> {
        sleep!(10ms);
        lookup!(USER)
    }

    let unbound = spawn!(later());
    bind!(USER, "first");
    let (first, daemon) = (spawn!(later()), daemon!(later()));
    bind!(USER, "second");
    let second = spawn!(|| parallel!(|| any!([()], |()| call!(later()))));
    unbind!(USER);
    let seen = [unbound.await?, first.await?, daemon.await?, second.await?];
    assert_eq!(seen, [None, Some("first"), Some("first"), Some("second")]);
    Ok(())
}

#[shajara::test]
fn unbind_goes_back_to_what_was_inherited() -> Result<()> {
    bind!(USER, "outer");
    let seen = branch!(|| {
        unbind!(USER);
        let inherited = lookup!(USER);
        bind!(USER, "inner");
        bind!(USER, "inner again");
        unbind!(USER);
        [inherited, lookup!(USER)]
    })?;
    assert_eq!((seen, lookup!(USER)), ([Some("outer"); 2], Some("outer")));
    Ok(())
}

#[shajara::test]
fn a_binding_belongs_to_the_process_that_makes_it() -> Result<()> {
    #[routine]
    fn request(user: &'static str) -> Option<&'static str> {
        bind!(USER, user);
        sleep!(1ms);
        lookup!(USER)
    }

    call!(work!(|| bind!(USER, "called")));
    let (ada, bo) = (spawn!(request("ada")), daemon!(request("bo")));
    let seen = [ada.await?, bo.await?, lookup!(USER)];
    assert_eq!(seen, ["ada", "bo", "called"].map(Some));
    Ok(())
}

// Rule 3.
#[shajara::test]
fn items_do_not_see_each_others_bindings() -> Result<()> {
    let seen = each!(["a", "b"], |name| {
        bind!(USER, name);
        cede!();
        lookup!(USER)
    })?;
    assert_eq!((seen, lookup!(USER)), (vec![Some("a"), Some("b")], None));
    Ok(())
}

#[shajara::test]
fn two_keys_with_one_name_are_two_keys() {
    static TWIN: ContextKey<&str> = ContextKey::new("user");

    bind!(USER, "one");
    assert_eq!(lookup!(TWIN), None);
    bind!(TWIN, "other");
    unbind!(USER);
    assert_eq!((lookup!(USER), lookup!(TWIN)), (None, Some("other")));
}

#[shajara::test]
fn cleanup_and_daemons_see_the_bindings_to_the_last() {
    let log = Log::default();
    let outcome = timeout!(1ms, || {
        bind!(USER, "bound");
        daemon!(|| {
            defer!(log.push(lookup!(USER).unwrap()));
            sleep!(1s);
        });
        defer!(log.push(lookup!(USER).unwrap()));
        sleep!(1s);
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["bound", "bound"]);
}

// Rule 29.
#[shajara::test]
fn a_value_is_dropped_when_it_is_replaced_or_its_process_ends() -> Result<()> {
    static TOKEN: ContextKey<Arc<()>> = ContextKey::new("token");

    let token = Arc::new(());
    let _here = branch!(|| {
        bind!(TOKEN, token.clone());
        bind!(TOKEN, token.clone());
        assert_eq!(Arc::strong_count(&token), 2);
        here!()
    })?;
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}

// Rule 15.
#[shajara::test]
fn a_panic_in_dropping_a_binding_fails_its_scope() {
    static FIRST: ContextKey<Bomb> = ContextKey::new("first");
    static SECOND: ContextKey<Bomb> = ContextKey::new("second");

    #[routine]
    fn arm() {
        bind!(FIRST, Bomb("first"));
        bind!(SECOND, Bomb("second"));
    }

    let expected = "failed: panicked: second, panicked: first";
    assert_eq!(ending(&branch!(arm())), expected);
    assert_eq!(ending(&race!(arm(), || sleep!(1s))), expected);
}

// Rule 17.
#[test]
fn panics_in_dropping_bindings_that_no_process_holds_are_reported() {
    static BOMBS: [ContextKey<Bomb>; 2] = [const { ContextKey::new("bomb") }; 2];

    alone(|| {
        let reports = reports();
        let unstarted = shajara::run(work!(|| {
            bind!(BOMBS[0], Bomb("first"));
            bind!(BOMBS[1], Bomb("second"));
            Ok([shajara::launch(work!(|| ()))])
        }));
        drop(unstarted);
        assert_eq!(reports.try_iter().count(), 2);
    });
}

// Rule 38.
#[shajara::test]
fn a_process_waits_for_a_launch_in_its_context_or_in_its_unclaimed_value() -> Result<()> {
    type Held = Arc<Mutex<Box<dyn Send>>>;
    static HELD: ContextKey<Held> = ContextKey::new("held");

    #[routine]
    fn started(log: Log) -> Held {
        let mut launch = shajara::launch(work!(move || {
            defer!({
                sleep!(1s);
                log.push("cleanup");
            });
            sleep!(60s);
        }));
        poll_once(&mut launch).await;
        Arc::new(Mutex::new(Box::new(launch)))
    }

    let log = Log::default();
    branch!(|| bind!(HELD, started(log.clone()).await))?;
    assert_eq!(log.take(), ["cleanup"]);
    branch!(|| drop(spawn!(started(log.clone()))))?;
    assert_eq!(log.take(), ["cleanup"]);
    Ok(())
}

#[shajara::test]
fn binding_a_key_again_leaves_the_others_and_what_children_see() -> Result<()> {
    static KEYS: [ContextKey<u32>; 3] = [const { ContextKey::new("key") }; 3];
    let seen = || KEYS.each_ref().map(|key| lookup!(*key));

    for key in &KEYS {
        bind!(*key, 1);
    }
    bind!(KEYS[2], 2);
    let child = spawn!(move || seen());
    bind!(KEYS[2], 3);
    bind!(KEYS[0], 4);
    assert_eq!(seen(), [Some(4), Some(1), Some(3)]);
    unbind!(KEYS[1]);
    unbind!(KEYS[0]);
    assert_eq!(seen(), [None, None, Some(3)]);
    assert_eq!(child.await?, [Some(1), Some(1), Some(2)]);
    Ok(())
}

#[test]
fn the_clone_of_a_value_may_use_the_context_and_the_tree() {
    struct Curious(u32);

    static CURIOUS: ContextKey<Curious> = ContextKey::new("curious");
    static NUMBER: ContextKey<u32> = ContextKey::new("number");

    impl Clone for Curious {
        fn clone(&self) -> Self {
            let _ = here!();
            Self(self.0 + lookup!(NUMBER).unwrap())
        }
    }

    let sums = shajara::run(work!(|| {
        bind!(NUMBER, 1);
        bind!(CURIOUS, Curious(10));
        let inherited = branch!(|| lookup!(CURIOUS).unwrap().0)?;
        Ok([inherited, lookup!(CURIOUS).unwrap().0])
    }));
    assert_eq!(sums.unwrap(), [11, 11]);
}
