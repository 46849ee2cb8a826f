//! Why something was not checked.

use std::fmt;

/// Any other error of a check means that a file is damaged.
#[derive(Debug, thiserror::Error)]
pub enum NoVerdict {
    /// It has a form that is not known here.
    #[error("{0}")]
    Unknown(String),
    /// The store or an engine failed, which says nothing about the table.
    #[error("{0}")]
    Unread(String),
}

pub fn unknown(why: impl fmt::Display) -> anyhow::Error {
    NoVerdict::Unknown(why.to_string()).into()
}

pub fn unread(why: impl fmt::Display) -> anyhow::Error {
    NoVerdict::Unread(why.to_string()).into()
}
