//! What is known of a case without expanding its steps: enough to select it, and to count it in a verdict.

use conformance_spec::model::{Case, Step};
use serde_json::Value;

use super::grid::{Expander, Variables};

#[derive(Debug, PartialEq, Eq)]
pub struct Outline {
    pub id: String,
    pub rules: Vec<String>,
    /// It is a function case.
    pub is_call: bool,
    /// If not, only `interop` runs it.
    pub suits_one_party: bool,
}

impl Outline {
    pub(super) fn of_case(case: &Case) -> Self {
        let (id, rules) = (case.id.clone(), case.rules.clone());
        Self { id, rules, is_call: case.call.is_some(), suits_one_party: suits_one_party(case) }
    }

    /// `None` if the cell is malformed. To expand it then tells how.
    pub(super) fn of_cell(template: &Value, variables: &Variables) -> Option<Self> {
        let text = |value| if let Value::String(text) = value { Some(text) } else { None };
        let field = |key| Expander::default().expand(&template[key], variables).ok();
        let rules = match field("rules")? {
            Value::Null => Vec::new(),
            Value::Array(rules) => rules.into_iter().map(text).collect::<Option<_>>()?,
            _ => return None,
        };
        let is_swap = |step: &Value| step.get("op").is_some_and(|op| *variables.resolve(op) == "swap_roles");
        Some(Self {
            id: text(field("id")?)?,
            rules,
            is_call: !variables.resolve(&template["call"]).is_null(),
            suits_one_party: !variables.any_item(&template["steps"], &is_swap),
        })
    }
}

pub(super) fn suits_one_party(case: &Case) -> bool {
    !case.steps.iter().any(|step| matches!(step, Step::SwapRoles {}))
}
