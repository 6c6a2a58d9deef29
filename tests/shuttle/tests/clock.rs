//! Idle tracking: the virtual clock jumps when all trees of a run are parked, and only then (rule 6).

use std::time::Duration;

use shajara::prelude::*;

use crate::{check, pause, run};

#[test]
fn the_clock_stands_still_while_a_message_is_on_its_way_between_trees() {
    check(|| {
        let ran = run(work!(|| timeout!(1ms, || {
            let ((ping, pinged), (pong, ponged)) = (channel!(0), channel!(1));
            let (answer, ()) = all!(
                || parallel!(|| -> Result<u32> {
                    ping.send(1).await?;
                    Ok(ponged.recv().await?)
                }),
                || parallel!(|| -> Result<()> { Ok(pong.send(pinged.recv().await? + 1).await?) })
            )?;
            Ok::<_, BoxError>(answer)
        })));
        assert_eq!(ran.unwrap(), 2);
    });
}

#[test]
fn the_clock_stands_still_while_a_thread_is_at_work() {
    check(|| {
        run(work!(|| timeout!(1ms, || {
            blocking!(pause)?;
            parallel!(|| blocking!(pause))
        })))
        .unwrap();
    });
}

#[test]
fn the_timers_of_several_trees_each_fire_at_their_deadline() {
    check(|| {
        let woken = run(work!(|| {
            let start = now!();
            all!(
                || parallel!(|| {
                    sleep!(1ms);
                    sleep!(2ms);
                    now!() - start
                }),
                || parallel!(|| {
                    sleep!(2ms);
                    now!() - start
                }),
                || {
                    sleep!(1ms);
                    now!() - start
                }
            )
        }));
        assert_eq!(woken.unwrap(), [3, 2, 1].map(Duration::from_millis).into());
    });
}
