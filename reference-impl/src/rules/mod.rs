//! The rules as plain functions, one module a chapter. Read them next to the spec.

pub mod analyzer;
pub mod commit;
pub mod details;
pub mod layout;
pub mod ownership;
pub mod query;
pub mod recovery;
pub mod reuse;
pub mod schema;
pub mod search;
pub mod time;
pub mod version;
