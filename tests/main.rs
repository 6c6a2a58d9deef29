//! The behaviour of shajara, through its public API. Each module takes one topic.

mod macros;
