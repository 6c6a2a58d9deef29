//! Values that cross threads with only shajara's atomics to order them. The other thread spins on a
//! waker that does nothing, so no lock can hide a weak ordering from `.ci/tsan`.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Instant;

use shajara::prelude::*;

use crate::support::hosts::PATIENCE;

fn spin_on<F: Future>(future: F) -> F::Output {
    let (mut future, start) = (pin!(future), Instant::now());
    loop {
        let mut context = Context::from_waker(Waker::noop());
        if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
            return output;
        }
        assert!(start.elapsed() < PATIENCE);
        thread::yield_now();
    }
}

#[shajara::test(real_clock)]
fn the_value_of_a_process_reaches_a_thread_that_polls_its_handle() -> Result<()> {
    for round in 0..50 {
        let process = spawn!(move || {
            sleep!(1ms);
            vec![round]
        });
        assert_eq!(blocking!(|| spin_on(process))?, [round]);
    }
    Ok(())
}

#[shajara::test(real_clock)]
fn the_value_of_a_process_is_dropped_by_whichever_thread_lets_go_last() -> Result<()> {
    let value = std::sync::Arc::new(());
    for _ in 0..200 {
        let own = value.clone();
        branch!(|| {
            let process = spawn!(move || Box::new(own));
            let holder = thread::spawn(move || drop(process));
            cede!();
            holder.join().unwrap();
        })?;
        assert_eq!(std::sync::Arc::strong_count(&value), 1);
    }
    Ok(())
}
