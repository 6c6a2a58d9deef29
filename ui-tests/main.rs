//! Programs that must not compile, each beside the errors that it must give.
//!
//! After a change of wording, run this with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_mistake_gives_its_errors() {
    trybuild::TestCases::new().compile_fail("fail/*/*.rs");
}
