//! A lease service with two nodes, and a planted bug for each way of testing it.
//!
//! Each bug passes a test in which nothing goes wrong, is found by its own test, and is gone once fixed.

mod explored;
mod lease;
mod networked;
