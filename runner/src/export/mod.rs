//! A table case as a script that needs only pylance. It makes the calls that the pylance adapter makes.

use anyhow::{Result, ensure};
use conformance_spec::{
    ColumnType, DataType, IndexType, Row,
    case::{Case, QueryStep, Step},
    table::{Column, CreateIndex, MergeInsert, OptimizeMode, Query},
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::text::printable;

/// Each helper is a paragraph of this file. A script takes only those that it needs.
const HELPERS: &str = include_str!("helpers.py");
const DATASET: &str = "lance.dataset(URI)";

pub fn script(case: &Case) -> Result<String> {
    ensure!(case.call.is_none(), "`{}` is a function case, and pylance has no call for it", case.id);
    let columns = match case.steps.first() {
        Some(Step::Create(create)) => create.columns.as_slice(),
        _ => &[],
    };
    let types: Vec<String> =
        columns.iter().map(|column| format!("{}: {}", literal(&column.name), arrow_type(column.column_type))).collect();
    let steps = statements(&case.steps, columns);
    let body = format!("URI = tempfile.mkdtemp()\nTYPES = {{{}}}\n\n\n", types.join(", "));
    let helpers = helpers_for(&steps);
    // A comment in the first two lines could declare the file's encoding, so users' text starts below them.
    let about: String =
        printable(&format!("{}\n{}", case.id, case.why)).lines().map(|line| format!("# {line}\n")).collect();
    let imports = imports_for(&[body.as_str(), &helpers, &steps].concat());
    Ok(format!(
        "# Needs only pylance. It fails an assertion, or raises, if Lance is wrong.\n#\n{about}{imports}\n{body}{helpers}{steps}print(\"right on pylance\", lance.__version__)\n"
    ))
}

fn helpers_for(steps: &str) -> String {
    let mut needed: Vec<&str> = Vec::new();
    // A helper calls only those above it.
    for helper in HELPERS.trim_end().split("\n\n\n").collect::<Vec<_>>().into_iter().rev() {
        let call = helper.strip_prefix("def ").and_then(|rest| rest.split_inclusive('(').next());
        if call.is_some_and(|call| steps.contains(call) || needed.iter().any(|caller| caller.contains(call))) {
            needed.push(helper);
        }
    }
    needed.iter().rev().map(|helper| format!("{helper}\n\n\n")).collect()
}

fn imports_for(code: &str) -> String {
    let imports = [
        ("contextlib.", "import contextlib"),
        ("glob.", "import glob"),
        ("json.", "import json"),
        ("re.search", "import re"),
        ("struct.", "import struct"),
        ("tempfile.", "import tempfile"),
        ("Any", "from typing import Any"),
        ("lance.", "\nimport lance"),
        ("pa.", "import pyarrow as pa"),
        ("LanceFileReader", "from lance.file import LanceFileReader"),
        ("IndexConfig", "from lance.indices import IndexConfig"),
        ("MatchQuery(", "from lance.query import MatchQuery"),
    ];
    imports.iter().filter(|(mark, _)| code.contains(mark)).map(|(_, line)| format!("{line}\n")).collect()
}

fn statements(steps: &[Step], columns: &[Column]) -> String {
    let compares_scores = steps.iter().any(|step| matches!(step, Step::Query(asked) if asked.expect.same_scores));
    let code = |step: &Step| match step {
        Step::Query(asked) if compares_scores && asked.query.text_match.is_some() => {
            let check = if asked.expect.same_scores { "assert scores ==" } else { "scores =" };
            format!(
                "{}\n{check} scores_of({})\n",
                query(asked, columns),
                scan_options(&asked.query).trim_start_matches(", ")
            )
        }
        other => statement(other, columns) + "\n",
    };
    steps.iter().map(code).collect()
}

fn statement(step: &Step, columns: &[Column]) -> String {
    let all: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    let table = |names: &[String], rows: &[Row]| format!("table({}, {})", literal(&names), cells(rows, names, columns));
    match step {
        Step::Create(create) => {
            let stable = create.stable_row_ids.then_some(true);
            let options = json!({"max_rows_per_file": create.rows_per_fragment, "enable_stable_row_ids": stable, "data_storage_version": create.file_version});
            format!("lance.write_dataset({}, URI{})", table(&all, &create.rows), keywords(&options))
        }
        Step::Append(append) => format!("{DATASET}.insert({})", table(&all, &append.rows)),
        Step::Delete(delete) => format!("{DATASET}.delete({})", literal(&delete.filter)),
        Step::Update(update) => {
            let is_json = |name: &String| {
                columns.iter().any(|column| column.name == *name && column.column_type == ColumnType::Json)
            };
            let typed = |(name, sql): (&String, &String)| {
                (
                    name.clone(),
                    if is_json(name) && sql.starts_with('\'') { format!("jsonb {sql}") } else { sql.clone() }.into(),
                )
            };
            format!(
                "{DATASET}.update({}, {})",
                literal(&update.set.iter().map(typed).collect::<Map<_, _>>()),
                literal(&update.filter)
            )
        }
        Step::MergeInsert(merge) => format!("{}.execute({})", merge_builder(merge), table(&merge.columns, &merge.rows)),
        Step::RewriteColumns(rewrite) => format!("rewrite_columns({})", table(&rewrite.columns, &rewrite.rows)),
        Step::CreateIndex(index) => create_index(index),
        Step::DropIndex(index) => format!("{DATASET}.drop_index({})", literal(&index.name)),
        Step::Optimize(optimize) => format!(
            "{DATASET}.optimize.optimize_indices({})",
            match optimize.mode {
                OptimizeMode::Default => "",
                OptimizeMode::Delta => "num_indices_to_merge=0",
                OptimizeMode::Merge => "num_indices_to_merge=1000",
            }
        ),
        Step::Compact(compact) => format!(
            "{DATASET}.optimize.compact_files({})",
            if compact.defer_remap { "defer_index_remap=True" } else { "" }
        ),
        Step::Query(asked) => query(asked, columns),
        Step::Segments(check) => format!("expect_segments({}, {})", literal(&check.index), literal(&check.expect)),
        Step::Plant(plant) => format!("plant({})", literal(plant)),
        Step::Attempt { step, must_refuse } => {
            let otherwise = if *must_refuse { "\n    raise SystemExit(\"the step was not refused\")" } else { "" };
            format!("with contextlib.suppress(Exception):\n    {}{otherwise}", statement(step, columns))
        }
        Step::SwapRoles {} => "# From here on, the release that only read the table writes it.".to_owned(),
    }
}

fn merge_builder(merge: &MergeInsert) -> String {
    let insert = if merge.insert { ".when_not_matched_insert_all()" } else { "" };
    let mode = merge
        .in_place
        .map(|in_place| format!(".write_mode(\"rewrite_{}\")", if in_place { "columns" } else { "rows" }));
    format!(
        "{DATASET}.merge_insert({}).when_matched_update_all(){insert}{}",
        literal(&merge.on),
        mode.unwrap_or_default()
    )
}

fn create_index(index: &CreateIndex) -> String {
    let column = literal(&index.column);
    let mut options = json!({});
    let stages = index.analyzer.map_or(String::new(), |analyzer| format!(", **{}", literal(&analyzer)));
    options["name"] = json!(index.name);
    if let Some(fragments) = &index.fragments {
        return format!(
            "split_build({column}, {}, {}{}{stages})",
            index_config(index),
            literal(fragments),
            keywords(&options)
        );
    }
    options["train"] = json!((!index.train).then_some(false));
    match index.index_type {
        IndexType::IvfFlat => format!(
            "{DATASET}.create_index({column}, \"IVF_FLAT\", num_partitions=1, replace=True{})",
            keywords(&options)
        ),
        _ => format!("{DATASET}.create_scalar_index({column}, {}{}{stages})", index_config(index), keywords(&options)),
    }
}

fn index_config(index: &CreateIndex) -> String {
    let storage = index.target.unwrap_or(index.index_type);
    let page_setting = match storage {
        IndexType::Btree => Some("zone_size"),
        IndexType::Zonemap => Some("rows_per_zone"),
        IndexType::Bloomfilter => Some("number_of_items"),
        _ => None,
    };
    let settings = page_setting.zip(index.page_rows).map(|(name, rows)| json!({ name: rows }));
    let name = storage.name().replace('_', "");
    match index.index_type {
        IndexType::Inverted | IndexType::IvfFlat => literal(&storage.name().to_uppercase()),
        IndexType::Json => {
            let data_type = index.data_type.map(|data_type: DataType| format!("{data_type:?}"));
            let wrapper = json!({"target_index_type": name, "path": index.path, "target_index_parameters": settings.map(|settings| settings.to_string()), "target_data_type": data_type});
            format!("IndexConfig(\"json\", dict({}))", keywords(&wrapper).trim_start_matches(", "))
        }
        _ => format!("IndexConfig(\"{name}\", {})", literal(&settings.unwrap_or(json!({})))),
    }
}

fn scan_options(query: &Query) -> String {
    let nearest = query.nearest.as_ref().map(
        |nearest| json!({"column": nearest.column, "q": nearest.vector, "k": nearest.k, "use_index": !query.scan}),
    );
    let is_ranked = (nearest.is_some() || query.text_match.is_some()).then_some(true);
    let mut scan = keywords(
        &json!({"filter": query.filter, "limit": query.limit, "nearest": nearest, "prefilter": is_ranked, "use_scalar_index": query.scan.then_some(false)}),
    );
    if let Some(text_match) = &query.text_match {
        scan +=
            &format!(", full_text_query=MatchQuery({}, {})", literal(&text_match.text), literal(&text_match.column));
    }
    scan
}

fn query(QueryStep { query, expect }: &QueryStep, columns: &[Column]) -> String {
    let (select, scan) = (literal(&query.select), scan_options(query));
    let mut lines = vec![format!("expect_rows({select}, {}{scan})", cells(&expect.rows, &query.select, columns))];
    lines.extend(expect.scores.iter().map(|scores| format!("expect_scores({}{scan})", literal(scores))));
    lines.extend(expect.still_uses.iter().map(|name| format!("assert uses_index({}{scan})", literal(name))));
    lines.extend(expect.avoids.iter().map(|name| format!("assert not uses_index({}{scan})", literal(name))));
    lines.join("\n")
}

fn arrow_type(column_type: ColumnType) -> String {
    match column_type {
        ColumnType::Int64 | ColumnType::Float64 | ColumnType::Utf8 => format!("pa.{column_type}()"),
        ColumnType::Bool | ColumnType::Json => format!("pa.{column_type}_()"),
        ColumnType::Utf8List => "pa.list_(pa.utf8())".to_owned(),
        ColumnType::Vector(dimension) => format!("pa.list_(pa.float32(), {dimension})"),
    }
}

/// Rows as a Python list. JSON has no NaN, so a float column spells it as text.
fn cells(rows: &[Row], names: &[String], columns: &[Column]) -> String {
    let is_float =
        |name: &String| columns.iter().any(|column| column.name == *name && column.column_type == ColumnType::Float64);
    let cell = |(cell, name): (&Value, &String)| {
        if is_float(name) && cell.is_string() { format!("float({cell})") } else { python(cell) }
    };
    let row = |row: &Row| format!("[{}]", row.iter().zip(names).map(cell).collect::<Vec<_>>().join(", "));
    format!("[{}]", rows.iter().map(row).collect::<Vec<_>>().join(", "))
}

/// `, name=value` for each field that is not null.
fn keywords(options: &Value) -> String {
    let given = options.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| format!(", {name}={}", python(value))).collect()
}

fn literal(value: &impl Serialize) -> String {
    python(&json!(value))
}

/// JSON's strings and numbers are Python's too.
fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(python).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields: Vec<String> =
                fields.iter().map(|(key, value)| format!("{}: {}", literal(key), python(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        scalar => scalar.to_string(),
    }
}
