//! Channels (rules 19 and 20).

mod canceling;
mod closing;
mod flow;
mod mixing;
mod streams;

use shajara::{Receiver, Sender};

type Channel<T> = (Sender<T>, Receiver<T>);
