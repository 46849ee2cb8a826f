//! Results side by side: what each release fixed, what it broke, and what still fails.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, ensure};
use conformance_spec::wording::count;

use crate::{
    record::{CaseResult, Outcome, Record},
    verdict::{self, RuleGroup, Verdict},
};

/// Every column has the same cases, in the same order.
pub struct Matrix {
    pub columns: Vec<Record>,
    /// The verdict on each column's whole run, with the cases that it does not share.
    pub verdicts: Vec<Verdict>,
    /// What the reader must know about partial runs, and about cases that were left out.
    pub notes: Vec<String>,
}

/// What became of a case from one column to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Regressed,
    NewlyGradedAndFailing,
    NoLongerGraded,
    Fixed,
    StillFailing,
}

impl Change {
    pub const ALL: [Self; 5] =
        [Self::Regressed, Self::NewlyGradedAndFailing, Self::NoLongerGraded, Self::Fixed, Self::StillFailing];

    pub fn between(before: Outcome, after: Outcome) -> Option<Self> {
        match (before, after) {
            (Outcome::Pass, Outcome::Fail) => Some(Self::Regressed),
            (Outcome::Fail, Outcome::Fail) => Some(Self::StillFailing),
            (_, Outcome::Fail) => Some(Self::NewlyGradedAndFailing),
            (Outcome::Fail, Outcome::Pass) => Some(Self::Fixed),
            (Outcome::Pass | Outcome::Fail, Outcome::Unsupported | Outcome::Error) => Some(Self::NoLongerGraded),
            _ => None,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "regressed",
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
        let mut matrix = Self { columns: Vec::new(), verdicts: Vec::new(), notes: Vec::new() };
        for run in group_shards(results) {
            matrix.add(run)?;
        }
        matrix.keep_shared_cases()?;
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
        self.verdicts.push(Verdict::of(&whole, whole.profile));
        self.columns.push(whole);
        Ok(())
    }

    /// A case is shared if every column has its id, and none has another version of it.
    fn keep_shared_cases(&mut self) -> Result<()> {
        let all: BTreeSet<String> =
            self.columns.iter().flat_map(|column| &column.cases).map(|case| case.id.clone()).collect();
        let is_shared = |id: &&String| {
            let found: Option<Vec<&CaseResult>> = self.columns.iter().map(|column| find(column, id)).collect();
            found.is_some_and(|cases| {
                cases.iter().filter_map(|case| case.digest.as_ref()).collect::<BTreeSet<_>>().len() <= 1
            })
        };
        let shared: BTreeSet<&String> = all.iter().filter(is_shared).collect();
        ensure!(!shared.is_empty(), "the results share no case, so there is nothing to compare");
        if shared.len() < all.len() {
            self.notes.push(format!(
                "The results are not of the same cases. They are compared only on the {} that they share; {} missing or changed in some are left out.",
                count(shared.len(), "case"),
                all.len() - shared.len()
            ));
        }
        self.columns.iter_mut().for_each(|column| column.cases.retain(|case| shared.contains(&case.id)));
        Ok(())
    }

    /// For each rule, its cases in every column.
    pub fn rows(&self) -> Vec<Vec<RuleGroup<'_>>> {
        let Some(newest) = self.columns.last() else { return Vec::new() };
        let in_column =
            |group: &RuleGroup<'_>, column| group.cases.iter().filter_map(|case| find(column, &case.id)).collect();
        let groups = verdict::by_rule(&newest.cases);
        let row =
            |group| self.columns.iter().map(|column| RuleGroup { cases: in_column(&group, column), ..group }).collect();
        groups.into_iter().map(row).collect()
    }
}

/// The cases of `after` that changed in this way since `before`.
pub fn changed<'a>(before: &Record, after: &'a Record, change: Change) -> Vec<&'a CaseResult> {
    let pairs = before.cases.iter().zip(&after.cases);
    pairs.filter(|(old, new)| Change::between(old.outcome, new.outcome) == Some(change)).map(|(_, new)| new).collect()
}

fn find<'a>(column: &'a Record, id: &str) -> Option<&'a CaseResult> {
    column.cases.binary_search_by(|case| case.id.as_str().cmp(id)).ok().map(|position| &column.cases[position])
}

fn group_shards(results: Vec<(PathBuf, Record)>) -> Vec<Vec<(PathBuf, Record)>> {
    let are_siblings = |a: &Record, b: &Record| {
        let are_parts = a.shard.zip(b.shard).is_some_and(|(a, b)| a.count == b.count && a.index != b.index);
        are_parts
            && (&a.implementation, &a.writer, a.profile, &a.selection)
                == (&b.implementation, &b.writer, b.profile, &b.selection)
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
