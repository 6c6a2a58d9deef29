//! A flow and its reader on different threads (rules 30 to 32).

use std::sync::Arc;

use futures_lite::StreamExt;
use shajara::prelude::*;
use shuttle::future::block_on;
use shuttle::thread;

use crate::{Count, REPORTED, check, run};

#[test]
fn emitters_on_other_threads_lose_no_item() {
    check(|| {
        let flow = flow!(|| each!([1, 2], |item| parallel!(|| emit!(item))).map(drop));
        let mut items = run(work!(|| each!(flow, limit = 1, |item| item))).unwrap();
        items.sort_unstable();
        assert_eq!(items, [1, 2]);
    });
}

#[test]
fn a_reader_on_another_thread_is_cancelled_by_the_flows_failure() {
    check(|| {
        let flow = flow!(|| {
            emit!(1);
            Err("broken")
        });
        let read = work!(|| consume!(flow, |items| parallel!(items.count())));
        assert_eq!(run(read).unwrap_err().failures().len(), 1);
    });
}

#[test]
fn a_dropped_stream_cleans_up_once_and_reports_its_failure() {
    check(|| {
        let cleaned = Arc::new(Count::default());
        let own = cleaned.clone();
        let mut stream = flow!(move || -> Result<()> {
            defer!({
                own.add();
                Err("in cleanup")?;
            });
            emit!(1);
            Ok(())
        })
        .into_stream();
        assert_eq!(block_on(stream.next()).unwrap().unwrap(), 1);
        drop(stream);
        while REPORTED.get() == 0 {
            thread::yield_now();
        }
        assert_eq!((cleaned.get(), REPORTED.get()), (1, 1));
    });
}
