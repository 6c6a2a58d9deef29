//! Shares the event loop between trees and the page.
//!
//! Futures are polled in microtasks, and the browser neither paints nor takes input until no microtask
//! is left. So waking oneself yields nothing, and trees that keep waking each other would freeze the
//! page although none of them is busy for long. All trees therefore share one time slice in each
//! *turn* of the event loop, and a task that is posted to the loop marks the start of the next turn.

use std::cell::RefCell;
use std::mem;
use std::task::Waker;
use std::time::Duration;

use wasm_bindgen::prelude::*;

use super::Instant;
use crate::sys::wake_all;

/// How long trees keep the thread (rule 7). That leaves two thirds of a frame to the page.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(5);

#[wasm_bindgen]
extern "C" {
    type MessageChannel;
    type MessagePort;

    #[wasm_bindgen(constructor)]
    fn new() -> MessageChannel;

    #[wasm_bindgen(method, getter)]
    fn port1(this: &MessageChannel) -> MessagePort;

    #[wasm_bindgen(method, getter)]
    fn port2(this: &MessageChannel) -> MessagePort;

    #[wasm_bindgen(method, setter)]
    fn set_onmessage(this: &MessagePort, callback: &JsValue);

    #[wasm_bindgen(method, js_name = postMessage)]
    fn post_message(this: &MessagePort, message: u32);

    #[wasm_bindgen(catch, js_name = setImmediate)]
    fn set_immediate(callback: &JsValue) -> Result<(), JsValue>;
}

struct Turn {
    /// When a tree was first polled in this turn. If one was, the next turn's task has been posted.
    began: Option<Instant>,
    /// The trees that found the time slice used up. They go first in the next turn.
    refused: Vec<Waker>,
    yielded: Vec<Waker>,
    callback: Closure<dyn Fn()>,
    /// Posts the task, unless the host has `setImmediate`.
    channel: Option<MessageChannel>,
}

thread_local! {
    static TURN: RefCell<Turn> = RefCell::new(Turn {
        began: None,
        refused: Vec::new(),
        yielded: Vec::new(),
        callback: Closure::new(next_turn),
        channel: None,
    });
}

/// Whether a tree may be polled now. If not, `waker` is woken in the next turn.
pub(crate) fn may_poll(waker: &Waker) -> bool {
    let waker = waker.clone();
    let unneeded = TURN.with_borrow_mut(|turn| {
        if turn.begin().elapsed() < TIME_SLICE {
            return Some(waker);
        }
        turn.refused.push(waker);
        None
    });
    unneeded.is_some()
}

/// Wakes `waker` in the next turn, when the events that are queued now have been handled.
pub(crate) fn wake_after_io(waker: &Waker) {
    let waker = waker.clone();
    TURN.with_borrow_mut(|turn| {
        turn.begin();
        turn.yielded.push(waker);
    });
}

/// Whether the executor's futures return `Pending` even if ready. They never do here.
#[inline]
pub(crate) fn is_budget_spent() -> bool {
    false
}

fn next_turn() {
    wake_all(TURN.with_borrow_mut(|turn| {
        turn.began = None;
        turn.refused.append(&mut turn.yielded);
        mem::take(&mut turn.refused)
    }));
}

impl Turn {
    /// Returns when the time slice began, which is now if it had not.
    fn begin(&mut self) -> Instant {
        if self.began.is_none() {
            self.post();
        }
        *self.began.get_or_insert_with(Instant::now)
    }

    /// Posts the task of the next turn. A nested `setTimeout` would wait 4 ms, or a second in a hidden
    /// tab. In Node.js, a message port would run ahead of timers, and keep the program from ending.
    fn post(&mut self) {
        let callback = self.callback.as_ref();
        if self.channel.is_some() || set_immediate(callback).is_err() {
            let channel = self.channel.get_or_insert_with(|| {
                let channel = MessageChannel::new();
                channel.port1().set_onmessage(callback);
                channel
            });
            channel.port2().post_message(0);
        }
    }
}
