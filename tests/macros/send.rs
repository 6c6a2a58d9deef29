//! A routine is `Send` when it and all that it can start are (rule 25). Each routine here runs
//! under `parallel!`, which asks for that.

use std::sync::Mutex;

use shajara::prelude::*;
use shajara::{BoxRoutine, Policy};

#[routine]
fn measure(text: &str) -> Result<usize> {
    cede!();
    Ok(text.len())
}

#[shajara::test]
fn every_primitive_keeps_a_routine_with_borrows_send() -> Result<()> {
    #[routine]
    fn everything(words: &[String], log: &mut Vec<usize>) -> Result<usize> {
        defer!(log.push(call!(measure(&words[0]))?));
        let first = &words[0];
        let mut sum = each!(words, limit = 1, |word| timeout!(1s, measure(word)))?.len();
        sum += each!(words.iter(), |word| call!(measure(word)))?.len();
        sum += any!(words, stagger = 1s, |word| call!(measure(word)))?;
        sum += all!(measure(first), || first.len(), async { first.len() })?.0;
        sum += race!(measure(first), || first.len())?;
        sum += branch!(|| spawn!(measure(first)).await)?;
        sum += shield!(work!(|| call!(measure(first))))?;
        sum += autonomy!(Policy::new(), measure(first))?;
        sum += guard!(|_| Ok(Some(first.len())), || resumable!(measure(first)))?;
        sum += blocking!(|| first.len())?;
        sum += resource!(|provider| provider.provide(1).await).await?;
        daemon!(measure("static"));
        Ok(sum)
    }

    let (words, mut log) = (["a".to_owned(), "bb".to_owned()], Vec::new());
    assert_eq!(parallel!(everything(&words, &mut log))?, 13);
    assert_eq!(log, [1]);
    Ok(())
}

#[shajara::test]
fn a_temporary_in_the_arguments_of_spawn_is_not_held_across_it() -> Result<()> {
    #[routine]
    fn start(text: &Mutex<&'static str>) -> Result<usize> {
        let process = spawn!(measure(*text.lock().unwrap()));
        Ok(process.await?)
    }

    assert_eq!(parallel!(start(&Mutex::new("four")))?, 4);
    Ok(())
}

#[shajara::test]
fn a_routine_that_recurses_through_primitives_can_be_send() -> Result<()> {
    #[routine]
    fn leaves(depth: u32) -> Result<u32> {
        if depth == 0 {
            return Ok(1);
        }
        let spawned = spawn!(leaves(depth - 1));
        Ok(branch!(leaves(depth - 1))? + spawned.await?)
    }

    #[routine(Send)]
    fn countdown(from: u32) -> u32 {
        if from == 0 {
            return 0;
        }
        let rest: BoxRoutine<'_, u32> = countdown(from - 1).boxed();
        from + call!(rest)
    }

    assert_eq!((parallel!(leaves(3))?, parallel!(countdown(4))?), (8, 10));
    Ok(())
}
