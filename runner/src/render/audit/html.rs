//! An audit's report as one page that needs no other file. Each table is a line that opens, so a thousand stay a list.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use audit::{
    finding::Finding,
    picture::{Cover, Strip},
    verdict::{IndexReport, Status, TableReport, Verdict},
};
use conformance_spec::wording::count;

use crate::escape::printable;

/// Of more tables that are not clean, none is open at first.
const MOST_OPEN: usize = 3;

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'a> {
    tally: String,
    reader_faults: Option<String>,
    groups: Vec<&'a [&'a TableReport]>,
    opens: bool,
}

/// A version on the timeline.
struct Mark {
    version: u64,
    class: &'static str,
    label: &'static str,
    words: String,
    follows_gap: bool,
}

pub fn render(reports: &[TableReport]) -> Result<String> {
    let mut sorted = Vec::from_iter(reports);
    sorted.sort_by_key(|report| report.verdict);
    let opens = reports.len() == 1 || reports.iter().filter(|it| it.verdict != Verdict::Clean).count() <= MOST_OPEN;
    let (tally, groups) = (
        super::tally(reports, |verdict| verdict.words().to_owned()),
        sorted.chunk_by(|a, b| a.verdict == b.verdict).collect(),
    );
    Ok(printable(&Page { tally, reader_faults: super::reader_faults(reports), groups, opens }.render()?))
}

fn class(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Unreadable | Verdict::Unsafe => "bad",
        Verdict::Suspect | Verdict::NotFullyChecked => "warn",
        Verdict::Clean => "good",
    }
}

/// What the closed line says beside the name.
fn gist(report: &TableReport) -> String {
    let open = report.findings.iter().filter(|it| Verdict::of(it) != Verdict::Clean);
    let mut checks = Vec::from_iter(open.map(|it| it.check.to_string()));
    checks.sort();
    checks.dedup();
    let since = report.findings.iter().filter_map(|it| it.since_version).min().map(|it| format!("since version {it}"));
    let size = report.version.map(|version| format!("version {version}, {}", super::indexes(report.indexes)));
    Vec::from_iter(size.into_iter().chain(checks).chain(since)).join(" · ")
}

fn status(status: &Status) -> (&'static str, &'static str, &str) {
    match status {
        Status::Sound => ("good", "sound", ""),
        Status::Wrong => ("bad", "wrong", ""),
        Status::NotChecked(why) => ("warn", "not checked", why),
    }
}

fn strips<'a>(report: &'a TableReport, index: &'a IndexReport) -> impl Iterator<Item = &'a Strip> {
    report.picture.iter().flat_map(|it| &it.strips).filter(|strip| strip.index == index.name)
}

/// Each with its length.
fn runs(strip: &Strip) -> Vec<(Cover, usize)> {
    strip.cells.chunk_by(PartialEq::eq).map(|run| (run[0], run.len())).collect()
}

fn rows(index: &IndexReport) -> String {
    if index.figures.rows > 0 { count(index.figures.rows as usize, "row") } else { String::new() }
}

fn timeline(report: &TableReport) -> Vec<Mark> {
    let traced = Vec::from_iter(report.findings.iter().filter(|it| it.since_version.is_some()));
    let commits = report.picture.iter().flat_map(|it| &it.commits).chain(traced.iter().flat_map(|it| &it.since));
    let mut words = BTreeMap::from_iter(commits.map(|it| (it.version, super::commit(it))));
    traced
        .iter()
        .flat_map(|it| [it.since_version, it.last_good_version])
        .flatten()
        .for_each(|it| _ = words.entry(it).or_default());
    let (first, mut before) = (traced.iter().min_by_key(|it| it.since_version), None);
    let mark = |(version, words): (u64, String)| {
        let (class, label) = match first.map(|it: &&Finding| (it.since_version, it.last_good_version)) {
            _ if traced.iter().flat_map(|it| &it.since).any(|it| it.version == version) => ("bad", "first bad"),
            _ if traced.iter().any(|it| it.since_version == Some(version)) => ("bad", "bad by then"),
            Some((_, good)) if good == Some(version) => ("good", "last good"),
            Some((bad, _)) if bad < Some(version) => ("bad", ""),
            _ => ("", ""),
        };
        Mark {
            version,
            class,
            label,
            words,
            follows_gap: before.replace(version).is_some_and(|before| before + 1 < version),
        }
    };
    words.into_iter().map(mark).collect()
}
