//! A snapshot shows what each process waits for, at the line where the user wrote it.

use std::future::pending;

use shajara::prelude::*;

/// The snapshot's line for the process `name`.
fn line_of(snapshot: &str, name: &str) -> String {
    let line = snapshot.lines().find(|line| line.contains(name));
    line.unwrap_or_else(|| panic!("no {name} in\n{snapshot}"))
        .to_owned()
}

#[shajara::test]
#[rustfmt::skip]
fn each_kind_of_wait_is_quoted_with_its_line() {
    let (_sender, receiver) = channel!();
    let first = line!() + 1;
    daemon!("sleeper", || sleep!(5min));
    daemon!("reader", move || -> Option<u8> { receiver.recv().await.ok() });
    daemon!("joiner", || tokio::join!(pending::<()>()));
    cede!();

    let snapshot = snapshot!().to_string();
    let waits = [
        ("sleeper", "sleep!(5min)"),
        ("reader", "receiver.recv()"),
        ("joiner", "tokio::join!(pending::<()>())"),
    ];
    for ((name, what), number) in waits.into_iter().zip(first..) {
        let line = line_of(&snapshot, name);
        assert!(line.contains(what), "{line}");
        assert!(line.contains(&format!("{}:{number}", file!())), "{line}");
    }
}

#[shajara::test]
fn a_long_wait_is_quoted_on_one_line_and_cut_short() {
    daemon!("chained", || {
        Some("a text that is long enough to be cut short, été ou hiver")
            .map(|_| pending::<()>())
            .into_iter()
            .next()
            .expect("one")
            .await;
    });
    cede!();
    let line = line_of(&snapshot!().to_string(), "chained");
    let quoted = r#"Some("a text that is long enough to be cut short, été ou hiv.."#;
    assert!(line.contains(quoted), "{line}");
}

#[shajara::test]
fn a_wait_in_an_async_block_or_an_assertion_is_quoted() {
    daemon!("future", async { pending::<()>().await });
    daemon!("checker", || assert_eq!(pending::<u8>().await, 1));
    cede!();
    let snapshot = snapshot!().to_string();
    for (name, what) in [
        ("future", "`pending::<()>()`"),
        ("checker", "`pending::<u8>()`"),
    ] {
        assert!(line_of(&snapshot, name).contains(what), "{snapshot}");
    }
}
