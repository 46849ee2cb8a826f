//! Grids: one template that stands for a case at each combination of its axes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

const MAX_CELLS: usize = 100_000;
const MAX_DEPTH: usize = 64;
/// Variables can multiply each other, so the work is bounded and not only the file. The ownership grid uses a tenth.
const MAX_EXPANDED_BYTES: usize = 256 << 20;
const BYTES_PER_VALUE: usize = 32;

/// Axis name, then label, then the variables that the label sets.
pub type Axes = BTreeMap<String, BTreeMap<String, Map<String, Value>>>;
pub type Variables<'a> = BTreeMap<&'a str, Variable<'a>>;

#[derive(Clone, Copy)]
pub enum Variable<'a> {
    Label(&'a str),
    Value(&'a Value),
}

pub fn bind(values: &Map<String, Value>) -> impl Iterator<Item = (&str, Variable<'_>)> {
    values.iter().map(|(name, value)| (name.as_str(), Variable::Value(value)))
}

/// The variables of each cell. An axis's own name stands for the cell's label on it.
pub fn cells<'a>(defined: Variables<'a>, axes: &'a Axes) -> Result<Vec<Variables<'a>>> {
    let mut cells = vec![defined];
    for (axis, labels) in axes {
        ensure!(!labels.is_empty(), "the axis `{axis}` has no labels");
        ensure!(cells.len() * labels.len() <= MAX_CELLS, "a grid may have at most {MAX_CELLS} cells");
        let extend = |cell: &Variables<'a>, (label, values): (&'a String, &'a Map<String, Value>)| {
            let mut cell = cell.clone();
            cell.extend(bind(values).chain([(axis.as_str(), Variable::Label(label))]));
            cell
        };
        cells = cells.iter().flat_map(|cell| labels.iter().map(move |label| extend(cell, label))).collect();
    }
    Ok(cells)
}

/// Fills variables in. `"${name}"` alone is the variable's value, inside a longer string its text, and `"${...name}"`
/// in an array all of its elements.
#[derive(Default)]
pub struct Expander {
    spent: usize,
}

impl Expander {
    pub fn expand(&mut self, template: &Value, variables: &Variables) -> Result<Value> {
        self.value(template, variables, 0)
    }

    /// Accounts for the rows that the series of a case are about to become.
    pub fn charge_series(&mut self, case: &Value) -> Result<()> {
        for step in case["steps"].as_array().into_iter().flatten() {
            for series in [&step["rows"], &step["step"]["rows"]] {
                let (Some(count), Some(row)) = (series["count"].as_u64(), series["row"].as_array()) else { continue };
                let row_bytes: usize = row.iter().map(|cell| BYTES_PER_VALUE + cell.to_string().len()).sum();
                self.charge(row_bytes.saturating_mul(count.try_into()?))?;
            }
        }
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        ensure!(self.spent <= MAX_EXPANDED_BYTES, "the file expands to more than {} MiB", MAX_EXPANDED_BYTES >> 20);
        Ok(())
    }

    fn value(&mut self, template: &Value, variables: &Variables, depth: usize) -> Result<Value> {
        self.charge(BYTES_PER_VALUE + template.as_str().map_or(0, str::len))?;
        ensure!(depth <= MAX_DEPTH, "variables nest more than {MAX_DEPTH} deep, or refer to themselves");
        Ok(match template {
            Value::String(text) => self.string(text, variables, depth)?,
            Value::Array(items) => {
                let mut expanded = Vec::with_capacity(items.len());
                for item in items {
                    match item.as_str().and_then(|text| text.strip_prefix("${...")?.strip_suffix('}')) {
                        None => expanded.push(self.value(item, variables, depth + 1)?),
                        Some(name) => match self.variable(name, variables, depth)? {
                            Value::Array(spliced) => expanded.extend(spliced),
                            _ => bail!("the variable `{name}` is no array"),
                        },
                    }
                }
                Value::Array(expanded)
            }
            Value::Object(fields) => {
                let field = |(key, value): (&String, _)| Ok((key.clone(), self.value(value, variables, depth + 1)?));
                Value::Object(fields.iter().map(field).collect::<Result<_>>()?)
            }
            scalar => scalar.clone(),
        })
    }

    fn string(&mut self, text: &str, variables: &Variables, depth: usize) -> Result<Value> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) = after.split_once('}').with_context(|| format!("`${{` is not closed in `{text}`"))?;
            filled += before;
            match self.variable(name, variables, depth)? {
                value if name.len() + "${}".len() == text.len() => return Ok(value),
                Value::String(inner) => filled += &inner,
                other => filled += &other.to_string(),
            }
            rest = after;
        }
        Ok(Value::String(filled + rest))
    }

    fn variable(&mut self, name: &str, variables: &Variables, depth: usize) -> Result<Value> {
        match variables.get(name).with_context(|| format!("the variable `{name}` is not defined"))? {
            Variable::Label(label) => Ok((*label).into()),
            Variable::Value(value) => self.value(value, variables, depth + 1),
        }
    }
}
