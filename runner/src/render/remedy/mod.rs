//! A remedy as one line of Python, which needs only `import lance`, or `import lancedb`.

mod lancedb;
mod literal;
mod pylance;
pub mod script;

use audit::remedy::{Build, Remedy, Settings, Step};
use literal::python;
use serde_json::{Value, json};

/// The call for pylance, with who is to run it and any advice in a comment.
pub fn line(remedy: &Remedy) -> String {
    let Some(step) = remedy.steps.first() else {
        return remedy.advice.as_ref().map_or_else(String::new, |advice| format!("# {advice}"));
    };
    let advice = remedy.advice.as_ref().map_or_else(String::new, |advice| format!("; {advice}"));
    format!("{}  # run it {}, with pylance {}{advice}", pylance_call(step), step.when.words(), step.release)
}

pub fn pylance_call(step: &Step) -> String {
    pylance::call(step)
}

/// `None` if the LanceDB with that Lance inside has no such call, or cannot open the table.
pub fn lancedb_line(step: &Step) -> Option<String> {
    let unmeasured = || format!("a LanceDB on Lance {}", step.release);
    let engine = step.lancedb.as_ref().map_or_else(unmeasured, |version| format!("lancedb {version}"));
    Some(format!("{}  # run it {}, with {engine}", lancedb::call(step)?, step.when.words()))
}

/// Who is to run a step.
pub fn engine(step: &Step) -> String {
    step.engine.as_ref().map_or_else(|| format!("Lance {}", step.release), |engine| engine.title())
}

fn text(text: &str) -> String {
    python(&text.into())
}

/// Each with a comma in front. `granularities` is the module that has `DocumentGranularity`.
fn keywords(settings: &Settings, granularities: &str) -> String {
    // A name comes from a file, and must not become code.
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let keyword = |(name, value): (&String, &Value)| match name.as_str() {
        "document_granularity" => format!(", {name}={granularities}.DocumentGranularity({})", python(value)),
        name if is_name(name) => format!(", {name}={}", python(value)),
        name => format!(", **{}", python(&json!({ name: value }))),
    };
    settings.iter().map(keyword).collect()
}

/// The name of a scalar index's plugin, and its parameters.
fn plugin(build: &Build) -> (String, Value) {
    let (name, settings) = (build.storage.name().replace('_', ""), Value::from(build.settings.clone()));
    let Some(wrapper) = &build.wrapper else { return (name, settings) };
    let mut wrapped = json!({"target_index_type": name, "path": wrapper.path});
    if !build.settings.is_empty() {
        wrapped["target_index_parameters"] = settings.to_string().into();
    }
    if let Some(data_type) = wrapper.data_type {
        wrapped["target_data_type"] = data_type.row().map_or(data_type.name(), |row| row.arrow).into();
    }
    ("json".to_owned(), wrapped)
}
