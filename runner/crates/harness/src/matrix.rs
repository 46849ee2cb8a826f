//! Results side by side: what each release fixed, what it broke, and what still fails.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use conformance_spec::wording::count;

use crate::{
    record::{CaseResult, Outcome, Record},
    verdict::{self, RuleGroup},
};

pub struct Matrix {
    pub columns: Vec<Record>,
    /// What the reader must know about partial runs, and about cases that were left out.
    pub notes: Vec<String>,
}

/// The cases that two columns share, and that no column between them has.
pub struct Comparison<'a> {
    /// The positions of the two columns.
    pub before: usize,
    pub after: usize,
    pub pairs: Vec<(&'a CaseResult, &'a CaseResult)>,
}

/// What became of a case from one column to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Regressed,
    NowUnsupported,
    NewlyGradedAndFailing,
    NoLongerGraded,
    Fixed,
    StillFailing,
}

impl Change {
    pub const ALL: [Self; 6] = [
        Self::Regressed,
        Self::NowUnsupported,
        Self::NewlyGradedAndFailing,
        Self::NoLongerGraded,
        Self::Fixed,
        Self::StillFailing,
    ];

    pub fn between(before: Outcome, after: Outcome) -> Option<Self> {
        match (before, after) {
            (Outcome::Pass, Outcome::Fail) => Some(Self::Regressed),
            (Outcome::Pass, Outcome::Unsupported) => Some(Self::NowUnsupported),
            (Outcome::Fail, Outcome::Fail) => Some(Self::StillFailing),
            (_, Outcome::Fail) => Some(Self::NewlyGradedAndFailing),
            (Outcome::Fail, Outcome::Pass) => Some(Self::Fixed),
            (Outcome::Pass | Outcome::Fail, Outcome::Unsupported | Outcome::Error) => Some(Self::NoLongerGraded),
            _ => None,
        }
    }

    /// An engine could otherwise hide a regression by declining the case.
    pub fn is_regression(self) -> bool {
        matches!(self, Self::Regressed | Self::NowUnsupported)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
            Self::NowUnsupported => "passed before, and now unsupported",
            Self::NewlyGradedAndFailing => "newly graded, and failing",
            Self::NoLongerGraded => "no longer graded",
            Self::Fixed => "fixed",
            Self::StillFailing => "still failing",
        }
    }
}

impl Matrix {
    /// One column for each result, in the order given. The shards of a run become one column.
    pub fn new(results: Vec<(PathBuf, Record)>) -> Result<Self> {
        let mut matrix = Self { columns: Vec::new(), notes: Vec::new() };
        for run in group_shards(results) {
            matrix.add(run)?;
        }
        matrix.note_unshared_cases()?;
        Ok(matrix)
    }

    fn add(&mut self, run: Vec<(PathBuf, Record)>) -> Result<()> {
        let mut shards = run.into_iter();
        let Some((_, mut whole)) = shards.next() else { return Ok(()) };
        let mut missing = whole.shard.take().map_or(0, |shard| shard.count.saturating_sub(1));
        for (path, shard) in shards {
            let ids: BTreeSet<&String> = whole.cases.iter().map(|case| &case.id).collect();
            let is_disjoint = shard.cases.iter().all(|case| !ids.contains(&case.id));
            ensure!(
                is_disjoint,
                "{}: has a case that another shard has too, so they are not of one run",
                path.display()
            );
            whole.cases.extend(shard.cases);
            whole.partial |= shard.partial;
            whole.stopped_because = whole.stopped_because.or(shard.stopped_because);
            whole.strict |= shard.strict;
            whole.drifts = whole.drifts.zip(shard.drifts).map(|(a, b)| [a, b].concat());
            missing = missing.saturating_sub(1);
        }
        whole.cases.sort_by(|a, b| a.id.cmp(&b.id));
        if missing > 0 {
            self.notes.push(format!("{} is partial: it lacks {}.", whole.title(), count(missing, "shard")));
        } else if whole.partial {
            self.notes.push(format!("{} is partial: the run stopped early.", whole.title()));
        }
        whole.partial |= missing > 0;
        whole.selection = None;
        self.columns.push(whole);
        Ok(())
    }

    fn note_unshared_cases(&mut self) -> Result<()> {
        let comparisons = self.comparisons();
        ensure!(
            self.columns.len() < 2 || !comparisons.is_empty(),
            "the results share no case, so there is nothing to compare"
        );
        let mut notes = Vec::new();
        for (position, pair) in self.columns.windows(2).enumerate() {
            let adjacent = comparisons.iter().find(|it| (it.before, it.after) == (position, position + 1));
            let shared = adjacent.map_or(0, |comparison| comparison.pairs.len());
            let all: BTreeSet<&String> = pair.iter().flat_map(|column| &column.cases).map(|case| &case.id).collect();
            if shared < all.len() {
                notes.push(format!(
                    "{} and {} are not of the same cases. They are compared only on the {} that they share; {} missing or changed in one are left out.",
                    pair[0].title(),
                    pair[1].title(),
                    count(shared, "case"),
                    all.len() - shared
                ));
            }
        }
        self.notes.extend(notes);
        Ok(())
    }

    /// Each case against the nearest earlier column that has it in the same form. So no column, however few its cases,
    /// hides a change between two others.
    pub fn comparisons(&self) -> Vec<Comparison<'_>> {
        let mut pairs = BTreeMap::<_, Vec<_>>::new();
        for (after, column) in self.columns.iter().enumerate() {
            for case in &column.cases {
                let earlier = (0..after).rev().find_map(|before| Some((before, twin(&self.columns[before], case)?)));
                earlier
                    .into_iter()
                    .for_each(|(before, old)| pairs.entry((after, before)).or_default().push((old, case)));
            }
        }
        pairs.into_iter().map(|((after, before), pairs)| Comparison { before, after, pairs }).collect()
    }

    /// Why the absence of a regression proves nothing.
    pub fn obstacle(&self) -> Option<String> {
        if self.columns.len() < 2 {
            return Some("there is only one result, so nothing was compared".to_owned());
        }
        let comparisons = self.comparisons();
        let has_grade = |case: &CaseResult| matches!(case.outcome, Outcome::Pass | Outcome::Fail);
        let is_graded = |(old, new): &(&CaseResult, &CaseResult)| has_grade(old) && has_grade(new);
        let is_compared = |after| comparisons.iter().any(|it| it.after == after && it.pairs.iter().any(is_graded));
        let alone = (1..self.columns.len()).find(|&after| !is_compared(after));
        let alone =
            alone.map(|at| format!("{} shares no graded case with an earlier result", self.columns[at].title()));
        self.columns.iter().find_map(verdict::obstacle).map(str::to_owned).or(alone)
    }

    /// Each rule of which some case ran, with its cases in every column that has any.
    pub fn rows(&self) -> Vec<Vec<Option<RuleGroup<'_>>>> {
        let mut rows = BTreeMap::new();
        for (position, column) in self.columns.iter().enumerate() {
            for group in verdict::by_rule(column) {
                let empty = || self.columns.iter().map(|_| None).collect::<Vec<_>>();
                let row = rows.entry((verdict::position_in_spec(group.id), group.id)).or_insert_with(empty);
                row[position] = Some(group);
            }
        }
        rows.into_values().collect()
    }
}

impl<'a> Comparison<'a> {
    /// The cases of the later column that changed in this way.
    pub fn changed(&self, change: Change) -> Vec<&'a CaseResult> {
        let has_changed =
            |(old, new): &&(&CaseResult, &CaseResult)| Change::between(old.outcome, new.outcome) == Some(change);
        self.pairs.iter().filter(has_changed).map(|(_, new)| *new).collect()
    }
}

/// The same case in another column. One that asks or expects something else is not the same.
pub fn twin<'a>(column: &'a Record, case: &CaseResult) -> Option<&'a CaseResult> {
    let found = &column.cases[column.cases.binary_search_by(|other| other.id.cmp(&case.id)).ok()?];
    found.digest.as_ref().zip(case.digest.as_ref()).is_none_or(|(a, b)| a == b).then_some(found)
}

fn group_shards(results: Vec<(PathBuf, Record)>) -> Vec<Vec<(PathBuf, Record)>> {
    let are_siblings = |a: &Record, b: &Record| {
        let are_parts = a.shard.zip(b.shard).is_some_and(|(a, b)| a.count == b.count && a.index != b.index);
        are_parts
            && (&a.implementation, &a.writer, &a.helper, a.profile, &a.selection, &a.suite)
                == (&b.implementation, &b.writer, &b.helper, b.profile, &b.selection, &b.suite)
    };
    let mut runs: Vec<Vec<(PathBuf, Record)>> = Vec::new();
    for result in results {
        match runs.iter_mut().find(|run| run.iter().all(|(_, shard)| are_siblings(shard, &result.1))) {
            Some(run) => run.push(result),
            None => runs.push(vec![result]),
        }
    }
    runs
}
