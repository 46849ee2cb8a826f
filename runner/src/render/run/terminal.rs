//! The report of a run, for a terminal.

use catalogue::Fault;
use catalogue::results;
use conformance_spec::wording::{clip, count};
use harness::{
    record::{CaseResult, Outcome, Record},
    verdict::{self, Conformance, RuleGroup, Status, Tally},
};

use crate::{
    escape::{on_one_line, printable},
    render::{
        faults as fault_text,
        style::{BAD, BOLD, DIM, GOOD, IDS_IN_A_LIST, WARN, columns, id_list, indented, paint},
    },
};

/// Up to this many failures are all shown in full. Beyond it, only the first unexplained one of each rule is.
const FEW_FAILURES: usize = 12;

/// More are the ids of a user's own cases, which have no areas.
const MOST_AREAS: usize = 20;

pub struct Terminal<'a> {
    pub record: &'a Record,
    /// Show every failure in full.
    pub all: bool,
    /// Show the line of each rule, and not only of those that fail.
    pub rules: bool,
    /// The command that runs one case again.
    pub rerun: &'a dyn Fn(&str) -> String,
}

impl Terminal<'_> {
    /// The verdicts come last, where the eye is when a long report ends.
    pub fn render(&self) -> String {
        [self.failures(), self.rules(), self.unsupported(), self.faults(), self.areas(), self.drifts(), self.verdicts()]
            .concat()
            .trim_start()
            .to_owned()
    }

    fn failures(&self) -> String {
        let failed = self.record.cases.iter().filter(|case| super::needs_attention(case)).count();
        let in_full = self.all || failed <= FEW_FAILURES;
        let mut out = String::new();
        for group in verdict::by_rule(self.record) {
            let is_news = |case: &CaseResult| in_full || results::find(case.fault.as_ref()).is_none();
            let cases = group.cases.iter().filter(|case| super::needs_attention(case) && is_news(case));
            let mut cases = cases.filter(|case| case.rules.first().is_none_or(|first| first == group.id));
            for case in cases.by_ref().take(if in_full { usize::MAX } else { 1 }) {
                let mark = if case.outcome == Outcome::Fail { "FAIL" } else { "ERROR" };
                out += &format!("{} {}\n", paint(BAD.bold(), mark), paint(BOLD, on_one_line(&case.id)));
                out += &indented(&super::explanation(case, if in_full { usize::MAX } else { 1 }));
                out += &format!("  {}\n\n", paint(DIM, format!("rerun: {}", (self.rerun)(&case.id))));
            }
            let rest: Vec<&str> = cases.map(|case| case.id.as_str()).collect();
            if !rest.is_empty() {
                out += &format!("Also under {}:\n{}\n", group.id, id_list(&rest, false));
            }
        }
        let known = self
            .record
            .cases
            .iter()
            .filter(|it| super::needs_attention(it) && results::find(it.fault.as_ref()).is_some());
        match known.count() {
            known if known > 0 && !in_full => {
                out + &format!("Not shown: {} of known faults. --all shows each diff.\n\n", count(known, "failure"))
            }
            _ => out,
        }
    }

    fn rules(&self) -> String {
        let mut out = String::new();
        let is_shown = |group: &&RuleGroup| self.rules || group.cases.iter().any(|case| super::needs_attention(case));
        for group in verdict::by_rule(self.record).iter().filter(is_shown) {
            let (style, mark) = match group.tally().status() {
                Status::Ok => (GOOD, "ok"),
                Status::Partial => (WARN, "partial"),
                Status::Failed if group.counts_under(self.record.profile) => (BAD.bold(), "FAIL"),
                Status::Failed => (WARN, "fail"),
                Status::Error => (BAD, "ERROR"),
                Status::Ungraded => (DIM, "n/a"),
            };
            let mark = paint(style, format!("{mark:7}"));
            let (id, weight, title, tally) = (group.id, group.weight(), group.title(), group.tally());
            out += &format!("{mark} {id}\t{title}\t{weight}\t{tally}\n");
        }
        columns(&out)
    }

    /// By the first part of the cases' ids, which come in order.
    fn areas(&self) -> String {
        let area = |case: &CaseResult| case.id.split('/').next().unwrap_or_default().to_owned();
        let line = |cases: &[CaseResult]| format!("  {}\t{}\n", on_one_line(&area(&cases[0])), Tally::of(cases));
        let lines = Vec::from_iter(self.record.cases.chunk_by(|a, b| area(a) == area(b)).map(line));
        let is_telling = lines.len() > 1 && (self.all || lines.len() <= MOST_AREAS);
        if is_telling {
            format!("\nBy area (--rules shows each rule):\n{}", columns(&lines.concat()))
        } else {
            String::new()
        }
    }

    fn unsupported(&self) -> String {
        let reasons = super::unsupported_reasons(self.record);
        let shown = reasons.iter().take(if self.all { usize::MAX } else { IDS_IN_A_LIST });
        let entry = |(reason, cases): &(String, Vec<&str>)| {
            let ids = cases.iter().filter(|_| self.all).map(|id| format!("          {}\n", on_one_line(id)));
            format!("  {:>4}  {}\n{}", cases.len(), clip(&printable(reason), 110), String::from_iter(ids))
        };
        let lines: String = shown.map(entry).collect();
        if lines.is_empty() { lines } else { format!("\nUnsupported, by commonest reason:\n{lines}") }
    }

    fn faults(&self) -> String {
        let met = results::met(self.record);
        if !self.all && !self.record.cases.iter().any(super::needs_attention) && !met.is_empty() {
            return format!("\nThe baseline's failures show {}; --all lists them.\n", count(met.len(), "known fault"));
        }
        let entry = |(fault, cases): &(&Fault, Vec<&CaseResult>)| {
            let first = on_one_line(&cases[0].id);
            let note = if cases.len() == 1 { first } else { format!("{} cases, such as {first}", cases.len()) };
            fault_text::entry(fault, &format!(" ({note})"))
        };
        let heading = format!("{}, worst first. `faults ID` explains one.", count(met.len(), "known fault"));
        let known = format!("\n{}\n{}", paint(BOLD, heading), met.iter().map(entry).collect::<String>());
        let unexplained = fault_text::unexplained(&results::unexplained(self.record), self.all);
        if met.is_empty() { unexplained } else { known + &unexplained }
    }

    fn drifts(&self) -> String {
        let section = |(kind, ids): (_, Vec<&str>)| {
            format!("\n{}\n{}", paint(WARN, format!("{}: {kind}", count(ids.len(), "case"))), id_list(&ids, self.all))
        };
        super::drifts_by_kind(self.record).into_iter().map(section).collect()
    }

    fn verdicts(&self) -> String {
        let mut out = format!("\n{}\n{}\n", paint(BOLD, super::headline(self.record)), Tally::of(&self.record.cases));
        for (label, verdict, news) in super::verdicts(self.record) {
            let style = match news {
                Conformance::Conforms => GOOD,
                Conformance::Incomplete => WARN,
                Conformance::Broken => BAD,
            };
            out += &format!("  {label:31} {}\n", paint(style, verdict));
        }
        out
    }
}
