//! `#[shajara::test]` and routines beside other crates' test macros.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rstest::{fixture, rstest};
use shajara::{BoxRoutine, prelude::*};
use test_case::test_case;

#[fixture]
fn names() -> Vec<String> {
    vec!["tea".into(), "rice".into()]
}

#[shajara::test]
#[rstest]
#[case(1, 2)]
#[case(2, 1)]
fn each_case_of_rstest_is_a_routine(
    names: Vec<String>,
    #[case] limit: usize,
    #[case] hours: u64,
) -> Result<()> {
    let start = now!();
    each!(&names, limit = limit, |_| sleep!(60min))?;
    assert_eq!((now!() - start).as_secs(), hours * 3600);
    Ok(())
}

#[shajara::test(explore = 3)]
#[rstest]
fn each_explored_run_gets_its_own_fixture(mut names: Vec<String>) {
    cede!();
    assert_eq!(names.pop().as_deref(), Some("rice"));
}

#[rstest]
#[case(7)]
#[shajara::test]
async fn rstest_takes_the_attribute_on_an_async_fn(#[case] number: u32) {
    let task = tokio::spawn(async move { number });
    assert_eq!(task.await.unwrap(), 7);
}

#[shajara::test]
#[test_case(1, true)]
#[test_case(3, false)]
fn each_case_of_test_case_is_a_routine(minutes: u32, is_in_time: bool) {
    assert_eq!(
        timeout!(2min, || sleep!(1min * minutes)).is_ok(),
        is_in_time
    );
}

#[test_case(7)]
#[shajara::test]
async fn test_case_takes_the_attribute_on_an_async_fn(number: u32) {
    let task = tokio::spawn(async move { number });
    assert_eq!(task.await.unwrap(), 7);
}

#[shajara::test]
#[test_log::test]
fn a_test_runs_once_above_a_second_test_attribute() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    sleep!(60min);
    assert_eq!(RUNS.fetch_add(1, Relaxed), 0);
}

#[test_log::test]
#[shajara::test]
fn a_test_runs_once_below_a_second_test_attribute() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    sleep!(60min);
    assert_eq!(RUNS.fetch_add(1, Relaxed), 0);
}

#[test_log::test(shajara::test)]
fn a_test_runs_once_inside_a_second_test_attribute() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    sleep!(60min);
    assert_eq!(RUNS.fetch_add(1, Relaxed), 0);
}

#[mockall::automock]
trait Stock {
    fn count(&self, item: &str) -> BoxRoutine<'static, Result<u32>>;
}

#[shajara::test]
fn mockall_mocks_a_method_that_gives_a_routine() -> Result<()> {
    let mut stock = MockStock::new();
    let of_tea = stock.expect_count().withf(|item| item == "tea");
    of_tea.once().returning(|_| work!(|| Ok(7)).boxed());
    assert_eq!(timeout!(1s, stock.count("tea"))?, 7);
    Ok(())
}
