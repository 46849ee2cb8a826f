//! Grids: one template that stands for a case at each combination of its axes.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use engines::size::Size;

/// Limit: Cases of a grid.
const MAX_CELLS: usize = 100_000;
/// Limit: Nesting through variables.
const MAX_DEPTH: usize = 64;
/// Limit: Axes of a grid.
const MAX_AXES: usize = 32;
/// Variables can multiply each other, so the memory is bounded and not only the file.
/// Limit: A file with its variables and series filled in.
const MAX_FILE: Size = Size { bytes: 128 << 20, values: 5_000_000, objects: 400_000 };
/// Limit: One case, or a text in it that is read as JSON.
pub const MAX_CASE: Size = Size { bytes: 48 << 20, values: 1_000_000, objects: 75_000 };

/// Axis name, then label, then the variables that the label sets.
pub type Axes = BTreeMap<String, BTreeMap<String, Map<String, Value>>>;

/// The variables of one cell. It only points at them, because a grid has many cells and may have many variables.
pub struct Variables<'a> {
    /// Those of `define`. A later one overrides an earlier.
    defined: &'a [&'a Map<String, Value>],
    /// Each axis, the cell's label on it, and what that sets.
    labels: Vec<(&'a str, &'a str, &'a Map<String, Value>)>,
}

enum Variable<'a> {
    Label(&'a str),
    Value(&'a Value),
}

impl<'a> Variables<'a> {
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.defined.iter().all(|defined| defined.is_empty())
    }

    /// What a value that only names a variable stands for, without a copy. Variables inside that are not filled in.
    pub fn resolve<'v>(&'v self, mut value: &'v Value) -> Cow<'v, Value> {
        for _ in 0..MAX_DEPTH {
            let name = value.as_str().and_then(|text| text.strip_prefix("${")?.strip_suffix('}'));
            match name.and_then(|name| self.get(name)) {
                Some(Variable::Value(named)) => value = named,
                Some(Variable::Label(label)) => return Cow::Owned(label.into()),
                None => break,
            }
        }
        Cow::Borrowed(value)
    }

    /// Whether `test` holds of an item of an array, or of the arrays that are spliced into it.
    pub fn any_item(&self, array: &Value, test: &impl Fn(&Value) -> bool) -> bool {
        self.any_item_below(array, test, MAX_DEPTH)
    }

    fn any_item_below(&self, array: &Value, test: &impl Fn(&Value) -> bool, depth: usize) -> bool {
        let holds = |item: &Value| match spliced_name(item).and_then(|name| self.get(name)) {
            // To say yes ends the search. Such a cell is refused when it is expanded.
            Some(Variable::Value(spliced)) => depth == 0 || self.any_item_below(spliced, test, depth - 1),
            _ => test(&self.resolve(item)),
        };
        self.resolve(array).as_array().is_some_and(|items| items.iter().any(holds))
    }

    /// An axis's own name stands for the cell's label on it.
    fn get(&self, name: &str) -> Option<Variable<'a>> {
        let on_axis = |&(axis, label, values): &(&str, &'a str, &'a Map<String, Value>)| {
            if axis == name { Some(Variable::Label(label)) } else { values.get(name).map(Variable::Value) }
        };
        let defined = || self.defined.iter().rev().find_map(|defined| defined.get(name)).map(Variable::Value);
        self.labels.iter().rev().find_map(on_axis).or_else(defined)
    }
}

fn spliced_name(item: &Value) -> Option<&str> {
    item.as_str()?.strip_prefix("${...")?.strip_suffix('}')
}

pub fn cells<'a>(defined: &'a [&'a Map<String, Value>], axes: &'a Axes) -> Result<impl Iterator<Item = Variables<'a>>> {
    ensure!(axes.len() <= MAX_AXES, "a grid may have at most {MAX_AXES} axes");
    let mut count = 1;
    for (axis, labels) in axes {
        ensure!(!labels.is_empty(), "the axis `{axis}` has no labels");
        count *= labels.len();
        ensure!(count <= MAX_CELLS, "a grid may have at most {MAX_CELLS} cells");
    }
    let listed = |(axis, labels): (&'a String, &'a BTreeMap<String, _>)| -> Vec<_> {
        labels.iter().map(|(label, values)| (axis.as_str(), label.as_str(), values)).collect()
    };
    let axes: Vec<_> = axes.iter().map(listed).collect();
    Ok((0..count).map(move |mut number| {
        let mut digit = |labels: &Vec<_>| {
            let label = labels[number % labels.len()];
            number /= labels.len();
            label
        };
        Variables { defined, labels: axes.iter().map(&mut digit).collect() }
    }))
}

/// Fills variables in. `"${name}"` alone is the variable's value, inside a longer string its text, and `"${...name}"`
/// in an array all of its elements.
#[derive(Default)]
pub struct Expander {
    size: Size,
}

impl Expander {
    /// Adds what was expanded to the size of its file.
    pub fn finish(self, file: &Mutex<Size>) -> Result<()> {
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        *file = file.plus(self.size, 1);
        file.check(MAX_FILE, "the file expands to")
    }

    /// One case. With no variables, its text is taken as it stands.
    pub fn expand(&mut self, template: &Value, variables: &Variables) -> Result<Value> {
        if variables.is_empty() { self.copy(template) } else { self.value(template, variables, 0) }
    }

    /// Accounts for the rows that a step's series is about to become.
    pub fn charge_series(&mut self, step: &Value) -> Result<()> {
        for series in std::iter::successors(Some(step), |step| step.get("step")).map(|step| &step["rows"]) {
            // A longer one is refused when it is read, with an error of its own.
            let Some(count) = series["count"].as_u64().filter(|&count| count <= 1_000_000) else { continue };
            self.charge(Size::of_value(&series["row"]), count.try_into()?)?;
        }
        Ok(())
    }

    /// Accounts for a value that is about to be copied, and copies it.
    pub fn copy(&mut self, value: &Value) -> Result<Value> {
        self.charge(Size::of_value(value), 1)?;
        Ok(value.clone())
    }

    fn charge(&mut self, size: Size, times: usize) -> Result<()> {
        self.size = self.size.plus(size, times);
        self.size.check(MAX_CASE, "a case expands to")
    }

    fn value(&mut self, template: &Value, variables: &Variables, depth: usize) -> Result<Value> {
        self.charge(Size::of_node(template), 1)?;
        ensure!(depth <= MAX_DEPTH, "variables nest more than {MAX_DEPTH} deep, or refer to themselves");
        Ok(match template {
            Value::String(text) => self.string(text, variables, depth)?,
            Value::Array(items) => {
                let mut expanded = Vec::with_capacity(items.len());
                for item in items {
                    match spliced_name(item) {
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
        // To search for one character is much faster than for two.
        while let Some((before, after)) = rest.split_once('$') {
            filled += before;
            let Some(after) = after.strip_prefix('{') else {
                filled.push('$');
                rest = after;
                continue;
            };
            let (name, after) = after.split_once('}').with_context(|| format!("`${{` is not closed in `{text}`"))?;
            match self.variable(name, variables, depth)? {
                value if name.len() + "${}".len() == text.len() => return Ok(value),
                Value::String(inner) => filled += &inner,
                other => filled += &other.to_string(),
            }
            rest = after;
        }
        Ok(Value::String(if filled.is_empty() { rest.to_owned() } else { filled + rest }))
    }

    fn variable(&mut self, name: &str, variables: &Variables, depth: usize) -> Result<Value> {
        match variables.get(name).with_context(|| format!("the variable `{name}` is not defined"))? {
            Variable::Label(label) => self.copy(&label.into()),
            Variable::Value(value) => self.value(value, variables, depth + 1),
        }
    }
}
