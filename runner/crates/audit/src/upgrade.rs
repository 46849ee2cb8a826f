//! A move of some tables from one engine or release to another, in either direction.

use std::collections::BTreeSet;

use catalogue::{Catalogue, Fault};
use serde::Serialize;

use crate::{
    Asking, Audit, CheckId, Named, Target,
    engine::Engines,
    finding::{Evidence, Finding, Severity},
    fleet,
    own::{self, OwnQuery},
    releases::{Known, Releases},
    remedy::Step,
    verdict::{TableReport, Verdict},
};

#[derive(Clone, Copy)]
pub struct End<'a> {
    pub named: &'a Named,
    /// With none, only the metadata is checked.
    pub engines: Option<&'a dyn Engines>,
}

pub struct Move<'a> {
    pub known: &'a Known,
    pub from: End<'a>,
    pub to: End<'a>,
    pub queries: &'a [OwnQuery],
    pub traces: bool,
}

/// What a move means for one table.
pub struct Outlook {
    /// As the new reader sees it.
    pub report: TableReport,
    /// What is wrong under the old one.
    pub before: Vec<Finding>,
    pub ways_back: Vec<WayBack>,
}

/// What the old release makes of an index once the new one has built or optimized it.
#[derive(Serialize)]
pub struct WayBack {
    pub table: String,
    pub index: String,
    pub message: String,
}

/// Whether it means wrong rows, an exception or a lost index.
pub fn stops_working(finding: &Finding) -> bool {
    finding.severity == Severity::Error || finding.check == CheckId::HiddenFromReader
}

impl Move<'_> {
    pub fn table(&self, target: &Target, on_rows: &dyn Fn(u64)) -> Outlook {
        let audit = |target: &Target, end: End, engines: Option<&dyn Engines>, traces| {
            let (reader, current, asking) =
                (Some(&end.named.release), Some(self.from.named.major), Some(Asking::default()));
            let queries = if engines.is_some() && target.tag().is_none() { self.queries } else { &[] };
            Audit { reader, current, engines, asking, queries, traces, on_rows, ..Audit::new(self.known) }.table(target)
        };
        let mut report = audit(target, self.to, self.to.engines, self.traces);
        // A writer may have moved on meanwhile.
        let target = &Target { version: target.version.or(report.version), ..target.clone() };
        // Only the old release itself can say whether it has the same trouble, or meets a search in another way.
        let is_worth_asking = !report.own_queries.is_empty()
            || report.findings.iter().any(|it| stops_working(it) || it.check == CheckId::OtherStopWords);
        let asked =
            self.from.engines.filter(|_| is_worth_asking).map(|engines| audit(target, self.from, Some(engines), false));
        asked.iter().for_each(|old| own::compare(old, &mut report));
        let engines = [&self.to.named.release, &self.from.named.release];
        report.findings.iter_mut().flat_map(|it| &mut it.remedy).for_each(|it| it.name_engines(self.known, &engines));
        let mut before = asked.filter(|it| it.errors.is_empty()).map(|it| it.findings).unwrap_or_else(|| {
            let is_old = |it: &&Finding| {
                it.releases != Releases::only(self.to.named.major) && it.releases.contains(self.from.named.major)
            };
            let mut known = audit(target, self.from, None, false).findings;
            known.retain(|it| !it.releases.contains(self.to.named.major));
            known.into_iter().chain(report.findings.iter().filter(is_old).cloned()).collect()
        });
        before.retain(|it| stops_working(it) || it.check == CheckId::OtherStopWords);
        let ways_back = report.profile.indexes.iter().filter(|_| report.tag.is_none()).filter_map(|index| {
            Some(WayBack {
                table: report.table.clone(),
                index: index.name.clone(),
                message: fleet::clash(self.known, &report.profile, index, [self.to.named, self.from.named])?,
            })
        });
        Outlook { ways_back: ways_back.collect(), report, before }
    }

    /// The faults that can harm one of these tables, and that only `having` has. Worst first.
    pub fn faults_only_of<'c>(
        &self,
        catalogue: &'c Catalogue,
        [having, other]: [End; 2],
        outlooks: &[Outlook],
    ) -> Vec<&'c Fault> {
        let opened = outlooks.iter().map(|it| &it.report).filter(|report| report.version.is_some());
        let met = opened.flat_map(|report| report.profile.faults_of(&having.named.release, catalogue));
        let met: BTreeSet<&String> = met.map(|fault| &fault.id).collect();
        let differs = |fault: &&Fault| !fault.is_expected_of(&other.named.release, &catalogue.releases);
        catalogue.faults.iter().filter(|fault| met.contains(&fault.id)).filter(differs).collect()
    }
}

impl Outlook {
    /// Whether the old reader has the same.
    pub fn is_old(&self, finding: &Finding) -> bool {
        self.before.iter().any(|old| {
            (old.check, old.line) == (finding.check, finding.line) && (old.line.is_some() || old.index == finding.index)
        })
    }

    pub fn stopping(&self) -> impl Iterator<Item = &Finding> {
        self.report.findings.iter().filter(|it| stops_working(it))
    }

    /// What is wrong only under the old reader, of an index that has no error under the new.
    pub fn mended(&self) -> impl Iterator<Item = &Finding> {
        self.before.iter().filter(|old| {
            stops_working(old)
                && self.report.errors.is_empty()
                && self.stopping().all(|it| {
                    if old.line.is_some() || it.line.is_some() {
                        it.line != old.line
                    } else {
                        it.index.is_some() && it.index != old.index
                    }
                })
        })
    }

    /// What the new reader does otherwise by design.
    pub fn changes(&self) -> impl Iterator<Item = &Finding> {
        self.report.findings.iter().filter(|it| {
            matches!(it.check, CheckId::OtherStopWords | CheckId::AnswersDiffer)
                && it.severity == Severity::Note
                && !self.is_old(it)
        })
    }

    /// What is neither shown nor ruled out, and what may go wrong later.
    pub fn doubts(&self) -> impl Iterator<Item = &Finding> {
        self.report
            .findings
            .iter()
            .filter(|it| !stops_working(it) && (it.evidence != Evidence::Shown || Verdict::of(it) != Verdict::Clean))
    }
}

/// The calls that mend these findings, in their order. An index that is dropped is not also rebuilt in place.
pub fn steps<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<&'a Step> {
    let mut remedies: Vec<&[Step]> = findings.map(Finding::steps).filter(|it| !it.is_empty()).collect();
    let key = |steps: &[Step]| (steps[0].table.uri.clone(), steps[0].table.branch.clone(), steps[0].index.clone());
    remedies.sort_by_key(|steps| (key(steps), steps[0].build.is_some(), steps.len()));
    remedies.dedup_by_key(|steps| key(steps));
    let mut steps: Vec<&Step> = remedies.into_iter().flatten().collect();
    steps.sort_by_key(|step| step.when);
    steps
}

/// What must be done by hand, because no call does it or does all of it.
pub fn advice(outlooks: &[Outlook]) -> Vec<(&Finding, &str)> {
    let findings = outlooks.iter().flat_map(Outlook::stopping);
    let advice = findings.filter_map(|finding| {
        let remedy = finding.remedy.as_ref().filter(|remedy| remedy.steps.iter().all(|step| step.build.is_none()))?;
        Some((finding, remedy.advice.as_deref()?))
    });
    advice.collect()
}
