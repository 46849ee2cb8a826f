//! Building segments.

use std::{rc::Rc, time::SystemTime};

use conformance_spec::model::{ColumnType, CreateIndex, DataType, DetailsType, Holds, Metric, RebuildParams};
use roaring::RoaringBitmap;

use super::{
    Table, room,
    segment::{self, Entry, Segment, Tuning},
};
use crate::{
    Result,
    guess::with_guess,
    json, refused,
    rules::details::{Details, UNSPECIFIED},
    schema::FieldId,
    value::Value,
};

/// All that decides a segment's entries and details.
pub(super) struct Recipe {
    index: String,
    column: FieldId,
    pub params: RebuildParams,
    /// Field 3 of the new details. It is UNSPECIFIED while `params.data_type` is only a guess (REC-6).
    recorded: i32,
    /// The stamp of the segment that the recipe was taken from.
    previous_version: Option<i32>,
    tuning: Tuning,
}

impl Table {
    pub fn create_index(&mut self, create: &CreateIndex) -> Result<()> {
        let all = self.fragment_ids();
        let mut workers: Vec<RoaringBitmap> = match &create.fragments {
            Some(workers) if create.train => workers.iter().map(|fragments| fragments.iter().collect()).collect(),
            _ => vec![all.clone()],
        };
        let recipe = |own| self.fresh_recipe(create, &(self.rules.inferred_from)(own, &all));
        let recipes: Vec<Recipe> = workers.iter().map(recipe).collect::<Result<_>>()?;
        if workers.iter().any(|coverage| !coverage.is_subset(&all)) {
            return Err(refused("a worker names a fragment that the table does not have"));
        }
        if !(self.rules.overlap)(&workers).is_empty() {
            return Err(refused("two segments cover one fragment"));
        }
        if create.merged {
            workers = vec![workers.into_iter().flatten().collect()];
        }
        self.segments.retain(|segment| segment.index != create.name);
        for (recipe, coverage) in recipes.iter().zip(workers) {
            if create.train {
                let entries = self.entries(recipe, &coverage)?;
                self.add_segment(recipe, coverage, entries.into());
            } else {
                self.add_segment(recipe, (self.rules.untrained_coverage)(&all), Rc::default());
            }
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

    /// `sample` has the fragments from which a JSON index infers its type.
    fn fresh_recipe(&self, create: &CreateIndex, sample: &RoaringBitmap) -> Result<Recipe> {
        let field = self.schema.field(&create.column)?;
        let (mut params, mut value_type) = (RebuildParams::new(create.index_type.details_type()), &field.column_type);
        (params.page_rows, params.analyzer) =
            (create.page_rows.map(u64::from), Some(create.analyzer.unwrap_or_default()));
        if params.details_type == DetailsType::Json {
            let (Some(path), Some(target), true) = (&create.path, create.target, Holds::Documents.includes(value_type))
            else {
                return Err(refused("a json index needs a json column, a path and a target"));
            };
            json::steps(path)?;
            let infer = || self.infer(field.id, path, sample);
            let chosen = with_guess(infer, |guess| (self.rules.fresh_type)(create.data_type, guess))??;
            (params.path, params.target, params.data_type) =
                (Some(path.clone()), Some(target.details_type()), Some(chosen));
            // Of the scalar types, only text is one that some targets need.
            value_type = if chosen == DataType::Utf8 { &ColumnType::Utf8 } else { &ColumnType::Int64 };
        }
        if !params.storage().traits().holds.includes(value_type) {
            return Err(refused(format!("a {} index cannot hold the values of `{}`", create.storage(), create.column)));
        }
        let recorded = params.data_type.map_or(UNSPECIFIED, self.rules.type_after_build);
        let tuning = Tuning {
            positions: create.positions,
            is_json: Holds::Documents.includes(value_type),
            metric: create.metric.unwrap_or(Metric::L2),
            page_rows: params.page_rows,
            index_type: create.index_type,
        };
        Ok(Recipe { index: create.name.clone(), column: field.id, params, recorded, previous_version: None, tuning })
    }

    /// The recipe of more segments like this one, from its details (DET-11) and the recovery order (REC-10). A segment
    /// that is skipped, or whose type is unknown, has none and is left alone (VER-4, REC-5).
    pub(super) fn recipe_of(&self, segment: &Segment) -> Result<Option<Recipe>> {
        let Some(details) = self.admit(segment) else { return Ok(None) };
        let Ok(mut params) = (self.rules.rebuild_params)(&details) else { return Ok(None) };
        let mut recorded = UNSPECIFIED;
        if let Details::Json(json) = &details {
            let infer = || self.infer(segment.column, &json.path, &self.fragment_ids());
            let (old, answer) = (json.target_data_type, segment.target_answer);
            let Ok((data_type, _)) = with_guess(infer, |guess| (self.rules.recover)(old, answer, guess))? else {
                return Ok(None);
            };
            params.data_type = Some(data_type);
            recorded = with_guess(infer, |guess| (self.rules.type_after_rewrite)(old, answer, guess))?;
        }
        let (index, column) = (segment.index.clone(), segment.column);
        Ok(Some(Recipe { index, column, params, recorded, previous_version: segment.version, tuning: segment.tuning }))
    }

    pub(super) fn entries(&self, recipe: &Recipe, coverage: &RoaringBitmap) -> Result<Vec<Entry>> {
        let (keeps, covered) =
            (recipe.params.storage().traits().keeps, self.rows().filter(|row| coverage.contains(row.fragment.id)));
        self.make_room(covered.map(|row| room::of_entry(keeps, row.cell(recipe.column))).sum())?;
        let by_address = (self.rules.writes_addresses)(recipe.params.storage(), self.stable_row_ids);
        let zone_rows = recipe.params.page_rows.map_or(usize::MAX, |rows| rows.max(1) as usize);
        let indexed_value = |cell: &Value| match (&recipe.params.path, recipe.params.data_type, cell.as_text()) {
            (Some(path), Some(data_type), Some(text)) => json::indexed(text, path, data_type),
            _ => Ok(cell.clone()),
        };
        let mut entries = Vec::new();
        for fragment in self.fragments.iter().filter(|fragment| coverage.contains(fragment.id)) {
            let live: Vec<_> = fragment.rows().filter(|row| row.is_live()).collect();
            for zone in live.chunks(zone_rows) {
                let values: Vec<Value> =
                    zone.iter().map(|row| indexed_value(row.cell(recipe.column))).collect::<Result<_>>()?;
                let names = zone.iter().map(|row| if by_address { row.address() } else { row.row_id() });
                let keys = segment::keys(&self.rules, keeps, recipe.params.analyzer, recipe.tuning, &values);
                entries.extend(names.zip(keys).map(|(row, key)| Entry { row, key }));
            }
        }
        Ok(entries)
    }

    /// Train, remap and update all end here, so all stamp alike (VER-8, VER-10).
    pub(super) fn add_segment(&mut self, recipe: &Recipe, coverage: RoaringBitmap, entries: Rc<[Entry]>) {
        let storage = recipe.params.storage();
        let (mut details, mut version) = ((self.rules.encode_bare)(&recipe.params), storage.traits().version);
        if let Some(path) = &recipe.params.path {
            let stamp =
                (self.rules.stamp)(self.scheme, DetailsType::Json.traits().version, version, recipe.previous_version);
            details = (self.rules.encode_json)(path, details, recipe.recorded, stamp.target_version);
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
            built_at: self.version,
            created_at: SystemTime::now(),
            tuning: recipe.tuning,
            bytes: room::of_entries(&entries),
            entries,
        });
    }
}
