//! The types of the first release, which speak format 1 and protocol 1.
//!
//! They are closed: callers match them exhaustively and build them with struct literals. So nothing in this folder ever
//! changes, and the crate's root exports it at the paths that it was released under. New code uses [`crate::model`].

pub mod case;
pub mod function;
pub mod protocol;
pub mod table;
pub(crate) mod terms;

/// The messages as the first release declared them.
pub mod messages {
    mod generated {
        include!(concat!(env!("OUT_DIR"), "/v1/messages.rs"));
    }

    pub use generated::lance::{file, index::pb as index, table};

    /// The same definitions as an encoded `FileDescriptorSet`, for reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/v1/descriptors.bin"));
}
