//! Why something was not checked.

use std::fmt;

/// Any other error of a check means that a file is damaged.
#[derive(Debug)]
pub enum NoVerdict {
    /// It has a form that is not known here.
    Unknown(String),
    /// The store or an engine failed, which says nothing about the table.
    Unread(String),
}

impl fmt::Display for NoVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unknown(why) | Self::Unread(why)) = self;
        f.write_str(why)
    }
}

impl std::error::Error for NoVerdict {}

pub fn unknown(why: impl fmt::Display) -> anyhow::Error {
    NoVerdict::Unknown(why.to_string()).into()
}

pub fn unread(why: impl fmt::Display) -> anyhow::Error {
    NoVerdict::Unread(why.to_string()).into()
}
