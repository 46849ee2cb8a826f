//! The contract of the Lance index conformance suite.
//!
//! - [`rules`]: the catalogue, read from the Markdown chapters beside this crate.
//! - [`messages`]: protobuf messages, wire-compatible with Lance's.
//! - [`case`]: the format of a golden case. It is a history of [`table`] operations, or one [`function`] call.
//! - [`protocol`]: what the runner and an adapter say to each other. Implement [`Implementation`] and call
//!   [`serve`] to put a Rust engine behind it.
//!
//! No rule is implemented here.

pub mod case;
pub mod function;
pub mod protocol;
pub mod rules;
mod series;
mod serve;
pub mod table;
mod terms;

pub use serve::{Implementation, answer, serve};
pub use terms::{Any, ColumnType, DataType, IndexType, Row, Scheme};

/// Messages generated from `proto/`.
pub mod messages {
    mod generated {
        include!(concat!(env!("OUT_DIR"), "/messages.rs"));
    }

    pub use generated::lance::{file, index::pb as index, table};

    /// The same definitions as an encoded `FileDescriptorSet`, for reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
}

/// Whether serialization may leave a field out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
