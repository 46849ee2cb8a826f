//! Kinds of mistake, as the mutants of the spec's rules make them. None is a particular fault of any release.

use conformance_spec::model::{IndexType, Step};
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{ownership, time::VersionKey},
};

use crate::{
    ingredients::builds,
    oracle::Oracle,
    scope::Op::{self, *},
};

pub struct Mistake {
    rules: Rulebook,
    /// The steps that give a history the occasion to make it.
    pub occasions: &'static [Op],
    /// The upkeep that it cannot be made without, if any.
    pub upkeep: Option<Op>,
    /// The steps that leave the mistaken engine as it was.
    ignores: &'static [Op],
    /// The one type of index that it needs, if any.
    pub index_type: Option<IndexType>,
}

const CHANGES_AND_UPKEEP: &[Op] = &[Append, Update, MergeInsert, RewriteColumns, ReplaceData, Overlay, Optimize];

pub const MISTAKES: &[Mistake] = &[
    // A segment serves rows that another one owns (OWN-2).
    Mistake::new(
        Rulebook { owns: |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place)), ..SPEC },
        CHANGES_AND_UPKEEP,
    )
    .during(Optimize),
    // A merge keeps stale entries (OWN-6).
    Mistake::new(Rulebook { merge_keeps: |_, _, place| !place.deleted, ..SPEC }, CHANGES_AND_UPKEEP).during(Optimize),
    // Entries do not follow their rows (QRY-5).
    Mistake::new(Rulebook { translate: |address, _| address, ..SPEC }, &[Append, Delete, Update, Compact])
        .during(Compact),
    // A merge finds its rows by another column than its key (QRY-11).
    Mistake::new(Rulebook { source_key: |_, columns| &columns[columns.len() - 1], ..SPEC }, &[MergeInsert]),
    // A session takes one table for another (TIM-2).
    Mistake::new(
        Rulebook { cache_key: |key| VersionKey { incarnation: 0, ..key }, ..SPEC },
        &[Append, Delete, Recreate, Open],
    ),
    // The entries of deleted rows are neither masked nor compacted away (OWN-1).
    Mistake {
        ignores: &[Compact, Maintain],
        ..Mistake::new(
            Rulebook { owns: |all, own, place| all[own].contains(place.fragment), ..SPEC },
            &[Delete, Update, Compact, Maintain],
        )
    },
    // Rows that no segment covers rank below all others (SEA-6).
    Mistake {
        index_type: Some(IndexType::Inverted),
        ..Mistake::new(Rulebook { score_scanned: |_, _, _, _| 0.0, ..SPEC }, CHANGES_AND_UPKEEP)
    },
];

/// A fragment stays covered though its values have changed (OWN-5, OWN-11). One write is occasion enough, so no history
/// needs to aim at it.
pub const STALE_COVERAGE: Mistake = Mistake::new(
    Rulebook {
        coverage_after_rewrite: |coverage, _, _, _| coverage.clone(),
        coverage_for_reading: |all, _, _| all.clone(),
        ..SPEC
    },
    &[MergeInsert, RewriteColumns, ReplaceData, Overlay],
);

impl Mistake {
    const fn new(rules: Rulebook, occasions: &'static [Op]) -> Self {
        Self { rules, occasions, upkeep: None, ignores: &[], index_type: None }
    }

    const fn during(self, upkeep: Op) -> Self {
        Self { upkeep: Some(upkeep), ..self }
    }

    /// For each of the answered queries, whether the mistake would change its rows.
    pub fn is_noticed(&self, history: &[Step], queries: &[Step]) -> Vec<bool> {
        let is_among = |step: &Step, ops: &[Op]| {
            step.write_request().and_then(|it| it.op().parse().ok()).is_some_and(|op| op != Append && ops.contains(&op))
        };
        let has_its_index = self.index_type.is_none_or(|own| builds(history).any(|index| index.index_type == own));
        if !has_its_index || !history.iter().any(|step| is_among(step, self.occasions)) {
            return vec![false; queries.len()];
        }
        let mut mistaken = Oracle::with_rules(self.rules);
        history.iter().filter(|step| !is_among(step, self.ignores)).for_each(|step| drop(mistaken.answer(step)));
        let differs = |query| {
            mistaken.answer(query).is_none_or(|other| sorted_rows(&other) != sorted_rows(query))
                || mistaken.leaves_out_a_best_row(query)
        };
        queries.iter().map(differs).collect()
    }
}

fn sorted_rows(query: &Step) -> Vec<String> {
    let Step::Query(asked) = query else { return Vec::new() };
    let mut rows: Vec<String> = asked.expect.rows.iter().map(|row| format!("{row:?}")).collect();
    rows.sort_unstable();
    rows
}
