//! Prose, compared word by word, so that to wrap it anew is no change.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline, group_diff_ops};

const CONTEXT_WORDS: usize = 6;
/// After this the diff is coarser, but still right.
const PATIENCE: Duration = Duration::from_secs(2);

/// Changes that lie close together.
pub struct Hunk {
    /// The positions of the first changed word, on the old side and the new.
    pub start: (usize, usize),
    /// Such as `the first [-two-] {+three+} are`.
    pub text: String,
}

pub fn diff(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let operations = capture_diff_slices_deadline(Algorithm::Patience, old, new, Some(Instant::now() + PATIENCE));
    let marked = |open: &str, words: &[&str], range: Range<usize>, close: &str| {
        (!range.is_empty()).then(|| format!("{open}{}{close}", words[range].join(" ")))
    };
    let hunk = |group: Vec<DiffOp>| {
        let first = group.iter().find(|operation| !matches!(operation, DiffOp::Equal { .. }))?;
        let parts = group.iter().flat_map(|operation| match operation {
            DiffOp::Equal { .. } => [marked("", old, operation.old_range(), ""), None],
            _ => [marked("[-", old, operation.old_range(), "-]"), marked("{+", new, operation.new_range(), "+}")],
        });
        let text = parts.flatten().collect::<Vec<_>>().join(" ");
        Some(Hunk { start: (first.old_range().start, first.new_range().start), text })
    };
    group_diff_ops(operations, CONTEXT_WORDS).into_iter().filter_map(hunk).collect()
}

/// The hunks as lines of a report.
pub fn lines(hunks: impl IntoIterator<Item = Hunk>) -> Vec<String> {
    const WIDTH: usize = 110;
    let mut lines: Vec<String> = Vec::new();
    for hunk in hunks {
        lines.push("…".to_owned());
        for word in hunk.text.split(' ') {
            match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(format!("  {word}")),
            }
        }
    }
    lines
}
