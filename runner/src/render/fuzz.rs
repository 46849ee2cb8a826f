//! The report of a run of the fuzzer, and a draft of a catalogue entry for a finding that is new.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf, time::Duration};

use catalogue::results;
use conformance_spec::{model::Case, wording::count};
use fuzz::triage::{Beginning, Triage};
use fuzz::{FoundFault, Summary};
use harness::{baseline::KnownFailure, text::one_line};
use serde_json::{Value, json};

use super::{
    run,
    style::{BAD, BOLD, DIM, indented, paint},
};
use crate::escape::printable;

const MOST_REASONS: usize = 3;

/// A finding, with all that is known of it.
pub struct Judged<'a> {
    pub finding: &'a FoundFault,
    pub triage: Option<Triage<'static>>,
    /// The entry of the baseline that accepts it.
    pub accepted: Option<&'a KnownFailure>,
    /// An entry of the baseline that lists its cause, whether or not that counts.
    pub listed: Option<&'a KnownFailure>,
    /// Its files, without their extension.
    pub stem: PathBuf,
    pub replay: String,
}

impl Judged<'_> {
    pub fn fault(&self) -> Option<&'static catalogue::Fault> {
        self.triage.as_ref()?.fault
    }

    /// The history that was shrunk into another fault, and its file.
    pub fn stray(&self) -> Option<(&Case, PathBuf)> {
        Some((self.triage.as_ref()?.stray.as_ref()?, self.stem.with_extension("whole.json")))
    }

    fn heading(&self) -> String {
        let times = count(self.finding.histories as usize, "time");
        format!("{} ({times})", printable(&self.finding.cause.to_string()))
    }

    fn file(&self, extension: &str) -> String {
        printable(&self.stem.with_extension(extension).to_string_lossy())
    }
}

/// The known faults, worst first, and then each other finding.
pub fn findings(all: &[Judged]) -> String {
    let mut by_fault = BTreeMap::<_, (_, Vec<&Judged>)>::new();
    for (fault, judged) in all.iter().filter_map(|judged| Some((judged.fault()?, judged))) {
        by_fault.entry((fault.kind, &fault.id)).or_insert((fault, Vec::new())).1.push(judged);
    }
    let known = by_fault.values().map(|(fault, own)| {
        let mut lines: Vec<String> = own.iter().map(|judged| judged.heading()).collect();
        lines.extend(own.first().map(|first| format!("replay: {}", first.replay)));
        format!("{} {}: {}\n{}\n", paint(DIM, "KNOWN"), paint(BOLD, &fault.id), fault.title, indented(&lines))
    });
    known.chain(all.iter().filter(|judged| judged.fault().is_none()).map(other_finding)).collect()
}

fn other_finding(judged @ Judged { finding, .. }: &Judged) -> String {
    if let Some(known) = judged.accepted {
        return format!("{} {}\n  {}\n\n", paint(DIM, "KNOWN"), judged.heading(), printable(&known.summary()));
    }
    let mut lines: Vec<String> = (1..)
        .zip(&finding.case.steps)
        .map(|(number, step)| printable(&format!("{number}. {}", one_line(step))))
        .collect();
    lines.extend(run::problem_lines(&finding.problem));
    lines.push(finding.diagnosis.clone());
    if let Some(triage) = &judged.triage {
        let mended = triage.mended_in.map_or_else(String::new, |release| format!(" It is gone in {release}."));
        lines.push(match (judged.stray(), &triage.beginning) {
            (Some((_, file)), Beginning::After(release)) => format!(
                "These steps are a known fault, but they were shrunk from a history that {release} gets right: {}",
                printable(&file.to_string_lossy())
            ),
            _ => format!("It matches no known fault. {}{mended}", beginning(triage)),
        });
        for fault in &triage.resembles {
            lines.extend([
                format!("resembles {}: {}", fault.id, fault.title),
                format!("  workaround: {}", fault.workaround),
            ]);
        }
    }
    if let Some(named) = judged.listed.and_then(results::of_reason) {
        lines.push(format!("The baseline lists its cause for {}, which accepts only that fault.", named.id));
    }
    lines.extend([format!("replay: {}", judged.replay), format!("script: {}", judged.file("py"))]);
    lines.extend(
        judged.triage.as_ref().filter(|it| it.stray.is_none()).map(|_| format!("draft:  {}", judged.file("toml"))),
    );
    format!("{} {}\n{}\n", paint(BAD.bold(), "FOUND"), paint(BOLD, judged.heading()), indented(&lines))
}

fn beginning(triage: &Triage) -> String {
    match triage.beginning {
        Beginning::In(first, Some(before)) => format!("It began in {first}, and {before} is right."),
        Beginning::In(first, None) => format!("The oldest release that shows it is {first}."),
        Beginning::After(release) => format!("It does not show on {release}, and nor does its script."),
        Beginning::BetweenReleases => {
            "Neither the writer nor the reader shows it alone, and nor does its script.".into()
        }
        Beginning::Unknown => "Where it began is not known: pylance did not take the case, or failed otherwise.".into(),
    }
}

pub fn progress(summary: &Summary, elapsed: Duration) -> String {
    let (histories, seconds) = (summary.histories, elapsed.as_secs_f64());
    let findings = count(summary.findings.len(), "finding");
    let noun = if histories == 1 { "history" } else { "histories" };
    format!("{histories} {noun} in {seconds:.1} s, {:.1} a second; {findings}", histories as f64 / seconds)
}

pub fn caveats(summary: &Summary, all: &[Judged], wants_triage: bool) -> String {
    let known = all.iter().filter(|judged| judged.fault().is_some()).count();
    let new = all.iter().filter(|judged| judged.triage.is_some()).count() - known;
    let lines = [
        (known as u64, "of the findings matched a known fault"),
        (new as u64, "of the findings matched none"),
        (if wants_triage { (all.len() - known - new) as u64 } else { 0 }, "of the findings could not be matched"),
        (all.iter().filter(|it| it.accepted.is_some()).count() as u64, "of the findings stood in the baseline"),
        (summary.unsupported, "of the histories met a step that was unsupported, or done another way"),
        (summary.lookalikes, "of the histories failed with all the ingredients of a finding, and were not shrunk"),
        (summary.unverified, "of the histories left a table that could not be verified"),
        (summary.left_out.len() as u64, "of the cases had a step with no answer from the reference, and went unplayed"),
        (summary.errors, "of the histories ended because the adapter broke"),
    ];
    lines
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("  {number} {what}\n"))
        .chain(unsupported(summary))
        .collect()
}

fn unsupported(summary: &Summary) -> impl Iterator<Item = String> {
    let mut reasons = Vec::from_iter(&summary.unsupported_reasons);
    reasons.sort_by_key(|(_, times)| Reverse(**times));
    let reasons = reasons.into_iter().take(MOST_REASONS);
    let untested = summary.unbuilt.iter().map(|it| it.name()).chain(summary.unlisted.iter().map(|&op| op.into()));
    let untested = Vec::from_iter(untested).join(", ");
    let untested = (!untested.is_empty()).then(|| format!("  Not tested, because the adapter has none: {untested}\n"));
    reasons.map(|(why, times)| format!("  {times} unsupported: {}\n", printable(why))).chain(untested)
}

pub fn as_json(summary: &Summary, all: &[Judged]) -> Value {
    let entry = |judged @ Judged { finding, triage, .. }: &Judged| {
        let since = triage.as_ref().and_then(|triage| match triage.beginning {
            Beginning::In(first, _) => Some(first.name()),
            _ => None,
        });
        json!({
            "cause": finding.cause.to_string(),
            "case": finding.case.id,
            "origin": finding.origin,
            "seconds": finding.found_after.as_secs_f64(),
            "compared": triage.is_some(),
            "fault": judged.fault().map(|fault| &fault.id),
            "resembles": Vec::from_iter(triage.iter().flat_map(|it| &it.resembles).map(|fault| &fault.id)),
            "since": since,
        })
    };
    let findings = Vec::from_iter(all.iter().map(entry));
    json!({"format": 1, "histories": summary.histories, "unsupported": summary.unsupported_reasons, "unbuilt": summary.unbuilt, "stopped": summary.stopped_because, "findings": findings})
}

/// A file for `faults/`, with what a person still has to write left empty.
pub fn draft(finding: &FoundFault, triage: &Triage) -> String {
    let (case, fields) = (&finding.case.id, fuzz::triage::draft(finding));
    format!("# A draft, from the case {case}.\n# {}\n{fields}\n[measured]\n\n[measured.cases]\n", beginning(triage))
}
