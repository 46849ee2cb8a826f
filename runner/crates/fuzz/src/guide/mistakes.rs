//! Kinds of mistake, as the mutants of the spec's rules make them. None is a particular fault of any release.

use conformance_spec::model::Step;
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{ownership, time::VersionKey},
};

use crate::{
    oracle::Oracle,
    scope::Op::{self, *},
};

pub struct Mistake {
    rules: Rulebook,
    /// The steps that give a history the occasion to make it.
    pub occasions: &'static [Op],
    /// The steps that leave the mistaken engine as it was.
    ignores: &'static [Op],
}

const CHANGES_AND_UPKEEP: &[Op] = &[Append, Update, MergeInsert, RewriteColumns, ReplaceData, Overlay, Optimize];

pub const MISTAKES: &[Mistake] = &[
    // A segment serves rows that another one owns (OWN-2).
    Mistake {
        rules: Rulebook { owns: |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place)), ..SPEC },
        occasions: CHANGES_AND_UPKEEP,
        ignores: &[],
    },
    // A merge keeps stale entries (OWN-6).
    Mistake {
        rules: Rulebook { merge_keeps: |_, _, place| !place.deleted, ..SPEC },
        occasions: CHANGES_AND_UPKEEP,
        ignores: &[],
    },
    // Entries do not follow their rows (QRY-5).
    Mistake {
        rules: Rulebook { translate: |address, _| address, ..SPEC },
        occasions: &[Append, Delete, Update, Compact],
        ignores: &[],
    },
    // A merge finds its rows by another column than its key (QRY-11).
    Mistake {
        rules: Rulebook { source_key: |_, columns| &columns[columns.len() - 1], ..SPEC },
        occasions: &[MergeInsert],
        ignores: &[],
    },
    // A session takes one table for another (TIM-2).
    Mistake {
        rules: Rulebook { cache_key: |key| VersionKey { incarnation: 0, ..key }, ..SPEC },
        occasions: &[Append, Delete, Recreate, Open],
        ignores: &[],
    },
    // The entries of deleted rows are neither masked nor compacted away (OWN-1).
    Mistake {
        rules: Rulebook { owns: |all, own, place| all[own].contains(place.fragment), ..SPEC },
        occasions: &[Delete, Update, Compact, Maintain],
        ignores: &[Compact, Maintain],
    },
];

/// A fragment stays covered though its values have changed (OWN-5, OWN-11). One write is occasion enough, so no history
/// needs to aim at it.
pub const STALE_COVERAGE: Mistake = Mistake {
    rules: Rulebook {
        coverage_after_rewrite: |coverage, _, _, _| coverage.clone(),
        coverage_for_reading: |all, _, _| all.clone(),
        ..SPEC
    },
    occasions: &[MergeInsert, RewriteColumns, ReplaceData, Overlay],
    ignores: &[],
};

impl Mistake {
    /// For each of the answered queries, whether the mistake would change its rows.
    pub fn is_noticed(&self, history: &[Step], queries: &[Step]) -> Vec<bool> {
        let is_among = |step: &Step, ops: &[Op]| {
            step.write_request().and_then(|it| it.op().parse().ok()).is_some_and(|op| op != Append && ops.contains(&op))
        };
        if !history.iter().any(|step| is_among(step, self.occasions)) {
            return vec![false; queries.len()];
        }
        let mut mistaken = Oracle::with_rules(self.rules);
        history.iter().filter(|step| !is_among(step, self.ignores)).for_each(|step| drop(mistaken.answer(step)));
        let differs = |query| mistaken.answer(query).is_none_or(|other| sorted_rows(&other) != sorted_rows(query));
        queries.iter().map(differs).collect()
    }
}

fn sorted_rows(query: &Step) -> Vec<String> {
    let Step::Query(asked) = query else { return Vec::new() };
    let mut rows: Vec<String> = asked.expect.rows.iter().map(|row| format!("{row:?}")).collect();
    rows.sort_unstable();
    rows
}
