//! The distance of each row from a vector. Every kind of vector index keeps whole vectors here, so all are exact.

use conformance_spec::model::{DetailsType, Duplicates, Element, Metric, Nearest};

use super::{Table, search::Search, segment::Key};
use crate::{Result, not_modelled, refused, rules::ownership::Hit, undefined, value::Value};

/// Each is held against each other.
const MOST_ROWS_TO_PAIR: usize = 2000;

impl Table {
    pub(super) fn vector_hits(&self, search: &mut Search, nearest: &Nearest) -> Result<Vec<Hit>> {
        let (rules, field) = (&self.rules, self.schema.field(&nearest.column)?);
        let (column, targets) = (field.id, nearest.targets());
        let shape = nearest.shape_in(&field.column_type).map_err(refused)?;
        let use_indexes = search.use_indexes;
        let sources = search.sources(column, |segment, details| {
            let has_metric = nearest.metric.is_none_or(|metric| metric == segment.tuning.metric);
            use_indexes && has_metric && details.details_type() == Some(DetailsType::Vector)
        });
        let metric = nearest.metric.or(sources.tuning.map(|tuning| tuning.metric)).unwrap_or(Metric::L2);
        let distance = |vector: &Value, target: &[f64]| {
            let elements: Vec<f64> = vector.as_list()?.iter().map(Value::as_float).collect::<Option<_>>()?;
            Some(match shape.element {
                Element::UInt8 => (rules.hamming)(&elements, target),
                _ => (rules.distance)(metric, &elements, target),
            })
        };
        let hit = |position: usize, value: &Value, owned: bool| {
            let vectors = if shape.is_list { value.as_list()? } else { std::slice::from_ref(value) };
            let from = |target: &Vec<f64>| vectors.iter().filter_map(|vector| distance(vector, target)).collect();
            let distance = (rules.sum_of_least)(&Vec::from_iter(targets.iter().map(from)))?;
            Some(Hit { row: position as u64, distance, owned })
        };
        let indexed = sources.claims.iter().filter_map(|claim| match claim.key {
            Key::Exact(value) => hit(claim.position, value, claim.owned),
            _ => None,
        });
        let to_scan = sources.to_scan.iter().filter(|_| !search.is_fast);
        let scanned = to_scan.filter_map(|&position| hit(position, search.rows[position].cell(column), true));
        let mut hits: Vec<Hit> = indexed.chain(scanned).collect();
        if hits.iter().any(|hit| hit.owned && hit.distance.is_nan()) {
            return Err(undefined("the cosine of a zero vector"));
        }
        hits.retain(|hit| (rules.is_in_range)(hit.distance as f32, nearest.range.unwrap_or_default()));
        Ok(hits)
    }

    /// SEA-21: each row, once for each other that is near it.
    pub(super) fn duplicates(&self, search: &mut Search, asked: &Duplicates) -> Result<Vec<usize>> {
        let column = self.schema.field(&asked.column)?.id;
        let sources = search.sources(column, |_, details| details.details_type() == Some(DetailsType::Vector));
        if sources.details.is_none() || !sources.to_scan.is_empty() {
            return Err(refused("duplicates are found only through an index that covers every row"));
        }
        if self.segments.iter().filter(|segment| segment.column == column).count() > 1 {
            return Err(undefined("the duplicates between two segments"));
        }
        if sources.claims.len() > MOST_ROWS_TO_PAIR {
            return Err(not_modelled("search for duplicates among so many rows"));
        }
        let mut found = Vec::new();
        for claim in sources.claims.iter().filter(|claim| claim.owned) {
            let Key::Exact(Value::List(elements)) = claim.key else { continue };
            let mut around = Nearest::new(&asked.column, Vec::new(), 1);
            around.vectors = Vec::from_iter(elements.iter().map(Value::as_float).collect::<Option<_>>());
            let is_twin =
                |hit: &Hit| hit.owned && hit.row != claim.position as u64 && hit.distance <= asked.within.into();
            found.extend(self.vector_hits(search, &around)?.into_iter().filter(is_twin).map(|_| claim.position));
        }
        Ok(found)
    }
}
