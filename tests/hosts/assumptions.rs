//! What the end of a program assumes of tokio beyond its documentation.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use tokio::io::AsyncWriteExt;
use tokio::runtime::{Builder, Handle};

use crate::support::hosts::*;

#[test]
fn a_dead_runtime_drops_a_new_task_at_once_even_inside_the_destructor_of_another() {
    struct Respawn(Handle, mpsc::Sender<u32>, u32);
    impl Drop for Respawn {
        fn drop(&mut self) {
            if self.2 > 0 {
                let next = Respawn(self.0.clone(), self.1.clone(), self.2 - 1);
                self.0.spawn(async move { drop(next) });
            }
            self.1.send(self.2).unwrap();
        }
    }
    for runtime in [current_thread(), multi_thread(1)] {
        let (handle, (dropped, drops)) = (runtime.handle().clone(), mpsc::channel());
        drop(runtime);
        let (_entered, first) = (handle.enter(), Respawn(handle.clone(), dropped, 1));
        tokio::spawn(async move { drop(first) });
        assert_eq!(Vec::from_iter(drops.try_iter()), [0, 1]);
    }
}

#[test]
fn dropping_a_runtime_finishes_a_write_that_is_still_queued() {
    let (file, mut builder) = (
        tempfile::NamedTempFile::new().unwrap(),
        Builder::new_current_thread(),
    );
    let runtime = builder.max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let mut file = tokio::fs::File::create(file.path()).await.unwrap();
        tokio::task::spawn_blocking(|| std::thread::sleep(shajara_tests::ms(50)));
        file.write_all(b"queued").await.unwrap();
    });
    drop(runtime);
    assert_eq!(std::fs::read(file.path()).unwrap(), b"queued");
}

#[test]
fn each_pool_thread_is_named_once_before_its_task_is_accepted_and_stops_once() {
    let (threads, mut builder) = (Arc::new(AtomicUsize::new(0)), Builder::new_current_thread());
    let (named, stopped) = (threads.clone(), threads.clone());
    builder.thread_name_fn(move || named.fetch_add(1, SeqCst).to_string());
    builder.on_thread_stop(move || _ = stopped.fetch_sub(1, SeqCst));
    let (runtime, (release, released)) = (builder.build().unwrap(), mpsc::channel::<()>());
    runtime.spawn_blocking(move || released.recv());
    assert_eq!(threads.load(SeqCst), 1);
    drop((release, runtime));
    assert_eq!(threads.load(SeqCst), 0);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_gives_the_same_instant_while_real_time_passes() {
    let first = tokio::time::Instant::now();
    std::thread::sleep(shajara_tests::ms(2));
    assert_eq!(tokio::time::Instant::now(), first);
}
