//! Filters, answered through segments wherever one serves them.

use std::collections::{BTreeSet, HashMap};

use conformance_spec::model::{DataType, DetailsType, Route};
use roaring::RoaringBitmap;

use super::{
    Table,
    fragment::StoredRow,
    segment::{Entry, Key, Segment, Tuning},
};
use crate::{
    Result,
    filter::{self, Accessor, Filter, Operand, Test},
    guess::with_guess,
    rulebook::{Guess, Owns},
    rules::{details::Details, ownership::Place, query::Truth, recovery::Origin},
    schema::FieldId,
};

/// One read of the table. A row is known by its position in `rows`.
pub(super) struct Search<'a> {
    pub table: &'a Table,
    pub rows: Vec<StoredRow<'a>>,
    by_address: HashMap<u64, usize>,
    by_row_id: HashMap<u64, usize>,
    pub use_indexes: bool,
    /// A search by text or by vector leaves out what no segment covers.
    pub is_fast: bool,
    pub indexes_used: BTreeSet<String>,
}

/// An entry, and the row that it names now.
pub(super) struct Claim<'a> {
    pub position: usize,
    pub key: &'a Key,
    pub owned: bool,
}

/// How one index answers for a column: by its entries, and by a scan of what it does not cover.
pub(super) struct Sources<'a> {
    pub details: Option<Details>,
    pub tuning: Option<Tuning>,
    pub claims: Vec<Claim<'a>>,
    pub to_scan: Vec<usize>,
}

impl<'a> Search<'a> {
    pub fn new(table: &'a Table) -> Self {
        let rows: Vec<StoredRow> =
            table.rows().filter(|row| table.rules.sees_logged_rows || !row.fragment.is_logged).collect();
        let by_address = rows.iter().enumerate().map(|(position, row)| (row.address(), position)).collect();
        let mut by_row_id = HashMap::new();
        // A moved row leaves a deleted twin with the same stable id. The id leads to the live one.
        for (position, row) in rows.iter().enumerate() {
            if row.is_live() || !by_row_id.contains_key(&row.row_id()) {
                by_row_id.insert(row.row_id(), position);
            }
        }
        Self { table, rows, by_address, by_row_id, use_indexes: true, is_fast: false, indexes_used: BTreeSet::new() }
    }

    /// The rows that the filter selects, in table order.
    pub fn matching(&mut self, filter: &Filter, route: Option<Route>) -> Vec<StoredRow<'a>> {
        let truths = self.evaluate(filter);
        self.rows
            .iter()
            .zip(truths)
            .filter(|(row, truth)| row.is_live() && (self.table.rules.selects)(*truth, route))
            .map(|(row, _)| *row)
            .collect()
    }

    /// The filter's truth for each row. A row that neither a segment nor a scan speaks for stays NULL.
    pub fn evaluate(&mut self, filter: &Filter) -> Vec<Truth> {
        let rules = &self.table.rules;
        match filter {
            Filter::Constant(truth) => self.scan(|_| *truth),
            Filter::Not(inner) => {
                let truths = self.evaluate(inner).into_iter().zip(&self.rows);
                truths.map(|(truth, row)| (rules.not)(truth).filter(|_| row.is_live())).collect()
            }
            Filter::And(parts) => self.combine(parts, rules.and),
            Filter::Or(parts) => self.combine(parts, rules.or),
            Filter::Is(inner, wanted) => {
                let truths = self.evaluate(inner);
                self.scan(|position| Some(truths[position] == *wanted))
            }
            Filter::Columns(left, wanted, right) => self.scan(|position| {
                let value = |operand: &Operand| operand.of(self.rows[position].cell(operand.column));
                (rules.compare)(&value(left), &value(right)).map(|found| found == *wanted)
            }),
            Filter::Test(operand, test) => self.test(operand, test),
        }
    }

    fn scan(&self, truth_at: impl Fn(usize) -> Truth) -> Vec<Truth> {
        self.rows.iter().enumerate().map(|(position, row)| row.is_live().then(|| truth_at(position))?).collect()
    }

    fn combine(&mut self, parts: &[Filter], connective: fn(Truth, Truth) -> Truth) -> Vec<Truth> {
        let all = parts.iter().map(|part| self.evaluate(part));
        let combined = all.reduce(|a, b| a.into_iter().zip(b).map(|(a, b)| connective(a, b)).collect());
        combined.unwrap_or_else(|| self.scan(|_| None))
    }

    fn test(&mut self, operand: &Operand, test: &Test) -> Vec<Truth> {
        let (table, use_indexes) = (self.table, self.use_indexes);
        let sources = self.sources(operand.column, |segment, details| {
            let storage = details.innermost().details_type();
            use_indexes
                && storage.is_some_and(|storage| storage.traits().serves.contains(&test.predicate()))
                && table.holds(segment, details, operand)
        });
        let check = |position: usize| test.on(&table.rules, &operand.of(self.rows[position].cell(operand.column)));
        let mut truths = vec![None; self.rows.len()];
        for position in sources.to_scan {
            truths[position] = check(position);
        }
        for claim in sources.claims.iter().filter(|claim| claim.owned) {
            // Segments' answers are united, so any entry that gets past the mask can make a row match.
            let answer = claim.key.answer(&table.rules, test, &|| check(claim.position));
            truths[claim.position] = truths[claim.position].max(answer);
        }
        truths
    }

    /// Reads the first index on `column` that has segments which pass the gate and `serve` the search.
    pub fn sources(&mut self, column: FieldId, serve: impl Fn(&Segment, &Details) -> bool) -> Sources<'a> {
        let table = self.table;
        let on_column = table.segments.iter().filter(|segment| segment.column == column);
        let admitted = on_column.filter_map(|segment| Some((segment, table.admit(segment)?)));
        let mut usable = admitted.filter(|(segment, details)| serve(segment, details));
        let (mut segments, mut details) = (Vec::new(), None);
        if let Some((first, first_details)) = usable.next() {
            self.indexes_used.insert(first.index.clone());
            segments.push(first);
            segments.extend(usable.map(|(segment, _)| segment).filter(|segment| segment.index == first.index));
            details = Some(first_details);
        }
        let storage = details.as_ref().and_then(|details| details.innermost().details_type());
        let readable = |segment: &&Segment| {
            let overlays = table.changes(column, |fragment| &fragment.overlaid_at);
            (table.rules.coverage_for_reading)(&segment.coverage, segment.built_at, &overlays)
        };
        let coverages: Vec<RoaringBitmap> = segments.iter().map(readable).collect();
        let uncovered = (table.rules.uncovered)(&table.fragment_ids(), &coverages);
        let is_scanned = |row: StoredRow| row.is_live() && uncovered.contains(row.fragment.id);
        Sources {
            details,
            tuning: segments.first().map(|segment| segment.tuning),
            claims: storage
                .map(|storage| self.claims(&segments, &coverages, storage, table.rules.owns))
                .unwrap_or_default(),
            to_scan: (0..self.rows.len()).filter(|&position| is_scanned(self.rows[position])).collect(),
        }
    }

    /// Every entry of these segments that still names a stored row.
    fn claims(
        &self,
        segments: &[&'a Segment],
        coverages: &[RoaringBitmap],
        storage: DetailsType,
        owns: Owns,
    ) -> Vec<Claim<'a>> {
        let table = self.table;
        let by_address = (table.rules.reads_addresses)(storage, table.stable_row_ids);
        let claim = |number: usize, entry: &'a Entry| {
            let position = *match by_address {
                true => self.by_address.get(&(table.rules.translate)(entry.row, &table.deferred))?,
                false => self.by_row_id.get(&entry.row)?,
            };
            let row = self.rows[position];
            let place = Place { fragment: row.fragment.id, deleted: !row.is_live() };
            Some(Claim { position, key: &entry.key, owned: owns(coverages, number, place) })
        };
        let numbered = segments.iter().enumerate();
        numbered
            .flat_map(|(number, segment)| segment.entries.iter().filter_map(move |entry| claim(number, entry)))
            .collect()
    }

    /// OWN-6: the entries that a merge of these segments takes over.
    pub fn owned_entries(&self, segments: &[&'a Segment], storage: DetailsType) -> Vec<Entry> {
        let rules = &self.table.rules;
        let by_address = (rules.writes_addresses)(storage, self.table.stable_row_ids);
        let entry = |claim: Claim| {
            let row = self.rows[claim.position];
            Entry { row: if by_address { row.address() } else { row.row_id() }, key: claim.key.clone() }
        };
        let coverages: Vec<RoaringBitmap> = segments.iter().map(|segment| segment.coverage.clone()).collect();
        self.claims(segments, &coverages, storage, rules.merge_keeps)
            .into_iter()
            .filter(|claim| claim.owned)
            .map(entry)
            .collect()
    }
}

impl Table {
    /// Parses a filter, and makes sure that the spec defines its accessors for every live row.
    pub(super) fn filter(&self, sql: &str) -> Result<Filter> {
        let filter = filter::parse(sql, &self.schema, self.rules.arithmetic)?;
        let mut operands = filter.operands();
        operands.retain(|operand| operand.accessor.is_some());
        operands.dedup();
        for operand in operands {
            self.rows()
                .filter(|row| row.is_live())
                .try_for_each(|row| operand.try_of(row.cell(operand.column)).map(drop))?;
        }
        Ok(filter)
    }

    /// The type that the rows of `fragments` suggest for a path.
    pub(super) fn infer(&self, column: FieldId, path: &str, fragments: &RoaringBitmap) -> Result<DataType> {
        let rows = self.rows().filter(|row| row.is_live() && fragments.contains(row.fragment.id));
        (self.rules.infer)(path, &mut rows.filter_map(|row| row.cell(column).as_text().map(str::to_owned)))
    }

    /// Whether a segment's keys are the operand's values (QRY-7, REC-12). A guessed type is not trusted with that.
    fn holds(&self, segment: &Segment, details: &Details, operand: &Operand) -> bool {
        match (details, &operand.accessor) {
            (Details::Json(json), Some(Accessor::Get { key, data_type })) => {
                let infer = || self.infer(segment.column, &json.path, &self.fragment_ids());
                let recover = |guess: Guess| (self.rules.recover)(json.target_data_type, segment.target_answer, guess);
                let recovered = with_guess(infer, recover).flatten();
                (self.rules.serves_key)(&json.path, key)
                    && recovered.is_ok_and(|(held, origin)| {
                        origin != Origin::Inferred && (self.rules.serves_accessor)(held, *data_type)
                    })
            }
            (Details::Json(_), _) | (_, Some(_)) => false,
            (_, None) => true,
        }
    }
}
