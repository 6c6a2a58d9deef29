//! `defer!` leaves the control flow around it as it was (rule 9).

use std::fmt::Display;
use std::future::ready;

use shajara::prelude::*;
use shajara_tests::{Local, Log};

#[shajara::test]
fn break_and_continue_run_the_cleanup_of_the_blocks_they_leave() {
    let log = Log::default();
    'rows: for row in 0..3 {
        defer!(log.push(format!("row {row}")));
        for column in 0..9 {
            defer!(log.push(format!("{row}.{column}")));
            let _local = Local(&log, "local");
            match (row, column) {
                (0, 0) => continue,
                (0, _) => continue 'rows,
                (1, _) => break,
                _ => break 'rows,
            }
        }
        log.push("after columns");
    }
    let expected = [
        ["local", "0.0", "local", "0.1", "row 0"].as_slice(),
        &["local", "1.0", "after columns", "row 1"],
        &["local", "2.0", "row 2"],
    ];
    assert_eq!(log.take(), expected.concat());
}

#[shajara::test]
fn a_break_carries_its_value_past_several_defers_and_coerces() {
    let log = Log::default();
    let mut turns = 0;
    let found: Box<dyn Display> = loop {
        defer!(log.push("outer"));
        defer!(log.push("inner"));
        turns += 1;
        if turns == 9 {
            break Box::new("never");
        }
        if turns == 2 {
            break Box::new(turns);
        }
    };
    let labelled = 'block: {
        defer!(log.push("block"));
        if turns == 2 {
            break 'block "early";
        }
        "late"
    };
    assert_eq!((found.to_string().as_str(), labelled), ("2", "early"));
    assert_eq!(log.take(), ["inner", "outer", "inner", "outer", "block"]);
}

#[shajara::test]
fn a_value_may_be_moved_before_a_continue() {
    let mut kept = Vec::new();
    for word in ["a", "bb", "c"].map(String::from) {
        defer!(cede!());
        if word.len() == 1 {
            kept.push(word);
            continue;
        }
        kept.push(word + "!");
    }
    assert_eq!(kept, ["a", "bb!", "c"]);
}

#[shajara::test]
fn a_jump_in_another_macros_arguments_leaves_the_block() {
    let log = Log::default();
    let mut turn = 0;
    let last = 'turns: loop {
        turn += 1;
        defer!(log.push(format!("end {turn}")));
        defer!(cede!());
        tokio::select! {
            number = ready(turn) => match number {
                1 => continue,
                2 => continue 'turns,
                3 => {}
                _ => break number,
            },
        }
        log.push("fell through");
    };
    assert_eq!(last, 4);
    assert_eq!(
        log.take(),
        ["end 1", "end 2", "fell through", "end 3", "end 4"]
    );
}

#[shajara::test]
fn a_loop_in_a_macros_arguments_keeps_its_own_jumps() {
    #[routine]
    fn count() -> Result<u32> {
        loop {
            defer!(cede!());
            let mut count = 0;
            branch!(|| loop {
                count += 1;
                if count == 3 {
                    break;
                }
            })?;
            if count > 0 {
                return Ok(count);
            }
        }
    }

    assert_eq!(call!(count()).unwrap(), 3);
}

#[shajara::test]
fn a_jump_in_a_fors_iterator_belongs_to_the_loop_outside() {
    let log = Log::default();
    for limit in [Some(1), None, Some(1)] {
        defer!(log.push("cleanup"));
        for _ in 0..match limit {
            Some(limit) => limit,
            None => break,
        } {
            log.push("turn");
        }
    }
    assert_eq!(log.take(), ["turn", "cleanup", "cleanup"]);
}

#[shajara::test]
fn a_block_that_diverges_is_still_seen_to() {
    #[routine]
    fn pick(log: &Log, choice: Option<u8>, other: Option<u8>) -> u8 {
        let Some(choice) = choice else {
            defer!(log.push("no choice"));
            return 0;
        };
        let Some(other) = other else {
            defer!(log.push("no other"));
            panic!("no other");
        };
        choice + other
    }

    let log = Log::default();
    assert_eq!(call!(pick(&log, Some(1), Some(2))), 3);
    assert_eq!(call!(pick(&log, None, None)), 0);
    assert!(branch!(pick(&log, Some(1), None)).unwrap_err().is_panic());
    assert_eq!(log.take(), ["no choice", "no other"]);
}

#[shajara::test]
fn the_value_of_a_block_coerces_and_may_borrow() {
    #[routine]
    fn shown(early: bool) -> Box<dyn Display> {
        if early {
            defer!(cede!());
            return Box::new("early");
        }
        match early {
            true => Box::new('?'),
            false => {
                defer!(cede!());
                Box::new(2)
            }
        }
    }

    let mut numbers = [1, 2];
    let slice: &mut [u8] = {
        defer!(cede!());
        &mut numbers
    };
    slice[0] = 3;
    assert_eq!(numbers, [3, 2]);
    assert_eq!(
        format!("{} {}", call!(shown(true)), call!(shown(false))),
        "early 2"
    );
}

#[shajara::test]
fn items_after_a_defer_are_seen_by_the_whole_block() {
    let log = Log::default();
    {
        log.push(before());
        defer!(log.push(LATER));
        const LATER: &str = "constant";
        fn before() -> &'static str {
            "function"
        }
        let local = "local";
        macro_rules! pick {
            (local) => {
                local
            };
            (literal) => {
                "macro"
            };
        }
        fn after() -> &'static str {
            pick!(literal)
        }
        log.push(pick!(local));
        log.push(after());
    }
    assert_eq!(log.take(), ["function", "local", "macro", "constant"]);
}

#[shajara::test]
fn cleanup_may_diverge_or_discard_a_value() {
    let mut queue = vec![1, 2, 3];
    let outcome = branch!(|| {
        defer!(_ = queue.pop());
        defer!(let _ = timeout!(1s, || queue.pop()));
        defer!(panic!("in cleanup"));
    });
    assert!(outcome.unwrap_err().is_panic());
    assert_eq!(queue, [1]);
}

#[shajara::test]
fn cleanup_takes_statements_and_defers_of_its_own() {
    let log = Log::default();
    let mut count = 0;
    {
        defer! {
            defer!(log.push("inner"));
            count *= 10;
            log.push(count.to_string());
        }
        shajara::defer!(count += 1);
        count += 2;
        defer!(log.push("last"))
    }
    assert_eq!(log.take(), ["last", "30", "inner"]);
}

#[shajara::test]
fn the_branches_of_a_body_coerce_to_its_output() {
    #[routine]
    fn pick(choice: u8, words: &[String; 2]) -> Result<&[String]> {
        match choice {
            0 => Ok(words),
            1 => Ok(&words[..1]),
            _ => Err("no such choice")?,
        }
    }

    #[routine]
    fn shown(as_text: bool) -> Box<dyn Display> {
        if as_text {
            Box::new("one")
        } else {
            Box::new(1)
        }
    }

    let words = ["a", "b"].map(String::from);
    assert_eq!(call!(pick(0, &words)).unwrap().len(), 2);
    assert_eq!(call!(shown(false)).to_string(), "1");
}
