//! The scope tree: where work is placed, what it may borrow, and what a scope owns.

mod async_routines;
mod borrowing;
mod context;
mod daemons;
mod handles;
mod keep;
mod placement;
mod plain_code;
mod scale;
