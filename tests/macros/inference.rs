//! The types of work are inferred from what users write, and temporaries last as in a call.

use std::future::ready;
use std::io;
use std::time::Duration;

use shajara::prelude::*;
use shajara_tests::{Local, Log};

#[shajara::test]
fn a_closures_error_is_the_one_written_else_its_values_else_boxed() {
    let written = work!(|| -> io::Result<u8> { Err(io::ErrorKind::NotFound)? });
    let of_value = work!(|| "x".parse::<u8>());
    let open = work!(|| Ok("x".parse::<u8>()?));
    assert_eq!(call!(written).unwrap_err().kind(), io::ErrorKind::NotFound);
    assert_eq!(call!(of_value), "x".parse::<u8>());
    let error: BoxError = call!(open).unwrap_err();
    assert!(error.is::<std::num::ParseIntError>());
}

#[shajara::test]
fn work_that_gives_no_value_needs_no_annotation() {
    let endless = timeout!(1s, || loop {
        sleep!(1min);
    });
    let tried = timeout!(1s, || loop {
        "x".parse::<u8>()?;
    });
    let refused = branch!(|| Err("refused"));
    let panicked = branch!(async { panic!("broken") });
    assert!(endless.is_err_and(|error| error.is_timeout()));
    assert!(tried.is_err() && refused.is_err());
    assert!(panicked.is_err_and(|error| error.is_panic()));
}

// Rule 27.
#[shajara::test]
fn a_closure_may_give_a_handle() -> Result<()> {
    let process = branch!(|| spawn!(ready(1)))?;
    let promise = branch!(|| {
        let (settle, promise) = future!();
        settle.settle(2);
        promise
    })?;
    assert_eq!((process.await?, promise.await?), (1, 2));
    Ok(())
}

// Rule 27.
#[shajara::test]
fn a_routines_error_fails_its_process_under_a_generic_spawner() {
    #[routine]
    fn start<R: Routine<Output: 'static> + 'static>(routine: R) {
        spawn!(routine);
    }

    #[routine]
    fn boxable() -> io::Result<()> {
        Err(io::Error::other("boxable"))
    }

    #[routine]
    fn unsendable() -> Result<(), Box<dyn std::error::Error>> {
        Err("unsendable".into())
    }

    assert!(
        branch!(start(boxable()))
            .unwrap_err()
            .find::<io::Error>()
            .is_some()
    );
    let error = branch!(start(unsendable())).unwrap_err();
    assert!(error.failures()[0].to_string().contains("unsendable"));
}

// Rule 24.
#[shajara::test]
fn arguments_run_in_order_and_their_temporaries_last_for_the_statement() -> Result<()> {
    #[routine]
    fn name_of<'a>(token: &'a Local<'_>) -> &'a str {
        token.0.push("work");
        token.1
    }

    let log = Log::default();
    let noted = |event: &'static str| {
        log.push(event);
        event
    };
    let limit = || Duration::from_secs(noted("limit").len() as u64);
    log.push(
        timeout!(
            limit(),
            noted("name"),
            name_of(&Local(&log, noted("token")))
        )?
        .len()
        .to_string(),
    );
    assert_eq!(log.take(), ["limit", "name", "token", "work", "5", "token"]);
    Ok(())
}

#[shajara::test]
fn the_item_of_each_takes_a_pattern_and_a_type() -> Result<()> {
    let log = Log::default();
    let pairs = [(1, Local(&log, "unbound"))];
    let doubled = each!(pairs, |(number, _): (u8, _)| {
        cede!();
        log.push("body");
        number * 2
    })?;
    assert_eq!(doubled, [2]);
    assert_eq!(log.take(), ["body", "unbound"]);
    Ok(())
}

#[shajara::test]
fn duration_literals_are_exact_and_work_inside_expressions() {
    macro_rules! nap {
        ($duration:expr) => {
            sleep!($duration)
        };
    }

    let start = now!();
    nap!(0.1s);
    sleep!(1_000us * 3 + if start == now!() { 1min } else { 0.5min });
    sleep!(now!() + 2ms);
    assert_eq!(now!() - start, Duration::from_millis(30_105));
}

#[shajara::test]
fn names_and_trailing_commas_are_taken_everywhere() -> Result<()> {
    let name = work!("made", || here!().process_name(),);
    let (single,) = all!(name,)?;
    let owned = branch!(format!("n{}", 1), || here!().process_name(),)?;
    assert_eq!([single, owned], ["made", "n1"]);
    Ok(())
}

#[shajara::test]
fn a_block_may_prepare_the_captures_of_closure_work() -> Result<()> {
    let name = String::from("outer");
    let process = spawn!(name.clone(), {
        let name = ready(name.len()).await;
        move || format!("{} {name}", here!().process_name())
    });
    assert_eq!([process.await?, name], ["outer 5", "outer"]);
    Ok(())
}
