//! The `options` of a request. One that no call has taken makes the request unsupported.

use conformance_spec::model::Options;
use serde::de::DeserializeOwned;

use crate::fault::{Fault, Result};

pub struct Unread(Options);

impl Unread {
    pub fn of(options: &Options) -> Self {
        Self(options.clone())
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        self.0.remove(name).map(serde_json::from_value).transpose().map_err(Fault::adapter)
    }

    /// Calls `set` with the option, if it is given.
    pub fn apply<T: DeserializeOwned>(&mut self, name: &str, set: impl FnOnce(T)) -> Result<()> {
        self.take(name).map(|value| value.map_or((), set))
    }

    pub fn finish(self) -> Result<()> {
        self.0
            .keys()
            .next()
            .map_or(Ok(()), |name| Err(Fault::unsupported(format!("the adapter has no option `{name}` here"))))
    }
}
