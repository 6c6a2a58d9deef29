//! First attempts that compile, though the same in an `async fn` would not.

use std::borrow::Cow;

use shajara::prelude::*;
use shajara::{SendError, Sender};

#[routine]
fn forward<T>(sender: &Sender<T>, value: T) -> anyhow::Result<()> {
    sender.send(value).await?;
    Ok(())
}

// Rule 19.
#[shajara::test]
fn a_send_of_any_value_takes_a_question_mark() -> Result<()> {
    let line = String::from("borrowed");
    let (sender, receiver) = channel!();
    sender.send(Cow::from(&line)).await?;
    sender.try_send(Cow::from(&line))?;
    branch!(|| {
        sender.send(Cow::from(&line)).await?;
        Ok(())
    })?;
    assert_eq!(receiver.recv().await?, line);
    sender.close();
    let error = call!(forward(&sender, Cow::from(&line))).unwrap_err();
    assert!(error.is::<SendError<()>>());
    Ok(())
}

#[shajara::test]
fn an_error_that_is_made_to_hold_the_value_gets_it() {
    #[routine]
    fn offer(sender: &Sender<u32>) -> Result<(), SendError<u32>> {
        sender.send(7).await?;
        Ok(())
    }
    let (sender, _) = channel!();
    assert_eq!(call!(offer(&sender)).unwrap_err().into_inner(), 7);
    let twice = branch!(|| {
        sender.send(8).await?;
        sender.send(9).await
    });
    let error = twice.unwrap_err().downcast::<SendError<u32>>();
    assert_eq!(error.unwrap().into_inner(), 8);
}

#[shajara::test]
fn a_child_scope_may_be_the_last_expression() {
    #[routine]
    fn bounded(is_slow: bool) -> Result<u32> {
        defer!(cede!());
        if is_slow {
            return timeout!(1s, || {
                sleep!(2s);
                0
            });
        }
        timeout!(1s, || "7".parse::<u32>())
    }
    #[routine]
    fn opaque() -> Result<u32, impl std::fmt::Debug> {
        branch!(|| 1)
    }
    assert_eq!(call!(bounded(false)).unwrap(), 7);
    let error = call!(bounded(true)).unwrap_err();
    assert!(error.downcast_ref::<ScopeError>().unwrap().is_timeout());
    assert_eq!(call!(opaque()).unwrap(), 1);
}

// Rule 22.
#[shajara::test]
fn a_handlers_number_takes_the_type_of_the_work() {
    let value = guard!(|_| Ok(Some(0)), || resumable!(|| "x".parse::<u32>()));
    assert_eq!(value.unwrap(), 0);
}

// Rule 24.
#[shajara::test]
fn a_spawn_that_only_seems_to_borrow_compiles() {
    #[routine]
    fn spawner(name: &str, fixed: &'static str) {
        let length = name.len();
        spawn!(|| fixed.len());
        spawn!(move || println!("{length}"));
        spawn!(std::future::ready(name.len()));
        spawn!(|| [1].map(|name| name + 1));
        spawn!({
            let name = name.to_owned();
            move || name.len()
        });
        let name = name.to_owned();
        spawn!(|| {
            println!("{name}");
            drop(name);
        });
    }
    call!(spawner("ada", "lovelace"));
}

#[shajara::test]
fn a_macro_may_give_the_return_type() {
    macro_rules! outcome {
        ($value:ty) => { Result<$value> };
    }
    macro_rules! numbers {
        () => { impl Iterator<Item = u32> };
    }
    macro_rules! define {
        ($name:ident -> $output:ty) => {
            #[routine]
            fn $name() -> $output {
                branch!(|| 1)
            }
        };
    }
    define!(one -> Result<u32>);
    #[routine]
    fn boxed(text: &str) -> outcome!(Box<dyn ToString>) {
        let number: u32 = text.parse()?;
        Ok(Box::new(number))
    }
    #[routine]
    fn count() -> numbers!() {
        0..3
    }
    assert_eq!(call!(one()).unwrap(), 1);
    assert_eq!(call!(boxed("1")).unwrap().to_string(), "1");
    assert!(branch!(boxed("x")).is_err());
    assert_eq!(call!(count()).count(), 3);
}

#[shajara::test]
#[test]
fn a_second_test_attribute_adds_no_test() {
    static RUNS: std::sync::Mutex<u32> = std::sync::Mutex::new(0);
    let mut runs = RUNS.lock().unwrap();
    *runs += 1;
    assert_eq!(*runs, 1);
}

#[shajara::test]
fn the_arguments_of_a_well_known_macro_keep_their_meaning() -> Result<()> {
    use std::future::ready;

    macro_rules! doubling {
        ($name:ident, $sum:expr) => {
            #[routine]
            fn $name() -> Result<String> {
                Ok(format!("{}", $sum * "2".parse::<u32>()?))
            }
        };
    }
    doubling!(doubled, 1 + 2);
    assert_eq!(call!(doubled())?, "6");

    assert_eq!(format!("{a}{}", ready(1).await, a = ready(2).await), "21");
    assert_eq!(vec![ready(1).await; 2], [1, 1]);
    let length = async |text: &str| text.len();
    let (text, mut kept) = (String::from("ab"), ready(3));
    assert_eq!(tokio::join!(length(&text), &mut kept), (2, 3));
    assert_eq!(tokio::join!(biased; ready(1), ready(2)), (1, 2));
    Ok(())
}

#[shajara::test]
fn a_borrowed_value_is_sent_from_a_select_and_its_failure_has_a_line() {
    let text = String::from("borrowed");
    let line = line!() + 8;
    let outcome = branch!(|| {
        let (sender, receiver) = channel!(1);
        assert_eq!(sender.try_send(text.as_str())?, ());
        loop {
            tokio::select! {
                biased;
                _ = timer!(1s), if !text.is_empty() => {
                    sender.send(text.as_str()).await?;
                }
                Ok(_) = receiver.recv() => receiver.close(),
                else => break,
            }
        }
        Ok(())
    });
    let error = outcome.unwrap_err();
    assert!(error.find::<SendError<()>>().is_some());
    assert_eq!(error.failures()[0].location(), (file!(), line));
}
