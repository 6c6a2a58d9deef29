//! The counters of the whole program.

use shajara::prelude::*;
use shajara::{Runtime, counters};
use shajara_tests::{alone, fail, ms};

#[test]
fn each_scope_is_counted_by_its_end_and_each_cleanup_while_it_waits() {
    #[routine]
    fn root() -> Result<()> {
        daemon!(|| sleep!(60min));
        parallel!(|| ())?;
        let _ = branch!(|| fail("no"));
        let _ = timeout!(1s, || branch!(|| sleep!(60min)));
        spawn!(|| {
            defer!(sleep!(2s));
        });
        sleep!(1s);
        std::thread::sleep(ms(2));
        let now = counters();
        assert_eq!((now.open, now.in_cleanup), (1, 1));
        assert!(now.oldest_cleanup >= ms(2));
        Ok(())
    }
    alone(|| {
        Runtime::new().virtual_clock().run(root()).unwrap();
        let end = counters();
        let counts = [
            end.open,
            end.done,
            end.failed,
            end.canceled,
            end.timed_out,
            end.in_cleanup,
        ];
        assert_eq!(counts, [0, 2, 1, 1, 1, 0]);
        assert_eq!(end.oldest_cleanup, ms(0));
    });
}
