//! Programs with a bug that shows only when they are cancelled at one particular suspension.

use std::cell::Cell;

use shajara::prelude::*;

use super::Version::{self, Buggy, Corrected};

#[routine]
pub fn leak_on_cancel(version: Version) -> Result<()> {
    let open_files = Cell::new(0);
    let _ = interruptible!(|| {
        sleep!(1ms);
        open_files.set(1);
        if version == Buggy {
            cede!();
        }
        defer!(open_files.set(0));
        sleep!(1ms);
    });
    assert_eq!(open_files.get(), 0);
    Ok(())
}

// Rule 9.
#[routine]
pub fn lease_taken_in_flight(version: Version) -> Result<()> {
    /// The server grants the lease before its answer arrives.
    #[routine]
    fn take(leased: &Cell<bool>) {
        sleep!(1ms);
        leased.set(true);
        sleep!(1ms);
    }

    let leased = Cell::new(false);
    let _ = interruptible!(|| {
        match version {
            Buggy => call!(take(&leased)),
            Corrected => shield!(take(&leased))?,
        }
        defer!(leased.set(false));
        sleep!(1ms);
        Ok(())
    });
    assert!(!leased.get());
    Ok(())
}

#[routine]
pub fn half_a_transfer(version: Version) -> Result<()> {
    #[routine]
    fn transfer(from: &Cell<u32>, to: &Cell<u32>) {
        for (account, balance) in [(from, 70), (to, 30)] {
            sleep!(1ms);
            account.set(balance);
        }
    }

    let (from, to) = (Cell::new(100), Cell::new(0));
    let _ = interruptible!(|| match version {
        Buggy => branch!(transfer(&from, &to)),
        Corrected => shield!(transfer(&from, &to)),
    });
    assert_eq!(from.get() + to.get(), 100);
    Ok(())
}

#[routine]
pub fn dropped_message(version: Version) -> Result<()> {
    let (jobs, queue) = channel!();
    (0..3).try_for_each(|job| jobs.try_send(job))?;
    jobs.close();
    let mut done = Vec::new();
    let _ = interruptible!(|| loop {
        if version == Corrected {
            sleep!(1ms);
        }
        let Ok(job) = queue.recv().await else { break };
        if version == Buggy {
            sleep!(1ms);
        }
        done.push(job);
    });
    done.extend(each!(queue, |job| job)?);
    assert_eq!(done, [0, 1, 2]);
    Ok(())
}
