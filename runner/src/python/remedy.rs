//! A finding's remedy as one line of Python, which needs only `import lance`.

use anyhow::Result;
use audit::{
    finding::Finding,
    remedy::{Action, Build, Remedy, Wrapper},
};
use conformance_spec::model::DetailsType;
use serde_json::{Value, json};

use super::program::{Argument, Program};

pub fn line(finding: &Finding) -> Result<String> {
    let Some(Remedy { action, advice }) = &finding.remedy else { return Ok(String::new()) };
    let call = action.as_ref().map(|action| call(&finding.table, action)).transpose()?;
    let parts: Vec<String> = call.into_iter().chain(advice.iter().map(|advice| format!("# {advice}"))).collect();
    Ok(parts.join("  "))
}

fn call(table: &str, action: &Action) -> Result<String> {
    let mut program = Program::default();
    let dataset = Argument::Code(program.call("open_table", [table.into()])?);
    let (index, column, build) = match action {
        Action::Drop { index } => return program.call("drop_index", [dataset, index.into()]),
        Action::Rebuild { index, column, build } => (index, column, build),
    };
    let (function, kind, settings): (_, Argument, Value) = match build {
        Build::Vector(None) => ("rebuild_vector_index", "IVF_FLAT".into(), json!({})),
        Build::Vector(Some(found)) => {
            let settings = json!({"metric": found.distance_type, "num_sub_vectors": found.sub_vectors});
            ("rebuild_vector_index", (&found.kind).into(), without_nulls(settings))
        }
        Build::FullText(settings) => ("rebuild_scalar_index", "INVERTED".into(), settings.clone().into()),
        Build::Scalar { storage, page_rows, wrapper } => {
            ("rebuild_scalar_index", scalar_kind(&mut program, *storage, *page_rows, wrapper.as_ref())?, json!({}))
        }
    };
    program.call(function, [dataset, column.into(), kind, (&settings).into(), index.into()])
}

fn scalar_kind(
    program: &mut Program,
    storage: DetailsType,
    page_rows: Option<u64>,
    wrapper: Option<&Wrapper>,
) -> Result<Argument> {
    let (plugin, settings) = (storage.name().replace('_', ""), without_nulls(json!({ "rows_per_zone": page_rows })));
    let (plugin, settings) = match wrapper {
        // pylance has a name for each of the others.
        None if page_rows.is_none() && storage != DetailsType::Fm => return Ok((&storage.name().to_uppercase()).into()),
        None => (plugin, settings),
        Some(Wrapper { path, data_type }) => {
            let wrapped = json!({
                "target_index_type": plugin,
                "path": path,
                "target_index_parameters": page_rows.map(|_| settings.to_string()),
                "target_data_type": data_type.map(|data_type| format!("{data_type:?}")),
            });
            ("json".to_owned(), without_nulls(wrapped))
        }
    };
    program.call("plugin_config", [(&plugin).into(), (&settings).into()]).map(Argument::Code)
}

fn without_nulls(mut fields: Value) -> Value {
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    fields
}
