//! `--deep`: asks an implementation the same questions with and without the index. Only queries are ever sent.

mod filters;
mod ranked;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use conformance_spec::{
    model::{Answer, DetailsType, Failure, Query, Row},
    wording::{clip, count},
};
use serde_json::Value;
use table_files::{Location, without_secrets};

use super::{
    finding::Finding,
    releases::{self, Known, Releases},
    table::{Column, Index, Table},
};
use crate::{CheckId, NoAnswer, Reader, remedy::Remedy};

const ROW_ID: &str = "_rowid";
/// Rows that are read to choose values from.
const SAMPLE_ROWS: u64 = 1000;
/// Values that are asked for.
const SAMPLE_VALUES: usize = 12;
/// Above this, filters that match most of the table are left out.
const MAX_ROWS_FOR_BROAD_FILTERS: u64 = 200_000;

/// Returns how many answers were checked. Fails only if the adapter cannot go on.
pub fn check(
    engine: &mut dyn Reader,
    known: &Known,
    table: &Table,
    index: &Index,
    findings: &mut Vec<Finding>,
) -> Result<usize> {
    let Some(column) = &index.column else { return Ok(0) };
    let hello = engine.hello().clone();
    let mut probe = Probe {
        engine,
        known,
        path: &table.roots.own,
        index,
        column,
        rows: table.live_rows(&table.fragments.ids).ok().flatten(),
        checked: 0,
        was_index_used: false,
        wrong: Vec::new(),
        left_out: None,
    };
    match probe.run().and_then(|()| probe.engine.close(probe.path)) {
        Ok(()) => {}
        Err(NoAnswer::Stopped(why)) => bail!(why),
        Err(error @ (NoAnswer::Failed(Failure::Panicked(_)) | NoAnswer::Died(_))) => {
            probe.checked += 1;
            probe.wrong.push(("QRY-1", format!("even a scan made the reader panic or die ({})", brief(&error))));
        }
        Err(error) => probe.left_out = Some(format!("a query without the index failed: {}", brief(&error))),
    }
    let reader = format!("{} {}", hello.name, hello.version);
    if let Some((rule, first)) = probe.wrong.first() {
        let message = format!(
            "Under {reader}, {} of {} wrong. The first: {first}.",
            probe.wrong.len(),
            match probe.checked {
                1 => "1 answer was".to_owned(),
                checked => format!("{checked} answers were"),
            }
        );
        let lance = hello.lance.as_ref().or((hello.name == catalogue::PYLANCE).then_some(&hello.version));
        let release = lance.and_then(|version| releases::numbers_of(version).first().copied());
        findings.push(
            Finding::error(CheckId::WrongAnswers, rule, message).affecting(Releases { from: release, to: release }),
        );
    }
    let is_unused = probe.wrong.is_empty() && !probe.was_index_used && probe.rows != Some(0);
    if let Some(why) = probe.left_out.or(is_unused.then(|| format!("{reader} used it for no query"))) {
        let finding = Finding::unchecked(CheckId::Answers, "QRY-1", "all of the index's answers", why);
        findings.push(finding.mended_by(Remedy::advice("compare your own queries with use_scalar_index=False")));
    }
    Ok(probe.checked)
}

fn brief(error: &NoAnswer) -> String {
    clip(&without_secrets(error.to_string().lines().next().unwrap_or_default()), 200)
}

struct Probe<'a> {
    engine: &'a mut dyn Reader,
    known: &'a Known,
    path: &'a Location,
    index: &'a Index,
    column: &'a Column,
    rows: Option<u64>,
    checked: usize,
    was_index_used: bool,
    /// The rule that each wrong answer breaks, and how.
    wrong: Vec<(&'static str, String)>,
    /// Why some questions were not asked.
    left_out: Option<String>,
}

impl Probe<'_> {
    fn run(&mut self) -> Result<(), NoAnswer> {
        let Some(segment) = self.index.segments.iter().find(|segment| segment.storage.is_some()) else {
            self.left_out = Some("its type is unknown".to_owned());
            return Ok(());
        };
        let sample = self.sample()?;
        match segment.storage {
            Some(DetailsType::Inverted) if segment.json().is_none() => self.check_full_text(segment, &sample),
            Some(DetailsType::Vector) => self.check_nearest(segment, &sample),
            _ => {
                let cells: Vec<&Value> = sample.iter().map(|(_, cell)| cell).collect();
                let is_small = self.rows.is_none_or(|rows| rows <= MAX_ROWS_FOR_BROAD_FILTERS);
                match filters::for_index(self.column, segment, &cells, is_small) {
                    Ok(filters) => filters.iter().try_for_each(|filter| self.check_filter(filter))?,
                    Err(why) => self.left_out = Some(why),
                }
                Ok(())
            }
        }
    }

    /// The row id and the cell of rows from all over the table, but for NULL cells.
    fn sample(&mut self) -> Result<Vec<(Value, Value)>, NoAnswer> {
        let mut first_rows = self.ids_and_cells();
        (first_rows.scan, first_rows.limit) = (true, Some(2 * SAMPLE_ROWS as usize));
        // An odd stride, because addresses in different fragments differ by a power of two.
        let stride = (self.rows.unwrap_or(0) / SAMPLE_ROWS) | 1;
        let mut spread = first_rows.clone();
        spread.filter = (stride > 1).then(|| format!("{ROW_ID} % {stride} = 0"));
        let answer = match self.ask(spread) {
            // Older releases cannot filter by row id.
            Err(NoAnswer::Failed(Failure::Refused(_))) => self.ask(first_rows),
            answer => answer,
        };
        Ok(answer?.rows.into_iter().filter_map(id_and_cell).filter(|(_, cell)| !cell.is_null()).collect())
    }

    fn ids_and_cells(&self) -> Query {
        let mut query = Query::default();
        query.select = vec![ROW_ID.to_owned(), self.column.name()];
        query
    }

    fn ask(&mut self, query: Query) -> Result<Answer, NoAnswer> {
        let explain = !query.scan;
        match self.engine.query(self.path, query, explain) {
            Err(error) if error.is_about_access() => {
                self.path.note_failed_read(format!("the reader could not get at a file: {}", brief(&error)));
                Err(NoAnswer::Broke(brief(&error)))
            }
            answer => answer,
        }
    }

    /// `None` if the implementation failed, which counts as a wrong answer.
    fn ask_index(&mut self, query: Query, shown: &str) -> Result<Option<Answer>, NoAnswer> {
        match self.ask(query) {
            Ok(answer) => {
                self.checked += 1;
                // The names in a plan are not quoted, so one with a space or a comma comes back cut.
                let is_this = |name: &String| self.index.name.starts_with(name.as_str());
                self.was_index_used |= answer.indexes_used.as_ref().is_none_or(|names| names.iter().any(is_this));
                Ok(Some(answer))
            }
            Err(error @ (NoAnswer::Failed(Failure::Refused(_) | Failure::Panicked(_)) | NoAnswer::Died(_))) => {
                self.checked += 1;
                self.wrong.push(("QRY-1", format!("{shown} failed with the index ({})", brief(&error))));
                Ok(None)
            }
            Err(error @ NoAnswer::Stopped(_)) => Err(error),
            Err(error) => {
                self.left_out = Some(format!("{shown} got no answer: {}", brief(&error)));
                Ok(None)
            }
        }
    }

    fn check_filter(&mut self, filter: &str) -> Result<(), NoAnswer> {
        let mut query = Query::default();
        (query.filter, query.select) = (Some(filter.to_owned()), vec![ROW_ID.to_owned()]);
        let mut scan = query.clone();
        scan.scan = true;
        let shown = clip(filter, 200);
        let scanned = match self.ask(scan) {
            Err(error @ NoAnswer::Failed(Failure::Refused(_) | Failure::Unsupported(_))) => {
                self.left_out = Some(format!("{shown} failed without the index: {}", brief(&error)));
                return Ok(());
            }
            scanned => scanned?,
        };
        let Some(indexed) = self.ask_index(query, &shown)? else { return Ok(()) };
        let mut surplus = BTreeMap::<String, i64>::new();
        for (rows, sign) in [(&indexed.rows, 1), (&scanned.rows, -1)] {
            for id in rows.iter().filter_map(|row| row.first()) {
                *surplus.entry(id.to_string()).or_default() += sign;
            }
        }
        if let Some((id, &difference)) = surplus.iter().find(|(_, difference)| **difference != 0) {
            let (with, without) = (count(indexed.rows.len(), "row"), scanned.rows.len());
            let how = if difference > 0 { "extra" } else { "missing" };
            self.wrong.push((
                "QRY-1",
                format!("{shown} gave {with} with the index and {without} without; _rowid {id} is {how}"),
            ));
        }
        Ok(())
    }
}

fn id_and_cell(row: Row) -> Option<(Value, Value)> {
    <[Value; 2]>::try_from(row).ok().map(Into::into)
}

/// At most [`SAMPLE_VALUES`] items at even distances, with the first and the last.
fn spread<T: Clone>(items: &[T]) -> Vec<T> {
    if items.len() <= SAMPLE_VALUES {
        return items.to_vec();
    }
    (0..SAMPLE_VALUES).map(|step| items[step * (items.len() - 1) / (SAMPLE_VALUES - 1)].clone()).collect()
}
