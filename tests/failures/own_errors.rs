//! `?` passes a scope's only failure on as itself, if it has the routine's own error type (rule 18).

use std::future::pending;
use std::io;

use shajara::TimedOut;
use shajara::prelude::*;
use shajara_tests::{Fault, fail, messages};

#[derive(Debug, thiserror::Error)]
enum ApiError {
    #[error("not found")]
    NotFound,
    #[error("the store is down")]
    Upstream(#[source] ScopeError),
    #[error(transparent)]
    Internal(#[from] ScopeError),
}

type ApiResult<T> = Result<T, ApiError>;

#[routine]
fn load(seconds: u32) -> ApiResult<u32> {
    sleep!(1s * seconds);
    Err(ApiError::NotFound)
}

/// The error of a routine with this body.
macro_rules! error_of {
    ($($body:tt)*) => {{
        #[routine]
        fn handle() -> ApiResult<u32> {
            $($body)*
        }
        call!(handle()).unwrap_err()
    }};
}

#[shajara::test]
fn it_keeps_its_type_however_the_result_gets_to_the_question_mark() {
    let errors = [
        error_of!(Ok(timeout!(2s, load(1))? + 1)),
        error_of!(timeout!(2s, load(1))),
        error_of!(let result = timeout!(2s, load(1)); Ok(result?)),
        error_of!(Ok(timeout!(2s, load(1)).map(|row| row + 1)?)),
        error_of!(if let Err(error) = timeout!(2s, load(1)) { Err(error)?; } Ok(1)),
        error_of!(Ok(match timeout!(2s, load(1)) {
            Err(error) if error.is_timeout() => Ok(0),
            other => other,
        }?)),
        error_of!(assert_eq!(timeout!(2s, load(1))?, 1); Ok(1)),
        error_of!(sleep!(1s * branch!(load(1))?); Ok(1)),
        error_of!(Ok(each!([1, 2], |seconds| load(seconds))?[0])),
        error_of!(retry!([1s], || parallel!(|| timeout!(2s, load(1))))),
        error_of!(branch!(|| {
            let first = timeout!(2s, load(1))?;
            load(first)
        })),
    ];
    for (number, error) in errors.iter().enumerate() {
        assert!(matches!(error, ApiError::NotFound), "{number}: {error:?}");
    }
}

#[shajara::test]
fn anything_that_it_alone_would_hide_goes_through_from() {
    let errors = [
        error_of!(timeout!(2s, load(3))),
        error_of!(timeout!(2s, || shield!(load(3)))),
        error_of!(branch!(|| fail("another type").map(|()| 1))),
        error_of!(any!([1, 2], |seconds| load(seconds))),
        error_of!(branch!(|| -> ApiResult<u32> {
            defer!(_ = load(0).await?);
            Ok(1)
        })),
    ];
    for (number, error) in errors.iter().enumerate() {
        assert!(
            matches!(error, ApiError::Internal(it) if !it.to_string().is_empty()),
            "{number}: {error:?}"
        );
    }
}

#[shajara::test]
fn a_wrapper_is_never_opened() {
    let chosen = error_of!(branch!(|| branch!(load(1)).map_err(ApiError::Upstream)));
    assert!(matches!(chosen, ApiError::Upstream(_)), "{chosen:?}");

    let error = error_of!(timeout!(1min, || -> ApiResult<u32> {
        timeout!(1s, load(2))
    }));
    let ApiError::Internal(error) = error else {
        panic!("{error:?}");
    };
    assert!(!error.is_timeout() && error.find::<TimedOut>().is_some());
}

#[shajara::test]
fn its_trace_continues_through_the_scope() {
    #[routine]
    fn handle() -> ApiResult<u32> {
        Ok(timeout!(2s, "lookup", load(1))? + 1)
    }
    let error = branch!("request", handle()).unwrap_err();
    let [failure] = error.failures() else {
        panic!("{error:?}");
    };
    assert!(matches!(failure.find(), Some(ApiError::NotFound)));
    assert_eq!(failure.scope_path(), "request/lookup");
    let report = failure.to_string();
    let order = [
        "in `load`",
        "scope `lookup`",
        "in `handle`",
        "scope `request`",
    ];
    let places = order.map(|step| report.find(step).expect(step));
    assert!(places.is_sorted(), "{report}");
}

#[shajara::test]
fn an_io_error_takes_a_scopes_error_and_keeps_a_kind() {
    #[routine]
    fn connect(work: impl Future<Output = io::Result<u8>>) -> io::Result<u8> {
        timeout!(2s, work)
    }
    let slow = connect(pending()).await.unwrap_err();
    assert_eq!(slow.kind(), io::ErrorKind::TimedOut);
    let refused = async { Err(io::Error::from_raw_os_error(111)) };
    assert_eq!(
        connect(refused).await.unwrap_err().raw_os_error(),
        Some(111)
    );

    let other = io::Error::from(branch!(|| fail("no")).unwrap_err());
    assert_eq!(other.kind(), io::ErrorKind::Other);
    let merged = branch!(|| Err::<(), _>(other)).unwrap_err();
    assert_eq!(merged.find(), Some(&Fault("no")));
}

#[shajara::test]
fn a_closure_that_ends_in_a_child_scope_may_pass_on_other_errors_first() {
    let run = |text: &'static str| {
        work!(move || {
            let seconds: u32 = text.parse()?;
            timeout!(5s, load(seconds))
        })
    };
    assert_eq!(messages(&branch!(run("1")).unwrap_err()), ["not found"]);
    assert!(
        branch!(run("x"))
            .unwrap_err()
            .find::<std::num::ParseIntError>()
            .is_some()
    );
}
