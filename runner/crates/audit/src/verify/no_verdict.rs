//! Why a segment was not verified.

use std::fmt;

/// Any other error of the verification means that a file is damaged.
#[derive(Debug)]
pub enum NoVerdict {
    /// It has a form that is not known here.
    Unknown(String),
    /// Something kept a file from being read.
    Unread(String),
    /// The whole audit must stop.
    Stopped(String),
}

impl fmt::Display for NoVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unknown(why) | Self::Unread(why) | Self::Stopped(why)) = self;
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
