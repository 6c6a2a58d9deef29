//! Reading a flow after it has failed (rule 32).

use futures_lite::StreamExt;
use shajara::prelude::*;
use shajara_tests::{Fault, Log, ending, fail};

#[routine(yields = u32)]
fn broken() -> Result<(), Fault> {
    emit!(1);
    sleep!(1s);
    fail("broken")
}

#[shajara::test]
fn cleanup_sees_the_end_and_finishes() {
    for place in ["directly", "in a child scope", "in a shield"] {
        let log = Log::default();
        let outcome = consume!(broken(), |mut rows| -> Result<()> {
            defer!({
                match place {
                    "directly" => _ = rows.count().await,
                    "in a child scope" => _ = timeout!(1s, rows.count())?,
                    _ => _ = shield!(rows.count())?,
                }
                log.push("closed");
            });
            while rows.next().await.is_some() {}
            log.push("saw the end");
            Ok(())
        });
        assert_eq!(ending(&outcome), "failed: broken", "{place}");
        assert_eq!(log.take(), ["closed"], "{place}");
    }
}

#[shajara::test(explore = 10)]
fn a_shield_stops_and_cleans_up_even_if_the_whole_read_is_cleanup() {
    let log = Log::default();
    let read = || {
        work!(|| {
            let outcome = consume!(broken(), |rows| shield!(|| {
                defer!(log.push("cleaned up"));
                shield!(rows.count()).map(|_| log.push("saw the end"))
            }));
            log.push(ending(&outcome));
        })
    };
    call!(read());
    {
        defer!(call!(read()));
        assert_eq!(log.take(), ["cleaned up", "failed: broken"]);
    }
    assert_eq!(log.take(), ["cleaned up", "failed: broken"]);
}

#[shajara::test(explore = 10)]
fn a_second_flow_stops_and_only_its_readers_cleanup_sees_an_end() {
    for is_shielded in [false, true] {
        let log = Log::default();
        let outcome = consume!(broken(), |mut rows| {
            let doubled = flow!(|| {
                while let Some(row) = rows.next().await {
                    emit!(2 * row);
                }
                log.push("the flow saw the end");
            });
            let read = work!(|| consume!(doubled, |mut doubled| {
                defer!(log.push(format!("{} left", doubled.count().await)));
                while doubled.next().await.is_some() {}
                log.push("its reader saw the end");
            }));
            if is_shielded {
                shield!(read)
            } else {
                call!(read)
            }
        });
        assert_eq!(ending(&outcome), "failed: broken");
        assert_eq!(log.take(), ["0 left"]);
    }
}

#[shajara::test]
fn items_that_have_left_their_consume_cancel_the_scope_that_reads_them() -> Result<()> {
    let rows = consume!(broken(), |rows| rows)?;
    assert_eq!(ending(&branch!(rows.count())), "cancel");
    Ok(())
}

#[cfg(not(target_os = "unknown"))]
#[shajara::test(real_clock)]
fn other_threads_stop_too_unless_they_work_for_cleanup() {
    use futures_lite::future::block_on;

    for place in ["blocking", "shield", "cleanup", "parallel cleanup"] {
        let log = Log::default();
        let broken = flow!(|| -> Result<()> {
            fail("broken")?;
            emit!(());
            Ok(())
        });
        let outcome = consume!(broken, |mut rows| -> Result<()> {
            let read = |rows: &mut shajara::FlowItems<()>| {
                log.push(format!("{:?}", block_on(rows.next())));
            };
            defer!(match place {
                "cleanup" => blocking!(|| read(&mut rows))?,
                "parallel cleanup" => log.push(format!("{:?}", parallel!(rows.next())?)),
                _ => {}
            });
            match place {
                "blocking" => blocking!(|| read(&mut rows))?,
                "shield" => shield!(|| blocking!(|| read(&mut rows)))?,
                _ => _ = rows.next().await,
            }
            Ok(())
        });
        assert_eq!(ending(&outcome), "failed: broken", "{place}");
        assert_eq!(
            log.take() == ["None"],
            place.ends_with("cleanup"),
            "{place}"
        );
    }
}
