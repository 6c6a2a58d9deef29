//! The primitives that never wait work in any code that a process runs.

use std::panic::catch_unwind;
use std::time::Duration;

use shajara::Instant;
use shajara::prelude::*;

static USER: ContextKey<&str> = ContextKey::new("user");

/// What a logger or a client would ask.
fn surroundings() -> (Option<&'static str>, Option<Duration>, String, bool) {
    let left = deadline!().map(|deadline| deadline - now!());
    (
        lookup!(USER),
        left,
        here!().process_name(),
        cancel_signal!().is_set(),
    )
}

#[shajara::test]
fn functions_closures_async_code_and_blocking_work_see_their_process() -> Result<()> {
    bind!(USER, "ada");
    let expected = (
        Some("ada"),
        Some(Duration::from_secs(20)),
        "request".to_owned(),
        false,
    );
    timeout!(30s, "request", || {
        sleep!(10s);
        assert_eq!(surroundings(), expected);
        assert_eq!([()].map(|()| lookup!(USER)), [Some("ada")]);
        assert_eq!(async { surroundings() }.await, expected);
        let seen = blocking!("request", || Box::new(surroundings()))?;
        assert_eq!(*seen, expected);
        Ok(())
    })?;
    Ok(())
}

#[shajara::test]
fn a_task_of_the_run_reads_its_clock_and_no_context() -> Result<()> {
    bind!(USER, "ada");
    sleep!(60min);
    let seen = tokio::spawn(async { (now!(), lookup!(USER)) }).await?;
    assert_eq!(seen, (now!(), None));
    Ok(())
}

#[test]
fn outside_any_process_they_give_nothing_or_say_why() {
    let before = Instant::now();
    let now = now!();
    assert!((before..=Instant::now()).contains(&now));
    assert_eq!((lookup!(USER), deadline!()), (None, None));
    let panics = [
        catch_unwind(|| drop(here!())),
        catch_unwind(|| drop(cancel_signal!())),
    ];
    for (panic, name) in panics.into_iter().zip(["here!()", "cancel_signal!()"]) {
        let message = panic.unwrap_err().downcast::<String>().unwrap();
        assert!(message.starts_with(&format!("`{name}` needs a process")));
    }
}
