//! Checks a case before it runs. A slip in a case must be reported as one, and not as a failure of the implementation.

use conformance_spec::{
    model::{CASE_FORMAT, CallExpectation, Case, DataType, Origin, Step},
    rules,
};

pub use super::validate_steps::SqlCheck;
use super::{flaw::Flaw, validate_steps::Validator};
use crate::record::MAX_RULES;

/// Limit: Steps of a case.
const MAX_STEPS: usize = 1000;

/// What a case is held against.
#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub is_rule: &'a (dyn Fn(&str) -> bool + Sync),
    pub sql: SqlCheck,
    /// A case may lack answers.
    pub takes_drafts: bool,
    /// The project's tests have checked these very cases, so nothing is checked again.
    pub is_proven: bool,
    /// What the fixture `next-data-type` gives.
    pub next_type: i32,
}

impl Checks<'_> {
    /// A case may cite the rules that this program was built with.
    pub fn new(sql: SqlCheck) -> Self {
        let next_type = DataType::next_unknown_number();
        Self { is_rule: &|id| rules::find(id).is_some(), sql, takes_drafts: false, is_proven: false, next_type }
    }
}

pub fn case(case: &Case, Checks { is_rule, sql, .. }: Checks) -> Result<(), Flaw> {
    let flaw = |key: &str, message: &str| Err(Flaw::new(message).under(key));
    crate::files::check_format(case.format.into(), CASE_FORMAT).map_err(|cause| Flaw::new(cause).under("format"))?;
    if case.id.is_empty() || case.id.contains(char::is_control) {
        return flaw("id", "an id must not be empty, nor hold control characters");
    }
    if let Some(unknown) = case.rules.iter().find(|id| !is_rule(id)) {
        return flaw("rules", &format!("there is no rule `{unknown}`"));
    }
    if case.rules.len() > MAX_RULES {
        return flaw("rules", &format!("a case may cite at most {MAX_RULES} rules"));
    }
    if case.steps.len() > MAX_STEPS {
        return flaw("steps", &format!("a case may have at most {MAX_STEPS} steps"));
    }
    let is_table_name = |name: &str| name.ends_with(".lance") && !name.contains(['/', '\\', ':']);
    if case.frozen.as_ref().is_some_and(|frozen| !is_table_name(&frozen.table)) {
        return flaw("frozen", "`table` must be the name of a folder that ends in .lance");
    }
    match (&case.call, &case.expect, case.steps.as_slice()) {
        (Some(_), Some(CallExpectation::Result(fields) | CallExpectation::AtLeast(fields)), [])
            if fields.is_empty() =>
        {
            flaw("expect", "the case expects nothing")
        }
        (Some(_), Some(_), []) => Ok(()),
        (None, None, [Step::Create(_), ..]) => {
            // A proposal may bring functions of its own.
            let sql: SqlCheck = if case.needed_proposals().is_empty() { sql } else { |_, _| Ok(()) };
            let mut validator = Validator::new(&case.steps, sql);
            for position in 0..case.steps.len() {
                let checked = validator.take(position);
                checked.map_err(|cause| Flaw::new(format!("{cause:#}")).under(position).under("steps"))?;
            }
            let asserts = |step: &Step| {
                matches!(
                    step,
                    Step::Query(_) | Step::Segments(_) | Step::Layout(_) | Step::Attempt { must_refuse: true, .. }
                )
            };
            if case.steps.iter().any(asserts) { Ok(()) } else { flaw("steps", "no step expects anything") }
        }
        (None, None, [_, ..]) => flaw("steps", "the first step must be `create`"),
        _ => Err(Flaw::new("a case has either `steps`, or `call` and `expect`")),
    }
}

/// A label that stands once is mistyped. Only a shrunk history may have lost the other query, and keep this one for what
/// it raises.
pub fn labels(case: &Case) -> Result<(), Flaw> {
    let labels = Vec::from_iter(case.steps.iter().filter_map(|step| match step {
        Step::Query(asked) => asked.expect.same_as.as_deref(),
        _ => None,
    }));
    let lone = labels.iter().find(|label| labels.iter().filter(|it| it == label).count() == 1);
    lone.filter(|_| case.source.origin != Some(Origin::Generated)).map_or(Ok(()), |label| {
        Err(Flaw::new(format!("only one query has the label `{label}`, so it is compared with nothing")).under("steps"))
    })
}
