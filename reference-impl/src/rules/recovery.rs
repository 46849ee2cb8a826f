//! `spec/recovery.md`: the type of a JSON index.

use conformance_spec::model::{DataType, DetailsType};
use roaring::RoaringBitmap;

use super::details::recorded_type;
use crate::{
    Result,
    json::{self, Json},
};

/// The step of the recovery order that gave a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Recorded,
    Target,
    Inferred,
}

/// REC-1 and REC-2: the steps that read no rows.
pub fn authoritative_type(recorded: i32, target_answer: Option<DataType>) -> Result<Option<(DataType, Origin)>> {
    let recorded = recorded_type(recorded)?.map(|data_type| (data_type, Origin::Recorded));
    Ok(recorded.or(target_answer.map(|data_type| (data_type, Origin::Target))))
}

/// The whole order. `infer` is called only as the last resort.
pub fn recover(
    recorded: i32,
    target_answer: Option<DataType>,
    infer: &dyn Fn() -> DataType,
) -> Result<(DataType, Origin)> {
    Ok(authoritative_type(recorded, target_answer)?.unwrap_or_else(|| (infer(), Origin::Inferred)))
}

/// REC-3 and REC-4, over the cells of a JSON column that are not NULL, in table order.
pub fn try_infer(path: &str, documents: &mut dyn Iterator<Item = String>) -> Result<DataType> {
    let steps = json::steps(path)?;
    for document in documents {
        if let Some(data_type) = Json::parse(&document)?.at(&steps).map_or(Ok(None), json::tag)? {
            return Ok(data_type);
        }
    }
    Ok(DataType::Utf8)
}

/// [`try_infer`] for callers that need some type. It is UTF8 also where the spec defines none.
pub fn infer(path: &str, documents: &mut dyn Iterator<Item = String>) -> DataType {
    try_infer(path, documents).unwrap_or(DataType::Utf8)
}

/// REC-8 and REC-9: whether a target's files tell the type that it was trained on.
pub fn target_answers(target: DetailsType) -> bool {
    target.traits().typed_column.is_some()
}

/// REC-10 and REC-11: whether segments whose types are known all have the same one.
pub fn types_agree(types: &[DataType]) -> bool {
    types.windows(2).all(|pair| pair[0] == pair[1])
}

/// REC-11: the fragments from which a worker that builds `_own` infers the type. All read the same ones, and so agree.
pub fn inferred_from(_own: &RoaringBitmap, all: &RoaringBitmap) -> RoaringBitmap {
    all.clone()
}

/// REC-12.
pub fn serves_accessor(index: DataType, accessor: DataType) -> bool {
    index == accessor
}
