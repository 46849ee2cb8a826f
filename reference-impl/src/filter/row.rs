//! A filter for rows that lie outside the reference's own table.

use conformance_spec::model::Column;

use super::{Filter, Operand, parse};
use crate::rules::query::Truth;
use crate::{Result, rulebook::SPEC, schema::Schema, value::Value};

pub struct RowFilter(Filter);

impl RowFilter {
    /// No column may be a struct. Its fields stand as columns of their own, with names such as `box.kg`.
    pub fn new(sql: &str, columns: &[Column]) -> Result<Self> {
        parse(sql, &Schema::new(columns), SPEC.arithmetic).map(Self)
    }

    /// The places of those that it reads.
    pub fn columns(&self) -> Vec<usize> {
        self.0.operands().into_iter().map(|operand| operand.column as usize).collect()
    }

    /// `cell` gives a row's value by the place of its column. Fails where the spec gives an accessor no result.
    pub fn selects<'a>(&self, cell: &dyn Fn(usize) -> &'a Value) -> Result<bool> {
        Ok(truth(&self.0, cell)? == Some(true))
    }
}

fn truth<'a>(filter: &Filter, cell: &dyn Fn(usize) -> &'a Value) -> Result<Truth> {
    let value = |operand: &Operand| operand.try_of(cell(operand.column as usize));
    let all = |parts: &[Filter], start, join: fn(Truth, Truth) -> Truth| {
        parts.iter().try_fold(Some(start), |so_far, part| Ok(join(so_far, truth(part, cell)?)))
    };
    Ok(match filter {
        Filter::Constant(truth) => *truth,
        Filter::Not(inner) => (SPEC.not)(truth(inner, cell)?),
        Filter::And(parts) => return all(parts, true, SPEC.and),
        Filter::Or(parts) => return all(parts, false, SPEC.or),
        Filter::Is(inner, wanted) => Some(truth(inner, cell)? == *wanted),
        Filter::Test(Operand { column, accessor: None }, test) => test.on(&SPEC, cell(*column as usize)),
        Filter::Test(operand, test) => test.on(&SPEC, &value(operand)?),
        Filter::Columns(left, wanted, right) => (SPEC.compare)(&value(left)?, &value(right)?).map(|it| it == *wanted),
    })
}
