//! Every primitive, in edition 2021, with shajara under another name. The expansions must add no
//! warning here, and no `unsafe` that the lint can see.

#![forbid(unsafe_code, unreachable_code)]
#![deny(
    warnings,
    missing_docs,
    rust_2018_idioms,
    unused_qualifications,
    unused_results
)]
#![deny(clippy::all, clippy::pedantic)]
#![allow(clippy::missing_errors_doc)]

use tree::prelude::*;
use tree::Policy;

static DEPTH: ContextKey<u32> = ContextKey::new("depth");

/// Borrows its arguments, which an `impl Trait` of this edition would not capture.
#[routine]
pub fn longer<'a>(left: &'a str, right: &'a str, _unused: &str, _: u8) -> &'a str {
    cede!();
    if left.len() < right.len() {
        right
    } else {
        left
    }
}

/// Uses the primitives that act in the calling process or add to its scope.
#[routine]
pub fn in_the_current_scope(mut total: u32) -> Result<u32> {
    let start = now!();
    sleep!(1ms);
    let mut timer = timer!(start);
    (&mut timer).await;
    { timer }.await;
    let _tick = interval!(1ms).tick().await;
    let _seen = (here!(), snapshot!(), cancel_signal!());

    bind!(DEPTH, 1);
    total += lookup!(DEPTH).unwrap_or(0);
    unbind!(DEPTH);

    let (sender, receiver) = channel!(1);
    let (settle, promise) = future!();
    let _sending = spawn!("sender", move || sender.send(1).await);
    let _settling = daemon!(move || settle.settle(1));
    let one = resource!(timeout = 1s, |provider| provider.provide(1).await);
    total += receiver.recv().await? + promise.await? + one.await?;
    Ok(total + call!(work!(|| 1)))
}

/// Uses the primitives that open a child scope.
#[routine(Send)]
pub fn in_child_scopes(words: &[&str]) -> Result<usize> {
    let (first, second) = all!(longer(words[0], words[1], "", 0), async { words[0] })?;
    let mut total = race!(|| first.len(), || second.len())?;
    total += each!(words, limit = 2, |word| timeout!(1s, || word.len()))?.len();
    total += any!(words, stagger = 1ms, |word| shield!(|| word.len()))?;
    total += guard!(
        |_| Ok(Some(1_usize)),
        || resumable!(|| "x".parse::<usize>())
    )?;
    total += autonomy!(Policy::new().grace(1s), || interruptible!(|| 1))?;
    total += parallel!(|| blocking!(|| words.len()))?;
    total += blocking!(abandon, || 1)?;
    total += usize::from(branch!(|| cancel!()).is_err());
    Ok(total)
}

/// Leaves blocks that have a `defer!` in every way.
#[routine]
pub fn with_cleanup(log: &mut Vec<u32>) -> Result<u32> {
    defer!(log.push(0));
    {
        defer!({
            sleep!(1ms);
            log.push(1);
        });
    }
    for turn in 2..9 {
        defer!(log.push(turn));
        if turn == 2 {
            continue;
        }
        if turn == 4 {
            break;
        }
        cede!();
    }
    let parsed = {
        defer!(log.push(5));
        "6".parse()?
    };
    Ok(parsed)
}

/// Makes a flow that borrows.
#[routine(yields = &str)]
pub fn words(text: &str) {
    defer!(|exit| assert_ne!(exit, tree::Exit::Panicked));
    for word in text.split(' ') {
        emit!(word);
    }
}

/// Makes and reads flows in every way, retries, and keeps.
#[routine(Send)]
pub fn with_flows(text: &str) -> Result<usize> {
    let lengths = map!(words(text), limit = 2, unordered, |word| word.len());
    let mut total = each!(lengths, keep, |length| length)?.len();
    let spawning = flow!(|| spawn!(|| emit!(1)).await);
    total += consume!(spawning, |_items| 1)?;
    total += {
        defer!(|_| cede!());
        retry!([1ms; 2], when = |error| !error.is_panic(), keep, || 1)?
    };
    Ok(total + retry!([], || 1)?)
}

/// Has boxed routines.
pub trait Store<K> {
    /// Gives a borrow.
    #[routine(boxed)]
    fn get(&self, key: &K) -> Result<&str>;

    /// Has a default body.
    #[routine(boxed_local, yields = &str)]
    fn words(&self, key: &K) -> Result<()> {
        emit!(call!(self.get(key))?);
        Ok(())
    }
}

impl Store<u8> for String {
    #[routine(boxed)]
    fn get(&self, _key: &u8) -> Result<&str> {
        Ok(self)
    }
}

/// Gives a value that could itself be awaited.
#[routine]
pub fn start() -> tree::Process<u32> {
    defer!(cede!());
    spawn!(|| 1)
}

/// Passes on a child scope's error, in both ways.
#[routine]
pub fn bounded(is_plain: bool) -> Result<u32> {
    if is_plain {
        return timeout!(1s, || 1);
    }
    Ok(timeout!(1s, || 2)?)
}

/// Has blocks and parentheses where the expansion adds a call.
#[routine]
pub fn wrapped(text: &str) -> Result<String> {
    let number = { text.parse::<u32>() }?;
    let mut ready = std::future::ready(number);
    let number = (&mut ready).await + { std::future::ready(1) }.await;
    Ok(format!(
        "{}",
        { std::future::ready(text.parse::<u32>()) }.await? + number
    ))
}

/// The lint for dead code still sees a routine.
#[expect(dead_code)]
#[routine]
fn never_called() {}

/// Awaits routines in each kind of place, and ends closure work with each kind of value.
#[routine(Send)]
pub fn with_awaits(words: &[&str]) -> Result<usize> {
    let first = longer(words[0], "", "", 0).await;
    assert_eq!(longer(first, "", "", 0).await, first);
    let longest = each!(words, |word| longer(word, first, "", 0))?;
    let future = branch!(|| std::future::ready(longest.len()))?;
    let either = branch!(|| if first.is_empty() {
        handler(0)
    } else {
        handler(1)
    })?;
    Ok(future + either + handler(2).await?)
}

/// Is also a future.
#[routine]
pub async fn handler(number: usize) -> Result<usize> {
    timeout!(1s, || number)
}

#[cfg(test)]
mod tests {
    use tree::{call, Result};

    #[tree::test]
    fn every_primitive_runs_under_another_name_and_edition() -> Result<()> {
        let mut log = Vec::new();
        assert_eq!(call!(super::in_the_current_scope(1))?, 6);
        assert_eq!(call!(super::in_child_scopes(&["a", "bb"]))?, 11);
        assert_eq!(call!(super::with_cleanup(&mut log))?, 6);
        assert_eq!(call!(super::with_flows("a b"))?, 5);
        assert_eq!(log, [1, 2, 3, 4, 5, 0]);
        Ok(())
    }
}
