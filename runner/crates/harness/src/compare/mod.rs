//! Compares what an implementation gave with the golden answer. Nothing here calls the reference.

pub mod alike;
pub mod call;
mod facts;
pub mod layout;
mod layout_files;
pub mod race;
pub mod rows;
pub mod segments;

use std::collections::HashMap;

const MAX_ULP: u32 = 4;

/// Two sides of a diff, as decoded lines.
#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub message: String,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
}

/// What one comparison found.
#[derive(Debug, Clone, PartialEq)]
pub enum Comparison {
    Agrees,
    Differs(Mismatch),
    /// Nothing is wrong, but the answer does not show what the case is about.
    Inconclusive(String),
}

impl Comparison {
    pub(crate) fn differs(message: impl Into<String>, expected: Vec<String>, actual: Vec<String>) -> Self {
        Self::Differs(Mismatch { message: message.into(), expected, actual })
    }

    /// Adds to the message of a mismatch what the answer was held against.
    pub(crate) fn because(mut self, against: &str) -> Self {
        if let Self::Differs(mismatch) = &mut self {
            mismatch.message += &format!(", {against}");
        }
        self
    }

    /// Keeps the graver of the two.
    pub(crate) fn and(self, next: Self) -> Self {
        match (self, next) {
            (Self::Agrees, graver) | (Self::Inconclusive(_), graver @ Self::Differs(_)) | (graver, _) => graver,
        }
    }
}

/// The lines of `side` that have no twin in `other`.
pub(crate) fn only_in<'a>(side: &'a [String], other: &'a [String]) -> impl Iterator<Item = &'a String> {
    let mut spare = HashMap::<&String, usize>::new();
    other.iter().for_each(|line| *spare.entry(line).or_default() += 1);
    side.iter().filter(move |line| spare.get_mut(line).filter(|left| **left > 0).map(|left| *left -= 1).is_none())
}

/// The part of a type URL that counts (DET-6).
fn message_name(url: &str) -> String {
    url.rsplit('/').next().unwrap_or(url).to_ascii_lowercase()
}

/// Logarithms differ between libraries in their last bits (ANA-6).
pub fn scores_agree(expected: f32, actual: f32) -> bool {
    expected == actual || (actual.is_finite() && expected.to_bits().abs_diff(actual.to_bits()) <= MAX_ULP)
}
