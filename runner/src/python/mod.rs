//! Python for users to run. A case is printed from the source of the pylance adapter, so that the two cannot drift apart.

pub mod export;
mod literal;
mod program;
pub mod remedy;
mod source;
