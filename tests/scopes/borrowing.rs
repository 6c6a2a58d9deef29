//! What work may borrow, and that the borrow holds to the end on every path (rules 24 and 25).

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use shajara::Policy;
use shajara::prelude::*;
use shajara_tests::{Local, Log, end_by, ending, ms};

#[test]
fn run_takes_a_routine_that_borrows_and_is_not_send() {
    #[routine]
    fn count(total: &Rc<Cell<u32>>) -> Result<u32> {
        each!(1..=4_u32, |n| {
            cede!();
            total.set(total.get() + n);
        })?;
        Ok(total.get())
    }

    let total = Rc::new(Cell::new(0));
    let routine = count(&total);
    assert_eq!(total.get(), 0);
    assert_eq!(shajara::run(routine).unwrap(), 10);
}

#[routine]
fn first_word(text: &str) -> &str {
    sleep!(1ms);
    text.split(' ').next().unwrap_or_default()
}

#[shajara::test]
fn a_temporary_in_the_arguments_lasts_until_the_scope_has_converged() {
    #[routine]
    fn read(temporary: &Local<'_>) {
        defer!({
            sleep!(5ms);
            temporary.0.push("last use");
        });
        sleep!(60min);
    }

    let log = Log::default();
    let outcome = timeout!(1ms, read(&Local(&log, "dropped")));
    assert_eq!(ending(&outcome), "timeout");
    let outcome = timeout!(1ms, || race!(read(&Local(&log, "dropped")), || sleep!(1s)));
    assert_eq!(ending(&outcome), "timeout");
    assert_eq!(log.take(), ["last use", "dropped", "last use", "dropped"]);
}

#[shajara::test]
fn values_and_messages_may_borrow_from_the_caller() -> Result<()> {
    let text = String::from("borrowed words");
    let (sender, receiver) = channel!();
    let words = branch!(|| -> Result<_> {
        spawn!(|| sender.try_send(&text[9..]).unwrap());
        let provided = resource!(|provider| provider.provide(&text[..6]).await);
        Ok([
            spawn!(first_word(&text)).await?,
            receiver.recv().await?,
            provided.await?,
        ])
    })?;
    assert_eq!(words, ["borrowed", "words", "borrow"]);
    Ok(())
}

#[shajara::test]
fn children_may_write_to_disjoint_parts_of_a_local() -> Result<()> {
    let mut numbers = [1, 2, 3, 4];
    each!(numbers.chunks_mut(2), |pair| {
        cede!();
        pair.reverse();
    })?;
    branch!(|| {
        for number in &mut numbers {
            spawn!(move || *number *= 10);
        }
    })?;
    assert_eq!(numbers, [20, 10, 40, 30]);
    Ok(())
}

#[shajara::test]
fn a_spawn_inside_a_spawn_or_cleanup_borrows_what_the_work_may() -> Result<()> {
    let seen = RefCell::new(Vec::new());
    branch!(|| {
        spawn!(|| drop(spawn!(|| seen.borrow_mut().push("nested"))));
        defer!({
            spawn!(|| seen.borrow_mut().push("from cleanup"));
        });
    })?;
    assert_eq!(seen.take(), ["from cleanup", "nested"]);
    Ok(())
}

#[shajara::test]
fn a_lenders_local_outlasts_its_borrowers_on_every_path() {
    struct Borrower<'a>(&'a Local<'a>);

    impl Drop for Borrower<'_> {
        fn drop(&mut self) {
            self.0.0.push(format!("read {}", self.0.1));
        }
    }

    let log = Log::default();
    for how in ["return", "error", "panic", "cancel", "timeout", "force"] {
        let _ = autonomy!(Policy::new().grace(ms(100)), || {
            timeout!(50ms, || {
                let local = Box::new(Local(&log, "local"));
                branch!(|| {
                    daemon!(|| {
                        let _borrower = Borrower(&local);
                        defer!(sleep!(if how == "force" { ms(999) } else { ms(5) }));
                        sleep!(60min);
                    });
                    sleep!(1ms);
                    call!(end_by(how))
                })
            })
        });
        assert_eq!(log.take(), ["read local", "local"], "on {how}");
    }
}
