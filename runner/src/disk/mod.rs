//! Real Lance tables on disk, read without Lance. Only [`patch`] writes, and only to a case's scratch table.

pub mod footer;
pub mod manifest;
pub mod patch;
pub mod state;
