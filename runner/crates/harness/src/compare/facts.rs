//! Many small assertions as one comparison.

use std::fmt::Debug;

use super::Comparison;

/// The two sides of a diff, as they grow.
#[derive(Default)]
pub struct Facts {
    /// Begins each line.
    pub subject: String,
    expected: Vec<String>,
    actual: Vec<String>,
    doubt: Option<&'static str>,
}

impl Facts {
    /// The two sides are compared as they print.
    pub fn equal(&mut self, what: &str, wanted: impl Debug, found: impl Debug) {
        self.check(what, false, &format!("{wanted:?}"), &format!("{found:?}"));
    }

    pub fn check(&mut self, what: &str, holds: bool, wanted: &str, found: &str) {
        self.expected.push(format!("{}{what}: {wanted}", self.subject));
        self.actual.push(format!("{}{what}: {}", self.subject, if holds { wanted } else { found }));
    }

    pub fn cannot_tell(&mut self, why: &'static str) {
        self.doubt.get_or_insert(why);
    }

    pub fn judge(self, message: &str) -> Comparison {
        if self.expected != self.actual {
            return Comparison::differs(message, self.expected, self.actual);
        }
        self.doubt.map_or(Comparison::Agrees, |why| Comparison::Inconclusive(why.to_owned()))
    }
}
