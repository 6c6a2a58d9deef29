//! `deadline!` (rule 39).

use shajara::prelude::*;
use shajara_tests::ms;

#[shajara::test]
fn it_is_the_earliest_timeout_around_the_process_on_any_thread() -> Result<()> {
    let at = Some(now!() + ms(2000));
    assert_eq!(deadline!(), None);
    assert_eq!(timeout!(2s, || timeout!(5s, || deadline!()))?, at);
    assert_eq!(
        timeout!(5s, || timeout!(2s, || spawn!(|| deadline!()).await))?,
        at
    );
    assert_eq!(
        timeout!(2s, || all!(|| deadline!(), || parallel!(|| deadline!())))?,
        (at, at)
    );
    assert_eq!(
        timeout!(2s, || each!([()], parallel, |()| timeout!(
            5s,
            || deadline!()
        )))?,
        [at]
    );
    assert_eq!(timeout!(std::time::Duration::MAX, || deadline!())?, None);
    Ok(())
}

#[shajara::test]
fn it_starts_afresh_in_a_shield_and_in_cleanup() -> Result<()> {
    let later = Some(now!() + ms(5000));
    timeout!(2s, || {
        defer!({
            assert_eq!(deadline!(), None);
            assert_eq!(spawn!(|| deadline!()).await?, None);
            assert_eq!(parallel!(|| deadline!())?, None);
            assert_eq!(timeout!(5s, || deadline!())?, later);
        });
        assert_eq!(parallel!(|| shield!(|| deadline!()))?, None);
        assert_eq!(shield!(|| timeout!(5s, || deadline!()))?, later);
        Ok(())
    })?;
    Ok(())
}

#[shajara::test]
fn a_daemon_that_is_kept_has_the_deadline_of_the_scope_that_keeps_it() -> Result<()> {
    let outer = Some(now!() + ms(5000));
    let seen = timeout!(5s, || timeout!(1s, keep, || daemon!(|| deadline!()))?
        .await
        .map_err(BoxError::from))?;
    assert_eq!(seen, outer);
    Ok(())
}
