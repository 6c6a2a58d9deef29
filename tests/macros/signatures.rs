//! `#[routine]` takes every shape of function that `async fn` does, and means the same by it.

use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use shajara::prelude::*;
use shajara_tests::{Local, Log};

#[shajara::test]
fn generics_lifetimes_and_where_clauses_carry_over() {
    #[routine]
    fn longest<'a, T, const N: usize>(rows: [&'a [T]; N], _ignored: &str) -> Option<&'a [T]>
    where
        T: Debug,
    {
        cede!();
        rows.into_iter().max_by_key(|row| row.len())
    }

    #[routine]
    fn first_word(text: &str) -> &str {
        text.split(' ').next().unwrap_or(text)
    }

    let row = call!(longest::<u8, 2>([&[1], &[2, 3]], &1.to_string()));
    assert_eq!(row, Some(&[2, 3][..]));
    assert_eq!(call!(first_word(&String::from("one two"))), "one");
}

#[shajara::test]
fn impl_trait_may_stand_in_the_return_type() -> Result<()> {
    #[routine]
    fn evens(limit: u32) -> Result<impl Iterator<Item = u32>> {
        defer!(cede!());
        Ok((0..limit).step_by(2))
    }

    #[routine]
    fn shown(value: impl Display) -> impl Display {
        value
    }

    assert_eq!(Vec::from_iter(branch!(evens(5))?), [0, 2, 4]);
    assert_eq!(call!(shown(7)).to_string(), "7");
    Ok(())
}

#[shajara::test]
fn parameters_may_be_any_pattern() {
    struct Point {
        x: u32,
        y: u32,
    }

    #[routine]
    fn sum(
        mut total: u32,
        Point { x, y }: Point,
        &[first, ..]: &[u32; 2],
        whole @ (left, _): (u32, u32),
        (ref mut r#ref, _): (u32, u32),
    ) -> u32 {
        *r#ref += 1;
        total += x + y + first + left + whole.1 + *r#ref;
        total
    }

    let total = call!(sum(1, Point { x: 2, y: 3 }, &[4, 0], (5, 6), (7, 0)));
    assert_eq!(total, 29);
}

#[shajara::test]
fn self_may_take_any_form() {
    struct Count(u32);

    impl Count {
        #[routine]
        fn new() -> Self {
            Self(1)
        }

        #[routine]
        fn doubled(mut self) -> Self {
            self.0 *= 2;
            self
        }

        #[routine]
        fn bump(&mut self) -> &u32 {
            defer!(cede!());
            self.0 += 1;
            &self.0
        }

        #[routine]
        fn pinned(self: Pin<&mut Self>) -> u32 {
            self.0
        }

        #[routine]
        fn boxed_up(self: Box<Self>) -> Rc<Self> {
            Rc::from(self)
        }

        #[routine]
        fn counted(self: &Rc<Self>) -> Arc<Self> {
            Arc::new(Self(self.0))
        }

        #[routine]
        fn shared(self: Arc<Self>) -> Result<u32> {
            Ok(spawn!(move || self.0).await?)
        }
    }

    let mut count = call!(call!(Count::new()).doubled());
    assert_eq!(call!(count.bump()), &3);
    assert_eq!(call!(Pin::new(&mut count).pinned()), 3);
    let counted = call!(Box::new(count).boxed_up());
    assert_eq!(call!(call!(counted.counted()).shared()).unwrap(), 3);
}

// Rule 9.
#[shajara::test]
fn self_and_arguments_drop_as_in_an_async_fn_whether_or_not_it_runs() {
    struct Pair<'a>(Local<'a>, #[expect(dead_code)] Local<'a>);

    impl Pair<'_> {
        async fn awaited(self, _: Local<'_>, (_kept, _): (Local<'_>, Local<'_>), _last: Local<'_>) {
            let _local = Local(self.0.0, "local");
        }

        #[routine]
        fn called(self, _: Local<'_>, (_kept, _): (Local<'_>, Local<'_>), _last: Local<'_>) {
            let _local = Local(self.0.0, "local");
        }
    }

    let log = Log::default();
    let token = |name| Local(&log, name);
    macro_rules! make {
        ($method:ident) => {
            Pair(token("a"), token("b")).$method(token("c"), (token("d"), token("e")), token("f"))
        };
    }

    make!(awaited).await;
    let expected = log.take();
    call!(make!(called));
    assert_eq!(log.take(), expected);

    drop(make!(awaited));
    let expected = log.take();
    drop(make!(called));
    assert_eq!(log.take(), expected);
}

#[shajara::test]
fn trait_methods_may_have_a_body_or_none() {
    trait Shape {
        type Unit: Display;

        #[routine]
        fn area(&self) -> Self::Unit;

        #[routine]
        fn describe(&self, prefix: &str) -> String {
            format!("{prefix}{}", call!(self.area()))
        }
    }

    impl Shape for [u32] {
        type Unit = u32;

        #[routine]
        fn area(&self) -> u32 {
            self.iter().product()
        }
    }

    assert_eq!(call!([2, 3][..].describe("area ")), "area 6");
}

#[shajara::test]
fn cfg_covers_parameters_and_defers() {
    #[routine]
    fn configured(
        #[cfg(test)] log: &Log,
        #[cfg(not(test))] log: Missing,
        #[cfg(not(test))] (absent, _): Missing,
        #[expect(unused_variables)] unused: u8,
    ) {
        #![expect(clippy::no_effect)]
        1;
        #[cfg(test)]
        defer!(log.push("kept"));
        #[cfg(not(test))]
        defer!(missing());
        log.push("body");
    }

    let log = Log::default();
    call!(configured(&log, 0));
    assert_eq!(log.take(), ["body", "kept"]);
}

#[shajara::test]
fn an_error_that_borrows_or_cannot_be_sent_still_reaches_the_caller() {
    #[derive(Debug, PartialEq)]
    struct Unexpected<'a>(&'a str);

    impl Display for Unexpected<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }
    }

    impl Error for Unexpected<'_> {}

    type Parsed<'a, T> = Result<T, Unexpected<'a>>;

    #[routine]
    fn parse(text: &str) -> Result<u8, Unexpected<'_>> {
        defer!(cede!());
        Err(Unexpected(text))
    }

    #[routine]
    fn aliased(text: &str) -> Parsed<'_, u8> {
        call!(parse(text))
    }

    #[routine]
    fn forward<E: Error + Send + Sync>(error: E) -> Result<u8, E> {
        Err(error)
    }

    #[routine]
    fn local() -> Result<u8, Box<dyn Error>> {
        Ok("300".parse::<u8>()?)
    }

    struct Silent;

    #[routine]
    fn silent() -> Result<u8, Silent> {
        Err(Silent)
    }

    let text = String::from("x");
    assert_eq!(call!(aliased(&text)), Err(Unexpected("x")));
    assert_eq!(call!(forward(Unexpected(&text))), Err(Unexpected("x")));
    assert!(call!(local()).is_err() && call!(silent()).is_err());
}

#[shajara::test]
fn a_raw_name_is_shown_without_its_prefix() -> Result<()> {
    #[routine]
    fn r#match() -> String {
        here!().process_name()
    }

    assert_eq!(branch!(r#match())?, "match");
    Ok(())
}

#[shajara::test]
#[should_panic(expected = "as planned")]
fn a_test_keeps_its_other_attributes() {
    cede!();
    panic!("as planned");
}
