//! A step as a call of pylance.

use audit::remedy::{Build, Step, VECTOR_TYPE};
use conformance_spec::model::DetailsType;

use super::{keywords, plugin, text};
use crate::render::remedy::literal::python;

pub fn call(step: &Step) -> String {
    let guard = step.only.map_or_else(String::new, |only| {
        let (from, to) = (only.from.map(|from| format!("{from} <= ")), only.to.map(|to| format!(" <= {to}")));
        let (from, to, why) =
            (from.unwrap_or_default(), to.unwrap_or_default(), format!("only {only} stems as the reader does"));
        format!("assert {from}int(lance.__version__.split(\".\")[0]){to}, {}; ", text(&why))
    });
    let branch = step.table.branch.as_ref().map(|branch| format!(".checkout_version(({}, None))", text(branch)));
    let table = format!(
        "{guard}lance.dataset({}){}",
        text(&step.table.for_writers(&step.table.uri)),
        branch.unwrap_or_default()
    );
    let index = text(&step.index);
    match &step.build {
        None => format!("{table}.drop_index({index})"),
        Some(build) => format!("{table}.{}, name={index}, replace=True)", start_of_call(build)),
    }
}

fn start_of_call(build: &Build) -> String {
    let (column, mut settings) = (text(&build.column), build.settings.clone());
    if let Some(kind) = settings.remove(VECTOR_TYPE).filter(|_| build.storage == DetailsType::Vector) {
        return format!("create_index({column}, {}{}", python(&kind), keywords(&settings, "lance.query"));
    }
    let has_name = build.storage == DetailsType::Inverted || (settings.is_empty() && build.storage != DetailsType::Fm);
    let kind = if has_name && build.wrapper.is_none() {
        text(&build.storage.name().to_uppercase()) + &keywords(&settings, "lance.query")
    } else {
        let (name, parameters) = plugin(build);
        format!("lance.indices.IndexConfig({}, {})", text(&name), python(&parameters))
    };
    format!("create_scalar_index({column}, {kind}")
}
