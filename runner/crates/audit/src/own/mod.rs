//! The user's own queries. Their right answers are worked out from all rows, with one pass over a column for all of them.

mod blame;
mod compare;
mod filter;
mod judge;
mod nearest;
mod query;
mod rows;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
pub(crate) use blame::by_indexes as blame_indexes;
pub(crate) use compare::compare;
use conformance_spec::{model::DetailsType, wording::clip};
use judge::{Judge, Stop, Vectors};
use nearest::Search;
pub use query::OwnQuery;
use reference_impl::rules::ownership;
use roaring::RoaringTreemap;
use rows::Mistake;
use text::Postings;

use crate::{
    CheckId,
    entries::text::analyzer::Analyzer,
    finding::{EXAMPLES, ExampleRow, Finding},
    profile::{IndexProfile, Profile},
    read::{
        Reading, examples,
        no_verdict::{NoVerdict, unknown},
        rows::Source,
    },
    reader::Reader,
    releases::{Naming, Releases},
    remedy::{Place, Remedy},
    settings::VECTOR_TYPE,
    table::{Column, Index, Table},
    verdict::{Given, QueryReport, QueryStatus, TableReport},
};

/// An adapter makes a search exact by probing so many.
const PROBED_PARTITIONS: u64 = 1000;

/// What is worked out for a query, or why it cannot be.
type Worked<T> = Result<T, String>;

/// `rows` otherwise says why they are not read. Fails only where the store or an engine does.
pub(crate) fn check(
    queries: &[OwnQuery],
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
    let context = Context { table, reading, reader, columns: &columns, profile: &report.profile };
    let (passing, postings) = (context.passing(&queries)?, context.postings(&queries)?);
    let searches = context.searches(&queries, &passing)?;
    for ((own, passing), search) in queries.into_iter().zip(&passing).zip(&searches) {
        let (asked, finding) = context.judge(own, passing, &postings, search)?;
        report.own_queries.push(asked);
        report.findings.extend(finding);
    }
    Ok(())
}

/// Passes on only what is the trouble of the store or of an engine.
fn worked<T>(outcome: Result<T>) -> Result<Worked<T>> {
    match outcome {
        Err(cause) if matches!(cause.downcast_ref(), Some(NoVerdict::Unread(_))) => Err(cause),
        outcome => Ok(outcome.map_err(|cause| format!("{cause:#}"))),
    }
}

/// The live rows that a query's filter and its fragments leave.
struct Passing {
    rows: Worked<RoaringTreemap>,
    is_scanned: bool,
    /// Why the query is none for this table, if the reader refuses it too.
    misfit: Option<String>,
}

struct Context<'a> {
    table: &'a Table,
    reading: &'a Reading<'a>,
    reader: &'a Reader<'a>,
    columns: &'a [Column],
    profile: &'a Profile,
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

    fn passing(&self, queries: &[&OwnQuery]) -> Result<Vec<Passing>> {
        let filters = Vec::from_iter(BTreeSet::from_iter(queries.iter().filter_map(|it| it.query.filter.as_deref())));
        let evaluated = worked(filter::evaluate(self.reading, &filters))?.unwrap_or_default();
        let (evaluated, census) =
            (BTreeMap::from_iter(filters.into_iter().zip(evaluated)), self.reading.census(Naming::ById)?);
        let of_query = |own: &&OwnQuery| {
            let lacking = own.searched().into_iter().find(|name| self.column(name).is_none());
            let (mut misfit, mut is_scanned) = (lacking.map(|name| format!("the table has no column `{name}`")), false);
            let mut rows = match own.query.filter.as_deref().map(|sql| (sql, evaluated.get(sql).cloned().flatten())) {
                None => Ok(census.all.clone()),
                Some((_, Some(rows))) => Ok(rows),
                Some((sql, None)) => {
                    is_scanned = true;
                    let scanned = worked(filter::scan(self.reading, self.reader, sql))?;
                    scanned.and_then(|rows| rows.inspect_err(|why| misfit = Some(why.clone())))
                }
            };
            let searched = own.searched().into_iter().filter(|_| own.query.fast_search);
            let indexes = searched.filter_map(|name| {
                self.index_on(&name, DetailsType::Vector).or(self.index_on(&name, DetailsType::Inverted))
            });
            let covered = indexes.map(|(index, _)| {
                &self.table.fragments.ids - ownership::uncovered(&self.table.fragments.ids, &index.coverages())
            });
            for fragments in covered.chain(own.query.fragments.iter().map(FromIterator::from_iter)) {
                rows.iter_mut().for_each(|rows| *rows &= census.within(&fragments));
            }
            Ok(Passing { rows, is_scanned, misfit })
        };
        queries.iter().map(of_query).collect()
    }

    fn postings(&self, queries: &[&OwnQuery]) -> Result<BTreeMap<String, Worked<Postings>>> {
        let texts = Vec::from_iter(queries.iter().filter_map(|it| it.text()));
        let of_column = |name: &String| {
            let indexed = self.column(name).zip(self.index_on(name, DetailsType::Inverted));
            let (column, (_, index)) = indexed.ok_or_else(|| {
                unknown(format!("`{name}` has no full-text index, whose settings would give its terms"))
            })?;
            let analyzer =
                Analyzer { reader: self.reader, files: &self.reading.files, settings: index.settings.clone() };
            Postings::of(self.reading, column, &analyzer, &texts)
        };
        let names = BTreeSet::from_iter(texts.iter().flat_map(|it| it.columns()));
        names.into_iter().map(|name| Ok((name.clone(), worked(of_column(name))?))).collect()
    }

    fn searches<'p>(&'p self, queries: &[&OwnQuery], passing: &'p [Passing]) -> Result<Vec<Worked<Search<'p>>>> {
        let all = &self.reading.census(Naming::ById)?.all;
        let of_query = |(own, passing): (&&OwnQuery, &'p Passing)| {
            let (nearest, column) = own
                .nearest()
                .and_then(|it| Some((it, self.column(&it.column)?)))
                .ok_or_else(|| unknown("it has no vector"))?;
            // Without its index, a search is by L2.
            let index = self.index_on(&nearest.column, DetailsType::Vector).filter(|_| !own.query.scan);
            let among = if own.query.postfilter { all } else { passing.rows.as_ref().map_err(unknown)? };
            Search::new(nearest, column, index.map(|(_, it)| &it.settings), among)
        };
        let mut searches = queries.iter().zip(passing).map(of_query).map(worked).collect::<Result<Vec<_>>>()?;
        for column in self.columns {
            let is_on_it = |own: &&OwnQuery| own.nearest().is_some_and(|it| it.column == column.name());
            let mut own =
                Vec::from_iter(queries.iter().zip(&mut searches).filter(|(own, _)| is_on_it(own)).map(|it| it.1));
            let mut open = Vec::from_iter(own.iter_mut().filter_map(|it| it.as_mut().ok()));
            if !open.is_empty()
                && let Err(why) = worked(nearest::run(self.reading, column, &mut open))?
            {
                own.into_iter().for_each(|it| *it = Err(why.clone()));
            }
        }
        Ok(searches)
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
        let mut report =
            QueryReport { line, reader, status: QueryStatus::Right, rows: None, recall: None, scanned_by, given };
        let nothing = RoaringTreemap::new();
        let mut judge = Judge {
            reading: self.reading,
            reader: self.reader,
            own,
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
            (Err(_), Some(why)) if own.table.is_none() && report.rows.is_none() => {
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

    fn truth<'t>(
        &'t self,
        own: &OwnQuery,
        passing: &Passing,
        postings: &BTreeMap<String, Worked<Postings>>,
        search: &'t Worked<Search>,
    ) -> Result<(Option<rows::Bounds>, Option<Vectors<'t>>)> {
        passing.misfit.as_ref().or(passing.rows.as_ref().err()).map_or(Ok(()), |why| Err(unknown(why)))?;
        let of_text = |text: conformance_spec::model::TextQuery| {
            let columns =
                text.columns().into_iter().map(|name| Ok((name.clone(), postings[name].as_ref().map_err(unknown)?)));
            text::matching(&text, &columns.collect::<Result<_>>()?)
        };
        let of_vector = |column: &'t Column| {
            let settings = self.index_on(&column.name(), DetailsType::Vector).map(|(_, index)| &index.settings);
            let can_be_exact = settings.is_none_or(|it| {
                it.get(VECTOR_TYPE).and_then(|kind| kind.as_str()).is_some_and(|kind| !kind.contains("HNSW"))
                    && it.get("num_partitions").and_then(|count| count.as_u64()) <= Some(PROBED_PARTITIONS)
            });
            anyhow::Ok(Vectors { search: search.as_ref().map_err(unknown)?, column, can_be_exact })
        };
        Ok((
            own.text().map(of_text).transpose()?,
            own.nearest().and_then(|it| self.column(&it.column)).map(of_vector).transpose()?,
        ))
    }

    /// Where each element of a list is a document, its row comes once for each.
    fn may_repeat(&self, own: &OwnQuery) -> bool {
        let indexes = own.searched().into_iter().filter_map(|name| self.index_on(&name, DetailsType::Inverted));
        Vec::from_iter(indexes).iter().any(|(_, index)| index.settings.contains_key("document_granularity"))
    }

    fn finding(&self, own: &OwnQuery, mistake: &Mistake, report: &QueryReport) -> Result<Finding> {
        let mut shown = Vec::new();
        for (how, rows) in &mistake.rows {
            let some = RoaringTreemap::from_iter(rows.iter().take((EXAMPLES / mistake.rows.len()).max(1)));
            let mut live = self.reading.examples(Naming::ById, &some)?;
            let filtered = self.columns.iter().filter(|column| column.field_ids.len() <= 2 && own.reads(column));
            let key = Column::key(&self.table.manifest.fields);
            let searched = own.searched().first().and_then(|name| self.column(name));
            let column = searched.or(filtered.min_by_key(|column| key.iter().any(|it| it.field.id == column.field.id)));
            worked(examples::describe(
                self.reading,
                &mut live,
                column.map(|column| Source { column, naming: Naming::ById, json: None }),
            ))?
            .ok();
            let gone = some.iter().filter(|&id| live.iter().all(|it| it.row_id != id));
            let gone = Vec::from_iter(gone.map(|row_id| ExampleRow {
                row_id,
                wrong: Some("deleted".to_owned()),
                ..ExampleRow::default()
            }));
            shown.extend(live.into_iter().map(|it| ExampleRow { wrong: Some((*how).to_owned()), ..it }).chain(gone));
        }
        let (release, names) = (self.reader.release(), Vec::from_iter(report.given.indexes.iter().map(String::as_str)));
        let mut read = self.table.indexes.iter().filter(|index| names.contains(&index.name.as_str()));
        let is_lagging =
            read.any(|index| !ownership::uncovered(&self.table.fragments.ids, &index.coverages()).is_empty());
        let fault = blame::by_form(own, mistake, &self.profile.with_only(&names), &release, is_lagging);
        let message = format!("Line {}, {}, {}.", own.line, own.shown(), clip(mistake.what.trim_end_matches('.'), 400));
        let finding = Finding::error(CheckId::OwnQuery, "QRY-1", message).mended_by(Remedy::NONE);
        Ok(Finding {
            rows: Some(mistake.rows.iter().map(|(_, rows)| rows.len()).sum()).filter(|&rows| rows > 0),
            examples: shown,
            fault: fault.map(|it| it.id.clone()),
            ..finding.affecting(release.major().map(Releases::only).unwrap_or_default())
        })
    }
}
