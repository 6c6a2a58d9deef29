//! Work and wake-ups that cross threads.

mod blocking;
mod items;
mod orderings;
mod parallel;
mod pools;
mod wakers;
