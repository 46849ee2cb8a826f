//! Calls of the adapter's functions, and the definitions and imports that they need.
//!
//! A function of one expression is written out in place, so that a reader sees the call to Lance itself.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{
    literal::{joined, python},
    source::{self, Function},
};

#[derive(Clone)]
pub enum Argument {
    Value(Value),
    Code(String),
}

pub type Arguments = BTreeMap<String, Argument>;

impl Argument {
    fn code(&self) -> String {
        match self {
            Self::Value(value) => python(value),
            Self::Code(code) => code.clone(),
        }
    }
}

impl<T: serde::Serialize + ?Sized> From<&T> for Argument {
    fn from(value: &T) -> Self {
        Self::Value(serde_json::json!(value))
    }
}

#[derive(Default)]
pub struct Program {
    /// The names that the code so far uses.
    used: BTreeSet<String>,
    is_plain: bool,
}

impl Program {
    /// `is_plain` if no column has a type beyond protocol 1.
    pub fn new(is_plain: bool) -> Self {
        Self { is_plain, ..Self::default() }
    }

    /// The call of the function of that name, with arguments in the order of its parameters.
    pub fn call(&mut self, name: &str, arguments: impl IntoIterator<Item = Argument>) -> Result<String> {
        let function = source::functions(self.is_plain).iter().find(|function| function.name == name);
        let function = function.with_context(|| format!("the adapter has no function `{name}`"))?;
        let names = function.parameters.iter().map(|parameter| parameter.name.to_owned());
        Ok(self.apply(function, &names.zip(arguments).collect()))
    }

    /// The call that the adapter makes for a request, chosen as `dispatch.py` does. `context` has what no request says.
    pub fn answer(&mut self, request: &Value, context: &Arguments) -> Result<String> {
        let holds = |condition: &str| match condition.split_once('=') {
            None => python(&request["op"]) == condition,
            Some((field, "...")) => !request[field].is_null(),
            Some((field, value)) => python(&request[field]) == value,
        };
        let mut all = source::functions(self.is_plain)
            .iter()
            .flat_map(|function| function.answers.iter().map(move |it| (function, it)));
        let found = all.find(|(_, conditions)| conditions.iter().all(|condition| holds(condition)));
        let (function, conditions) = found.with_context(|| format!("pylance has no call for {}", request["op"]))?;
        let is_pinned = |field: &str| field == "op" || conditions.iter().any(|it| it.starts_with(&format!("{field}=")));

        let mut arguments = context.clone();
        for (field, value) in request.as_object().into_iter().flatten() {
            let spread: Vec<(String, &Value)> = match value {
                Value::Object(inner) if !function.takes(field) => {
                    inner.iter().map(|(key, value)| (format!("{field}_{key}"), value)).collect()
                }
                _ if !function.takes(field) && is_pinned(field) => Vec::new(),
                _ => vec![(field.clone(), value)],
            };
            for (name, value) in spread {
                if !function.takes(&name) {
                    bail!("pylance has no call for {} with these settings and `{name}`", request["op"]);
                }
                arguments.insert(name, value.into());
            }
        }
        Ok(self.apply(function, &arguments))
    }

    fn apply(&mut self, function: &Function, arguments: &Arguments) -> String {
        let Some(expression) = function.expression() else {
            self.note(function.name);
            let mut is_by_position = true;
            let given = function.parameters.iter().filter_map(|parameter| {
                let code = arguments.get(parameter.name).map(Argument::code);
                is_by_position &= code.is_some() && parameter.default.is_none();
                code.map(|code| if is_by_position { code } else { format!("{}={code}", parameter.name) })
            });
            return format!("{}({})", function.name, joined(given));
        };
        let (mut code, mut done) = (String::new(), 0);
        for range in source::names(&expression) {
            let (name, is_keyword) = (&expression[range.clone()], expression[range.end..].starts_with('='));
            let Some(parameter) = function.parameters.iter().find(|parameter| parameter.name == name && !is_keyword)
            else {
                if !is_keyword {
                    self.note(name);
                }
                continue;
            };
            let default = || match parameter.default {
                Some("False") => Argument::Value(false.into()),
                other => Argument::Code(other.unwrap_or("None").to_owned()),
            };
            code += &expression[done..range.start];
            substitute(&mut code, &arguments.get(name).cloned().unwrap_or_else(default));
            done = range.end;
        }
        code + &expression[done..]
    }

    /// Notes that the program uses a name, and so all that its definition uses.
    pub fn note(&mut self, name: &str) {
        let function = source::functions(self.is_plain).iter().find(|function| function.name == name);
        if let Some(function) = function.filter(|_| !self.used.contains(name)) {
            self.used.insert(name.to_owned());
            let inner = source::names(function.body).into_iter().filter(|it| !function.body[it.end..].starts_with('='));
            inner
                .map(|range| &function.body[range])
                .filter(|name| !function.takes(name))
                .for_each(|name| self.note(name));
        }
        self.used.insert(name.to_owned());
    }

    /// What must stand above the calls. `standard` has more modules of Python's own to import.
    pub fn preamble(&self, standard: &[&str]) -> String {
        let needed = source::imports().filter(|(_, name)| self.used.contains(*name)).map(|(line, _)| line.to_owned());
        let all: BTreeSet<String> = needed.chain(standard.iter().map(|module| format!("import {module}"))).collect();
        let mut imports: Vec<String> = all.into_iter().collect();
        imports.sort_by_key(|line| (line.contains("lance") || line.contains("pyarrow"), line.starts_with("from")));
        let functions = source::functions(self.is_plain).iter().filter(|function| self.used.contains(function.name));
        imports.join("\n")
            + "\n"
            + &functions.map(|function| format!("\n{}", function.definition())).collect::<String>()
    }
}

/// Adds an argument to `code`. After `*`, `**` or `not`, it writes what that comes to.
fn substitute(code: &mut String, argument: &Argument) {
    let (operator, text) = match argument {
        Argument::Value(Value::Object(fields)) if code.ends_with("**") => {
            ("**", joined(fields.iter().map(|(name, value)| format!("{name}={}", python(value)))))
        }
        Argument::Code(none) if code.ends_with("**") && none == "{}" => ("**", String::new()),
        Argument::Value(Value::Array(items)) if code.ends_with('*') => ("*", joined(items.iter().map(python))),
        Argument::Value(Value::Bool(flag)) if code.ends_with("not ") => ("not ", python(&(!flag).into())),
        other => ("", other.code()),
    };
    code.truncate(code.len() - operator.len());
    if text.is_empty() {
        code.truncate(code.trim_end_matches(", ").len());
    }
    *code += &text;
}
