//! What mends a finding, as data. The program spells it as a call of the user's engine.

use conformance_spec::model::{DataType, DetailsType};
use reference_impl::rules::{
    details::{self, Details},
    recovery,
};
use serde_json::{Map, Value, json};

pub use crate::settings::VectorSettings;
use crate::{
    releases::Release,
    settings::FullTextExtras,
    table::{Index, Segment},
};

#[derive(Debug, Clone)]
pub struct Remedy {
    /// `None` where no call mends it.
    pub action: Option<Action>,
    pub advice: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Action {
    Drop {
        index: String,
    },
    /// Build the whole index again from the rows.
    Rebuild {
        index: String,
        column: String,
        build: Build,
    },
}

/// The settings that an index's metadata shows.
#[derive(Debug, Clone)]
pub enum Build {
    /// `None` if its files do not tell.
    Vector(Option<VectorSettings>),
    /// By the names of the fields of its details.
    FullText(Map<String, Value>),
    Scalar {
        storage: DetailsType,
        page_rows: Option<u64>,
        wrapper: Option<Wrapper>,
    },
}

#[derive(Debug, Clone)]
pub struct Wrapper {
    pub path: String,
    pub data_type: Option<DataType>,
}

impl Remedy {
    pub(crate) fn advice(advice: &str) -> Self {
        Self { action: None, advice: Some(advice.to_owned()) }
    }

    pub(crate) fn drop_index(index: &Index, advice: Option<String>) -> Self {
        Self { action: Some(Action::Drop { index: index.name.clone() }), advice }
    }

    /// For an index that is sound, but too new for releases up to `last`.
    pub(crate) fn for_older_reader(index: &Index, last: Release) -> Self {
        let advice =
            format!("then build it with the older release; or keep it, and use only Lance {} or later", last + 1);
        Self::drop_index(index, Some(advice))
    }

    pub(crate) fn rebuild(index: &Index) -> Self {
        let typed = index.segments.iter().find_map(|segment| Some((segment, segment.storage?)));
        // Current releases no longer wrap a full-text index.
        let typed = typed.filter(|&(segment, storage)| segment.json().is_none() || storage != DetailsType::Inverted);
        let Some(((segment, storage), column)) = typed.zip(index.column.as_ref()) else {
            return Self::drop_index(index, Some("then create it again, if you need it".to_owned()));
        };
        let (build, advice) = if storage == DetailsType::Vector {
            match index.segments.iter().find_map(VectorSettings::of) {
                None => (Build::Vector(None), Some("its files do not tell the type and metric: give yours")),
                settings => (Build::Vector(settings), Some("add any tuning that you built it with")),
            }
        } else if storage == DetailsType::Inverted {
            (Build::FullText(full_text_settings(segment)), None)
        } else {
            let params = segment.decoded().and_then(|decoded| details::rebuild_params(decoded.innermost()).ok());
            let wrapper = segment.json().map(|json| Wrapper { path: json.path.clone(), data_type: agreed_type(index) });
            (Build::Scalar { storage, page_rows: params.and_then(|params| params.page_rows), wrapper }, None)
        };
        let action = Action::Rebuild { index: index.name.clone(), column: column.name(), build };
        Self { action: Some(action), advice: advice.map(str::to_owned) }
    }
}

fn full_text_settings(segment: &Segment) -> Map<String, Value> {
    let mut settings = match segment.decoded() {
        Some(decoded @ Details::Inverted(analyzer)) if !analyzer.language.is_empty() => json!(details::show(decoded)),
        _ => json!({}),
    };
    if settings["base_tokenizer"] == "ngram" {
        let extras = FullTextExtras::of(&segment.metadata);
        settings["min_ngram_length"] = extras.min_ngram_length.into();
        settings["max_ngram_length"] = extras.max_ngram_length.into();
        settings["prefix_only"] = extras.prefix_only.into();
    }
    let mut settings = settings.as_object().cloned().unwrap_or_default();
    settings.retain(|name, value| name != "base_tokenizer" || !value.is_null());
    settings
}

/// DET-11: a rebuild must not guess again. But where the segments are at odds, the rows have to decide.
fn agreed_type(index: &Index) -> Option<DataType> {
    let told = |segment: &Segment| {
        let recorded = segment.json().and_then(|json| details::recorded_type(json.target_data_type).ok()?);
        segment.type_in_files().or(recorded)
    };
    let types: Vec<DataType> = index.segments.iter().filter_map(told).collect();
    types.first().copied().filter(|&agreed| recovery::types_agree(&types) && agreed != DataType::LargeBinary)
}
