//! Without its `tokio` feature, shajara builds with no tokio and works with smol's crates.

use std::future::pending;
use std::process::{Command, ExitCode};
use std::time::Duration;

use shajara::prelude::*;
use shajara::{Scope, launch, run};
use shajara_time_limit as _;
use smol::future::poll_once;
use smol::io::{AsyncReadExt, AsyncWriteExt};
use smol::net::{TcpListener, TcpStream};

#[test]
fn tokio_is_not_in_the_dependency_tree() {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--prefix", "none"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    let has = |name| tree.lines().any(|line| line.starts_with(name));
    assert!(has("shajara-runtime ") && !has("tokio"), "{tree}");
}

/// Uses a socket, a timer, a task and a blocking task.
#[routine]
fn use_smol() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let writer = smol::spawn(async move {
        smol::Timer::after(Duration::from_millis(1)).await;
        let word = smol::unblock(|| "hello").await;
        client.write_all(word.as_bytes()).await
    });
    let mut heard = String::new();
    let (mut server, _) = listener.accept().await?;
    server.read_to_string(&mut heard).await?;
    writer.await?;
    Ok(heard)
}

#[test]
fn smol_works_in_run() {
    assert_eq!(run(use_smol()).unwrap(), "hello");
}

#[test]
fn smol_works_in_main() {
    #[shajara::main]
    fn main() -> Result<()> {
        assert_eq!(call!(use_smol())?, "hello");
        Ok(())
    }
    assert_eq!(main(), ExitCode::SUCCESS);
}

#[shajara::test(real_clock)]
fn smol_works_on_other_threads() -> Result<()> {
    assert_eq!(timeout!(1min, || parallel!(use_smol()))?, "hello");
    assert_eq!(blocking!(|| run(use_smol()))?, "hello");
    Ok(())
}

#[shajara::test]
fn a_virtual_timeout_over_smols_timer_names_real_clock() {
    let error = timeout!(1s, smol::Timer::after(Duration::from_secs(60))).unwrap_err();
    assert!(error.to_string().contains("real_clock"), "{error}");
}

#[test]
fn a_launch_is_a_task_for_smol() {
    let task = smol::spawn(launch(use_smol()));
    assert_eq!(smol::block_on(task).unwrap(), "hello");
}

/// Waits for ever, and sends what its cleanup has heard.
#[routine]
fn serve(heard: smol::channel::Sender<String>) -> Result<()> {
    defer!(heard.send(call!(use_smol())?).await?);
    pending().await
}

/// Rule 23.
#[test]
fn cleanup_finishes_after_the_executor_has_gone_with_its_launch() {
    let (executor, (sender, heard)) = (smol::Executor::new(), smol::channel::unbounded());
    executor.spawn(launch(serve(sender))).detach();
    assert!(executor.try_tick());
    drop(executor);
    assert_eq!(heard.recv_blocking().unwrap(), "hello");
}

/// Rule 23.
#[test]
fn a_scope_waits_for_the_cleanup_of_held_and_dropped_launches() {
    smol::block_on(async {
        let (scope, (sender, heard)) = (Scope::new(), smol::channel::unbounded());
        let mut held = scope.launch(serve(sender.clone()));
        assert!(poll_once(&mut held).await.is_none());
        assert!(poll_once(scope.launch(serve(sender))).await.is_none());
        scope.cancel().await.unwrap();
        assert_eq!(heard.len(), 2);
        assert!(held.await.unwrap_err().is_canceled());
    });
}
