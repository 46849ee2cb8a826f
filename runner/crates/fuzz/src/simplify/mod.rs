//! Every history that is one move simpler than a given one. Some are invalid; the shrinker passes over those.

mod columns;
mod filters;
mod history;
mod rows;
mod settings;

use conformance_spec::model::{Row, Step};

pub type Pass = fn(&[Step]) -> Vec<Vec<Step>>;

/// The passes that change what a failure's cause reads. Those that take most away come first.
pub const COARSE: &[Pass] = &[
    history::one_query,
    history::one_writer,
    history::last_table,
    columns::first_names,
    columns::settled_schema,
    history::fresh_table,
    history::write_as_query,
    history::fewer_steps,
    settings::plainer_steps,
    filters::simpler_filters,
    filters::fitting_literals,
    columns::fewer_columns,
    columns::plainer_types,
];
/// Those that cost most, and matter only for a cause that is new.
pub const FINE: &[Pass] = &[rows::fewer_rows, rows::smaller_fragments];

fn changed<T: Clone>(original: &T, edit: impl FnOnce(&mut T)) -> T {
    let mut copy = original.clone();
    edit(&mut copy);
    copy
}

fn without<T: Clone>(items: &[T], position: usize) -> Vec<T> {
    [&items[..position], &items[position + 1..]].concat()
}

/// The histories in which one step is replaced by one of its `variants`.
fn varying(steps: &[Step], variants: impl Fn(&Step) -> Vec<Step>) -> Vec<Vec<Step>> {
    let mut histories = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let others = variants(step).into_iter().filter(|variant| variant != step);
        histories.extend(others.map(|variant| [&steps[..position], &[variant], &steps[position + 1..]].concat()));
    }
    histories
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
