//! The virtual clock, beside tokio's timers, tasks, blocking pool and sockets (rule 6).

#![allow(unnameable_test_items)]

use std::io::{Read, Write};
use std::panic::catch_unwind;
use std::thread;
use std::time::{Duration, Instant};

use shajara::prelude::*;
use shajara_tests::{Timeline, ms};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, mpsc};

/// Connects to a thread that sends each byte back after 5 ms.
async fn echo() -> std::io::Result<TcpStream> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || -> std::io::Result<()> {
        let (mut client, mut byte) = (listener.accept()?.0, [0]);
        loop {
            client.read_exact(&mut byte)?;
            thread::sleep(ms(5));
            client.write_all(&byte)?;
        }
    });
    TcpStream::connect(address).await
}

#[shajara::test(io_wait = 1s, stall_limit = 1min)]
fn a_socket_beats_a_virtual_timer_however_often_and_whoever_asked() -> Result<()> {
    let (mut reader, mut writer) = timeout!(1ms, echo())?.into_split();
    let start = now!();
    let ask = work!(|| {
        for byte in 0..2 {
            sleep!(1s);
            writer.write_u8(byte).await?;
        }
        Ok(())
    });
    all!(ask, || {
        for byte in 0..2 {
            assert_eq!(timeout!(1001ms, reader.read_u8())?, byte);
        }
        Ok(())
    })?;
    assert_eq!(now!() - start, ms(2000));
    Ok(())
}

#[shajara::test]
fn tokios_blocking_pool_beats_a_virtual_timer() -> Result<()> {
    timeout!(1ms, tokio::task::spawn_blocking(|| thread::sleep(ms(20))))?;
    assert!(timeout!(1ms, tokio::fs::metadata("."))?.is_dir());
    Ok(())
}

#[shajara::test]
fn time_flies_beside_tokios_channels_and_locks() -> Result<()> {
    let (start, lock, (sender, mut receiver)) = (Instant::now(), Mutex::new(()), mpsc::channel(1));
    let _held = lock.lock().await;
    for _ in 0..3000 {
        assert!(timeout!(1s, lock.lock()).is_err());
    }
    spawn!(move || {
        for tick in 0..3000 {
            sleep!(1s);
            sender.send(tick).await?;
        }
        Ok(())
    });
    while timeout!(1min, || receiver.recv().await)?.is_some() {}
    assert!(start.elapsed() < ms(300_000));
    Ok(())
}

#[shajara::test]
fn blocking_work_that_waits_on_a_handle_lets_the_clock_move() -> Result<()> {
    let (start, (sender, receiver)) = (now!(), channel!(0));
    let late = work!(|| {
        sleep!(1min);
        sender.send(7).await
    });
    assert_eq!(all!(|| blocking!(|| receiver.recv_blocking()), late)?.0, 7);
    let watch = timeout!(1min, || {
        let signal = cancel_signal!();
        blocking!(|| signal.wait_blocking())
    });
    assert!(watch.unwrap_err().is_timeout());
    assert_eq!(now!() - start, ms(120_000));
    Ok(())
}

#[shajara::test]
fn tokios_timers_and_ours_fire_in_the_order_of_one_clock() -> Result<()> {
    let events = Timeline::new(now!());
    let tokios = work!(|| for _ in 0..2 {
        tokio::time::sleep(ms(10)).await;
        events.push(now!(), "tokio");
    });
    all!(tokios, || for pause in [9_500, 1_000, 30_000] {
        sleep!(Duration::from_micros(pause));
        assert_eq!(now!(), tokio::time::Instant::now().into_std());
        events.push(now!(), "ours");
    })?;
    let expected = [
        "9ms ours",
        "10ms tokio",
        "10ms ours",
        "20ms tokio",
        "40ms ours",
    ];
    assert_eq!(events.take(), expected);
    Ok(())
}

#[shajara::test]
fn tokios_timers_wait_for_our_threads() -> Result<()> {
    let start = now!();
    let _ticking = tokio::spawn(async { tokio::time::sleep(ms(1)).await });
    blocking!(|| thread::sleep(ms(10)))?;
    parallel!(|| {
        tokio::time::sleep(ms(500)).await;
        thread::sleep(ms(10));
        sleep!(500ms);
    })?;
    assert_eq!(now!() - start, ms(1000));
    Ok(())
}

#[shajara::test]
fn no_timer_is_passed_as_a_blocking_task_ends() -> Result<()> {
    let _later = tokio::spawn(async { tokio::time::sleep(ms(60_000)).await });
    let start = now!();
    for _ in 0..50 {
        drop(tokio::task::spawn_blocking(|| ()));
        sleep!(1us);
    }
    assert_eq!(now!() - start, Duration::from_micros(50));
    Ok(())
}

#[shajara::test]
fn a_handler_in_a_tokio_task_is_on_the_virtual_clock() -> Result<()> {
    #[routine]
    async fn handler() {
        sleep!(60min);
    }
    let start = now!();
    timeout!(61min, tokio::spawn(handler()))?;
    assert_eq!((now!() - start).as_secs(), 3600);
    Ok(())
}

#[shajara::test]
fn the_clock_reaches_the_end_of_any_sleep() {
    let (start, ages) = (now!(), Duration::from_secs(u64::MAX / 10));
    sleep!(ages);
    sleep!(1.5ms);
    assert_eq!(now!() - start, ages + Duration::from_micros(1500));
}

#[test]
fn a_socket_or_a_child_process_fails_the_test_and_names_the_ways_on() {
    #[shajara::test]
    fn listens() -> Result<()> {
        tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        Ok(())
    }
    #[shajara::test]
    fn listens_in_a_task() {
        let _ignored = tokio::spawn(tokio::net::TcpListener::bind("127.0.0.1:0")).await;
    }
    #[shajara::test]
    fn runs_a_child() -> Result<()> {
        tokio::process::Command::new("true").status().await?;
        Ok(())
    }
    for test in [listens, listens_in_a_task, runs_a_child] {
        let report = catch_unwind(test)
            .unwrap_err()
            .downcast::<String>()
            .unwrap();
        assert!(
            report.contains("real_clock") && report.contains("io_wait"),
            "{report}"
        );
    }
}
