//! A wrong implementation: the reference with one rule function replaced, or with its requests tampered with.

use conformance_spec::{
    Implementation,
    protocol::{Hello, Request, TableState},
};
use reference_impl::{
    Reference, Result,
    rulebook::{Rulebook, SPEC},
};
use serde_json::Value;

pub type Handler = fn(&mut Reference, &str, Request) -> Result<Value>;

#[derive(Clone, Copy)]
pub struct Mutant {
    pub rule: &'static str,
    pub name: &'static str,
    /// Whether it gives wrong rows in some history that plants nothing. The fuzzer can reach exactly these.
    pub changes_rows: bool,
    rules: Rulebook,
    handler: Handler,
}

impl Mutant {
    pub fn of_rules(rule: &'static str, name: &'static str, rules: Rulebook) -> Self {
        Self { rule, name, changes_rows: false, rules, handler: Reference::handle }
    }

    pub fn of_requests(rule: &'static str, name: &'static str, handler: Handler) -> Self {
        Self { rule, name, changes_rows: false, rules: SPEC, handler }
    }

    pub fn changing_rows(self) -> Self {
        Self { changes_rows: true, ..self }
    }

    pub fn start(self) -> impl Implementation {
        let mut reference = Reference::default();
        reference.rules = self.rules;
        Running { reference, handler: self.handler }
    }
}

struct Running {
    reference: Reference,
    handler: Handler,
}

impl Implementation for Running {
    fn hello(&self) -> Hello {
        self.reference.hello()
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<Value> {
        (self.handler)(&mut self.reference, table, request)
    }
}

/// Handles one request under other rules.
pub fn under(rules: Rulebook, reference: &mut Reference, table: &str, request: Request) -> Result<Value> {
    reference.rules = rules;
    let result = reference.handle(table, request);
    reference.rules = SPEC;
    result
}

pub fn state(reference: &mut Reference, table: &str) -> TableState {
    serde_json::from_value(reference.handle(table, Request::Describe {}).unwrap()).unwrap()
}

/// The result, with one field changed if it is there.
pub fn with_field(result: Result<Value>, field: &str, change: fn(&Value) -> Value) -> Result<Value> {
    let mut result = result?;
    if let Some(value) = result.get_mut(field) {
        *value = change(value);
    }
    Ok(result)
}
