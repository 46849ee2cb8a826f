//! Building, extending and merging segments.

use conformance_spec::{
    Any, ColumnType, DataType, IndexType,
    messages::table::{InvertedIndexDetails, ZoneMapIndexDetails},
    table::{Analyzer, CreateIndex, OptimizeMode},
};
use prost::Message;
use roaring::RoaringBitmap;

use super::{
    Table, position_of,
    search::Search,
    segment::{self, Entry, Segment},
};
use crate::{
    Failure, Result, Value,
    details::{self, Details, RebuildParams},
    json, ownership, query, refused, version,
};

/// All that decides a segment's entries and details.
pub(super) struct Recipe {
    index: String,
    column: usize,
    params: RebuildParams,
    /// Field 3 of the new details. It is UNSPECIFIED while `params.data_type` is only a guess (REC-6).
    recorded: i32,
}

impl Recipe {
    /// The type that holds the entries.
    pub fn storage(&self) -> IndexType {
        self.params.target.unwrap_or(self.params.index_type)
    }
}

impl Table {
    pub fn create_index(&mut self, create: &CreateIndex) -> Result<()> {
        let recipe = self.fresh_recipe(create)?;
        let all = self.fragment_ids();
        let coverages: Vec<RoaringBitmap> = match &create.fragments {
            _ if !create.train => vec![RoaringBitmap::new()],
            Some(workers) => workers.iter().map(|fragments| fragments.iter().collect()).collect(),
            None => vec![all.clone()],
        };
        if coverages.iter().any(|coverage| !coverage.is_subset(&all)) {
            return Err(refused("a worker names a fragment that the table does not have"));
        }
        if !(self.rules.overlap)(&coverages).is_empty() {
            return Err(refused("two segments cover one fragment"));
        }
        self.segments.retain(|segment| segment.index != create.name);
        // All workers get one recipe, so they agree on the type (REC-11).
        for coverage in coverages {
            let entries = self.entries(&recipe, &coverage);
            self.add_segment(&recipe, coverage, entries);
        }
        Ok(())
    }

    pub fn drop_index(&mut self, name: &str) -> Result<()> {
        if !self.segments.iter().any(|segment| segment.index == name) {
            return Err(refused(format!("the table has no index `{name}`")));
        }
        self.segments.retain(|segment| segment.index != name);
        Ok(())
    }

    pub fn optimize(&mut self, mode: OptimizeMode) {
        for name in self.index_names() {
            self.optimize_index(&name, mode);
        }
    }

    fn optimize_index(&mut self, name: &str, mode: OptimizeMode) {
        let fragments = self.fragment_ids();
        let segments = || self.segments.iter().filter(|segment| segment.index == name);
        let coverages: Vec<RoaringBitmap> = segments().map(|segment| segment.coverage.clone()).collect();
        let added = ownership::uncovered(&fragments, &coverages);
        // A segment that is skipped, or whose type is unknown, is left alone (VER-4, REC-5).
        let mut usable = segments().filter_map(|segment| Some((segment, self.recipe_of(segment)?)));
        let Some((oldest, recipe)) = usable.next() else { return };
        let mut replaced: Vec<&Segment> = [oldest].into_iter().chain(usable.map(|(segment, _)| segment)).collect();
        if added.is_empty() && (mode == OptimizeMode::Delta || replaced.len() == 1) {
            return;
        }
        if mode == OptimizeMode::Delta {
            replaced.retain(|segment| segment.coverage.is_disjoint(&fragments));
        }
        let mut entries = Search::new(self).owned_entries(&replaced, recipe.storage());
        entries.extend(self.entries(&recipe, &added));
        let coverage = replaced.iter().fold(added, |all, segment| all | (&segment.coverage & &fragments));
        let replaced: Vec<u64> = replaced.iter().map(|segment| segment.uuid).collect();
        self.segments.retain(|segment| !replaced.contains(&segment.uuid));
        self.add_segment(&recipe, coverage, entries);
    }

    fn fresh_recipe(&self, create: &CreateIndex) -> Result<Recipe> {
        let column = position_of(&self.columns, &create.column)?;
        let mut value_type = self.columns[column].column_type;
        let mut data_type = None;
        if create.index_type == IndexType::Json {
            let (Some(path), Some(_), ColumnType::Json) = (&create.path, create.target, value_type) else {
                return Err(refused("a json index needs a json column, a path and a target"));
            };
            json::steps(path)
                .ok_or_else(|| Failure::Unsupported(format!("the path `{path}` is outside the subset")))?;
            let chosen = details::fresh_type(create.data_type, &|| self.infer(column, path))?;
            data_type = Some(chosen);
            // Of the scalar types, only text is one that some targets need.
            value_type = if chosen == DataType::Utf8 { ColumnType::Utf8 } else { ColumnType::Int64 };
        }
        let params = RebuildParams {
            index_type: create.index_type,
            path: data_type.and(create.path.clone()),
            target: data_type.and(create.target),
            data_type,
            page_rows: create.page_rows.map(u64::from),
            analyzer: Some(create.analyzer.unwrap_or_default()),
        };
        let recorded = data_type.map_or(details::UNSPECIFIED, details::number_of);
        let recipe = Recipe { index: create.name.clone(), column, params, recorded };
        if !can_hold(recipe.storage(), value_type) {
            return Err(refused(format!("a {} index cannot hold the values of `{}`", recipe.storage(), create.column)));
        }
        Ok(recipe)
    }

    /// The recipe of more segments like this one, from its details (DET-11) and the recovery order (REC-10).
    pub(super) fn recipe_of(&self, segment: &Segment) -> Option<Recipe> {
        let details = self.admit(segment)?;
        let mut params = details::rebuild_params(&details).ok()?;
        let mut recorded = details::UNSPECIFIED;
        if let Details::Json(json) = &details {
            let infer = || self.infer(segment.column, &json.path);
            params.data_type = Some((self.rules.recover)(json.target_data_type, segment.target_answer, &infer).ok()?.0);
            recorded = (self.rules.type_after_rewrite)(json.target_data_type, segment.target_answer);
        }
        Some(Recipe { index: segment.index.clone(), column: segment.column, params, recorded })
    }

    pub(super) fn infer(&self, column: usize, path: &str) -> DataType {
        let cells = self.rows().filter(|row| row.is_live()).map(|row| row.cell(column));
        (self.rules.infer)(path, &mut cells.filter_map(|cell| cell.as_text().map(str::to_owned)))
    }

    fn entries(&self, recipe: &Recipe, coverage: &RoaringBitmap) -> Vec<Entry> {
        let by_address = query::names_addresses(recipe.storage(), self.stable_row_ids);
        let zone_rows = recipe.params.page_rows.map_or(usize::MAX, |rows| rows.max(1) as usize);
        let indexed_value = |cell: Value| match (&recipe.params.path, recipe.params.data_type, cell.as_text()) {
            (Some(path), Some(data_type), Some(text)) => json::convert(json::at_path(text, path), data_type),
            _ => cell,
        };
        let mut entries = Vec::new();
        for fragment in self.fragments.iter().filter(|fragment| coverage.contains(fragment.id)) {
            let live: Vec<_> = fragment.rows().filter(|row| row.is_live()).collect();
            for zone in live.chunks(zone_rows) {
                let values: Vec<Value> = zone.iter().map(|row| indexed_value(row.cell(recipe.column))).collect();
                let names = zone.iter().map(|row| if by_address { row.address() } else { row.row_id() });
                let keys = segment::keys(recipe.storage(), recipe.params.analyzer, &values);
                entries.extend(names.zip(keys).map(|(row, key)| Entry { row, key }));
            }
        }
        entries
    }

    /// Train, remap and update all end here, so all stamp alike (VER-8, VER-10).
    pub(super) fn add_segment(&mut self, recipe: &Recipe, coverage: RoaringBitmap, entries: Vec<Entry>) {
        let storage = recipe.storage();
        let (mut details, mut version) = (bare_details(storage, &recipe.params), version::current(storage));
        if let Some(path) = &recipe.params.path {
            let stamp = (self.rules.stamp)(self.scheme, version::current(IndexType::Json), version);
            details = details::encode_json(path, details, recipe.recorded, stamp.target_version);
            version = stamp.index_version;
        }
        self.next_uuid += 1;
        self.segments.push(Segment {
            uuid: self.next_uuid,
            index: recipe.index.clone(),
            column: recipe.column,
            details,
            version: Some(version),
            coverage,
            target_answer: recipe.params.data_type.filter(|_| (self.rules.target_answers)(storage)),
            entries: entries.into(),
        });
    }
}

fn can_hold(storage: IndexType, values: ColumnType) -> bool {
    match storage {
        IndexType::Btree | IndexType::Bitmap | IndexType::Zonemap | IndexType::Bloomfilter => {
            matches!(values, ColumnType::Int64 | ColumnType::Float64 | ColumnType::Utf8 | ColumnType::Bool)
        }
        IndexType::Ngram | IndexType::Fm | IndexType::Inverted => values == ColumnType::Utf8,
        IndexType::LabelList => values == ColumnType::Utf8List,
        IndexType::IvfFlat => matches!(values, ColumnType::Vector(_)),
        IndexType::Json => false,
    }
}

fn bare_details(storage: IndexType, params: &RebuildParams) -> Any {
    let value = match storage {
        IndexType::Zonemap => ZoneMapIndexDetails { rows_per_zone: params.page_rows }.encode_to_vec(),
        IndexType::Inverted => {
            let Analyzer { max_token_length, lower_case, stem, remove_stop_words, ascii_folding } =
                params.analyzer.unwrap_or_default();
            let details = InvertedIndexDetails {
                base_tokenizer: Some("simple".to_owned()),
                language: "\"English\"".to_owned(),
                with_position: false,
                max_token_length,
                lower_case,
                stem,
                remove_stop_words,
                ascii_folding,
            };
            details.encode_to_vec()
        }
        _ => Vec::new(),
    };
    Any { type_url: details::type_url(storage).to_owned(), value }
}
