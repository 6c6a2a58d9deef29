//! A failure says where it happened (rule 43).

use crate::support::hosts::launched;
use shajara::prelude::*;
use shajara_tests::{Fault, fail};

/// The lines of the first failure's trace, each as the comment that ends it and the routine it is in.
fn stops(error: &ScopeError) -> Vec<String> {
    stops_of(&error.failures()[0])
}

fn stops_of(failure: &shajara::Failure) -> Vec<String> {
    let (report, prefix) = (failure.to_string(), format!("    at {}:", file!()));
    let describe = |stop: &str| {
        let (line, routine) = stop.split_once(' ').unwrap_or((stop, ""));
        format!("{} {routine}", comment_at(line.parse().unwrap()))
            .trim()
            .to_owned()
    };
    report
        .lines()
        .filter_map(|line| line.strip_prefix(&prefix))
        .map(describe)
        .collect()
}

fn comment_at(line: u32) -> &'static str {
    let text = include_str!("locations.rs")
        .lines()
        .nth(line as usize - 1)
        .unwrap();
    text.split_once("// ").map_or(text, |it| it.1)
}

#[routine]
fn inner(how: &str) -> Result<u32> {
    sleep!(1ms);
    let number: u32 = "7".parse()?;
    match how {
        "try" => _ = "many".parse::<u32>()?,            // try
        "return" => return Err("no".into()),            // return
        "print" => println!("{}", "x".parse::<u32>()?), // print
        "panic" => panic!("bang"),                      // panic
        _ => {}
    }
    if number == 7 && how == "branch" {
        Err("no".into()) // branch
    } else {
        give(how) // tail
    }
}

fn give(how: &str) -> Result<u32> {
    Err(how.into())
}

#[routine]
fn middle(how: &str) -> Result<u32> {
    defer!(sleep!(1ms));
    Ok(call!(inner(how)).map_err(|error| error.to_string())? + 1) // middle
}

#[routine]
fn outer(how: &str) -> Result<u32> {
    let result = call!(middle(how)); // outer
    cede!();
    match result {
        Ok(number) => Ok(number),
        Err(error) => Err(error),
    }
}

#[shajara::test]
fn every_way_out_is_named_with_the_calls_that_it_left() {
    for how in ["try", "return", "print", "panic", "branch", "tail"] {
        let error = branch!(outer(how)).unwrap_err();
        let first = format!("{how} in `inner`");
        assert_eq!(
            stops(&error)[..2],
            [&first, "middle in `middle`"],
            "{error:?}"
        );
        assert!(stops(&error)[2].starts_with("outer"), "{error:?}");
        let (file, line) = error.failures()[0].location();
        assert_eq!((file, comment_at(line)), (file!(), how));
    }
}

#[shajara::test]
fn an_error_that_was_handled_leaves_nothing() {
    let error = branch!(|| -> Result<()> {
        let result = call!(inner("try"));
        assert!(result.is_err());
        let result = give("another");
        result?; // shadowed
        Ok(())
    });
    assert_eq!(stops(&error.unwrap_err()), ["shadowed"]);
    let error = branch!(|| {
        call!(inner("try")).or_else(|_| give("fallback")) // replaced
    });
    assert_eq!(stops(&error.unwrap_err()), ["replaced"]);
}

#[shajara::test]
fn a_failed_cleanup_has_its_own_line() {
    #[routine]
    fn pay() -> Result<(), Fault> {
        defer!(fail("rollback failed")?); // rollback
        fail("card declined") // declined
    }
    let error = branch!(pay()).unwrap_err();
    let lines = Vec::from_iter(error.failures().iter().map(stops_of));
    assert_eq!(lines, [["declined in `pay`"], ["rollback"]]);
}

#[shajara::test]
fn the_trail_crosses_scopes_threads_and_launches() {
    #[routine]
    async fn handler() -> Result<u32> {
        Ok(parallel!(inner("try"))?)
    }
    let error = branch!(|| {
        let number = launched(handler()).await?; // awaited
        Ok(number)
    });
    assert_eq!(stops(&error.unwrap_err()), ["try in `inner`", "awaited"]);

    let error = blocking!(|| {
        let number: u32 = "many".parse()?; // closure
        Ok::<_, BoxError>(number)
    });
    assert_eq!(stops(&error.unwrap_err()), ["closure"]);
    let error = blocking!(|| {
        assert_eq!(give("").ok(), Some(1)); // closure's panic
    });
    assert_eq!(stops(&error.unwrap_err()), ["closure's panic"]);
}

#[shajara::test]
fn anyhows_macros_and_an_instrumented_routine_keep_their_lines() {
    #[routine]
    #[tracing::instrument(err)]
    fn check(number: u32) -> anyhow::Result<()> {
        anyhow::ensure!(number > 0, "zero"); // ensure
        if number == 1 {
            anyhow::bail!("one"); // bail
        }
        Ok(())
    }
    assert_eq!(
        stops(&branch!(check(0)).unwrap_err()),
        ["ensure in `check`"]
    );
    assert_eq!(stops(&branch!(check(1)).unwrap_err()), ["bail in `check`"]);
}
