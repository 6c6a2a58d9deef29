//! Alarms on the real clock, behind one `setTimeout` for the earliest.

use std::cell::RefCell;
use std::io;
use std::task::Waker;
use std::time::Duration;

use wasm_bindgen::prelude::*;

use super::Instant;
use crate::sys::{Alarms, TimerId, wake_all};

/// The longest delay to ask for. `setTimeout` fires at once if its delay overflows 32 bits.
const MAX_DELAY: Duration = Duration::from_secs(3600);

#[wasm_bindgen]
extern "C" {
    /// Returns a number in a browser, and an object in Node.js.
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &JsValue, millis: u32) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timeout: &JsValue);
}

struct RealAlarms {
    alarms: Alarms,
    /// The pending `setTimeout`, and the deadline that it is for.
    timeout: Option<(JsValue, Instant)>,
    callback: Closure<dyn Fn()>,
}

thread_local! {
    static REAL: RefCell<RealAlarms> = RefCell::new(RealAlarms {
        alarms: Alarms::new(),
        timeout: None,
        callback: Closure::new(fire),
    });
}

/// Sets an alarm on the real clock. This cannot fail here.
pub(crate) fn set_real_alarm(deadline: Instant, waker: Waker) -> io::Result<TimerId> {
    Ok(change(|real| real.alarms.set(deadline, waker)))
}

pub(crate) fn unset_real_alarm(id: TimerId) -> Option<Waker> {
    change(|real| real.alarms.unset(id))
}

/// Wakes the alarms that are due. A timeout that fires early wakes none, and is set again.
fn fire() {
    wake_all(change(|real| {
        real.timeout = None;
        real.alarms.take_due(Instant::now())
    }));
}

/// Applies `change`, and then moves the timeout to the earliest alarm.
fn change<R>(change: impl FnOnce(&mut RealAlarms) -> R) -> R {
    REAL.with_borrow_mut(|real| {
        let result = change(real);
        let next = real.alarms.next();
        if next != real.timeout.as_ref().map(|&(_, deadline)| deadline) {
            if let Some((timeout, _)) = &real.timeout {
                clear_timeout(timeout);
            }
            real.timeout = next.map(|next| {
                let delay = next.saturating_duration_since(Instant::now());
                let millis = delay.min(MAX_DELAY).as_micros().div_ceil(1000) as u32;
                (set_timeout(real.callback.as_ref(), millis), next)
            });
        }
        result
    })
}
