//! Steps with fewer settings.

use conformance_spec::model::{
    Append, Compact, DetailsType, IndexType, MergeInsert, Optimize, OptimizeMode, Query, Step,
};

use super::{changed, varying};

fn edited<T: Clone>(original: &T, wrap: fn(T) -> Step, edits: &[fn(&mut T)]) -> Vec<Step> {
    edits.iter().map(|edit| wrap(changed(original, edit))).collect()
}

pub fn plainer_steps(steps: &[Step]) -> Vec<Vec<Step>> {
    let by_distance = |step: &Step| match step {
        Step::CreateIndex(index) => Step::CreateIndex(changed(index, |index| index.metric = None)),
        Step::Query(asked) => {
            Step::Query(changed(asked, |it| it.query.nearest.iter_mut().for_each(|it| it.metric = None)))
        }
        other => other.clone(),
    };
    let by_distance = Some(Vec::from_iter(steps.iter().map(by_distance))).filter(|plain| plain != steps);
    varying(steps, plainer).into_iter().chain(by_distance).collect()
}

fn plainer(step: &Step) -> Vec<Step> {
    match step {
        Step::Create(create) => edited(
            create,
            Step::Create,
            &[|c| c.stable_row_ids = false, |c| c.rows_per_fragment = None, |c| c.file_version = None],
        ),
        Step::Race { step, expect } => {
            let late = |variant| Step::Race { step: Box::new(variant), expect: expect.clone() };
            plainer(step).into_iter().map(late).collect()
        }
        Step::CreateIndex(index) => edited(
            index,
            Step::CreateIndex,
            &[
                |i| i.train = true,
                |i| i.fragments = None,
                |i| i.page_rows = None,
                |i| i.positions = false,
                |i| i.analyzer = None,
                |i| i.partitions = None,
                |i| {
                    i.index_type = if i.index_type.details_type() == DetailsType::Vector {
                        IndexType::IvfFlat
                    } else {
                        i.index_type
                    }
                },
            ],
        ),
        Step::Open(open) => edited(open, Step::Open, &[|o| o.session = None]),
        Step::Append(append) => edited(append, Step::Append, &[|a| a.columns = None]),
        Step::MergeInsert(merge) => {
            let edits: &[fn(&mut MergeInsert)] =
                &[|m| m.insert = false, |m| m.delete = None, key_first, without_null_keys];
            as_append(merge).into_iter().chain(edited(merge, Step::MergeInsert, edits)).collect()
        }
        Step::ReplaceData(change) | Step::Overlay(change) => vec![Step::RewriteColumns(change.clone())],
        Step::Maintain(maintain) => {
            let (mut compact, mut optimize) = (Compact::default(), Optimize::new(OptimizeMode::Default));
            (compact.handle, optimize.handle) = (maintain.handle.clone(), maintain.handle.clone());
            vec![Step::Compact(compact), Step::Optimize(optimize)]
        }
        Step::Optimize(optimize) => edited(
            optimize,
            Step::Optimize,
            &[
                |o| (o.max_rows_per_segment, o.max_rows_per_task, o.retrain) = (None, None, false),
                // What the default does differs between releases, and a delta has other faults than a merge.
                |o| o.mode = if o.mode == OptimizeMode::Default { OptimizeMode::Delta } else { o.mode },
                |o| o.mode = if o.mode == OptimizeMode::Default { OptimizeMode::Merge } else { o.mode },
            ],
        ),
        Step::Compact(compact) => edited(
            compact,
            Step::Compact,
            &[
                |c| (c.repack, c.binary_copy, c.rows_per_fragment, c.exclude) = (false, false, None, Vec::new()),
                |c| c.defer_remap = false,
            ],
        ),
        Step::Query(asked) => edited(
            asked,
            Step::Query,
            &[
                |q| (q.query.filter, q.expect.may_be_refused) = (None, false),
                |q| (q.query.limit, q.page_size, q.query.count) = (None, None, false),
                |q| q.query.scan = false,
                |q| (q.query.nearest, q.query.text_match, q.query.phrase) = (None, None, None),
                |q| q.query.select = Query::default().select,
                |q| q.query.text_match = q.query.phrase.take().map(|it| it.all_terms()).or(q.query.text_match.take()),
                |q| q.query.text_match.iter_mut().for_each(|it| (it.operator, it.fuzziness) = (None, 0)),
                |q| q.query.nearest.iter_mut().for_each(|it| (it.range, it.approximate) = (None, false)),
            ],
        ),
        _ => Vec::new(),
    }
}

/// An upsert may matter only for the rows that it adds.
fn as_append(merge: &MergeInsert) -> Option<Step> {
    let mut append = Append::new(merge.rows.clone());
    (append.columns, append.handle) = (Some(merge.columns.clone()), merge.handle.clone());
    merge.insert.then_some(Step::Append(append))
}

fn position_of_key(merge: &MergeInsert) -> Option<usize> {
    merge.columns.iter().position(|column| merge.on.contains(column))
}

fn key_first(merge: &mut MergeInsert) {
    if let Some(key) = position_of_key(merge) {
        merge.columns.swap(0, key);
        merge.rows.iter_mut().for_each(|row| row.swap(0, key));
    }
}

fn without_null_keys(merge: &mut MergeInsert) {
    if let Some(key) = position_of_key(merge) {
        merge.rows.retain(|row| !row[key].is_null());
    }
}
