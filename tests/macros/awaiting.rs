//! `.await` runs a routine, and closure work runs what it ends with.

use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use shajara::prelude::*;
use shajara::{Exit, Runtime};
use shajara_tests::{Local, Log, ending};

#[routine]
fn load(table: &[u32], id: usize) -> Result<u32> {
    defer!(sleep!(1ms));
    sleep!(1s);
    Ok(*table.get(id).ok_or("no such row")?)
}

#[routine]
fn double(number: u32) -> u32 {
    cede!();
    2 * number
}

#[shajara::test]
fn a_routine_runs_in_its_callers_process() -> Result<()> {
    #[routine]
    fn process() -> shajara::ProcessId {
        here!().process_id()
    }
    let table = [3, 4];
    assert_eq!(load(&table, 0).await? + load(&table, 1).await?, 7);
    assert_eq!(
        load(&table, 2).await.unwrap_err().to_string(),
        "no such row"
    );
    assert_eq!(process().await, here!().process_id());
    Ok(())
}

#[shajara::test]
fn an_await_stands_wherever_an_expression_may() {
    #[routine]
    fn bump(count: &mut u32) -> Option<u32> {
        *count += 1;
        Some(*count)
    }
    let mut count = 0;
    double(1).await.checked_add(1).unwrap();
    let Some(first) = bump(&mut count).await else {
        unreachable!()
    };
    assert_eq!([first, bump(&mut count).await.unwrap()], [1, 2]);
    // The first borrow ends with its `.await`.
    assert!(bump(&mut count).await < bump(&mut count).await);
    if double(double(1).await).await as usize == 4 {
        sleep!(1ms * double(1).await);
    }
    for _ in 0..double(1).await {
        count += 1;
    }
    assert_eq!(count, 6);
}

#[shajara::test]
fn it_works_in_assertions_log_macros_and_the_handlers_of_select() -> Result<()> {
    assert!(double(1).await == 2);
    assert!(matches!(load(&[3], 0).await, Ok(row) if double(row).await == 6));
    assert_eq!(format!("{}", vec![double(1).await; 2].len()), "2");
    let object = serde_json::json!({ "rows": [{ "first": load(&[3], 0).await? }] });
    assert_eq!(object.to_string(), r#"{"rows":[{"first":3}]}"#);
    tracing::info!(plain = double(1).await, shown = %double(2).await, "{}", double(3).await);
    let chosen = tokio::select! {
        id = ready(0) => load(&[3], id).await?,
    };
    assert_eq!(chosen, 3);
    Ok(())
}

#[test]
fn a_failed_assertion_quotes_what_was_written() {
    let error = Runtime::new().run(work!(|| assert!(double(1).await == 3)));
    let expected = "failed: panicked: assertion failed: double(1).await == 3";
    assert_eq!(ending(&error), expected);
}

#[shajara::test]
fn closure_work_runs_the_routine_or_future_that_it_ends_with() -> Result<()> {
    let table = [3, 4];
    assert_eq!(each!([0, 1], |id| load(&table, id))?, [3, 4]);
    assert_eq!(each!([0, 1], |id| ready(id + 1))?, [1, 2]);
    assert_eq!(each!([1], |id| async move { id })?, [1]);
    assert_eq!(
        ending(&each!([0, 2], |id| load(&table, id))),
        "failed: no such row"
    );
    // Its temporaries last until it has run.
    assert_eq!(each!([5], |row| load(&[row; 2], 1))?, [5]);
    let mixed = each!(0..4, |choice| {
        if choice == 0 {
            return double(5);
        }
        match choice {
            1 => ready(1),
            2 => work!(|| 2),
            _ => choice.max(3),
        }
    })?;
    assert_eq!(mixed, [10, 1, 2, 3]);
    Ok(())
}

#[shajara::test]
fn it_runs_before_the_closures_locals_drop_and_its_cleanup_begins() {
    #[routine]
    fn decline(log: &Log) -> Result<()> {
        log.push("ran");
        Err("declined".into())
    }
    let log = Log::default();
    let outcome = branch!(|| {
        defer!(|exit| log.push(if exit == Exit::Done {
            "commit"
        } else {
            "rollback"
        }));
        let _lock = Local(&log, "unlocked");
        decline(&log)
    });
    assert!(outcome.is_err());
    assert_eq!(log.take(), ["ran", "unlocked", "rollback"]);
}

#[shajara::test]
fn a_handle_and_a_wrapped_routine_stay_values() -> Result<()> {
    let process = branch!(|| spawn!(double(1)))?;
    assert_eq!(process.await?, 2);
    let routine = branch!(|| Some(double(2)))?;
    assert_eq!(routine.unwrap().await, 4);
    Ok(())
}

#[test]
fn a_plain_tail_keeps_its_inference_and_holds_nothing_across_a_wait() {
    #[routine(Send)]
    fn collect(list: &Mutex<Vec<u32>>) -> Result<u64> {
        each!([1, 2], |number| list.lock().unwrap().push(number))?;
        let add = branch!(|| -> Box<dyn Fn(u64) -> u64 + Send + Sync> { Box::new(|x| x.pow(2)) })?;
        Ok(add(branch!(|| -> u64 { 3_u8.into() })?))
    }
    let list = Mutex::default();
    assert_eq!(Runtime::new().run(collect(&list)).unwrap(), 9);
    assert_eq!(list.into_inner().unwrap(), [1, 2]);
}

#[test]
#[forbid(unreachable_code)]
fn a_tail_may_diverge() {
    fn give_up() -> ! {
        panic!("gave up")
    }
    let ran = catch_unwind(AssertUnwindSafe(|| {
        Runtime::new().run(work!(|| -> Result<()> { give_up() }))
    }));
    assert!(ran.unwrap().unwrap_err().is_panic());
}

/// Defines a chain of functions, each of which awaits the next.
macro_rules! chain {
    ([$($word:ident)*] $last:ident) => {
        #[routine]
        $($word)* $last() -> u32 {
            cede!();
            1
        }
    };
    ([$($word:ident)*] $caller:ident $callee:ident $($rest:ident)*) => {
        #[routine]
        $($word)* $caller() -> u32 {
            $callee().await + 1
        }
        chain!([$($word)*] $callee $($rest)*);
    };
}

#[test]
fn long_chains_stay_under_rustcs_recursion_limit() {
    chain!([fn] r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24);
    chain!([async fn] a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 a11 a12 a13 a14 a15 a16 a17 a18 a19 a20 a21 a22 a23 a24 a25 a26 a27 a28 a29 a30 a31 a32 a33 a34 a35 a36 a37 a38 a39 a40 a41 a42 a43 a44 a45 a46 a47 a48 a49 a50 a51 a52 a53 a54 a55 a56 a57 a58 a59);
    let both = shajara::launch(work!(|| Ok((r0().await, a0().await))));
    assert_eq!(futures_lite::future::block_on(both).unwrap(), (25, 60));
}
