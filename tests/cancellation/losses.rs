//! Nothing is lost where one feature meets another.

use std::cell::RefCell;
use std::io::Write;
use std::thread;
use std::time::Duration;

use shajara::prelude::*;
use shajara::{Policy, Receiver};
use tokio::io::AsyncReadExt;

/// Two channels, to which a thread sends a message each during one poll, which lasts for `busy`.
#[routine]
fn two_messages(busy: Duration) -> [Receiver<u32>; 2] {
    let ((to_left, left), (to_right, right)) = (channel!(), channel!());
    spawn!(move || {
        sleep!(1ms);
        let sender = thread::spawn(move || {
            to_left.try_send(1).unwrap();
            to_right.try_send(2).unwrap();
        });
        sender.join().unwrap();
        thread::sleep(busy);
    });
    [left, right]
}

#[track_caller]
fn assert_both_are_kept(received: Result<u32, ScopeError>, inboxes: &[Receiver<u32>; 2]) {
    let left = inboxes.iter().filter_map(|inbox| inbox.try_recv().ok());
    let mut kept: Vec<_> = received.into_iter().chain(left).collect();
    kept.sort_unstable();
    assert_eq!(kept, [1, 2]);
}

const PAST_THE_TIMEOUT: Duration = Duration::from_millis(150);

#[shajara::test(real_clock)]
fn a_race_under_a_late_timeout_takes_one_message() {
    let inboxes = call!(two_messages(PAST_THE_TIMEOUT));
    let received = timeout!(100ms, || race!(inboxes[0].recv(), inboxes[1].recv()));
    assert_both_are_kept(received, &inboxes);
}

#[shajara::test(real_clock)]
fn any_under_a_late_timeout_takes_one_message() {
    let inboxes = call!(two_messages(PAST_THE_TIMEOUT));
    let received = timeout!(100ms, || any!(&inboxes, |inbox| inbox.recv().await));
    assert_both_are_kept(received, &inboxes);
}

#[shajara::test]
fn any_stops_the_other_attempts_before_the_winners_cleanup() {
    let inboxes = call!(two_messages(Duration::ZERO));
    let received = any!(&inboxes, |inbox| {
        defer!(sleep!(1ms));
        inbox.recv().await
    });
    assert_both_are_kept(received, &inboxes);
}

#[shajara::test(explore_cancel)]
fn exploration_never_cancels_between_taking_an_item_and_starting_it() -> Result<()> {
    let ((jobs, queue), begun) = (channel!(), RefCell::new(Vec::new()));
    (1..=3).try_for_each(|job| jobs.try_send(job))?;
    jobs.close();
    let _ = interruptible!(|| each!(queue.clone(), |job| begun.borrow_mut().push(job)));
    let mut jobs = begun.take();
    jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()));
    assert_eq!(jobs, [1, 2, 3]);
    Ok(())
}

#[shajara::test(real_clock)]
fn a_reply_that_a_spawned_process_reads_beats_a_late_timeout() -> Result<()> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let mut stream = tokio::net::TcpStream::connect(listener.local_addr()?).await?;
    let mut peer = listener.accept()?.0;
    spawn!(move || {
        sleep!(1ms);
        peer.write_all(&[7]).unwrap();
        thread::sleep(PAST_THE_TIMEOUT);
    });
    assert_eq!(timeout!(100ms, || spawn!(stream.read_u8()).await)?, 7);
    Ok(())
}

#[routine]
fn commit() -> Result<u32> {
    Ok(shield!(|| {
        sleep!(2s);
        7
    })?)
}

#[shajara::test(explore = 10)]
fn a_timeout_gives_a_shielded_value_through_every_kind_of_scope() -> Result<()> {
    assert_eq!(timeout!(1s, || all!(commit(), commit()))?, (7, 7));
    assert_eq!(timeout!(1s, || each!(0..2, |_| call!(commit())))?, [7, 7]);
    assert_eq!(
        timeout!(1s, || any!(0..3, stagger = 1min, |_| call!(commit())))?,
        7
    );
    assert_eq!(timeout!(1s, || race!(commit(), commit()))?, 7);
    assert_eq!(timeout!(1s, || parallel!(commit()))?, 7);
    assert_eq!(timeout!(1s, || timeout!(1s, commit()))?, 7);
    assert_eq!(timeout!(1s, || resumable!(commit()))?, 7);
    assert_eq!(
        timeout!(1s, || autonomy!(Policy::new().grace(1min), commit()))?,
        7
    );
    let unfinished = timeout!(1s, || each!(0..2, limit = 1, |_| call!(commit())));
    assert!(unfinished.unwrap_err().is_timeout());
    Ok(())
}

#[shajara::test]
fn an_unstarted_process_reaches_its_callees_defer_however_its_arguments_are_made() {
    #[routine]
    fn logger(log: &RefCell<Vec<String>>, name: String, period: Duration) {
        defer!(log.borrow_mut().push(name));
        sleep!(period);
    }
    let (log, mut names) = (RefCell::new(Vec::new()), vec![String::from("taken")]);
    let outcome = branch!(|| {
        daemon!(|| call!(logger(&log, "converted".into(), Duration::from_secs(1))));
        daemon!(|| {
            let name = String::from("named");
            call!(logger(&log, name, Duration::MAX));
        });
        daemon!(|| {
            let name = names.remove(0);
            call!(logger(&log, name, Duration::MAX));
        });
    });
    assert!(outcome.is_ok());
    assert_eq!(log.take(), ["taken", "named", "converted"]);
    assert!(names.is_empty());
}
