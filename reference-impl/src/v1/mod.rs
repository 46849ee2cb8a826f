//! The rules with the types and signatures of the first release.
//!
//! What still fits is exported as it is, and the rest is converted at this edge. Nothing else in the crate uses this
//! folder, and nothing here ever learns a new index type.

pub mod details;
mod value;

use conformance_spec::{
    Implementation, IndexType,
    model::{DetailsType, Engine},
    protocol::{self, Hello, Request},
};
pub use value::Value;

use crate::{Reference, Result};

/// `spec/analyzer.md`: terms and scores.
pub mod analyzer {
    pub use crate::rules::analyzer::{analyze, bm25};
}

/// `spec/ownership.md`: which segment speaks for a row.
pub mod ownership {
    pub use crate::rules::ownership::{
        Hit, Place, coverage_after_rewrite, delta_is_exact, may_compact_together, overlap, owns, top_k, uncovered,
    };
}

/// `spec/recovery.md`: the type of a JSON index.
pub mod recovery {
    pub use crate::rules::{
        details::recorded_type,
        recovery::{Origin, authoritative_type, infer, recover, serves_accessor, types_agree},
    };

    /// REC-8 and REC-9: whether a target's files tell the type that it was trained on.
    pub fn target_answers(target: super::IndexType) -> bool {
        crate::rules::recovery::target_answers(super::details_type(target))
    }
}

/// `spec/query.md`: what keeps an index from changing a result.
pub mod query {
    use std::cmp::Ordering;

    use super::{IndexType, Value};
    use crate::rules::query;
    pub use crate::rules::query::{
        Moves, Truth, and, not, or, recheck, serves_key, translate, trigrams, trigrams_may_hold,
    };

    /// QRY-10, and the order of all other scalars. `None` if a side is NULL.
    pub fn compare(a: &Value, b: &Value) -> Option<Ordering> {
        query::compare(&a.current(), &b.current())
    }

    /// QRY-1 and QRY-3: whether a zone can hold a value that compares to `literal` as `wanted`.
    pub fn zone_may_hold(min: &Value, max: &Value, wanted: Ordering, literal: &Value) -> bool {
        query::zone_may_hold(&min.current(), &max.current(), wanted, &literal.current())
    }

    /// QRY-4: whether entries name addresses. Under a wrapper, `index_type` is the target's.
    pub fn names_addresses(index_type: IndexType, stable_row_ids: bool) -> bool {
        query::names_addresses(super::details_type(index_type), stable_row_ids)
    }
}

/// `spec/version.md`: the gate, and the two ways to record a target's version.
pub mod version {
    use conformance_spec::{Any, IndexType, Scheme};

    use super::details::{self, Details};
    pub use crate::rules::version::{Skip, Stamp, admits_wrapped, records_target, stamp, wrapped_ceiling};

    /// The highest version that a reader can read, for each type that it knows.
    pub type Ceilings = std::collections::BTreeMap<IndexType, i32>;

    /// The gate: the decoded details of a segment that may be read.
    pub fn gate(
        scheme: Scheme,
        details: &Any,
        index_version: Option<i32>,
        ceilings: &Ceilings,
    ) -> Result<Details, Skip> {
        let ceilings = ceilings.iter().map(|(&known, &ceiling)| (super::details_type(known), ceiling)).collect();
        crate::rules::version::gate(scheme, details, index_version, &ceilings).map(details::released)
    }
}

fn details_type(index_type: IndexType) -> DetailsType {
    match index_type {
        IndexType::Btree => DetailsType::Btree,
        IndexType::Bitmap => DetailsType::Bitmap,
        IndexType::LabelList => DetailsType::LabelList,
        IndexType::Ngram => DetailsType::Ngram,
        IndexType::Zonemap => DetailsType::Zonemap,
        IndexType::Bloomfilter => DetailsType::Bloomfilter,
        IndexType::Fm => DetailsType::Fm,
        IndexType::Inverted => DetailsType::Inverted,
        IndexType::IvfFlat => DetailsType::Vector,
        IndexType::Json => DetailsType::Json,
    }
}

/// `None` for a type that came later.
fn index_type(current: DetailsType) -> Option<IndexType> {
    IndexType::ALL.iter().copied().find(|&released| details_type(released) == current)
}

impl Implementation for Reference {
    fn hello(&self) -> Hello {
        let current = Engine::hello(self);
        let ops = protocol::OPS.iter().map(|&op| op.to_owned()).collect();
        Hello {
            protocol: protocol::VERSION,
            name: current.name,
            version: current.version,
            storage: current.storage,
            ops,
        }
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<serde_json::Value> {
        Engine::handle(self, table, request.try_into()?)
    }
}
