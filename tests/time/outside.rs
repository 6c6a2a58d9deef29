//! The virtual clock waits for sockets and blocking work, and for nothing else (rule 6).

use std::io::{Read, Write};
use std::thread;
use std::time::Instant;

use shajara::prelude::*;
use shajara_tests::ms;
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

#[shajara::test]
fn a_socket_beats_a_virtual_timer_however_often_and_whoever_asked() -> Result<()> {
    let (mut reader, mut writer) = timeout!(1ms, echo())?.into_split();
    let start = now!();
    let ask = work!(|| {
        for byte in 0..5 {
            sleep!(1s);
            writer.write_u8(byte).await?;
        }
        Ok(())
    });
    all!(ask, || {
        for byte in 0..5 {
            assert_eq!(timeout!(1001ms, reader.read_u8())?, byte);
        }
        Ok(())
    })?;
    assert_eq!(now!() - start, ms(5000));
    Ok(())
}

#[shajara::test]
fn tokios_blocking_pool_beats_a_virtual_timer() -> Result<()> {
    timeout!(1ms, tokio::task::spawn_blocking(|| thread::sleep(ms(20))))?;
    assert!(timeout!(1ms, tokio::fs::metadata("."))?.is_dir());
    Ok(())
}

/// Waiting a quarter of a second at each step would take more than the limit of the whole suite.
#[shajara::test]
fn time_flies_beside_tokios_channels_and_locks_and_an_idle_socket() -> Result<()> {
    let (start, lock, (sender, mut receiver)) = (Instant::now(), Mutex::new(()), mpsc::channel(1));
    let _held = lock.lock().await;
    for _ in 0..if cfg!(target_os = "linux") { 3000 } else { 1 } {
        assert!(timeout!(1s, lock.lock()).is_err());
    }
    let mut idle = echo().await?;
    daemon!(move || idle.read_u8().await);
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
