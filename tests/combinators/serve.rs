//! `serve!` (rule 41), in one tree and on every core.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use shajara::prelude::*;
use shajara_tests::{Log, Reports, botch, end_by, fail, linger, messages, ms};

/// Defines each test twice: without the option `parallel`, and with it.
macro_rules! tests {
    ($module:ident $(, $parallel:ident)?) => {
        mod $module {
            use super::*;

            #[shajara::test]
            fn an_item_that_fails_panics_or_cancels_is_alone() -> Result<()> {
                let name = concat!("item ", stringify!($module));
                let (reports, served) = (Reports::about(name), AtomicUsize::new(0));
                serve!(["error", "return", "panic", "cancel", "return"], limit = 1, $($parallel,)? |how| {
                    if how == "cancel" {
                        cancel!();
                    }
                    branch!(name, end_by(how))?;
                    served.fetch_add(1, SeqCst);
                    Ok(())
                })?;
                assert_eq!(reports.take(), ["error", "panicked: panic"]);
                assert_eq!(served.into_inner(), 2);
                Ok(())
            }

            #[shajara::test]
            fn the_limit_holds_and_an_items_daemons_end_with_it() -> Result<()> {
                let (start, log) = (now!(), Log::default());
                serve!(0..6, limit = 2, $($parallel,)? |_| {
                    daemon!(linger(&log, "daemon"));
                    sleep!(95ms);
                })?;
                assert_eq!((now!() - start, log.take().len()), (ms(300), 6));
                Ok(())
            }

            #[shajara::test]
            fn a_cancellation_waits_for_every_item_and_reports_a_failed_cleanup() {
                let name = concat!("cleanup ", stringify!($module));
                let (reports, start) = (Reports::about(name), now!());
                let outcome = timeout!(1s, || serve!([5, 7], $($parallel,)? |delay| branch!(name, botch(delay, "no goodbye"))));
                assert!(outcome.unwrap_err().is_timeout());
                assert_eq!(now!() - start, ms(1007));
                assert_eq!(reports.take(), ["no goodbye"; 2]);
            }

            #[shajara::test]
            fn a_source_that_fails_or_panics_cancels_the_items() {
                let log = Log::default();
                let clients = flow!(|| {
                    emit!(());
                    sleep!(1s);
                    fail("cannot accept")
                });
                let error = serve!(clients, $($parallel,)? |()| call!(linger(&log, "goodbye"))).unwrap_err();
                assert_eq!(messages(&error), ["cannot accept"]);

                let clients = (0..3).inspect(|&client| assert!(client < 2, "broken source"));
                let error = serve!(clients, limit = 2, $($parallel,)? |client| {
                    match client {
                        0 => sleep!(1s),
                        _ => _ = call!(linger(&log, "goodbye")),
                    }
                });
                assert!(error.unwrap_err().is_panic());
                assert_eq!(log.take(), ["goodbye"; 2]);
            }
        }
    };
}

tests!(in_one_tree);
tests!(on_every_core, parallel);
