//! What no case can ask: a wrong request, a copy of a table, and the requests of the audit.

use std::{fs, path::Path};

use anyhow::Context;
use conformance_spec::model::{
    Answer, Append, BuildIndex, Case, Column, ColumnType, Create, DetailsType, Failure, Feature, FileColumns, FileRead,
    Query, Request, Step, Version,
};
use engines::{Peer, RequestError, Table};
use serde_json::json;
use table_files::{Location, manifest};

use crate::drive::{self, Parties};

/// An Arrow stream with two texts.
const TEXTS: &[u8] = include_bytes!("texts.arrows");

pub(super) const REFUSAL: &str = "an error of the implementation";
pub(super) const UNKNOWN_FIELD: &str = "an unknown field";

/// `Ok` has what is wrong, if anything.
type Tried = Result<Option<&'static str>, RequestError>;

/// `None` if a case tries it.
pub(super) fn attempt(subject: &str, parties: &mut Parties) -> Option<Tried> {
    let attempt: fn(&mut Peer, &Path) -> Tried = match subject {
        REFUSAL => refusal,
        UNKNOWN_FIELD => unknown_field,
        "close" => |peer, table| peer.send(table, Request::Close {}).map(|_| None),
        "cleanup" if parties.writer.writes_lance_tables() && !parties.writer.adapter.takes("restore") => cleanup,
        "read_files" => read_files,
        "query_version" => |peer, table| {
            let at = Version { version: 1, branch: None };
            has_its_row(peer.ask(table, Request::QueryVersion { at, query: Query::default(), explain: false })?)
        },
        "build_index" => build_index,
        _ if subject == Feature::TableCopies.name() => copy,
        _ if subject == Feature::StorageOptions.name() => |peer, table| {
            let storage_options = [("region".to_owned(), "none".to_owned())].into();
            has_its_row(peer.ask(Table { storage_options, ..table.into() }, query(None))?)
        },
        _ => return None,
    };
    let mut create = Create::default();
    (create.columns, create.rows) = (vec![Column::new("id", ColumnType::Int64)], vec![vec![json!(7)]]);
    let (table, steps) = (parties.writer.adapter.new_table(), [Step::Create(create.clone())]);
    let tried = match parties.writer.writes_lance_tables() {
        // A helper may have to write it. A case ends with `close`, after which only such a table is still there.
        true => {
            drive::play(&steps, &steps, parties, &table);
            Ok(())
        }
        false => parties.writer.send(&table, Request::Create(create)).map(drop),
    };
    let tried = tried.and_then(|()| attempt(&mut parties.writer, &table));
    Some(parties.writer.close(&table).and(tried))
}

/// No answer shows a vector index's kind or its partitions, but Lance's files do.
pub(super) fn is_stored_otherwise(case: &Case, parties: &mut Parties) -> bool {
    let asked = case.steps.iter().find_map(|step| if let Step::CreateIndex(it) = step { Some(it) } else { None });
    let asked =
        asked.filter(|it| it.index_type.details_type() == DetailsType::Vector && parties.writer.writes_lance_tables());
    let Some(asked) = asked else { return false };
    let table = parties.writer.adapter.new_table();
    drive::play(&case.steps, &case.steps, parties, &table);
    let layout = table_files::layout::read(&Location::local(&table)).unwrap_or_default();
    let files = || layout.folders.values().flat_map(|folder| folder.values());
    let kind = format!("{:?}", asked.index_type.name().to_uppercase());
    let is_of_kind = files().any(|file| file.metadata.get("lance:index").is_some_and(|it| it.contains(&kind)));
    let is_split =
        |count| files().filter_map(|file| file.partitions.as_ref()).any(|it| it.len() as u64 == u64::from(count));
    !is_of_kind || !asked.partitions.is_none_or(is_split)
}

fn query(filter: Option<&str>) -> Request {
    let mut query = Query::default();
    query.filter = filter.map(str::to_owned);
    Request::Query { query, explain: false }
}

fn has_its_row(answer: Answer) -> Tried {
    Ok((answer.rows != [[json!(7)]]).then_some("the table's one row must be the answer"))
}

fn refusal(peer: &mut Peer, table: &Path) -> Tried {
    peer.send(table, query(None))?;
    match peer.send(table, query(Some("no_such_column = 1"))) {
        Err(RequestError::Failed(Failure::Refused(_), _)) => Ok(None),
        other => other.map(|_| Some("a filter on a missing column must get the status `refused`")),
    }
}

fn unknown_field(peer: &mut Peer, table: &Path) -> Tried {
    match peer.send_with_stray_field(table, query(None)) {
        Err(error) if error.is_unsupported() => Ok(None),
        other => other.map(|_| Some("a request with a field that the adapter does not know must get `unsupported`")),
    }
}

fn copy(peer: &mut Peer, table: &Path) -> Tried {
    if !peer.writes_lance_tables() || !peer.adapter.takes("query") {
        return Ok(None);
    }
    let copy = peer.adapter.new_table();
    fs::rename(table, &copy).context("cannot move the table")?;
    let answer = peer.ask(&copy, query(None));
    peer.close(&copy).and(answer).and_then(has_its_row)
}

fn cleanup(peer: &mut Peer, table: &Path) -> Tried {
    peer.send(table, Request::Append(Append::new(vec![vec![json!(8)]])))?;
    peer.send(table, Request::Cleanup(Default::default()))?;
    Ok((manifest::versions(&Location::local(table))?.len() > 1).then_some("an old version is still there"))
}

fn read_files(peer: &mut Peer, table: &Path) -> Tried {
    let file = Location::local(table).join("data").list()?.pop().context("the table has no data file")?;
    let files =
        vec![FileRead { uri: file.to_string(), columns: FileColumns::Columns(vec!["id".to_owned()]), rows: None }];
    let mut has_cell = false;
    peer.begin("", Request::ReadFiles { files })?.stream(&mut |_, part| {
        has_cell |= part.windows(8).any(|bytes| bytes == 7_i64.to_le_bytes());
        true
    })?;
    Ok((!has_cell).then_some("no part has the file's one row"))
}

fn build_index(peer: &mut Peer, table: &Path) -> Tried {
    let (rows, built) = (table.with_extension("arrows"), peer.adapter.new_table());
    fs::write(&rows, TEXTS).with_context(|| rows.display().to_string())?;
    let (rows, index_type) = (rows.display().to_string(), "INVERTED".to_owned());
    peer.send(&built, Request::BuildIndex(BuildIndex { rows, index_type, settings: Default::default() }))?;
    Ok(table_files::state::read(&Location::local(&built))?.segments.is_empty().then_some("the table has no index"))
}
