//! The right answers, with one pass over a column for all queries.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::model::{DetailsType, TextQuery};
use reference_impl::rules::ownership;
use roaring::RoaringTreemap;

use super::{
    Context, OwnQuery, filter,
    judge::Vectors,
    nearest::{self, Search},
    rows,
    text::{self, Postings},
};
use crate::{
    entries::text::analyzer::Analyzer,
    read::no_verdict::{NoVerdict, unknown},
    releases::Naming,
    settings::VECTOR_TYPE,
    table::Column,
};

/// An adapter makes a search exact by probing so many.
const PROBED_PARTITIONS: u64 = 1000;

/// What is worked out for a query, or why it cannot be.
pub type Worked<T> = Result<T, String>;

/// Passes on only what is the trouble of the store or of an engine.
pub fn worked<T>(outcome: Result<T>) -> Result<Worked<T>> {
    match outcome {
        Err(cause) if matches!(cause.downcast_ref(), Some(NoVerdict::Unread(_))) => Err(cause),
        outcome => Ok(outcome.map_err(|cause| format!("{cause:#}"))),
    }
}

/// The live rows that a query's filter and its fragments leave.
pub struct Passing {
    pub rows: Worked<RoaringTreemap>,
    pub is_scanned: bool,
    /// Why the query is none for this table, if the reader refuses it too.
    pub misfit: Option<String>,
}

impl Context<'_> {
    pub fn passing(&self, queries: &[&OwnQuery]) -> Result<Vec<Passing>> {
        let filters = Vec::from_iter(BTreeSet::from_iter(queries.iter().filter_map(|it| it.query.filter.as_deref())));
        let evaluated = worked(filter::evaluate(self.reading, &filters))?.unwrap_or_default();
        let (evaluated, census) =
            (BTreeMap::from_iter(filters.into_iter().zip(evaluated)), self.reading.census(Naming::ById)?);
        let of_query = |own: &&OwnQuery| {
            let (mut misfit, mut is_scanned) = (self.misfit_of_search(own), false);
            let mut rows = match own.query.filter.as_deref().map(|sql| (sql, evaluated.get(sql).cloned().flatten())) {
                None => Ok(census.all.clone()),
                Some((_, Some(rows))) => Ok(rows),
                Some((sql, None)) => {
                    is_scanned = true;
                    let scanned = worked(filter::scan(self.reading, self.reader, sql))?.and_then(|rows| rows);
                    if scanned.is_err() {
                        misfit = misfit.or(worked(filter::misfit(self.reading, self.reader, sql))?.ok().flatten());
                    }
                    scanned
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

    pub fn postings(&self, queries: &[&OwnQuery]) -> Result<BTreeMap<String, Worked<Postings>>> {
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

    pub fn searches<'p>(&'p self, queries: &[&OwnQuery], passing: &'p [Passing]) -> Result<Vec<Worked<Search<'p>>>> {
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

    pub fn truth<'t>(
        &'t self,
        own: &OwnQuery,
        passing: &Passing,
        postings: &BTreeMap<String, Worked<Postings>>,
        search: &'t Worked<Search>,
    ) -> Result<(Option<rows::Bounds>, Option<Vectors<'t>>)> {
        passing.misfit.as_ref().or(passing.rows.as_ref().err()).map_or(Ok(()), |why| Err(unknown(why)))?;
        let of_text = |text: TextQuery| {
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

    /// Why its search is none for this table's columns.
    fn misfit_of_search(&self, own: &OwnQuery) -> Option<String> {
        if let Some(name) = own.searched().into_iter().find(|name| self.column(name).is_none()) {
            return Some(format!("the table has no column `{name}`"));
        }
        let (nearest, length) = own.nearest().and_then(|it| Some((it, it.targets().first()?.len())))?;
        let cells = &self.column(&nearest.column)?.leaf_type;
        let fits = cells.starts_with("fixed_size_list:") && cells.ends_with(&format!(":{length}"));
        (!fits).then(|| format!("`{}` holds no vectors of length {length}", nearest.column))
    }
}
