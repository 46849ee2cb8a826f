//! An audit's report for a terminal.

use audit::{
    CheckId,
    finding::{Finding, Severity},
    releases::Releases,
    verdict::{IndexReport, Status, TableReport, Verdict},
};

use crate::{
    escape::on_one_line,
    render::style::{BAD, BOLD, DIM, GOOD, WARN, paint},
};

pub fn table(report: &TableReport) -> String {
    let (title, extent) = (paint(BOLD, on_one_line(&report.title())), on_one_line(&super::extent(report)));
    // The lines of its index say as much.
    let is_news =
        |it: &&Finding| it.accepted.is_some() || ![CheckId::Unverified, CheckId::NotVerified].contains(&it.check);
    let queries = super::own_queries(report).into_iter().map(|line| format!("  {}\n", on_one_line(&line)));
    let lines =
        report.checks.iter().map(index).chain(queries).chain(report.findings.iter().filter(is_news).map(finding));
    format!("{title}: {}{extent}\n{}", verdict(report.verdict), lines.collect::<String>())
}

fn index(index: &IndexReport) -> String {
    let line = |(status, line): (&Status, String)| {
        let style = match status {
            Status::Sound => GOOD,
            Status::Wrong => BAD,
            Status::NotChecked(_) => WARN,
        };
        format!("    {}\n", paint(style, on_one_line(&line)))
    };
    let heading = on_one_line(&format!("index `{}`{}", index.name, super::figures(index)));
    format!("  {heading}\n{}", super::aspects(index).into_iter().map(line).collect::<String>())
}

fn verdict(verdict: Verdict) -> String {
    let style = match verdict {
        Verdict::Unreadable | Verdict::Unsafe => BAD.bold(),
        Verdict::Suspect | Verdict::NotFullyChecked => WARN,
        Verdict::Clean => GOOD,
    };
    paint(style, verdict.words())
}

fn title(finding: &Finding) -> String {
    let style = match finding.severity {
        Severity::Error => BAD.bold(),
        Severity::Warning => WARN,
        Severity::Note => DIM,
    };
    let index = finding.index.as_ref().map_or(String::new(), |index| format!(" in index `{}`", on_one_line(index)));
    format!("  {} {} {}{index}", paint(style, finding.severity), finding.rule, finding.check)
}

/// Its first two lines.
fn gist(finding: &Finding) -> String {
    format!("{}\n    {}\n", title(finding), on_one_line(&finding.message))
}

fn finding(finding: &Finding) -> String {
    if Verdict::of(finding) == Verdict::Clean {
        let readers = Some(finding.releases).filter(|readers| *readers != Releases::default());
        let readers = readers.map_or_else(String::new, |readers| format!(", for {readers}"));
        return format!("{}{readers}: {}\n", title(finding), on_one_line(&finding.message));
    }
    with_particulars(finding, |_| true)
}

pub fn with_particulars(finding: &Finding, is_wanted: fn(&str) -> bool) -> String {
    let line = |(label, text): (&str, String)| format!("    {:8} {}\n", format!("{label}:"), on_one_line(&text));
    gist(finding) + &super::particulars(finding).into_iter().filter(|it| is_wanted(it.0)).map(line).collect::<String>()
}

pub fn summary(reports: &[TableReport]) -> String {
    format!("\n{}\n", super::tally(reports, verdict))
}
