//! The one boundary to real engines. It names, installs and starts them, and carries typed requests to them.
//!
//! One [`Adapter`] serves a run, and each worker talks to its own [`Peer`]. `messages` alone reads what an engine says.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod adapter;
pub mod bucket;
mod child;
mod error;
mod install;
pub mod interrupt;
mod messages;
mod node;
mod peer;
mod process;
pub mod python;
mod release;
mod scratch;
pub mod size;

pub use adapter::{Adapter, NAMES, exec_words, is_name};
pub use child::{Limits, give_variables};
pub use error::RequestError;
pub use peer::{Peer, Pending, Table};
pub use release::{PYLANCE, Release, major_of, numbers_of};
