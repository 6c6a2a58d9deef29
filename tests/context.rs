//! Values that a scope binds for its subtree (rule 21).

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
fn a_lookup_sees_what_is_bound_at_that_moment() -> Result<()> {
    let watcher = spawn!(|| {
        each!(0..4, limit = 1, |_| {
            sleep!(10ms);
            lookup!(USER)
        })
    });
    sleep!(15ms);
    bind!(USER, "first");
    sleep!(10ms);
    bind!(USER, "second");
    sleep!(10ms);
    unbind!(USER);
    assert_eq!(watcher.await?, [None, Some("first"), Some("second"), None]);
    Ok(())
}

#[shajara::test]
fn unbind_touches_the_current_scope_alone() -> Result<()> {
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

// Rule 2.
#[shajara::test]
fn a_binding_belongs_to_the_scope_whichever_of_its_processes_makes_it() -> Result<()> {
    call!(work!(|| bind!(USER, "called")));
    assert_eq!(lookup!(USER), Some("called"));
    spawn!(|| bind!(USER, "spawned")).await?;
    assert_eq!(lookup!(USER), Some("spawned"));
    daemon!(|| bind!(USER, "daemon")).await?;
    assert_eq!(lookup!(USER), Some("daemon"));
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
fn a_value_is_dropped_when_it_is_replaced_or_its_scope_ends() -> Result<()> {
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
