//! Puts an adapter that was written against the first release behind today's protocol loop.

use std::io;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    model::{self, Engine},
    v1::protocol::{Failure, Hello, Request},
};

/// An engine behind protocol 1, with no features. [`Engine`] is the same for all that came later.
pub trait Implementation {
    fn hello(&self) -> Hello;

    /// Carries out any request but `hello`. A request with no result returns null.
    fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure>;
}

/// Answers requests from stdin on stdout, until stdin ends.
pub fn serve(implementation: &mut dyn Implementation) -> io::Result<()> {
    model::serve(&mut Bridged(implementation))
}

/// Answers one request in process. A panic becomes [`Failure::Panicked`].
pub fn answer(implementation: &mut dyn Implementation, table: &str, request: Request) -> Result<Value, Failure> {
    match request {
        Request::Hello { .. } => Ok(serde_json::json!(implementation.hello())),
        other => model::catching_panics(|| implementation.handle(table, other)),
    }
}

struct Bridged<'a>(&'a mut dyn Implementation);

impl Engine for Bridged<'_> {
    fn hello(&self) -> model::Hello {
        let Hello { protocol, name, version, storage, ops } = self.0.hello();
        model::Hello { protocol, name, version, storage, ops, features: Vec::new(), lance: None }
    }

    fn handle(&mut self, table: &str, request: model::Request) -> Result<Value, Failure> {
        self.0.handle(table, through_json(&request)?)
    }
}

impl TryFrom<Request> for model::Request {
    type Error = Failure;

    fn try_from(request: Request) -> Result<Self, Failure> {
        through_json(&request)
    }
}

/// Both generations of a type have the same JSON, as far as the older one reaches.
fn through_json<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, Failure> {
    let converted = serde_json::to_value(value).and_then(serde_json::from_value);
    converted.map_err(|cause| Failure::Unsupported(format!("unknown request: {cause}")))
}
