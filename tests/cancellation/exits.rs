//! `defer!(|exit| ..)` (rule 34).

use std::cell::RefCell;

use shajara::{Exit, prelude::*};
use shajara_tests::{Fault, end_by, fail};

#[shajara::test]
fn cleanup_is_told_each_way_out() {
    let mut exits = Vec::new();
    for how in ["return", "error", "panic", "cancel", "wait"] {
        let _ = timeout!(1s, || {
            defer!(|exit| {
                sleep!(1ms);
                exits.push(exit);
            });
            call!(end_by(how))
        });
    }
    let expected = [
        Exit::Done,
        Exit::Failed,
        Exit::Panicked,
        Exit::Canceled,
        Exit::Canceled,
    ];
    assert_eq!(exits, expected);
}

#[shajara::test]
fn a_jump_is_done() {
    let mut exits = Vec::new();
    for round in 0.. {
        defer!(|exit: Exit| exits.push(exit));
        match round {
            0 => continue,
            1 => cede!(),
            _ => break,
        }
    }
    assert_eq!(exits, [Exit::Done; 3]);
}

#[shajara::test]
fn an_inner_cleanups_error_fails_the_outer_block() {
    let exits = RefCell::new(Vec::new());
    let outcome = branch!(|| -> Result<(), Fault> {
        defer!(|exit| exits.borrow_mut().push(exit));
        defer!(|exit| {
            exits.borrow_mut().push(exit);
            fail("flush")?;
        });
        Ok(())
    });
    assert!(outcome.is_err());
    assert_eq!(exits.take(), [Exit::Done, Exit::Failed]);
}

#[shajara::test]
fn a_block_whose_own_value_is_an_err_has_failed() {
    let mut exits = Vec::new();
    for result in [Ok(()), fail("no funds")] {
        let value = {
            defer!(|exit| exits.push(exit));
            result.clone()
        };
        assert_eq!(value, result);
    }
    assert_eq!(exits, [Exit::Done, Exit::Failed]);
}
