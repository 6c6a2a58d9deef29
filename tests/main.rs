//! The behaviour of shajara, through its public API. Each folder but `support` takes one topic.

mod cancellation;
mod channels;
mod combinators;
mod exploration;
mod failures;
mod flows;
mod hosts;
mod macros;
mod model;
mod observe;
mod scheduling;
mod scopes;
mod simulation;
mod soundness;
mod support;
mod threads;
mod time;

use shajara_time_limit as _;
