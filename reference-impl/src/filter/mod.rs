//! Filters, and what they mean for one row (`spec/query.md`).

mod literal;
mod parse;
mod row;

use std::cmp::Ordering;

use conformance_spec::model::{Column, DataType, Predicate, Step};

use crate::{
    Failure, Result, json,
    rulebook::Rulebook,
    rules::query::Truth,
    schema::{FieldId, Schema},
    value::Envelope,
    value::Value,
};
pub(crate) use parse::{parse, parse_literal};
pub use row::RowFilter;

/// Refuses a step whose SQL is wrong for a table of these columns. SQL outside the spec's subset is no flaw, since
/// another implementation may know it.
pub fn check(step: &Step, columns: &[Column]) -> std::result::Result<(), String> {
    let schema = Schema::new(columns);
    let refusal = |outcome: Result<()>| if let Err(Failure::Refused(why)) = outcome { Err(why) } else { Ok(()) };
    if let Step::Update(update) = step {
        for (name, sql) in &update.set {
            refusal(schema.field(name).and_then(|field| parse_literal(sql, &field.column_type)).map(drop))?;
        }
    }
    let filter = step.filter().map_or(Ok(()), |sql| parse(sql, &schema, crate::rules::query::arithmetic).map(drop));
    refusal(filter).map_err(|why| format!("`where`: {why}"))
}

/// `BETWEEN`, `IN`, `!=`, `<=` and `>=` are spelled out with these forms.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Filter {
    Constant(Truth),
    Not(Box<Filter>),
    And(Vec<Filter>),
    Or(Vec<Filter>),
    /// `IS TRUE`, `IS FALSE` or `IS NULL` of a predicate.
    Is(Box<Filter>, Truth),
    /// The only form that an index can serve.
    Test(Operand, Test),
    Columns(Operand, Ordering, Operand),
}

/// A column, or a value taken out of it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Operand {
    pub column: FieldId,
    pub accessor: Option<Accessor>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Accessor {
    Get { key: String, data_type: DataType },
    Extract { path: String },
}

/// A predicate over one value and literals.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Test {
    /// The value compares to a literal, which is not NULL, in this way.
    Compares(Ordering, Value),
    IsNull,
    Contains(String),
    StartsWith(String),
    Like(String),
    HasAny(Vec<Value>),
    HasAll(Vec<Value>),
    Relates(Relation, Envelope),
}

/// How a row's shape lies to a given one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Intersects,
    Within,
    Contains,
}

impl Filter {
    pub fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Not(inner) | Self::Is(inner, _) => inner.operands(),
            Self::And(parts) | Self::Or(parts) => parts.iter().flat_map(Self::operands).collect(),
            Self::Test(operand, _) => vec![operand],
            Self::Columns(left, _, right) => vec![left, right],
        }
    }
}

impl Operand {
    /// Fails where the spec gives the accessor no result.
    pub fn try_of(&self, cell: &Value) -> Result<Value> {
        match (&self.accessor, cell.as_text()) {
            (Some(Accessor::Get { key, data_type }), Some(text)) => json::get(text, key, *data_type),
            (Some(Accessor::Extract { path }), Some(text)) => json::extract(text, path),
            _ => Ok(cell.clone()),
        }
    }

    /// For cells that have passed [`Self::try_of`].
    pub fn of(&self, cell: &Value) -> Value {
        self.try_of(cell).unwrap_or(Value::Null)
    }
}

impl Test {
    pub fn predicate(&self) -> Predicate {
        match self {
            Self::Compares(Ordering::Equal, _) | Self::IsNull => Predicate::Equality,
            Self::Compares(..) | Self::StartsWith(_) => Predicate::Range,
            Self::Like(_) => Predicate::Like,
            Self::Contains(_) => Predicate::Contains,
            Self::HasAny(_) | Self::HasAll(_) => Predicate::Labels,
            Self::Relates(..) => Predicate::Spatial,
        }
    }

    pub fn on(&self, rules: &Rulebook, value: &Value) -> Truth {
        match self {
            Self::Compares(wanted, literal) => (rules.compare)(value, literal).map(|found| found == *wanted),
            Self::IsNull => Some(*value == Value::Null),
            Self::Contains(needle) => value.as_text().map(|text| text.contains(needle)),
            Self::StartsWith(prefix) => value.as_text().map(|text| text.starts_with(prefix)),
            Self::Like(pattern) => value.as_text().map(|text| is_like(text, pattern)),
            Self::HasAny(labels) => value.as_list().map(|list| labels.iter().any(|label| list.contains(label))),
            Self::HasAll(labels) => value.as_list().map(|list| labels.iter().all(|label| list.contains(label))),
            Self::Relates(relation, other) => value.as_envelope().map(|own| match relation {
                Relation::Intersects => (rules.intersects)(own, *other),
                Relation::Within => (rules.contains)(*other, own),
                Relation::Contains => (rules.contains)(own, *other),
            }),
        }
    }
}

fn is_like(text: &str, pattern: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    // `matched[n]`: the pattern so far matches the first n characters.
    let mut matched: Vec<bool> = (0..=text.len()).map(|n| n == 0).collect();
    let mut pattern = pattern.chars();
    while let Some(symbol) = pattern.next() {
        if symbol == '%' {
            let first = matched.iter().position(|&yes| yes).unwrap_or(matched.len());
            matched[first..].fill(true);
            continue;
        }
        let wanted = if symbol == '\\' { pattern.next().unwrap_or(symbol) } else { symbol };
        let fits = |n: usize| symbol == '_' || text[n] == wanted;
        matched = (0..=text.len()).map(|n| n > 0 && matched[n - 1] && fits(n - 1)).collect();
    }
    matched[text.len()]
}
