//! A wrong implementation: the reference, with a mistake in its rulebook.

use conformance_spec::model::{Engine, Hello, Request};
use reference_impl::{
    Reference, Result,
    rulebook::{Rulebook, SPEC},
};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Mutant {
    pub rule: &'static str,
    pub name: &'static str,
    /// Whether it gives wrong rows in some history that the fuzzer can make.
    pub changes_rows: bool,
    rules: Rulebook,
    /// The requests whose code has the mistake. Empty: all.
    ops: &'static [&'static str],
}

impl Mutant {
    pub fn of(rule: &'static str, name: &'static str, rules: Rulebook) -> Self {
        Self { rule, name, changes_rows: false, rules, ops: &[] }
    }

    pub fn of_rows(rule: &'static str, name: &'static str, rules: Rulebook) -> Self {
        Self { changes_rows: true, ..Self::of(rule, name, rules) }
    }

    pub fn only_in(self, ops: &'static [&'static str]) -> Self {
        Self { ops, ..self }
    }

    pub fn start(self) -> impl Engine {
        Running { reference: Reference::default(), mutant: self }
    }
}

struct Running {
    reference: Reference,
    mutant: Mutant,
}

impl Engine for Running {
    fn hello(&self) -> Hello {
        self.reference.hello()
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<Value> {
        let is_affected = self.mutant.ops.is_empty() || self.mutant.ops.contains(&request.op());
        self.reference.rules = if is_affected { self.mutant.rules } else { SPEC };
        self.reference.handle(table, request)
    }
}
