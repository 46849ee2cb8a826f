//! Every history that is one move simpler than a given one. Some are invalid; the shrinker passes over those.

use conformance_spec::model::{
    Append, Compact, DetailsType, IndexType, MergeInsert, Optimize, OptimizeMode, Query, QueryStep, Row, Step,
};
use sqlparser::{
    ast::{BinaryOperator, Expr, InTarget, UnaryOperator},
    dialect::GenericDialect,
    parser::Parser,
};

use crate::oracle;

const MANY_ROWS: usize = 12;

pub type Pass = fn(&[Step]) -> Vec<Vec<Step>>;

/// The passes that change what a failure's cause reads.
pub const COARSE: &[Pass] =
    &[one_writer, first_names, fresh_table, write_as_query, fewer_steps, plainer_steps, fewer_columns];
pub const ALL: &[Pass] = &[
    one_writer,
    first_names,
    fresh_table,
    write_as_query,
    fewer_steps,
    plainer_steps,
    fewer_rows,
    simpler_filters,
    fewer_columns,
    smaller_fragments,
];

/// The same writes on the table itself, one after the other.
fn one_writer(steps: &[Step]) -> Vec<Vec<Step>> {
    let plain = |step: &Step| match step.inner() {
        Step::Open(_) | Step::Branch(_) | Step::Clone(_) => None,
        Step::Query(asked) => Some(Step::Query(changed(asked, |asked| asked.query.handle = None))),
        other => Some(other.without_handle()),
    };
    let plain: Vec<Step> = steps.iter().filter_map(plain).collect();
    if plain.len() < steps.len() { vec![plain] } else { Vec::new() }
}

/// A rename cannot simply be left out, because later steps use the new name.
fn first_names(steps: &[Step]) -> Vec<Vec<Step>> {
    let undone = |(position, step): (usize, &Step)| {
        let Step::RenameColumn(rename) = step else { return None };
        let text = serde_json::to_string(&without(steps, position)).ok()?;
        let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
        let renamed = |word: &str| match word.trim_end_matches(is_boundary) == rename.to {
            true => word.replacen(&rename.to, &rename.column, 1),
            false => word.to_owned(),
        };
        serde_json::from_str(&text.split_inclusive(is_boundary).map(renamed).collect::<String>()).ok()
    };
    steps.iter().enumerate().filter_map(undone).collect()
}

/// Writes may only have brought the rows that matter. This starts from those rows, and keeps the builds and the query.
fn fresh_table(steps: &[Step]) -> Vec<Vec<Step>> {
    let [Step::Create(create), middle @ .., last] = steps else { return Vec::new() };
    let builds: Vec<Step> = middle.iter().filter(|step| matches!(step, Step::CreateIndex(_))).cloned().collect();
    let everything = asking(|query| query.select = create.columns.iter().map(|column| column.name.clone()).collect());
    match oracle::answered([&steps[..steps.len() - 1], &[everything]].concat()).pop() {
        Some(Step::Query(all)) if builds.len() < middle.len() => {
            let table = Step::Create(changed(create, |create| create.rows = all.expect.rows));
            vec![[&[table], builds.as_slice(), std::slice::from_ref(last)].concat()]
        }
        _ => Vec::new(),
    }
}

/// A write may have touched the wrong rows only because its filter finds them.
fn write_as_query(steps: &[Step]) -> Vec<Vec<Step>> {
    let ending_at = |(position, step): (usize, &Step)| {
        let filter = match step {
            Step::Delete(delete) => Some(delete.filter.clone()),
            Step::Update(update) => update.filter.clone(),
            _ => return None,
        };
        Some([&steps[..position], &[asking(|query| query.filter = filter)]].concat())
    };
    steps.iter().enumerate().filter_map(ending_at).collect()
}

fn asking(edit: impl FnOnce(&mut Query)) -> Step {
    Step::Query(QueryStep::new(changed(&Query::default(), edit)))
}

fn changed<T: Clone>(original: &T, edit: impl FnOnce(&mut T)) -> T {
    let mut copy = original.clone();
    edit(&mut copy);
    copy
}

fn fewer_steps(steps: &[Step]) -> Vec<Vec<Step>> {
    (1..steps.len().saturating_sub(1)).rev().map(|position| without(steps, position)).collect()
}

fn without<T: Clone>(items: &[T], position: usize) -> Vec<T> {
    [&items[..position], &items[position + 1..]].concat()
}

/// The histories in which one step is replaced by one of its `variants`.
fn varying(steps: &[Step], variants: impl Fn(&Step) -> Vec<Step>) -> Vec<Vec<Step>> {
    let replace = |position: usize, variant| [&steps[..position], &[variant], &steps[position + 1..]].concat();
    let each = steps
        .iter()
        .enumerate()
        .flat_map(|(position, step)| variants(step).into_iter().map(move |variant| (position, variant)));
    each.filter(|(position, variant)| steps[*position] != *variant)
        .map(|(position, variant)| replace(position, variant))
        .collect()
}

fn edited<T: Clone>(original: &T, wrap: fn(T) -> Step, edits: &[fn(&mut T)]) -> Vec<Step> {
    edits.iter().map(|edit| wrap(changed(original, edit))).collect()
}

fn plainer_steps(steps: &[Step]) -> Vec<Vec<Step>> {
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
        Step::Create(create) => {
            edited(create, Step::Create, &[|c| c.stable_row_ids = false, |c| c.rows_per_fragment = None])
        }
        Step::Race { step, expect } => {
            let late = |variant| Step::Race { step: Box::new(variant), expect: expect.clone() };
            plainer(step).into_iter().map(late).collect()
        }
        Step::CreateIndex(index) => edited(
            index,
            Step::CreateIndex,
            &[
                |i| i.train = true,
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
        Step::MergeInsert(merge) => edited(merge, Step::MergeInsert, &[|m| m.insert = false, |m| m.delete = None]),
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
                |o| o.mode = OptimizeMode::Default,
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
                |q| q.query.select = Query::default().select,
                |q| q.query.text_match = q.query.phrase.take().map(|it| it.all_terms()).or(q.query.text_match.take()),
                |q| q.query.text_match.iter_mut().for_each(|it| (it.operator, it.fuzziness) = (None, 0)),
                |q| q.query.nearest.iter_mut().for_each(|it| it.range = None),
            ],
        ),
        _ => Vec::new(),
    }
}

fn rows_of(step: &mut Step) -> Option<&mut Vec<Row>> {
    match step {
        Step::Race { step, .. } => rows_of(step),
        Step::Create(create) | Step::Overwrite(create) | Step::Recreate(create) => Some(&mut create.rows),
        Step::Append(append) => Some(&mut append.rows),
        Step::MergeInsert(merge) => Some(&mut merge.rows),
        Step::RewriteColumns(change) | Step::ReplaceData(change) | Step::Overlay(change) => Some(&mut change.rows),
        _ => None,
    }
}

fn fewer_rows(steps: &[Step]) -> Vec<Vec<Step>> {
    varying(steps, |step| {
        let rows = rows_of(&mut step.clone()).filter(|rows| rows.len() > 1).cloned().unwrap_or_default();
        // Taking out a whole fragment keeps the other rows with their neighbours.
        let fragment = if let Step::Create(create) = step { create.rows_per_fragment } else { None };
        // A large table is needed for its size, and its rows are too many to try one by one.
        let least = if rows.len() > MANY_ROWS { rows.len() / 4 } else { 1 };
        let widths = fragment.filter(|&width| least < width && width < rows.len()).into_iter().chain([least]);
        let gaps = widths.flat_map(|width| (0..rows.len()).step_by(width).rev().map(move |start| start..start + width));
        let variant = |gap: std::ops::Range<usize>| {
            let mut step = step.clone();
            rows_of(&mut step)?.drain(gap.start..gap.end.min(rows.len()));
            Some(step)
        };
        gaps.filter_map(variant).collect()
    })
}

/// A row may be needed only to fill a fragment. In smaller fragments it is not.
fn smaller_fragments(steps: &[Step]) -> Vec<Vec<Step>> {
    varying(steps, |step| {
        let Step::Create(create) = step else { return Vec::new() };
        let resized = |rows| Step::Create(changed(create, |create| create.rows_per_fragment = Some(rows)));
        (1..create.rows_per_fragment.unwrap_or(0).min(4)).map(resized).collect()
    })
}

fn simpler_filters(steps: &[Step]) -> Vec<Vec<Step>> {
    fn filter_of(step: &mut Step) -> Option<&mut String> {
        match step {
            Step::Race { step, .. } => filter_of(step),
            Step::Delete(delete) => Some(&mut delete.filter),
            Step::Update(update) => update.filter.as_mut(),
            Step::Query(asked) => asked.query.filter.as_mut(),
            _ => None,
        }
    }
    varying(steps, |step| {
        let parse = |sql: &mut String| Parser::new(&GenericDialect).try_with_sql(sql).ok()?.parse_expr().ok();
        let variant = |simpler: Expr| {
            let mut step = step.clone();
            *filter_of(&mut step)? = simpler.to_string();
            Some(step)
        };
        filter_of(&mut step.clone()).and_then(parse).iter().flat_map(simpler_expressions).filter_map(variant).collect()
    })
}

fn simpler_expressions(expression: &Expr) -> Vec<Expr> {
    let bare = |inner: &Expr| if let Expr::Nested(bare) = inner { (**bare).clone() } else { inner.clone() };
    let nested = |inner: &Expr| {
        simpler_expressions(&bare(inner)).into_iter().map(|simpler| Box::new(Expr::Nested(Box::new(simpler))))
    };
    match expression {
        Expr::UnaryOp { op: op @ UnaryOperator::Not, expr } => {
            [bare(expr)].into_iter().chain(nested(expr).map(|expr| Expr::UnaryOp { op: *op, expr })).collect()
        }
        Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
            let lefts = nested(left).map(|left| Expr::BinaryOp { left, op: op.clone(), right: right.clone() });
            let rights = nested(right).map(|right| Expr::BinaryOp { left: left.clone(), op: op.clone(), right });
            [bare(left), bare(right)].into_iter().chain(lefts).chain(rights).collect()
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            let op = if *negated { BinaryOperator::NotEq } else { BinaryOperator::Eq };
            list.iter()
                .map(|item| Expr::BinaryOp { left: expr.clone(), op: op.clone(), right: Box::new(item.clone()) })
                .collect()
        }
        _ => Vec::new(),
    }
}

fn fewer_columns(steps: &[Step]) -> Vec<Vec<Step>> {
    let Some(Step::Create(create)) = steps.first() else { return Vec::new() };
    let dropping = |(position, name): (usize, &String)| {
        steps.iter().cloned().map(|step| without_column(step, position, name)).collect()
    };
    create.columns.iter().map(|column| &column.name).enumerate().map(dropping).collect()
}

fn without_column(mut step: Step, in_table: usize, name: &str) -> Step {
    let position = match &mut step {
        Step::Race { step: late, .. } => {
            **late = without_column((**late).clone(), in_table, name);
            None
        }
        Step::Create(create) | Step::Overwrite(create) | Step::Recreate(create) => {
            create.columns.iter().position(|column| column.name == name).inspect(|&at| drop(create.columns.remove(at)))
        }
        Step::Append(Append { columns: None, .. }) => Some(in_table),
        Step::Append(Append { columns: Some(columns), .. }) | Step::MergeInsert(MergeInsert { columns, .. }) => {
            columns.iter().position(|column| column == name).inspect(|&position| drop(columns.remove(position)))
        }
        _ => None,
    };
    if let Some((position, rows)) = position.zip(rows_of(&mut step)) {
        rows.iter_mut().filter(|row| position < row.len()).for_each(|row| drop(row.remove(position)));
    }
    step
}
