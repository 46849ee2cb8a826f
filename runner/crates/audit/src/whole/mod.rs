//! What is wrong with a table as a whole, and with no one index of it.

pub mod key;
pub mod manifest;
pub mod row_files;
pub mod vanished;
