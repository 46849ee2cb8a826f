//! Steps with fewer settings.

use conformance_spec::model::{
    Append, Boolean, Boost, Compact, DetailsType, IndexType, MergeInsert, Optimize, OptimizeMode, Query, QueryStep,
    Step, TextQuery,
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
    // A build and its rebuild must change together.
    let by_default = |step: &Step| match step {
        Step::CreateIndex(index) => Step::CreateIndex(changed(index, |index| index.tokenizer.clear())),
        other => other.clone(),
    };
    let by_default = Some(Vec::from_iter(steps.iter().map(by_default))).filter(|plain| plain != steps);
    by_default.into_iter().chain(varying(steps, plainer)).chain(by_distance).collect()
}

fn plainer(step: &Step) -> Vec<Step> {
    match step {
        Step::Create(create) => edited(
            create,
            Step::Create,
            &[
                |c| c.stable_row_ids = false,
                |c| c.rows_per_fragment = None,
                |c| c.file_version = None,
                |c| c.primary_key.clear(),
            ],
        ),
        Step::Race { step, overlaps, expect } => {
            let late = |variant| Step::Race { step: Box::new(variant), overlaps: *overlaps, expect: expect.clone() };
            plainer(step).into_iter().map(late).collect()
        }
        Step::CreateIndex(index) => edited(
            index,
            Step::CreateIndex,
            &[
                |i| i.train = true,
                |i| (i.fragments, i.merged) = (None, false),
                |i| i.merged = false,
                |i| i.options.clear(),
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
        Step::Delete(delete) => edited(delete, Step::Delete, &[|d| d.route = None]),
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
        Step::Query(asked) => [
            plainer_texts(asked),
            edited(
                asked,
                Step::Query,
                &[
                    |q| {
                        (q.query.filter, q.query.route, q.query.postfilter, q.expect.may_be_refused) =
                            Default::default()
                    },
                    |q| (q.query.route, q.query.postfilter) = (None, false),
                    |q| q.expect.consistent = false,
                    |q| (q.query.limit, q.page_size, q.query.count) = (None, None, false),
                    |q| q.query.scan = false,
                    |q| {
                        q.query.set_text(None);
                        (q.query.nearest, q.query.postfilter) = (None, false)
                    },
                    |q| q.query.select = Query::default().select,
                    |q| q.query.nearest.iter_mut().for_each(|it| (it.range, it.approximate) = (None, false)),
                ],
            ),
        ]
        .concat(),
        _ => Vec::new(),
    }
}

fn plainer_texts(asked: &QueryStep) -> Vec<Step> {
    let texts = asked.query.texts().flat_map(|text| plainer_text(&text));
    texts.map(|text| Step::Query(changed(asked, |it| it.query.set_text(Some(text.clone()))))).collect()
}

fn plainer_text(text: &TextQuery) -> Vec<TextQuery> {
    let inner = text.parts().into_iter().skip(1).cloned();
    let own = match text {
        TextQuery::Match(it) => vec![TextQuery::Match(changed(it, |it| (it.operator, it.fuzziness) = (None, 0)))],
        TextQuery::Phrase(it) => {
            vec![TextQuery::Match(it.all_terms()), TextQuery::Phrase(changed(it, |it| it.slop = 0))]
        }
        TextQuery::MultiMatch(it) => it.by_column().into_iter().map(TextQuery::Match).collect(),
        TextQuery::Boost(it) => {
            let positive = plainer_text(&it.positive).into_iter().map(|side| Boost::new(side, it.negative.clone()));
            let negative = plainer_text(&it.negative).into_iter().map(|side| Boost::new(it.positive.clone(), side));
            positive.chain(negative).map(|it| TextQuery::Boost(Box::new(it))).collect()
        }
        TextQuery::Boolean(it) => plainer_clauses(it).into_iter().map(TextQuery::Boolean).collect(),
        _ => Vec::new(),
    };
    inner.chain(own).filter(|plainer| plainer != text).collect()
}

/// With one clause gone, or plainer.
fn plainer_clauses(boolean: &Boolean) -> Vec<Boolean> {
    let lists: [fn(&mut Boolean) -> &mut Vec<TextQuery>; 3] =
        [|it| &mut it.must, |it| &mut it.should, |it| &mut it.must_not];
    let mut variants = Vec::new();
    for list in lists {
        for (at, clause) in list(&mut boolean.clone()).iter().enumerate() {
            for stand_in in [None].into_iter().chain(plainer_text(clause).into_iter().map(Some)) {
                variants.push(changed(boolean, |it| drop(list(it).splice(at..=at, stand_in.clone()))));
            }
        }
    }
    variants.retain(|it| it.must.len() + it.should.len() > 0);
    variants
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
