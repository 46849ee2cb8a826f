//! The user's own queries. Each is asked of the reader, and compared with its right answer over all rows.

mod blame;
mod compare;
mod filter;
mod finding;
mod judge;
mod nearest;
mod query;
mod rows;
mod text;
mod truth;

use std::collections::BTreeMap;

use anyhow::Result;
pub(crate) use blame::by_indexes as blame_indexes;
pub(crate) use compare::compare;
use conformance_spec::model::DetailsType;
pub use judge::MOST_ROWS;
use judge::{Judge, Stop};
use nearest::Search;
pub use query::OwnQuery;
use roaring::RoaringTreemap;
use text::Postings;
use truth::{Passing, Worked};

use crate::{
    CheckId,
    finding::Finding,
    profile::{IndexProfile, Profile},
    read::{Reading, no_verdict::NoVerdict},
    reader::Reader,
    remedy::Place,
    table::{Column, Index, Table},
    verdict::{Given, QueryReport, QueryStatus, TableReport},
};

/// `rows` otherwise says why they are not read. Fails only where the store or an engine does.
pub(crate) fn check(
    queries: &[OwnQuery],
    min_recall: Option<f64>,
    table: &Table,
    rows: Result<(&Reading, &Reader), &str>,
    report: &mut TableReport,
) -> Result<()> {
    let (uri, columns) = (Place::of(table).uri, Column::all(&table.manifest.fields));
    let queries = Vec::from_iter(queries.iter().filter(|it| it.is_for(&uri) || it.is_for(&report.table)));
    let (reading, reader) = match rows {
        _ if queries.is_empty() => return Ok(()),
        Ok(rows) => rows,
        Err(why) => {
            report.findings.push(Finding::unchecked(CheckId::OwnQuery, "QRY-1", "your queries", why));
            return Ok(());
        }
    };
    let context = Context { table, reading, reader, columns: &columns, profile: &report.profile, min_recall };
    let (passing, postings) = (context.passing(&queries)?, context.postings(&queries)?);
    let searches = context.searches(&queries, &passing)?;
    for ((own, passing), search) in queries.into_iter().zip(&passing).zip(&searches) {
        let (asked, finding) = context.judge(own, passing, &postings, search)?;
        report.own_queries.push(asked);
        report.findings.extend(finding);
    }
    Ok(())
}

struct Context<'a> {
    table: &'a Table,
    reading: &'a Reading<'a>,
    reader: &'a Reader<'a>,
    columns: &'a [Column],
    profile: &'a Profile,
    min_recall: Option<f64>,
}

impl Context<'_> {
    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name() == name)
    }

    /// The one that a search of this column takes.
    fn index_on(&self, column: &str, storage: DetailsType) -> Option<(&Index, &IndexProfile)> {
        let on_column =
            self.table.indexes.iter().filter(|index| index.column.as_ref().is_some_and(|it| it.name() == column));
        let typed = on_column.filter_map(|index| {
            Some((index, self.profile.indexes.iter().find(|it| it.name == index.name && it.storage == storage)?))
        });
        typed.min_by_key(|(index, _)| index.place)
    }

    fn judge(
        &self,
        own: &OwnQuery,
        passing: &Passing,
        postings: &BTreeMap<String, Worked<Postings>>,
        search: &Worked<Search>,
    ) -> Result<(QueryReport, Option<Finding>)> {
        let read = self.table.indexes.iter().filter(|index| index.column.as_ref().is_some_and(|it| own.reads(it)));
        let given = Given {
            digest: own.digest(),
            shown: own.shown(),
            indexes: read.map(|it| it.name.clone()).collect(),
            ..Given::default()
        };
        let scanned_by =
            passing.is_scanned.then(|| self.reading.files.decoder.release().title()).filter(|_| passing.rows.is_ok());
        let (line, reader) = (own.line, self.reader.release().title());
        let mut report = QueryReport {
            line,
            reader,
            status: QueryStatus::Right,
            rows: None,
            rows_compared: None,
            recall: None,
            scanned_by,
            given,
        };
        let nothing = RoaringTreemap::new();
        let mut judge = Judge {
            reading: self.reading,
            reader: self.reader,
            own,
            min_recall: self.min_recall,
            passing: passing.rows.as_ref().unwrap_or(&nothing),
            report: &mut report,
        };
        let outcome = match self.truth(own, passing, postings, search) {
            Err(cause) => judge.ask_as_given().and(Err(cause.into())),
            Ok((Some(matching), Some(vectors))) => {
                own.query.hybrid.iter().try_for_each(|it| judge.hybrid(it, matching.clone(), &vectors))
            }
            Ok((Some(matching), None)) => {
                own.text().iter().try_for_each(|it| judge.text(it, matching.clone(), self.may_repeat(own)))
            }
            Ok((None, Some(vectors))) => judge.nearest(&vectors),
            Ok((None, None)) => judge.filter(),
        };
        let finding = match (outcome, &passing.misfit) {
            (Ok(()), _) => None,
            (Err(Stop::NoVerdict(cause)), _) if matches!(cause.downcast_ref(), Some(NoVerdict::Unread(_))) => {
                return Err(cause);
            }
            (Err(_), Some(why)) if report.rows.is_none() => {
                report.status = QueryStatus::DoesNotFit(why.clone());
                None
            }
            (Err(Stop::NoVerdict(cause)), _) => {
                report.status = QueryStatus::NotChecked(format!("{cause:#}"));
                Some(Finding::unchecked(
                    CheckId::OwnQuery,
                    "QRY-1",
                    &format!("line {line}, {}", own.shown()),
                    format!("{cause:#}"),
                ))
            }
            (Err(Stop::Wrong(mistake)), _) => {
                report.status = QueryStatus::Wrong;
                Some(self.finding(own, &mistake, &report)?)
            }
        };
        Ok((report, finding.map(|it| Finding { line: Some(line), query: Some(own.digest()), ..it })))
    }

    /// Where each element of a list is a document, its row comes once for each.
    fn may_repeat(&self, own: &OwnQuery) -> bool {
        let indexes = own.searched().into_iter().filter_map(|name| self.index_on(&name, DetailsType::Inverted));
        Vec::from_iter(indexes).iter().any(|(_, index)| index.settings.contains_key("document_granularity"))
    }
}
