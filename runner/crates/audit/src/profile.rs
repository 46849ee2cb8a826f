//! What a table has that decides which faults of the catalogue can reach it.

use std::collections::BTreeSet;

use catalogue::{Catalogue, Fault, Kind, Needs, RowIds, Trait};
use conformance_spec::{
    model::{DetailsType, IndexType},
    wire::file::Field,
};
use engines::Release;
use serde_json::Value;

use crate::{
    settings::{self, Settings},
    table::{Column, Index, Table},
};

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub has_stable_ids: bool,
    pub indexes: Vec<IndexProfile>,
    traits: BTreeSet<Trait>,
}

#[derive(Debug, Clone)]
pub struct IndexProfile {
    pub name: String,
    pub storage: DetailsType,
    pub is_wrapped: bool,
    /// The types of the catalogue that it has something of.
    pub types: Vec<IndexType>,
    pub settings: Settings,
}

impl Profile {
    pub(crate) fn of(table: &Table, indexes: Vec<IndexProfile>) -> Self {
        let (schema, mut traits) = (&table.manifest.fields, BTreeSet::new());
        schema.iter().for_each(|field| traits.extend(traits_of(field)));
        let others = [
            (Trait::PrimaryKey, !Column::primary_key(schema).is_empty()),
            (Trait::DeferredRemap, !table.deferred_groups().is_empty()),
            (Trait::Overlay, table.fragments.all.iter().any(|fragment| !fragment.overlays.is_empty())),
            (
                Trait::Cosine,
                indexes.iter().any(|it| it.settings.get("metric").is_some_and(|metric| metric == "cosine")),
            ),
        ];
        traits.extend(others.into_iter().filter(|it| it.1).map(|it| it.0));
        Self { has_stable_ids: table.has_stable_row_ids(), indexes, traits }
    }

    /// Whether `engine` can meet a fault on this table, now or after any of its writes.
    fn can_meet(&self, needs: &Needs, engine: &Release) -> bool {
        // The other engines have no calls for these.
        let by_calls = [Trait::PylanceCall, Trait::DeferredRemap, Trait::Overlay];
        let is_there = |it: &Trait| self.traits.contains(it) || (engine.is_pylance() && by_calls.contains(it));
        let mut types = self.indexes.iter().flat_map(|index| &index.types);
        needs.row_ids.is_none_or(|wanted| (wanted == RowIds::Stable) == self.has_stable_ids)
            && (needs.indexes.is_empty() || types.any(|own| needs.indexes.contains(own)))
            && needs.table.iter().all(|choices| choices.iter().any(is_there))
    }

    /// The faults of `engine` that can lose data, give wrong rows or raise on this table. Worst first.
    pub fn faults_of<'c>(&self, engine: &Release, catalogue: &'c Catalogue) -> impl Iterator<Item = &'c Fault> {
        catalogue.faults.iter().filter(move |fault| {
            fault.kind <= Kind::Error
                && self.can_meet(&fault.needs, engine)
                && fault.is_expected_of(engine, &catalogue.releases)
        })
    }

    /// The same table with only these indexes.
    pub(crate) fn with_only(&self, names: &[&str]) -> Self {
        let indexes = self.indexes.iter().filter(|index| names.contains(&index.name.as_str())).cloned().collect();
        Self { indexes, ..self.clone() }
    }
}

fn traits_of(field: &Field) -> Vec<Trait> {
    let is_shape = field.metadata.get("ARROW:extension:name").is_some_and(|name| name.starts_with(b"geoarrow"));
    let of_type: &[Trait] = match Vec::from_iter(field.logical_type.split(':'))[..] {
        _ if is_shape => &[Trait::Shape],
        ["fixed_size_list", "halffloat", ..] => &[Trait::Vector, Trait::Float16Vector],
        ["fixed_size_list", "double", ..] => &[Trait::Vector, Trait::Float64Vector],
        ["fixed_size_list", "uint8", ..] => &[Trait::Vector, Trait::ByteVector],
        ["fixed_size_list", ..] => &[Trait::Vector],
        ["timestamp", _, "-" | "UTC"] => &[Trait::Timestamp],
        ["timestamp", ..] => &[Trait::Timestamp, Trait::TimeZone],
        ["string" | "large_string"] => &[Trait::Text],
        ["dict", ..] => &[Trait::Text, Trait::Dictionary],
        ["halffloat" | "float" | "double"] => &[Trait::Float],
        ["int8" | "int16" | "int32" | "uint8" | "uint16" | "uint32"] => &[Trait::NarrowInteger],
        ["uint64"] => &[Trait::Uint64],
        ["bool"] => &[Trait::Bool],
        ["null"] => &[Trait::Null],
        ["json"] => &[Trait::Json],
        ["struct"] => &[Trait::Struct],
        [name, ..] if name.contains("list") => &[Trait::List],
        _ => &[],
    };
    let is_plain = field.name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && field.name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && field.name != "flat";
    of_type.iter().copied().chain((!is_plain).then_some(Trait::OddName)).collect()
}

impl IndexProfile {
    /// `None` if its type is unknown.
    pub(crate) fn of(index: &Index) -> Option<Self> {
        let typed = || index.segments.iter().filter(|segment| segment.storage.is_some());
        // A segment that lost a file shows fewer.
        let (segment, settings) =
            typed().rev().map(|it| (it, settings::of(it))).max_by_key(|(_, settings)| settings.len())?;
        let (storage, is_wrapped) = (segment.storage?, segment.json().is_some());
        let kind = settings.get(settings::VECTOR_TYPE).and_then(Value::as_str).unwrap_or(storage.name()).to_lowercase();
        let has_graph = kind.contains("hnsw").then_some("ivf_hnsw_sq");
        let without_graph = kind.replace("hnsw_", "");
        let names = [Some(without_graph.as_str()), has_graph, is_wrapped.then_some("json")].into_iter().flatten();
        let types = names.filter_map(|name| serde_json::from_value(name.into()).ok()).collect();
        Some(Self { name: index.name.clone(), storage, is_wrapped, types, settings })
    }

    /// Such as `btree`, `json btree` or `IVF_PQ`.
    pub fn kind(&self) -> String {
        let name = self.settings.get(settings::VECTOR_TYPE).and_then(Value::as_str).unwrap_or(self.storage.name());
        format!("{}{name}", if self.is_wrapped { "json " } else { "" })
    }

    pub fn stems(&self) -> bool {
        self.storage == DetailsType::Inverted && self.settings.get("stem") != Some(&Value::Bool(false))
    }
}
