//! Faults for a terminal, and the wording that all their renderers share.

use std::collections::BTreeSet;

use catalogue::{Catalogue, Fault, Kind, RowIds, Trial};
use catalogue::{probe::Status, results};
use conformance_spec::wording::count;
use engines::Release;
use harness::{
    corpus::Corpus,
    record::{CaseResult, Record},
};

use crate::{
    escape::on_one_line,
    render::style::{BAD, BOLD, DIM, GOOD, WARN, id_list, paint},
};

pub fn kind(fault: &Fault) -> String {
    fault.kind.to_string().replace('-', " ")
}

/// Such as "Lance 11 to 14; lancedb 0.30.2".
pub fn releases(fault: &Fault, catalogue: &Catalogue) -> String {
    spans(fault, catalogue, |_| true)
}

/// The same, without the engines that have it from the Lance inside them.
pub fn own_releases(fault: &Fault, catalogue: &Catalogue) -> String {
    let own = spans(fault, catalogue, |release| release.is_pylance() || fault.engine.is_some());
    if own.is_empty() { releases(fault, catalogue) } else { own }
}

fn spans(fault: &Fault, catalogue: &Catalogue, is_shown: impl Fn(&Release) -> bool) -> String {
    let version =
        |it: &Release| if it.is_pylance() { it.major().unwrap_or_default().to_string() } else { it.version.clone() };
    let runs = catalogue.releases.runs(&fault.releases(&catalogue.releases));
    let engines = runs.chunk_by(|a, b| a.0.engine == b.0.engine).filter(|runs| is_shown(runs[0].0));
    let of_engine = |runs: &[(&Release, &Release)]| {
        let span = |&(first, last)| match (version(first), version(last)) {
            (first, last) if first == last => first,
            (first, last) => format!("{first} to {last}"),
        };
        let engine = if runs[0].0.is_pylance() { "Lance" } else { &runs[0].0.engine };
        format!("{engine} {}", runs.iter().map(span).collect::<Vec<_>>().join(", "))
    };
    engines.map(of_engine).collect::<Vec<_>>().join("; ")
}

pub fn needs(fault: &Fault) -> String {
    let names: Vec<&str> = fault.needs.indexes.iter().map(|index| index.name()).collect();
    let indexes = match names.split_last() {
        None => String::new(),
        Some((only, [])) => format!("An index of type {only}. "),
        Some((last, others)) => format!("An index of type {} or {last}. ", others.join(", ")),
    };
    let row_ids = match fault.needs.row_ids {
        None => "",
        Some(RowIds::Stable) => "Stable row ids. ",
        Some(RowIds::Addresses) => "No stable row ids. ",
    };
    format!("{indexes}{row_ids}{}", fault.needs.workload)
}

pub fn cause(fault: &Fault) -> &str {
    fault.cause.as_deref().unwrap_or("Not traced. Its cases are grouped by how they fail, and may have several causes.")
}

pub fn after_an_upgrade(fault: &Fault) -> &'static str {
    match fault.outlives_upgrade {
        true => "An upgrade does not mend what it has left in a table.",
        false => "It leaves no damage, so a release without it is right on the same table.",
    }
}

/// The plainest case that shows it on the newest release that has it.
pub fn example(fault: &Fault) -> Option<(Trial, &str)> {
    fault.probes().into_iter().next()
}

fn headline(fault: &Fault) -> String {
    let style = if fault.kind <= Kind::WrongRows { BAD.bold() } else { WARN };
    format!("{} {}", paint(style, format!("[{}]", kind(fault))), paint(BOLD, &fault.id))
}

/// One fault among those of a run. `note` follows its id.
pub fn entry(fault: &Fault, note: &str) -> String {
    format!(
        "{}{note}\n  {}\n  {}\n",
        headline(fault),
        fault.title,
        paint(DIM, format!("workaround: {}", fault.workaround))
    )
}

/// The failures that are no known fault.
pub fn unexplained(cases: &[&CaseResult], all: bool) -> String {
    let line = |case: &&CaseResult| match &case.resembles {
        Some(fault) => format!("{} (fails like {fault}, which this implementation is not known to have)", case.id),
        None => case.id.clone(),
    };
    let lines: Vec<String> = cases.iter().map(line).collect();
    let heading = format!("Unexplained: {} that no known fault accounts for", count(cases.len(), "failure"));
    let list = id_list(&lines.iter().map(String::as_str).collect::<Vec<_>>(), all);
    let has_own = || Corpus::built_in_part(|_| false).is_ok_and(|suite| cases.iter().any(|case| !suite.has(&case.id)));
    let hint = "  Wrong rows are matched with faults only in built-in cases. For your own, see `faults --adapter A`.\n";
    match cases {
        [] => String::new(),
        _ => format!("\n{}\n{list}{}", paint(BAD.bold(), heading), if has_own() { hint } else { "" }),
    }
}

pub fn list(faults: &[&Fault], catalogue: &Catalogue) -> String {
    let entry =
        |fault: &&Fault| format!("{} ({})\n  {}\n", headline(fault), own_releases(fault, catalogue), fault.title);
    let entries: String = faults.iter().map(entry).collect();
    let hint = "`faults ID` explains one, and `faults --adapter A` checks which an engine has.";
    format!("{entries}\n{}, worst first. {hint}\n", count(faults.len(), "fault"))
}

pub fn explanation(fault: &Fault, catalogue: &Catalogue, all: bool) -> String {
    let mut fields = vec![
        ("releases", releases(fault, catalogue)),
        ("needs", needs(fault)),
        ("cause", cause(fault).to_owned()),
        ("upgrade", after_an_upgrade(fault).to_owned()),
        ("workaround", fault.workaround.clone()),
    ];
    fields.extend(fault.link.clone().map(|link| ("link", link)));
    let fields: String = fields.iter().map(|(name, text)| format!("{:12}{text}\n", format!("{name}:"))).collect();
    // Those that show it best come first.
    let mut listed = BTreeSet::new();
    let probes = fault.probes().into_iter().map(|(_, case)| case);
    let cases: Vec<&str> = probes.chain(fault.seen.by_case().map(|it| it.1)).filter(|it| listed.insert(*it)).collect();
    let heading = count(cases.len(), "case");
    let frozen = |case| format!("On a stored table: lance-conformance interop --writer frozen --reader A {case}\n");
    let frozen: String = fault.seen.cases(Trial::Frozen).map(frozen).collect();
    format!("{}\n{}\n\n{fields}\n{heading}:\n{}{frozen}", headline(fault), fault.title, id_list(&cases, all))
}

/// What `faults --adapter` found.
pub struct Check<'a> {
    pub statuses: Vec<(&'a Fault, Status)>,
    /// The first is of the cases that were taken whole.
    pub records: &'a [Record],
    pub catalogue: &'a Catalogue,
}

impl<'a> Check<'a> {
    pub fn with(&self, wanted: Status) -> Vec<&'a Fault> {
        self.statuses.iter().filter(|(_, status)| *status == wanted).map(|(fault, _)| *fault).collect()
    }

    pub fn unexplained(&self) -> Vec<&'a CaseResult> {
        self.records.iter().flat_map(results::unexplained).collect()
    }

    /// Those that could not be checked, but were seen on the same release or on its Lance.
    pub fn likely(&self) -> Vec<&'a Fault> {
        let party = &self.records[0].implementation;
        self.with(Status::Unchecked)
            .into_iter()
            .filter(|it| it.is_expected_of(party, &self.catalogue.releases))
            .collect()
    }

    pub fn render(&self, all: bool) -> String {
        let [present, absent, unchecked] = [Status::Present, Status::Absent, Status::Unchecked].map(|it| self.with(it));
        let mut out: String = present.iter().map(|fault| entry(fault, "")).collect();
        let mut section = |heading: &str, faults: &[&Fault], all| {
            let ids: Vec<&str> = faults.iter().map(|fault| fault.id.as_str()).collect();
            if !ids.is_empty() {
                out += &format!("\n{}\n{}", paint(WARN, heading), id_list(&ids, all));
            }
        };
        let likely = self.likely();
        section("Not checked through this engine, though the Lance inside it has them:", &likely, all);
        if all {
            let others: Vec<&Fault> = unchecked.iter().copied().filter(|fault| !likely.contains(fault)).collect();
            section("Not checked, and not expected of this release:", &others, all);
            section("Not seen:", &absent, all);
        }
        out += &unexplained(&self.unexplained(), all);
        let has =
            paint(if present.is_empty() { GOOD } else { BAD }, format!("has {}", count(present.len(), "known fault")));
        let title = paint(BOLD, on_one_line(&self.records[0].title()));
        format!("{out}\n{title} {has}; {} not seen, {} not checked\n", absent.len(), unchecked.len())
    }
}
