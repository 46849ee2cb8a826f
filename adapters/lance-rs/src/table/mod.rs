//! Table operations. Each makes the calls that the pylance adapter makes, so that the two agree.

pub mod index;
pub mod query;
pub mod write;
