//! Checks of a table on disk.
