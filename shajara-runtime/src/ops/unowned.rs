//! Channels and promises that belong to no scope (rule 19).

use super::channel::{Receiver, Sender, unowned_channel};
use super::promise::{Promise, Settle, unowned_promise};

/// Makes a channel with room for `capacity` values, which belongs to no scope and so is never revoked.
///
/// It is otherwise the same as one from `channel!(capacity)`, and works in any code. It closes when all its
/// senders or all its receivers have been dropped.
///
/// ```
/// let (sender, receiver) = shajara::channel(1);
/// sender.try_send("tea").unwrap();
/// assert_eq!(receiver.recv_blocking(), Ok("tea"));
/// ```
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    unowned_channel(capacity)
}

/// Like [`channel`](fn@channel), with room for any number of values.
///
/// ```
/// let (sender, receiver) = shajara::unbounded();
/// (0..1000).for_each(|number| sender.try_send(number).unwrap());
/// assert_eq!(receiver.try_recv(), Ok(0));
/// ```
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    unowned_channel(usize::MAX)
}

/// Makes a promise that belongs to no scope, so that only its [`Settle`] decides how it ends.
///
/// It is otherwise the same as one from `future!()`, and works in any code.
///
/// ```
/// let (settle, promise) = shajara::promise();
/// std::thread::spawn(move || settle.settle(7));
/// assert_eq!(futures_lite::future::block_on(promise).unwrap(), 7);
/// ```
pub fn promise<T>() -> (Settle<T>, Promise<T>) {
    unowned_promise()
}
