//! Programs for the tests of what the end of a program waits for. The first argument chooses the
//! kind of `main`, the second what it does, and the third is a file for it to write.

use std::future::pending;
use std::process::exit;
use std::{env, thread};

use futures_lite::future::poll_once;
use shajara::prelude::*;
use shajara::{Launch, Scope, launch};
use shajara_tests::ms;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

fn argument(index: usize) -> String {
    env::args().nth(index).unwrap()
}

fn main() {
    #[shajara::main]
    fn on_shajara() {
        act().await;
    }
    #[tokio::main]
    async fn on_multi_thread() {
        act().await;
    }
    #[tokio::main(flavor = "current_thread")]
    async fn on_current_thread() {
        act().await;
    }
    match &*argument(1) {
        "shajara" => _ = on_shajara(),
        "run" => shajara::run(work!(|| act().await)).unwrap(),
        "multi-thread" => on_multi_thread(),
        "current-thread" => on_current_thread(),
        "no-runtime" => futures_lite::future::block_on(act()),
        other => panic!("no such main: {other}"),
    }
}

async fn act() {
    match &*argument(2) {
        "drop" => drop(started(launch(cleans_up(release()))).await),
        "drop-and-linger" => {
            drop(started(launch(cleans_up(release()))).await);
            tokio::time::sleep(ms(10)).await;
        }
        "leave-in-task" => _ = tokio::spawn(started(launch(cleans_up(release()))).await),
        "leave-in-scope" => {
            let scope = Scope::new();
            let launch = started(scope.launch(cleans_up(release()))).await;
            tokio::spawn(async move { (launch.await, scope) });
        }
        "drop-in-cleanup" => {
            let inner = started(launch(cleans_up(release()))).await;
            drop(started(launch(cleans_up(async { drop(inner) }))).await);
        }
        "forget" => std::mem::forget(started(launch(cleans_up(release()))).await),
        "leave-daemons" => {
            let say = |line| cleans_up(async move { println!("{line}") });
            std::mem::forget([shajara::start(say("older")), shajara::start(say("newer"))]);
            std::mem::forget(started(launch(cleans_up(release()))).await);
        }
        "shajara-exit" => {
            let _held = started(launch(cleans_up(release()))).await;
            launch(work!(|| -> () { shajara::exit(7) })).await.unwrap();
        }
        "stall" => {
            let slow = launch(work!(|| {
                defer!({
                    sleep!(11s);
                    println!("released");
                });
                pending::<()>().await;
            }));
            drop([
                started(slow).await,
                started(launch(cleans_up(pending()))).await,
            ]);
        }
        "write" => write().await,
        "write-in-cleanup" => _ = tokio::spawn(started(launch(cleans_up(write()))).await),
        "print" => (tokio::io::stdout().write_all(b"printed\n").await).unwrap(),
        "read-and-write" => {
            assert!(poll_once(tokio::io::stdin().read_u8()).await.is_none());
            write().await;
        }
        "read-on-a-former-worker" => {
            // The worker moves to a new thread, and its old one takes the next blocking task.
            let moves = async { tokio::task::block_in_place(|| thread::sleep(ms(100))) };
            tokio::spawn(moves).await.unwrap();
            tokio::time::sleep(ms(100)).await;
            assert!(poll_once(tokio::io::stdin().read_u8()).await.is_none());
        }
        "slow-drop-in-task" => {
            struct Slow;
            impl Drop for Slow {
                fn drop(&mut self) {
                    thread::sleep(ms(200));
                    println!("dropped");
                }
            }
            let slow = Slow;
            tokio::spawn(async move { (pending::<()>().await, slow) });
            tokio::fs::metadata(".").await.unwrap();
        }
        "exit-in-cleanup" => {
            drop(started(launch(cleans_up(async { exit(7) }))).await);
            pending().await
        }
        "exit-in-late-cleanup" => {
            let late = async {
                tokio::time::sleep(ms(200)).await;
                exit(0)
            };
            drop(started(launch(cleans_up(late))).await);
        }
        "exit-in-routine" => {
            drop(started(launch(cleans_up(pending()))).await);
            launch(work!(|| -> () { exit(7) })).await.unwrap();
        }
        "exit-in-hook" => {
            shajara::set_report_hook(|_| exit(7));
            drop(started(launch(cleans_up(async { panic!("bang") }))).await);
            pending().await
        }
        "no-threads" => {
            assert!(thread::Builder::new().spawn(|| ()).is_err());
            let (scope, say) = (Scope::new(), |line| async move { println!("{line}") });
            drop(started(scope.launch(cleans_up(say("by cancel")))).await);
            scope.cancel().await.unwrap();
            println!("cancelled");
            let launch = started(launch(cleans_up(say("by the end")))).await;
            if let Ok(runtime) = tokio::runtime::Handle::try_current() {
                runtime.spawn(launch);
            }
        }
        other => panic!("no such behaviour: {other}"),
    }
}

async fn started(mut launch: Launch<()>) -> Launch<()> {
    assert!(poll_once(&mut launch).await.is_none());
    launch
}

#[routine]
fn cleans_up(cleanup: impl Future<Output = ()> + Send + 'static) {
    defer!({
        tokio::task::yield_now().await;
        cleanup.await;
    });
    pending::<()>().await;
}

/// Needs a timer and a blocking task of tokio's, for longer than any `main` here lasts.
async fn release() {
    tokio::time::sleep(ms(100)).await;
    tokio::fs::metadata(".").await.unwrap();
    println!("released");
}

/// Writes more than a pipe holds, and does not flush.
async fn write() {
    let mut file = tokio::fs::File::create(argument(3)).await.unwrap();
    file.write_all(&[b'x'; 200_000]).await.unwrap();
}
