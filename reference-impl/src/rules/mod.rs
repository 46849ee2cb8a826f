//! The rules as plain functions, one module a chapter. Read them next to the spec.

pub mod analyzer;
pub mod details;
pub mod ownership;
pub mod query;
pub mod recovery;
pub mod version;
