//! A slip in a case file.

/// What is wrong, and the keys that lead to it.
pub struct Flaw {
    pub path: Vec<String>,
    pub message: String,
}

impl Flaw {
    pub fn new(message: impl ToString) -> Self {
        Self { path: Vec::new(), message: message.to_string() }
    }

    pub fn under(mut self, key: impl ToString) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}
