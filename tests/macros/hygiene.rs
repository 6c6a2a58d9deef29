//! Expansions neither see the user's names nor are seen by them.

use shajara::prelude::*;

mod bare {
    #![no_implicit_prelude]
    #![expect(dead_code, unused_macros, non_camel_case_types)]

    mod core {}
    mod std {}
    mod shajara {}
    struct Result;
    struct Option;
    struct Box;
    struct Some;
    struct None;
    struct Ok;
    struct Err;
    struct Send;
    struct u64;
    macro_rules! pin {
        () => {};
    }

    #[::shajara::routine(Send)]
    fn sum(__cx: u8, __ret: u8) -> u8 {
        let (mut __value, __item, __out) = (0, 4, 8);
        loop {
            ::shajara::defer!(__value += __out);
            ::shajara::sleep!(1ms);
            let (a, b) = ::shajara::all!(|| __cx + __ret, async { __item }).unwrap();
            let each = ::shajara::each!([a, b], limit = 1, |__carrier| __carrier).unwrap();
            __value += each[0] + each[1];
            if __value > 0 {
                break;
            }
        }
        __value
    }

    #[::shajara::test]
    fn nothing_is_taken_from_the_users_scope() {
        ::core::assert_eq!(::shajara::call!(sum(1, 2)), 15);
    }
}

#[shajara::test]
fn the_prelude_may_be_imported_inside_a_body() {
    #[allow(unused_imports)]
    use shajara::prelude::*;

    let start = now!();
    {
        #[allow(unused_imports)]
        use shajara::prelude::*;
        sleep!(1s);
    }
    assert_eq!((now!() - start).as_secs(), 1);
}

#[shajara::test]
fn a_routine_may_be_made_of_a_macros_fragments() {
    macro_rules! define {
        ($vis:vis $name:ident($param:pat) -> $output:ty $body:block) => {
            #[routine]
            $vis fn $name($param: u32) -> $output $body
        };
    }

    macro_rules! tripled {
        ($name:ident($param:ident) = $sum:expr; $cleanup:stmt) => {
            #[routine]
            fn $name($param: u32, offset: u32) -> u32 {
                $cleanup;
                $sum * 3 + offset
            }
        };
    }

    define!(halve(whole) -> u32 {
        defer!(cede!());
        whole / 2
    });
    tripled!(triple(offset) = offset + std::future::ready(1).await; defer!(cede!()));
    assert_eq!((call!(halve(8)), call!(triple(1, 100))), (4, 106));
}

/// Any attribute that is not built in makes `#[routine]` lower the body later, in a macro call.
#[shajara::test]
fn a_routine_under_another_attribute_keeps_its_receiver_and_arguments() {
    struct Counter(u8);

    impl Counter {
        #[routine(Send)]
        #[rustfmt::skip]
        fn add(&mut self, (a, b): (u8, u8), mut c: u8) -> impl Into<u8> {
            #![allow(unused_assignments)]
            defer!({ self.0 += 1; c = 0 });
            cede!();
            self.0 + a + b + c
        }
    }

    let mut counter = Counter(1);
    assert_eq!(call!(counter.add((2, 3), 4)).into(), 10);
    assert_eq!(counter.0, 2);
}

#[shajara::test]
fn a_users_macro_may_share_a_primitives_name() {
    mod own {
        macro_rules! any {
            ($value:expr) => {
                $value + 1
            };
        }
        pub(super) use any;
    }

    let plain = |number: u8| own::any!(number);
    assert_eq!(plain(2), 3);
}
