//! Values that a process binds for itself and for what it starts (rule 21).

use std::sync::Arc;

use shajara::prelude::*;
use shajara_tests::{Bomb, Log, ending};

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
