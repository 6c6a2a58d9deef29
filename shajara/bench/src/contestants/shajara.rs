//! shajara, through its public API: real scopes, borrowing processes, and the shared task
//! bodies passed as future work.

use std::cell::Cell;

use shajara::prelude::*;

use crate::Meter;
use crate::workload::*;

pub fn run(workload: Workload, n: u64, meter: &Meter) -> Option<u64> {
    let counter = &Cell::new(0);
    let job = match workload {
        Workload::SpawnJoin => timed(meter, spawn_join(counter, n)).boxed_local(),
        Workload::SpawnWait => timed(meter, spawn_wait(counter, n)).boxed_local(),
        Workload::ScopeEnter => timed(meter, scope_enter(counter, n)).boxed_local(),
        Workload::Yield => timed(meter, spinners(counter, n)).boxed_local(),
        Workload::DeepWake => timed(meter, nest(NESTING, counter, n)).boxed_local(),
        Workload::PingPong => timed(meter, ping_pong(counter, n)).boxed_local(),
        Workload::Timers => timed(meter, timers(counter, n)).boxed_local(),
        Workload::CancelTree => return Some(shajara::run(cancel_tree(meter, n)).unwrap()),
        Workload::IdleMemory => idle_memory(meter, counter, n).boxed_local(),
    };
    shajara::run(job).unwrap();
    Some(counter.total())
}

#[routine]
fn timed(meter: &Meter, job: impl Routine<Output = Result<()>>) -> Result<()> {
    meter.start();
    job.await?;
    meter.stop();
    Ok(())
}

#[routine]
fn spawn_join(counter: &Cell<u64>, n: u64) -> Result<()> {
    branch!(|| {
        for i in 0..n {
            spawn!(add(counter, i));
        }
    })?;
    Ok(())
}

#[routine]
fn spawn_wait(counter: &Cell<u64>, n: u64) -> Result<()> {
    for i in 0..n {
        counter.add(spawn!(echo(i)).await?);
    }
    Ok(())
}

#[routine]
fn scope_enter(counter: &Cell<u64>, n: u64) -> Result<()> {
    for i in 0..n {
        branch!(|| {
            spawn!(add(counter, i));
            spawn!(add(counter, i));
        })?;
    }
    Ok(())
}

#[routine]
fn spinners(counter: &Cell<u64>, n: u64) -> Result<()> {
    branch!(|| {
        for _ in 0..n / YIELDS {
            spawn!(spin(counter, YIELDS));
        }
    })?;
    Ok(())
}

#[routine]
fn nest(depth: u32, counter: &Cell<u64>, n: u64) -> Result<()> {
    if depth == 0 {
        spin(counter, n).await;
    } else {
        branch!(|| {
            spawn!(nest(depth - 1, counter, n));
        })?;
    }
    Ok(())
}

#[routine]
fn ping_pong(counter: &Cell<u64>, n: u64) -> Result<()> {
    branch!(|| {
        let (ping, pings) = channel!(1);
        let (pong, pongs) = channel!(1);
        spawn!(move || {
            for i in 0..n {
                ping.send(i).await?;
                counter.add(pongs.recv().await?);
            }
            Ok(())
        });
        spawn!(move || {
            while let Ok(i) = pings.recv().await {
                pong.send(i + 1).await?;
            }
            Ok(())
        });
    })?;
    Ok(())
}

#[routine]
fn timers(counter: &Cell<u64>, n: u64) -> Result<()> {
    for i in 0..n {
        counter.add(timeout!(TIMEOUT, slow_echo(i))?);
    }
    Ok(())
}

/// Gives the number of leaves dropped when the root scope has converged.
#[routine]
fn cancel_tree(meter: &Meter, n: u64) -> Result<u64> {
    let (parked, dropped) = (&Cell::new(0), &Cell::new(0));
    let ended: Result<(), ScopeError> = branch!(|| {
        spawn!(node(n, parked, dropped));
        until(parked, n).await;
        meter.start();
        cancel!()
    });
    meter.stop();
    assert!(ended.unwrap_err().is_canceled());
    Ok(dropped.total())
}

#[routine]
fn node(leaves: u64, parked: &Cell<u64>, dropped: &Cell<u64>) -> Result<()> {
    branch!(|| {
        for _ in 0..FAN_OUT {
            if leaves == FAN_OUT {
                spawn!(leaf(parked, dropped));
            } else {
                spawn!(node(leaves / FAN_OUT, parked, dropped));
            }
        }
    })?;
    Ok(())
}

#[routine]
fn idle_memory(meter: &Meter, parked: &Cell<u64>, n: u64) -> Result<()> {
    meter.start();
    let ended: Result<(), ScopeError> = branch!(|| {
        for _ in 0..n {
            spawn!(park(parked));
        }
        until(parked, n).await;
        meter.stop();
        cancel!()
    });
    assert!(ended.unwrap_err().is_canceled());
    Ok(())
}
