//! What a shrunk history is made of when it meets a fault.

use serde::Deserialize;

/// Words with spaces between them. `a|b` is either, `a?` may be absent, and `!a` must be.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Recipe(String);

impl Recipe {
    /// Whether a history has all that the fault needs.
    pub fn is_met(&self, has: impl Fn(&str) -> bool) -> bool {
        let holds = |part: &str| match part.strip_prefix('!') {
            Some(absent) => !absent.split('|').any(&has),
            None => part.ends_with('?') || part.split('|').any(&has),
        };
        self.0.split_whitespace().all(holds)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split([' ', '|', '?', '!']).filter(|word| !word.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_must_hold() {
        let recipe = Recipe("a|b c d|e? !f|g".to_owned());
        let met = ["a c", "b c e", "a c x", "c", "a d", "a c g"].map(|it| recipe.is_met(|word| it.contains(word)));
        assert_eq!(met, [true, true, true, false, false, false]);
    }
}
