//! What a table has that decides which faults of the catalogue can reach it.

use catalogue::{Needs, RowIds};
use conformance_spec::model::{DetailsType, IndexType};
use serde_json::Value;

use crate::{
    settings::{self, Settings},
    table::Index,
};

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub has_stable_ids: bool,
    pub indexes: Vec<IndexProfile>,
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
    pub fn has(&self, needs: &Needs) -> bool {
        let mut types = self.indexes.iter().flat_map(|index| &index.types);
        needs.row_ids.is_none_or(|wanted| (wanted == RowIds::Stable) == self.has_stable_ids)
            && (needs.indexes.is_empty() || types.any(|own| needs.indexes.contains(own)))
    }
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
