//! Asks the reader sampled queries, and compares its answers with our own evaluation of the rows. That finds a reader
//! which misreads sound entries.

mod asker;
pub mod filters;
pub mod nearest;
pub mod text;

pub use asker::{Asker, Reply, reply};
