//! A slip in a case file.

use serde::de::DeserializeOwned;
use serde_json::Value;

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

/// Reads a value as a `T`, or says where in it the slip is.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Flaw> {
    // Tracking the path is slow, so it is done only once the value is known to be wrong.
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|cause| {
        let keys = cause.path().iter().map(|key| key.to_string().trim_matches(['[', ']']).to_owned());
        let mut flaw = Flaw { path: keys.collect(), message: cause.inner().to_string() };
        // Inside a step serde loses the path, but the message names an unknown key.
        let unknown = flaw.message.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
        flaw.path.extend(unknown.filter(|&key| flaw.path.last().is_none_or(|last| last != key)).map(str::to_owned));
        flaw
    })
}
