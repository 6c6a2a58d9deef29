//! The `tracing` feature: a span for each scope, and the user's own spans across suspensions.

use std::fmt::Debug;

use futures_lite::future::block_on;
use shajara::prelude::*;
use shajara::{Runtime, Scope};
use shajara_tests::{Log, alone};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Instrument, Subscriber, info, info_span};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::support::hosts::*;

/// Logs each event as `outer/inner: message`, and apart from those the spans that close.
#[derive(Clone, Default)]
struct Paths {
    events: Log,
    closed: Log,
}

/// A scope's name, or else the span's own.
struct Name(String);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Paths {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut name = attributes.metadata().name().to_owned();
        attributes.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "name" {
                name = format!("{value:?}").replace('"', "");
            }
        });
        context
            .span(id)
            .unwrap()
            .extensions_mut()
            .insert(Name(name));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let spans = context.event_scope(event).into_iter();
        let names = spans.flat_map(|spans| spans.from_root());
        let names = names.map(|span| span.extensions().get::<Name>().unwrap().0.clone());
        let path = names.collect::<Vec<_>>().join("/");
        event.record(&mut |_: &Field, value: &dyn Debug| {
            self.events.push(format!("{path}: {value:?}"));
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        let span = context.span(&id).unwrap();
        self.closed
            .push(&span.extensions().get::<Name>().unwrap().0);
    }
}

/// Runs `test` in a process of its own, because `tracing` caches its interest in each call site
/// for the whole program.
fn traced(test: impl FnOnce(&Paths)) {
    alone(|| test(&install()));
}

fn install() -> Paths {
    let paths = Paths::default();
    tracing::subscriber::set_global_default(Registry::default().with(paths.clone())).unwrap();
    paths
}

fn run(routine: impl Routine<Output = Result<()>>) {
    Runtime::new().virtual_clock().run(routine).unwrap();
}

#[routine]
fn page() -> Result<()> {
    info!("start");
    branch!("profile", || {
        spawn!("helper", || info!("spawned"));
        let _ = timeout!(1ms, "avatar", || {
            defer!(info!("cleanup"));
            sleep!(60min);
        });
    })?;
    info!("end");
    Ok(())
}

#[test]
fn each_scope_has_a_span_that_closes_when_it_converges() {
    traced(|paths| {
        run(page());
        let events = [
            "page: start",
            "page/profile: spawned",
            "page/profile/avatar: cleanup",
            "page: end",
        ];
        assert_eq!(paths.events.take(), events);
        assert_eq!(paths.closed.take(), ["avatar", "profile", "page"]);
    });
}

#[test]
fn a_tree_is_under_the_span_that_was_current_at_launch_and_so_is_its_late_cleanup() {
    #[routine]
    fn handle() {
        defer!({
            sleep!(1ms);
            info!("cleanup");
        });
        info!("start");
        std::future::pending::<()>().await;
    }
    traced(|paths| {
        let scope = Scope::new();
        let launch = info_span!("request").in_scope(|| scope.launch(handle()));
        drop(block_on(started(launch).instrument(info_span!("poller"))));
        block_on(scope.cancel()).unwrap();
        info!("after");
        let events = [
            "request/handle: start",
            "request/handle: cleanup",
            ": after",
        ];
        assert_eq!(paths.events.take(), events);
    });
}

#[test]
fn a_users_span_stays_with_its_process_across_suspensions() {
    #[routine]
    fn root() -> Result<()> {
        spawn!(|| {
            let _entered = info_span!("entered").entered();
            sleep!(2s);
            info!("woke");
            branch!("child", || info!("called"))
        });
        spawn!(|| {
            let nap = timer!(3s);
            let future = async {
                nap.await;
                info!("woke");
            };
            future.instrument(info_span!("instrumented")).await;
        });
        sleep!(1s);
        info!("between");
        Ok(())
    }
    traced(|paths| {
        run(root());
        let events = [
            "root: between",
            "root/entered: woke",
            "root/entered/child: called",
            "root/instrumented: woke",
        ];
        assert_eq!(paths.events.take(), events);
        assert_eq!(
            paths.closed.take(),
            ["child", "entered", "instrumented", "root"]
        );
    });
}

#[test]
fn instrument_covers_a_routines_body_its_children_and_its_cleanup() {
    #[routine]
    #[tracing::instrument]
    fn load() -> Result<()> {
        defer!({
            sleep!(1s);
            info!("cleanup");
        });
        sleep!(1s);
        all!(one(), || sleep!(60min))?;
        Ok(())
    }
    #[routine]
    fn one() {
        info!("arm");
    }
    #[routine]
    fn root() -> Result<()> {
        spawn!(|| {
            sleep!(1.5s);
            info!("between");
        });
        let _ = timeout!(2s, "limit", || call!(load()));
        Ok(())
    }
    traced(|paths| {
        run(root());
        let events = [
            "root/limit/load/all/one: arm",
            "root: between",
            "root/limit/load: cleanup",
        ];
        assert_eq!(paths.events.take(), events);
    });
}

#[test]
fn spans_cross_to_other_threads() {
    #[routine]
    fn root() -> Result<()> {
        Ok(parallel!("away", || {
            sleep!(1s);
            info!("parallel");
            blocking!("read", || info!("blocking"))
        })?)
    }
    traced(|paths| {
        run(root());
        let events = ["root/away: parallel", "root/away/read: blocking"];
        assert_eq!(paths.events.take(), events);
    });
}

#[test]
fn with_the_scopes_spans_filtered_out_work_stays_in_the_users() {
    alone(|| {
        let paths = Paths::default();
        let filter = filter_fn(|metadata| metadata.target() != "shajara");
        let subscriber = Registry::default().with(paths.clone()).with(filter);
        tracing::subscriber::set_global_default(subscriber).unwrap();
        block_on(info_span!("request").in_scope(|| shajara::launch(page()))).unwrap();
        let events = ["start", "spawned", "cleanup", "end"].map(|text| format!("request: {text}"));
        assert_eq!(paths.events.take(), events);
    });
}

#[test]
fn a_layer_that_filters_out_the_scopes_spans_sees_the_users_in_child_scopes() {
    #[routine]
    #[tracing::instrument]
    fn load() -> Result<()> {
        call!(page())?;
        Ok(parallel!(|| {
            info!("parallel");
            blocking!(|| info!("blocking"))
        })?)
    }
    alone(|| {
        let (filtered, all) = (Paths::default(), tracing_subscriber::layer::Identity::new());
        let filter = filter_fn(|metadata| metadata.target() != "shajara");
        let subscriber = Registry::default().with(filtered.clone().with_filter(filter));
        tracing::subscriber::set_global_default(subscriber.with(all)).unwrap();
        let launch = info_span!("request").in_scope(|| shajara::launch(load()));
        block_on(launch).unwrap();
        info!("after");
        let inside = ["start", "spawned", "cleanup", "end", "parallel", "blocking"];
        let mut events = Vec::from(inside.map(|text| format!("request/load: {text}")));
        events.push(": after".to_owned());
        assert_eq!(filtered.events.take(), events);
    });
}

#[test]
fn main_can_install_the_subscriber_itself() {
    #[shajara::main]
    fn main() -> Result<()> {
        let paths = install();
        branch!("child", || info!("first"))?;
        info!("second");
        assert_eq!(paths.events.take(), ["main/child: first", "main: second"]);
        Ok(())
    }
    alone(|| assert_eq!(main(), std::process::ExitCode::SUCCESS));
}

/// With its `log` feature, `tracing` writes to `log` only until some subscriber has been set.
#[test]
fn work_on_other_threads_sets_no_subscriber_where_there_is_none() {
    #[routine]
    fn root() -> Result<()> {
        Ok(parallel!(|| blocking!(|| ()))?)
    }
    alone(|| {
        run(root());
        assert!(!tracing::dispatcher::has_been_set());
    });
}
