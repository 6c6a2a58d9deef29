//! `all!`, `race!`, `each!` and `any!`.

mod all;
mod any;
mod each;
mod race;
mod serve;
mod sources;
