//! Where scopes and processes are placed in the tree (rules 1 to 3).

use std::sync::{Arc, Mutex};

use shajara::prelude::*;
use shajara::{Instant, Runtime};
use shajara_tests::{Log, ending};

/// Who ran, in which scope, and when.
#[derive(Clone, Default)]
struct Visits(Arc<Mutex<Vec<(String, Instant)>>>);

impl Visits {
    fn add(&self, place: String, time: Instant) {
        self.0.lock().unwrap().push((place, time));
    }

    fn lines(&self) -> Vec<String> {
        let visits = self.0.lock().unwrap();
        let start = visits[0].1;
        visits
            .iter()
            .map(|(place, time)| format!("{}ms {place}", (*time - start).as_millis()))
            .collect()
    }
}

#[routine]
fn visit(visits: &Visits) {
    let here = here!();
    let place = format!("{} in {}", here.process_name(), here.scope_path());
    visits.add(place, now!());
}

#[routine]
fn render_page(visits: &Visits) -> Result<(String, &'static str)> {
    call!(visit(visits));
    let profile = branch!("render_profile", || {
        let avatar = branch!("render_avatar", || {
            sleep!(5ms);
            call!(visit(visits));
            "avatar"
        })?;
        call!(visit(visits));
        Ok(format!("profile with {avatar}"))
    })?;
    let timeline = branch!("render_timeline", || {
        sleep!(10ms);
        call!(visit(visits));
        "timeline"
    })?;
    call!(visit(visits));
    Ok((profile, timeline))
}

#[routine]
fn handle_page(visits: Visits) -> Result<&'static str> {
    call!(visit(&visits));
    let for_index = visits.clone();
    spawn!("refresh_index", move || {
        sleep!(20ms);
        call!(visit(&for_index));
        "index refreshed"
    });
    let panel = branch!("render_panel", || {
        spawn!("load_panel_data", || {
            sleep!(10ms);
            call!(visit(&visits));
            "panel data"
        });
        call!(visit(&visits));
        "panel"
    })?;
    call!(visit(&visits));
    spawn!("write_page_metric", move || {
        call!(visit(&visits));
        "metric written"
    });
    Ok(panel)
}

#[routine]
fn locate() -> String {
    here!().scope_path()
}

#[test]
fn nested_branches_give_their_values_to_their_callers() {
    let visits = Visits::default();
    let page = Runtime::new().virtual_clock().run(render_page(&visits));
    let (profile, timeline) = page.unwrap();
    assert_eq!(profile, "profile with avatar");
    assert_eq!(timeline, "timeline");
}

// Rule 3.
#[test]
fn each_branch_is_a_child_of_the_scope_that_opened_it() {
    let visits = Visits::default();
    let page = Runtime::new().virtual_clock().run(render_page(&visits));
    page.unwrap();
    assert_eq!(
        visits.lines(),
        [
            "0ms render_page in render_page",
            "5ms render_avatar in render_page/render_profile/render_avatar",
            "5ms render_profile in render_page/render_profile",
            "15ms render_timeline in render_page/render_timeline",
            "15ms render_page in render_page",
        ]
    );
}

// Rules 1 to 3 and 8.
#[test]
fn each_process_belongs_to_the_scope_that_spawned_it() {
    let visits = Visits::default();
    let page = handle_page(visits.clone());
    assert_eq!(Runtime::new().virtual_clock().run(page).unwrap(), "panel");
    assert_eq!(
        visits.lines(),
        [
            "0ms handle_page in handle_page",
            "0ms render_panel in handle_page/render_panel",
            "10ms load_panel_data in handle_page/render_panel",
            "10ms handle_page in handle_page",
            "10ms write_page_metric in handle_page",
            "20ms refresh_index in handle_page",
        ]
    );
}

// Rule 8.
#[shajara::test]
fn a_scope_gives_its_value_only_when_its_slowest_process_has_ended() -> Result<()> {
    let start = now!();
    let panel = branch!(handle_page(Visits::default()))?;
    let took = now!() - start;
    assert_eq!((panel, took.as_millis()), ("panel", 20));
    Ok(())
}

// Rule 2.
#[shajara::test]
fn one_routine_is_placed_wherever_it_is_started() -> Result<()> {
    let root = here!().scope_path();
    let called = call!(locate());
    let spawned = spawn!(locate()).await?;
    let branched = branch!(locate())?;
    let nested = branch!("sidebar", || spawn!(locate()).await)?;

    assert_eq!(root, "one_routine_is_placed_wherever_it_is_started");
    assert_eq!(called, root);
    assert_eq!(spawned, root);
    assert_eq!(branched, format!("{root}/locate"));
    assert_eq!(nested, format!("{root}/sidebar"));
    Ok(())
}

// Rule 2.
#[shajara::test]
fn a_routine_value_does_not_remember_where_it_was_made() -> Result<()> {
    let root = here!().scope_path();
    let made_at_the_root = locate();
    let path = branch!("footer", move || call!(made_at_the_root))?;
    assert_eq!(path, format!("{root}/footer"));
    Ok(())
}

// Rule 2.
#[shajara::test]
fn a_process_outlives_the_routine_that_spawned_it() -> Result<()> {
    #[routine]
    fn prefetch(visits: Visits) {
        spawn!("warm_cache", move || {
            sleep!(7ms);
            call!(visit(&visits));
        });
    }

    let root = here!().scope_path();
    let visits = Visits::default();
    branch!("request", || {
        call!(prefetch(visits.clone()));
        call!(visit(&visits));
    })?;
    assert_eq!(
        visits.lines(),
        [
            format!("0ms request in {root}/request"),
            format!("7ms warm_cache in {root}/request"),
        ]
    );
    Ok(())
}

/// The current scope's path, without the root's name.
#[routine]
fn below_root() -> String {
    let path = here!().scope_path();
    path.split_once('/').unwrap_or_default().1.to_owned()
}

// Rule 3.
#[shajara::test]
fn each_arm_and_item_has_a_scope_under_its_primitives() -> Result<()> {
    let (routine, closure) = all!(below_root(), || call!(below_root()))?;
    let line = line!() - 1;
    assert_eq!(routine, "all/below_root");
    assert_eq!(closure, format!("all/{}:{line}", file!()));
    assert_eq!(race!(below_root(), below_root())?, "race/below_root");

    let (items, line) = (each!(0..2, |_| call!(below_root()))?, line!());
    assert_eq!(items, vec![format!("each/{}:{line}", file!()); 2]);
    let (item, line) = (any!(0..2, |_| call!(below_root()))?, line!());
    assert_eq!(item, format!("any/{}:{line}", file!()));
    Ok(())
}

// Rules 2 and 3.
#[shajara::test]
fn what_an_item_spawns_stays_in_the_items_scope() -> Result<()> {
    let ids = each!(0..2, |_| {
        let spawned = spawn!(|| here!().scope_id()).await?;
        Ok((here!().scope_id(), spawned))
    })?;
    assert_eq!(ids[0].0, ids[0].1);
    assert_eq!(ids[1].0, ids[1].1);
    assert_ne!(ids[0].0, ids[1].0);
    Ok(())
}

#[shajara::test]
fn a_written_name_comes_before_a_routines_own() -> Result<()> {
    let policy = shajara::Policy::new();
    let paths = [
        branch!("branch", below_root())?,
        branch!(format!("item {}", 7), below_root())?,
        timeout!(1s, "timeout", below_root())?,
        shield!("shield", below_root())?,
        resumable!("resumable", below_root())?,
        guard!(|_| Ok(Some(0_u8)), "guard", below_root())?,
        autonomy!(policy, "autonomy", below_root())?,
    ];
    let expected = "branch,item 7,timeout,shield,resumable,guard,autonomy";
    assert_eq!(paths.join(","), expected);
    Ok(())
}

#[shajara::test]
fn a_future_is_named_by_its_file_and_line() {
    let (outcome, line) = (branch!(async { shajara_tests::fail("no") }), line!());
    let path = outcome.unwrap_err().failures()[0].scope_path();
    assert_eq!(path, format!("{}:{line}", file!()));
}

// Rules 1 and 2.
#[shajara::test]
fn a_daemon_is_a_process_of_its_scope_and_so_is_what_it_starts() -> Result<()> {
    let log = Log::default();
    let report = |path: String| log.push(path.split_once('/').unwrap().1);
    branch!("server", || {
        daemon!("watcher", || {
            assert_eq!(here!().process_name(), "watcher");
            report(here!().scope_path());
            spawn!(|| report(here!().scope_path()));
            daemon!(|| report(here!().scope_path()));
            branch!("probe", || report(here!().scope_path()))
        });
        sleep!(1ms);
    })?;
    assert_eq!(log.take(), ["server", "server/probe", "server", "server"]);
    Ok(())
}

// Rule 2.
#[shajara::test]
fn cleanup_runs_and_spawns_in_the_scope_of_its_process() {
    let log = Log::default();
    let outcome = timeout!(1ms, "request", || {
        defer!({
            log.push(call!(below_root()));
            spawn!(|| log.push(call!(below_root())));
        });
        sleep!(1s);
    });
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["request", "request"]);
}

#[shajara::test]
fn ids_stay_through_a_call_and_are_never_used_again() -> Result<()> {
    let own = here!();
    let called = call!(work!(|| here!()));
    assert_eq!(called.process_id(), own.process_id());
    assert_eq!(called.scope_id(), own.scope_id());

    let (first, second) = (branch!(|| here!())?, branch!(|| here!())?);
    assert_ne!(first.scope_id(), second.scope_id());
    assert_ne!(first.process_id(), second.process_id());
    Ok(())
}

#[shajara::test]
fn a_here_keeps_its_path_after_its_scope_has_ended() -> Result<()> {
    let here = branch!("outer", || branch!("inner", || here!()))?;
    assert_eq!(here.scope_path(), here!().scope_path() + "/outer/inner");
    assert_eq!(here.process_name(), "inner");
    Ok(())
}
