//! What a frame costs: its size, its stack, and its depth as a type.

use std::hint::black_box;

use shajara::Runtime;
use shajara::prelude::*;

/// How far the stack has grown.
#[inline(never)]
fn stack_top() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(black_box(&marker)).addr()
}

/// Defines a module with a chain of calls. Each link runs `$prefix`, holds 64 KiB, and gets to the
/// next through `$run!`.
macro_rules! heavy_chain {
    ($module:ident: $header:tt, $run:ident, $prefix:tt) => {
        mod $module {
            use super::*;

            heavy_chain!(@link $header $run $prefix a b);
            heavy_chain!(@link $header $run $prefix b c);
            heavy_chain!(@link $header $run $prefix c d);
            heavy_chain!(@link $header $run $prefix d e);
            heavy_chain!(@last $header e);
        }
    };
    (@link [$(#[$attr:meta])? pub $($word:ident)*] $run:ident { $($prefix:tt)* } $caller:ident $callee:ident) => {
        $(#[$attr])?
        pub $($word)* $caller() -> Result<usize> {
            $($prefix)*
            let buffer = [0_u8; 64 << 10];
            let top = $run!($callee());
            black_box(&buffer);
            top
        }
    };
    (@last [$($header:tt)*] $name:ident) => {
        $($header)* $name() -> Result<usize> {
            Ok(stack_top())
        }
    };
}

macro_rules! awaited {
    ($future:expr) => {
        $future.await
    };
}

heavy_chain!(futures: [pub async fn], awaited, {});
heavy_chain!(routines: [#[routine] pub fn], call, {});
heavy_chain!(deferring: [#[routine] pub fn], call, { defer!(cede!()); });

#[test]
fn routines_with_large_locals_use_at_most_twice_the_stack_of_async_fns() {
    #[inline(never)]
    fn depth(run: fn() -> usize) -> usize {
        stack_top().abs_diff(black_box(run)())
    }

    let measure = || {
        let futures = depth(|| futures_lite::future::block_on(futures::a()).unwrap());
        let routines = depth(|| Runtime::new().run(routines::a()).unwrap());
        let deferring = depth(|| Runtime::new().run(deferring::a()).unwrap());
        (futures, routines.max(deferring))
    };
    let thread = std::thread::Builder::new().stack_size(32 << 20);
    let (futures, routines) = thread.spawn(measure).unwrap().join().unwrap();
    assert!(routines <= 2 * futures, "{routines} against {futures}");
}

#[test]
fn a_call_adds_no_more_to_a_frame_than_an_await_and_a_few_words() {
    let (routines, futures) = (size_of_val(&routines::a()), size_of_val(&futures::a()));
    assert!(routines <= futures + 5 * 64, "{routines} against {futures}");
}

/// Defines a chain of routines, each of which runs `$link` and calls the next.
macro_rules! chain {
    ($link:tt $last:ident) => {
        #[routine]
        pub fn $last() -> Result<u32> {
            Ok(0)
        }
    };
    ({ $($link:tt)* } $caller:ident $callee:ident $($rest:ident)*) => {
        #[routine]
        pub fn $caller() -> Result<u32> {
            $($link)*
            Ok(call!($callee())? + 1)
        }

        chain!({ $($link)* } $callee $($rest)*);
    };
}

#[shajara::test]
fn long_chains_of_calls_compile_under_the_default_recursion_limit() -> Result<()> {
    mod plain {
        use shajara::prelude::*;
        chain!({} a b c d e f g h i j k l m n o p q r s t u v w x y);
    }

    mod deferring {
        use shajara::prelude::*;
        chain!({ defer!(cede!()); } a b c d e f g h i j k l m);
    }

    assert_eq!(
        (parallel!(plain::a())?, parallel!(deferring::a())?),
        (24, 12)
    );
    Ok(())
}

#[shajara::test]
fn a_frame_grows_by_a_few_words_for_each_defer() {
    macro_rules! deferring {
        ($name:ident $($step:literal)*) => {
            #[routine]
            fn $name(total: &mut u32) {
                $(defer!(*total += $step);)*
                cede!();
            }
        };
    }

    deferring!(twenty 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    let mut total = 0;
    let routine = twenty(&mut total);
    assert!(
        size_of_val(&routine) <= 20 * 128,
        "{}",
        size_of_val(&routine)
    );
    call!(routine);
    assert_eq!(total, 210);
}
