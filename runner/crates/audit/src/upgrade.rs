//! A move of some tables from one engine or release to another, in either direction.

use anyhow::Result;
use catalogue::{Catalogue, Fault, Kind, Party};
use conformance_spec::model::DetailsType;
use serde::Serialize;
use table_files::Location;

use crate::{
    Audit, CheckId, FileReader,
    finding::{Evidence, Finding, Severity, TableReport, Verdict},
    profile::{IndexProfile, Profile},
    releases::{Known, Release},
    remedy::Step,
};

#[derive(Clone, Copy)]
pub struct End<'a> {
    pub party: Party<'a>,
    /// The Lance whose faults it has.
    pub release: Release,
}

pub struct Move<'a> {
    pub known: &'a Known,
    pub from: End<'a>,
    pub to: End<'a>,
}

/// What a move means for one table.
pub struct Outlook {
    /// As the new reader sees it.
    pub report: TableReport,
    /// The errors that the table has only under the old reader.
    pub mended: Vec<Finding>,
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
    finding.severity == Severity::Error || matches!(finding.check, CheckId::HiddenFromReader | CheckId::TableReadOnly)
}

impl Move<'_> {
    /// With `verify`, every entry is read.
    pub fn table<'a>(
        &'a self,
        root: &Location,
        verify: Option<&'a mut dyn FileReader>,
        on_rows: &'a dyn Fn(u64),
    ) -> Result<Outlook> {
        let audit = |reader: Release| Audit {
            reader: Some(reader),
            current: Some(self.from.release),
            ..Audit::new(self.known)
        };
        let report = Audit { verify, on_rows, ..audit(self.to.release) }.table(root)?;
        let mut mended = audit(self.from.release).table(root)?.findings;
        mended.retain(|finding| stops_working(finding) && !finding.releases.contains(self.to.release));
        let ways_back = report.profile.indexes.iter().filter_map(|index| {
            Some(WayBack {
                table: report.table.clone(),
                index: index.name.clone(),
                message: self.way_back(&report.profile, index)?,
            })
        });
        Ok(Outlook { ways_back: ways_back.collect(), report, mended })
    }

    fn way_back(&self, table: &Profile, index: &IndexProfile) -> Option<String> {
        let (known, old, new) = (self.known, self.from.release, self.to.release);
        let is_too_new = |index_type| {
            known
                .ceilings(old)
                .get(&index_type)
                .is_some_and(|&ceiling| ceiling < known.written_version(index_type, table.has_stable_ids, new))
        };
        if is_too_new(index.storage) || (index.is_wrapped && is_too_new(DetailsType::Json)) {
            let is_flagged = table.has_stable_ids
                && known
                    .flags_from
                    .get(&known.flag_of_stable_addresses)
                    .is_some_and(|from| (old + 1..=new).contains(from))
                && (index.is_wrapped
                    || known.types.get(&index.storage).is_some_and(|it| !it.written_with_stable_ids_from.is_empty()));
            let fate = match (is_flagged, known.delete_newer_versions.contains(old)) {
                (true, _) => "hides it, and refuses to write to the table",
                (false, true) => "deletes it at its next write",
                (false, false) => "hides it",
            };
            Some(format!(
                "Once Lance {new} has rebuilt or optimized it, it can be too new for Lance {old}, which then {fate}."
            ))
        } else if index.stems() && known.new_stemmer.contains(old) != known.new_stemmer.contains(new) {
            Some(format!(
                "Once Lance {new} has rebuilt or optimized it, Lance {old} finds nothing for some words until it rebuilds it."
            ))
        } else {
            None
        }
    }

    /// The faults that can harm one of these tables, and that only `having` has. Worst first.
    pub fn faults_only_of<'c>(
        &self,
        catalogue: &'c Catalogue,
        [having, other]: [End; 2],
        outlooks: &[Outlook],
    ) -> Vec<&'c Fault> {
        let is_harmful = |fault: &&Fault| fault.kind <= Kind::Error;
        let differs = |fault: &&Fault| {
            fault.is_expected_of(having.party, &catalogue.releases)
                && !fault.is_expected_of(other.party, &catalogue.releases)
        };
        let applies = |fault: &&Fault| {
            outlooks.iter().any(|it| it.report.version.is_some() && it.report.profile.has(&fault.needs))
        };
        catalogue.faults.iter().filter(is_harmful).filter(applies).filter(differs).collect()
    }
}

impl Outlook {
    /// Whether the entries could tell more than the metadata has. That also counts rows that kept their values.
    pub fn needs_entries(&self) -> bool {
        let findings = &self.report.findings;
        let is_open = |finding: &Finding| finding.check.is_about_entries() && Verdict::of(finding) != Verdict::Clean;
        self.report.errors.is_empty() && findings.iter().any(is_open) && !self.report.has_no_data
    }

    /// What is neither shown nor ruled out.
    pub fn doubts(&self) -> impl Iterator<Item = &Finding> {
        self.report.findings.iter().filter(|it| it.evidence != Evidence::Shown)
    }
}

/// The calls that mend what would stop working, in their order. An index that is dropped is not also rebuilt in place.
pub fn steps(outlooks: &[Outlook]) -> Vec<&Step> {
    let findings =
        outlooks.iter().flat_map(|outlook| &outlook.report.findings).filter(|finding| stops_working(finding));
    let mut remedies: Vec<&[Step]> =
        findings.filter_map(|finding| Some(&finding.remedy.as_ref()?.steps[..])).filter(|it| !it.is_empty()).collect();
    let key = |steps: &[Step]| (steps[0].table.uri.clone(), steps[0].table.branch.clone(), steps[0].index.clone());
    remedies.sort_by_key(|steps| (key(steps), steps[0].build.is_some(), steps.len()));
    remedies.dedup_by_key(|steps| key(steps));
    let mut steps: Vec<&Step> = remedies.into_iter().flatten().collect();
    steps.sort_by_key(|step| step.when);
    steps
}

/// What must be done by hand, because no call does it or does all of it.
pub fn advice(outlooks: &[Outlook]) -> Vec<(&Finding, &str)> {
    let findings =
        outlooks.iter().flat_map(|outlook| &outlook.report.findings).filter(|finding| stops_working(finding));
    let advice = findings.filter_map(|finding| {
        let remedy = finding.remedy.as_ref().filter(|remedy| remedy.steps.iter().all(|step| step.build.is_none()))?;
        Some((finding, remedy.advice.as_deref()?))
    });
    advice.collect()
}
