//! The contract of the Lance index conformance suite. No rule is implemented here.
//!
//! - [`rules`]: the catalogue, read from the Markdown chapters beside this crate.
//! - [`model`]: cases, table operations, function calls and the adapter protocol. Implement [`model::Engine`] and call
//!   [`model::serve`] to put a Rust engine behind that protocol.

pub mod model;
mod named;
pub mod rules;
mod series;
#[doc(hidden)]
pub mod wording;

/// Messages generated from `proto/`. They change with those files, so they are for the project's own use.
#[doc(hidden)]
pub mod wire {
    mod generated {
        include!(concat!(env!("OUT_DIR"), "/messages.rs"));
    }

    pub use generated::lance::{file, index::pb as index, table};

    /// The same definitions as an encoded `FileDescriptorSet`, for reflection.
    pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

    /// The name and text of each file that they were generated from.
    pub const SOURCES: &[(&str, &str)] = &[
        ("file.proto", include_str!("../proto/file.proto")),
        ("json_details.proto", include_str!("../proto/json_details.proto")),
        ("row_ids.proto", include_str!("../proto/row_ids.proto")),
        ("scalar_details.proto", include_str!("../proto/scalar_details.proto")),
        ("table.proto", include_str!("../proto/table.proto")),
        ("vector.proto", include_str!("../proto/vector.proto")),
    ];
}

/// Whether serialization may leave a field out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
