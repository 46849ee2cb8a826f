//! The rows of a table and of its index files, for the checks that go beyond metadata.

pub mod cells;
pub mod examples;
pub mod files;
pub mod json;
pub mod literal;
pub mod no_verdict;
pub mod rows;
pub mod sample;
pub mod shapes;

pub use rows::Reading;
