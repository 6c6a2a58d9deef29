//! Programs with a bug that first-come-first-served order hides.

use std::cell::{Cell, RefCell};

use shajara::prelude::*;
use tokio::sync::{Mutex, Notify};

use super::Version::{self, Buggy, Corrected};

/// Stands for a request that takes a little longer to arrive.
#[routine]
fn lag() {
    cede!();
    cede!();
}

#[routine]
pub fn lost_update(version: Version) -> Result<()> {
    let (balance, lock) = (Cell::new(0), Mutex::new(()));
    each!([false, true], |is_late| {
        if is_late {
            call!(lag());
        }
        let _held = match version {
            Buggy => None,
            Corrected => Some(lock.lock().await),
        };
        let read = balance.get();
        cede!();
        balance.set(read + 10);
    })?;
    assert_eq!(balance.get(), 20);
    Ok(())
}

#[routine]
pub fn check_then_act(version: Version) -> Result<()> {
    let seats = Cell::new(1);
    each!([false, true], |is_late| {
        if is_late {
            call!(lag());
        }
        if seats.get() > 0 {
            cede!();
            if version == Buggy || seats.get() > 0 {
                seats.set(seats.get() - 1);
            }
        }
    })?;
    assert_eq!(seats.get(), 0);
    Ok(())
}

#[routine]
pub fn lock_order(version: Version) -> Result<()> {
    #[routine]
    fn lock_both(first: &Mutex<()>, second: &Mutex<()>) {
        let _first = first.lock().await;
        cede!();
        let _second = second.lock().await;
    }

    let (a, b) = (Mutex::new(()), Mutex::new(()));
    timeout!(1s, || all!(lock_both(&a, &b), || {
        call!(lag());
        match version {
            Buggy => call!(lock_both(&b, &a)),
            Corrected => call!(lock_both(&a, &b)),
        }
    }))?;
    Ok(())
}

#[routine]
pub fn lost_wake_up(version: Version) -> Result<()> {
    let (ready, bell) = (Cell::new(false), Notify::new());
    timeout!(1s, || all!(
        || {
            let early = (version == Corrected).then(|| bell.notified());
            if !ready.get() {
                cede!();
                early.unwrap_or_else(|| bell.notified()).await;
            }
        },
        || {
            call!(lag());
            ready.set(true);
            bell.notify_waiters();
        }
    ))?;
    Ok(())
}

#[routine]
pub fn use_before_load(version: Version) -> Result<()> {
    let port = Cell::new(None);
    branch!(|| {
        let loader = spawn!(|| port.set(Some(8080)));
        match version {
            Buggy => cede!(),
            Corrected => loader.await?,
        }
        assert_eq!(port.get(), Some(8080));
        Ok(())
    })?;
    Ok(())
}

#[routine]
pub fn reordered_writes(version: Version) -> Result<()> {
    let journal = RefCell::new(Vec::new());
    branch!(|| {
        let begin = spawn!(|| journal.borrow_mut().push("begin"));
        if version == Corrected {
            begin.await?;
        }
        spawn!(|| journal.borrow_mut().push("commit"));
        Ok(())
    })?;
    assert_eq!(journal.take(), ["begin", "commit"]);
    Ok(())
}

#[routine]
pub fn stale_cache(version: Version) -> Result<()> {
    let (stored, cached, writes) = (Cell::new("old"), Cell::new(None), Cell::new(0));
    all!(
        || {
            let (value, writes_before) = (stored.get(), writes.get());
            cede!();
            if version == Buggy || writes.get() == writes_before {
                cached.set(Some(value));
            }
        },
        || {
            call!(lag());
            stored.set("new");
            writes.set(writes.get() + 1);
            cached.set(None);
        }
    )?;
    assert_ne!(cached.get(), Some("old"));
    Ok(())
}

#[routine]
pub fn early_close(version: Version) -> Result<()> {
    let (results, collected) = channel!();
    each!(1..=3, |part| {
        cede!();
        results.send(part).await?;
        if version == Buggy && part == 3 {
            results.close();
        }
        Ok(())
    })?;
    results.close();
    let parts = each!(collected, |part| part)?;
    assert_eq!(parts.iter().sum::<i32>(), 6);
    Ok(())
}
