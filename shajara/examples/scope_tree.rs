//! Runs two small programs, and prints the result and the scope tree of each.
//!
//! `cargo run --example scope_tree`

use std::io::{Write, stdout};

use shajara::Runtime;
use shajara::prelude::*;

/// Each `branch!` opens a child of the scope that runs it, and gives that child's value.
#[routine]
fn render_page() -> Result<(String, &'static str)> {
    let profile = branch!("render_profile", || {
        let avatar = branch!("render_avatar", || {
            sleep!(5ms);
            "avatar"
        })?;
        Ok(format!("profile with {avatar}"))
    })?;
    let timeline = branch!("render_timeline", || {
        sleep!(10ms);
        "timeline"
    })?;
    Ok((profile, timeline))
}

/// `spawn!` adds a process to the scope that runs it. A scope gives its value only when all its
/// processes have ended, though nobody awaits them.
#[routine]
fn handle_page() -> Result<&'static str> {
    spawn!("refresh_index", || {
        sleep!(20ms);
        "index refreshed"
    });
    let panel = branch!("render_panel", || {
        spawn!("load_panel_data", || {
            sleep!(10ms);
            "panel data"
        });
        "panel"
    })?;
    spawn!("write_page_metric", || "metric written");
    Ok(panel)
}

fn show(out: &mut impl Write) -> Result<()> {
    let (page, recording) = Runtime::new().record(render_page());
    writeln!(out, "render_page gave {:?}", page?)?;
    writeln!(out, "{}\n", recording.tree())?;

    let (panel, recording) = Runtime::new().record(handle_page());
    writeln!(out, "handle_page gave {:?}", panel?)?;
    writeln!(out, "{}", recording.tree().with_processes())?;
    Ok(())
}

fn main() -> Result<()> {
    show(&mut stdout())
}

#[test]
fn prints_both_results_and_both_trees() {
    let mut out = Vec::new();
    show(&mut out).unwrap();
    assert_eq!(
        String::from_utf8(out).unwrap(),
        r#"render_page gave ("profile with avatar", "timeline")
render_page scope
├─ render_profile scope
│  └─ render_avatar scope
└─ render_timeline scope

handle_page gave "panel"
handle_page scope [handle_page, refresh_index, write_page_metric]
└─ render_panel scope [render_panel, load_panel_data]
"#
    );
}
