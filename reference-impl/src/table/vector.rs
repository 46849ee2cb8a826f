//! The distance of each row from a vector. Every kind of vector index keeps whole vectors here, so all are exact.

use conformance_spec::model::{Cells, DetailsType, Metric, Nearest};

use super::{Table, search::Search, segment::Key};
use crate::{Result, refused, rules::ownership::Hit, undefined, value::Value};

impl Table {
    pub(super) fn vector_hits(&self, search: &mut Search, nearest: &Nearest) -> Result<Vec<Hit>> {
        let (rules, field) = (&self.rules, self.schema.field(&nearest.column)?);
        let column = field.id;
        if field.column_type.cells() != Cells::Vector(nearest.vector.len()) {
            return Err(refused(format!("`{}` is no vector<{}> column", nearest.column, nearest.vector.len())));
        }
        let use_indexes = search.use_indexes;
        let sources = search.sources(column, |segment, details| {
            let has_metric = nearest.metric.is_none_or(|metric| metric == segment.tuning.metric);
            use_indexes && has_metric && details.details_type() == Some(DetailsType::Vector)
        });
        let metric = nearest.metric.or(sources.tuning.map(|tuning| tuning.metric)).unwrap_or(Metric::L2);
        let target: Vec<f64> = nearest.vector.iter().copied().map(f64::from).collect();
        let hit = |position: usize, value: &Value, owned: bool| {
            let components: Vec<f64> = value.as_list()?.iter().filter_map(Value::as_float).collect();
            Some(Hit { row: position as u64, distance: (rules.distance)(metric, &components, &target), owned })
        };
        let indexed = sources.claims.iter().filter_map(|claim| match claim.key {
            Key::Exact(value) => hit(claim.position, value, claim.owned),
            _ => None,
        });
        let scanned =
            sources.to_scan.iter().filter_map(|&position| hit(position, search.rows[position].cell(column), true));
        let mut hits: Vec<Hit> = indexed.chain(scanned).collect();
        if hits.iter().any(|hit| hit.owned && hit.distance.is_nan()) {
            return Err(undefined("the cosine of a zero vector"));
        }
        hits.retain(|hit| (rules.is_in_range)(hit.distance as f32, nearest.range.unwrap_or_default()));
        Ok(hits)
    }
}
