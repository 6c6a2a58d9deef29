//! A recording drawn as text.

use shajara::prelude::*;

use super::record;

#[routine]
fn page() -> Result<()> {
    daemon!("clock", || {
        spawn!("tick", || sleep!(1min));
    });
    branch!("profile", || {
        spawn!("prefetch", || sleep!(2ms));
        timeout!(1s, "avatar", || sleep!(1ms))
    })?;
    all!(part(), part())?;
    Ok(())
}

#[routine]
fn part() {}

// Rules 1 to 3.
#[test]
fn every_scope_is_drawn_under_its_parent() {
    let expected = "\
page scope
├─ profile scope
│  └─ avatar scope
└─ all scope
   ├─ part scope
   └─ part scope";
    assert_eq!(record(page()).tree().to_string(), expected);
}

#[test]
fn processes_are_listed_in_the_order_they_were_created() {
    let expected = "\
page scope [page, clock, tick]
├─ profile scope [profile, prefetch]
│  └─ avatar scope [avatar]
└─ all scope [all]
   ├─ part scope [part]
   └─ part scope [part]";
    assert_eq!(record(page()).tree().with_processes().to_string(), expected);
}

#[test]
fn work_on_other_threads_hangs_from_its_caller() {
    #[routine]
    fn render() -> Result<()> {
        parallel!("tiles", || {
            branch!("tile", || blocking!("compress", || ()))
        })?;
        blocking!("save", || ())?;
        Ok(())
    }

    let tree = record(render()).tree().to_string();
    let expected = "\
render scope
├─ tiles scope
│  └─ tile scope
│     └─ compress scope
└─ save scope";
    assert_eq!(tree, expected);
}

#[test]
fn a_name_cannot_break_its_line_or_drive_the_terminal() {
    #[routine]
    fn root() -> Result<(), ScopeError> {
        branch!("a\n\u{1b}[2Jb", || ())
    }

    let tree = record(root()).tree().with_processes().to_string();
    assert_eq!(
        tree.lines().nth(1),
        Some(r"└─ a\n\u{1b}[2Jb scope [a\n\u{1b}[2Jb]")
    );
}

// Rule 28.
#[test]
fn a_very_deep_tree_is_drawn_in_lines_of_bounded_length() {
    #[routine(Send)]
    fn nest(levels: u32) -> Result<()> {
        if levels > 0 {
            branch!(nest(levels - 1))?;
        }
        Ok(())
    }

    let tree = record(nest(100_000)).tree().to_string();
    let last = format!("{}└─ (depth 100000) nest scope", "   ".repeat(63));
    assert_eq!(
        (tree.lines().count(), tree.lines().last()),
        (100_001, Some(&*last))
    );
}

// Rule 38.
#[test]
fn a_launch_hangs_from_its_parent_or_from_where_it_was_spawned_even_if_that_has_ended() {
    #[routine]
    fn server() -> Result<()> {
        shajara::launch(part()).await?;
        let jobs = shajara::Scope::new();
        branch!("setup", || jobs.spawn(work!("job", || sleep!(1s))))?;
        jobs.drain(std::time::Duration::from_secs(2)).await?;
        Ok(())
    }

    let expected = "\
server scope
├─ part scope
└─ setup scope
   └─ launches scope
      └─ job scope";
    assert_eq!(record(server()).tree().to_string(), expected);
}
