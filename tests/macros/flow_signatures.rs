//! What the macros make of flows, `retry!`, `keep` and `defer!(|exit| ..)`. Most routines here are
//! `Send`, which rustc finds hardest to prove of code that borrows.

use std::fmt::Display;
use std::time::Duration;

use futures_lite::StreamExt;
use shajara::Exit;
use shajara::prelude::*;

#[routine(yields = &str)]
fn words(text: &str) {
    defer!(cede!());
    for word in text.split(' ') {
        emit!(word);
    }
}

#[routine]
fn measure(text: &str) -> Result<usize> {
    cede!();
    Ok(text.len())
}

#[routine]
fn collect<F: Flow>(flow: F) -> Result<Vec<F::Item>> {
    Ok(consume!(flow, |items| items.collect::<Vec<_>>().await)?)
}

fn lengths(text: &str) -> impl Flow<Item = usize> + Send {
    map!(words(text), limit = 2, |word| call!(measure(word)))
}

fn padded<'a>(words: &'a [String], pad: &'a usize) -> impl Flow<Item = usize> + Send {
    map!(words, limit = 2, unordered, move |word| word.len() + pad)
}

#[shajara::test]
fn reading_a_flow_that_borrows_keeps_a_routine_send() -> Result<()> {
    #[routine(Send)]
    fn read(text: &str, owned: &[String], seen: &mut Vec<usize>) -> Result<()> {
        consume!(words(text), |mut words| {
            while let Some(word) = words.next().await {
                seen.push(call!(measure(word))?);
            }
            Ok(())
        })?;
        seen.extend(each!(words(text), |word| call!(measure(word)))?);
        seen.push(any!(words(&format!("{text} c")), |word| call!(measure(
            word
        )))?);
        let trimmed = map!(words(text), limit = 2, |word| word.trim());
        let measured = map!(trimmed, limit = 2, |word| call!(measure(word)));
        seen.extend(call!(collect(measured))?);
        seen.extend(each!(
            map!(owned, limit = 1, |word| word.as_str()),
            |word| word.len()
        )?);
        seen.extend(call!(collect(
            map!(owned.iter(), limit = 1, |word| word.len())
        ))?);
        seen.extend(call!(collect(lengths(text)))?);
        seen.extend(each!(padded(owned, &1), |length| length)?);
        seen.extend(each!(words(text).boxed(), |word| word.len())?);
        let inline = flow!(|| emit!(text));
        seen.extend(consume!(inline, |mut all| all.next().await.map(str::len))?);
        Ok(())
    }

    let mut seen = Vec::new();
    parallel!(read("ab", &["abc".to_owned()], &mut seen))?;
    assert_eq!(seen, [2, 2, 2, 2, 3, 3, 2, 4, 2, 2]);
    Ok(())
}

#[shajara::test]
fn a_flow_may_be_generic_a_method_or_under_another_attribute() -> Result<()> {
    trait Source {
        type Item;

        #[routine(Send, yields = &Self::Item)]
        fn items(&self) -> Result<()>;
    }

    impl<T: Sync> Source for Vec<T> {
        type Item = T;

        #[routine(Send, yields = &T)]
        #[rustfmt::skip]
        fn items(&self) -> Result<()> {
            each!(self, |item| emit!(item))?;
            Ok(())
        }
    }

    #[routine(yields = impl Display)]
    fn shown<S: Source<Item: Display>>(source: &S) -> Result<()> {
        each!(source.items(), |item| emit!(item.to_string()))?;
        Ok(())
    }

    #[routine(yields = Box<dyn Display + Send>)]
    fn coerced() {
        emit!(Box::new(1));
        emit!(Box::new("a"));
    }

    #[routine(yields = &mut u8)]
    fn slots(bytes: &mut [u8]) {
        for byte in bytes {
            emit!(byte);
        }
    }

    #[routine(yields = u8)]
    fn nothing() {}

    #[routine(yields = u8)]
    fn endless() {
        loop {
            emit!(0);
        }
    }

    let mut bytes = vec![1, 2];
    parallel!(|| each!(slots(&mut bytes), |byte| *byte += 1))?;
    let shown = parallel!(|| each!(shown(&bytes), |item| item.to_string()))?;
    assert_eq!(shown, ["2", "3"]);
    assert_eq!(call!(collect(coerced()))?.len(), 2);
    assert_eq!(call!(collect(nothing()))?, [0; 0]);
    let endless = [
        endless().boxed(),
        flow!(|| loop {
            emit!(0)
        })
        .boxed(),
    ];
    each!(endless, |flow| consume!(flow, |mut all| all.next().await))?;
    Ok(())
}

#[shajara::test]
fn generic_stages_over_borrowed_items_can_be_launched_and_streamed() -> Result<()> {
    #[routine(Send, yields = Vec<T>)]
    fn pairs<T: Send>(flow: impl Flow<Item = T> + Send) -> Result<()> {
        consume!(flow, |mut items| {
            while let Some(first) = items.next().await {
                let second = timeout!(1s, items.next())?;
                emit!(Vec::from_iter([first].into_iter().chain(second)));
            }
            Ok(())
        })?;
        Ok(())
    }

    #[routine(boxed, yields = usize)]
    fn report(text: String) -> Result<()> {
        let trimmed = map!(text.split(' ').map(|it| it.trim()), limit = 2, |word| word);
        let joined = map!(pairs(trimmed), limit = 2, |pair| {
            retry!([1ms], measure(&pair.concat()))
        });
        each!(joined, limit = 1, |length| emit!(length))?;
        let filtered = consume!(words(&text), |words| {
            words.filter(|word| word.len() > 1).count().await
        })?;
        emit!(filtered);
        Ok(())
    }

    let launched = shajara::launch(collect(report("a bb c".to_owned())));
    let streamed = map!(report("a".to_owned()), limit = 1, |length| length).into_stream();
    let streamed = async { streamed.try_collect::<_, _, Vec<_>>().await };
    let (launched, streamed) = blocking!(|| {
        futures_lite::future::block_on(async { (launched.await, streamed.await) })
    })?;
    assert_eq!((launched?, streamed?), (vec![3, 1, 1], vec![1, 0]));
    Ok(())
}

#[shajara::test]
fn a_flow_may_own_what_its_map_borrows() -> Result<()> {
    #[routine(Send, yields = String)]
    fn links(base: String, ids: Vec<u32>) -> Result<()> {
        let links = map!(ids, limit = 8, |id| format!("{base}/{id}"));
        each!(links, limit = 1, |link| emit!(link))?;
        Ok(())
    }

    let links = links("a".to_owned(), vec![1, 2]);
    assert_eq!(call!(collect(links))?, ["a/1", "a/2"]);
    Ok(())
}

macro_rules! emit_twice {
    ($item:expr) => {{
        emit!($item);
        emit!($item);
    }};
}

#[shajara::test]
fn emit_finds_its_flow_from_every_kind_of_work() -> Result<()> {
    #[routine(Send, yields = u32)]
    fn everywhere(base: &u32) -> Result<()> {
        defer!(emit!(13));
        emit_twice!(0);
        branch!(move || emit!(*base))?;
        each!([2], move |number| emit!(number))?;
        parallel!(|| emit!(3))?;
        spawn!(|| emit!(4)).await?;
        spawn!(move || spawn!(|| branch!(|| emit!(5))).await).await?;
        branch!(|| spawn!(|| emit_twice!(6)).await)?;
        call!(work!(|| emit!(7)));
        let inner = flow!(|| emit!("eight"));
        each!(inner, |_| emit!(8))?;
        retry!([1ms], || emit!(9))?;
        each!(map!([10], limit = 1, |number| emit!(number)), |()| ())?;
        spawn!(|| {
            let yields = 11;
            emit!(yields);
        })
        .await?;
        spawn!(|| {
            #[routine(yields = u32)]
            fn nested() {
                emit!(12);
            }
            each!(nested(), |number| emit!(number))
        })
        .await?;
        Ok(())
    }

    let expected = [0, 0, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10, 11, 12, 13];
    assert_eq!(call!(collect(everywhere(&1)))?, expected);
    Ok(())
}

#[shajara::test]
fn work_that_only_defines_a_flow_needs_none_around_it() {
    let process = spawn!(|| {
        #[routine(yields = u32)]
        fn nested() {
            emit!(1);
        }
        all!(collect(nested()), collect(flow!(|| emit!(2))))
    });
    assert_eq!(process.await, Ok((vec![1], vec![2])));
}

#[shajara::test]
fn retry_and_keep_leave_a_routine_that_borrows_send() -> Result<()> {
    #[routine]
    fn attempt(tries: &mut Vec<usize>, text: &str) -> Result<usize> {
        tries.push(text.len());
        if tries.len() % 2 == 1 {
            return Err("odd".into());
        }
        Ok(tries.len())
    }

    #[routine(Send)]
    fn everything(text: &str, tries: &mut Vec<usize>, delays: &[Duration]) -> Result<usize> {
        let mut asked = 0;
        retry!([1ms, 2ms], attempt(tries, &format!("{text}!")))?;
        retry!(delays.iter().copied(), || call!(attempt(tries, text)))?;
        retry!((1..4).map(|n| 1ms * n), keep, "named", attempt(tries, text))?;
        retry!(
            vec![1ms; 3],
            when = |error| {
                asked += 1;
                !error.to_string().contains(text)
            },
            attempt(tries, text)
        )?;
        branch!(|| {
            timeout!(1s, keep, || drop(daemon!(measure(text))))?;
            shield!(keep, move || drop(daemon!(measure(text))))?;
            all!(keep, measure(text), || drop(daemon!(measure(text))))?;
            race!(keep, measure(text), || text.len())?;
            each!(words(text), keep, |word| drop(daemon!(measure(word))))?;
            any!([text], keep, move |word| call!(measure(word)))?;
            retry!([1ms], keep, || branch!(keep, || drop(daemon!(measure(
                text
            )))))
        })?;
        Ok(asked)
    }

    let mut tries = Vec::new();
    assert_eq!(
        parallel!(everything("xyz", &mut tries, &[Duration::ZERO]))?,
        1
    );
    assert_eq!(tries.len(), 8);
    Ok(())
}

#[shajara::test]
fn exit_is_known_in_loops_and_in_blocks_of_any_value() {
    #[routine(Send)]
    fn blocks<T: Default + Send>(exits: &mut Vec<Exit>) -> T {
        for round in 0..3 {
            defer!(|exit| exits.push(exit));
            if round == 0 {
                continue;
            }
            break;
        }
        let failed = {
            defer!(|exit: Exit| exits.push(exit));
            "x".parse::<u8>()
        };
        let expected: Result<u8> = {
            defer!(|exit| exits.push(exit));
            Err("no".into())
        };
        let late = {
            defer!(|_| cede!());
            Default::default()
        };
        let coerced: &[u8] = {
            defer!(move |_exit| {});
            &[1, 2]
        };
        let number = {
            defer!(|exit| exits.push(exit));
            1
        };
        let closure = {
            defer!(|_| ());
            |it: u8| it + number
        };
        let collected: Vec<u8> = {
            defer!(|_| ());
            coerced.iter().rev().copied().collect()
        };
        let broken = 'block: {
            defer!(|exit| exits.push(exit));
            if collected.len() == 2 {
                break 'block Err::<u8, u8>(1);
            }
            Ok(0)
        };
        assert!(failed.is_err() && expected.is_err() && broken.is_err());
        assert_eq!(closure(late), 1);
        let generic = {
            defer!(|exit| exits.push(exit));
            T::default()
        };
        cede!();
        generic
    }

    let mut exits = Vec::new();
    call!(blocks::<u8>(&mut exits));
    let (done, failed) = (Exit::Done, Exit::Failed);
    assert_eq!(exits, [done, done, failed, failed, done, done, done]);
}
