//! Remedies as one Python file. The part that is the same in each is `templates/repair.py`.

use audit::{
    CheckId, Named,
    finding::{Finding, Severity, title},
    remedy::{Place, SetAside, Step},
    upgrade::{self, Outlook},
    verdict::TableReport,
};
use serde_json::{Value, json};

use super::{lancedb, literal::python, pylance, text};
use crate::escape::on_one_line;

const TEMPLATE: &str = include_str!("../../../templates/repair.py");
const MARK: &str = "# The steps.\n";

pub struct Script<'a> {
    pub readers: Vec<&'a Named>,
    /// For the audit that it calls.
    pub options: Vec<String>,
    /// Where the store is.
    pub variables: Vec<(String, String)>,
}

fn is_mended_by_steps(finding: &Finding) -> bool {
    finding.remedy.as_ref().is_some_and(|it| !it.may_not_help && it.steps.iter().any(|step| step.build.is_some()))
}

fn is_open(finding: &&Finding) -> bool {
    finding.accepted.is_none() && finding.severity != Severity::Note
}

impl Script<'_> {
    pub fn of_audit(&self, reports: &[TableReport]) -> String {
        self.around(reports.iter().map(|it| table(it, it.findings.iter().filter(is_open))).collect())
    }

    pub fn of_upgrade(&self, outlooks: &[Outlook]) -> String {
        self.around(outlooks.iter().map(|it| table(&it.report, it.stopping())).collect())
    }

    fn around(&self, steps: String) -> String {
        let readers = self.readers.iter().map(|it| json!([it.release.engine, it.release.version, it.adapter]));
        let variables = self
            .variables
            .iter()
            .filter(|(_, value)| !value.contains('@'))
            .map(|(name, value)| (name.clone(), json!(value)));
        let program = std::env::current_exe().unwrap_or_default();
        let settings = format!(
            "\nPROGRAM = {}\nOPTIONS = {}\nREADERS = {}\nos.environ.update({})\n",
            text(&program.to_string_lossy()),
            python(&json!(self.options)),
            python(&readers.collect()),
            python(&Value::Object(variables.collect()))
        );
        TEMPLATE.replacen(MARK, &format!("{MARK}{settings}{steps}"), 1)
    }
}

fn table<'a>(report: &TableReport, findings: impl Iterator<Item = &'a Finding>) -> String {
    let findings = Vec::from_iter(findings);
    let steps = &upgrade::steps(findings.iter().copied().filter(|it| is_mended_by_steps(it)));
    let mut code =
        String::from_iter(report.errors.iter().map(|error| format!("\nnot_mended({})\n", text(&on_one_line(error)))));
    for step in steps {
        let reasons =
            findings.iter().filter(|it| it.index.as_ref() == Some(&step.index) && it.check != CheckId::MixedFleet);
        let follows_drop = step.build.is_some() && steps.iter().any(|it| it.index == step.index && it.build.is_none());
        code += &function(step, report.version.unwrap_or_default(), reasons.copied(), follows_drop);
    }
    for finding in findings {
        let is_covered = is_mended_by_steps(finding)
            || ([CheckId::WrongAnswers, CheckId::OwnQuery].contains(&finding.check)
                && steps.iter().any(|it| Some(&it.index) == finding.index.as_ref()));
        match finding.remedy.as_ref().and_then(|remedy| remedy.set_aside.as_ref()) {
            Some(SetAside { table, files, back_to, lost }) => {
                let arguments =
                    [json!(audited(table)), json!(table.folder()), json!(files), json!(back_to), json!(lost)];
                code += &format!(
                    "{}set_aside({})\n",
                    comment(finding),
                    Vec::from_iter(arguments.iter().map(python)).join(", ")
                );
            }
            None if is_covered => {}
            None => code += &format!("\nnot_mended({})\n", text(&on_one_line(&left(finding)))),
        }
    }
    code
}

fn audited(table: &Place) -> String {
    table.for_writers(&table.folder())
}

fn comment(finding: &Finding) -> String {
    format!("\n\n# {}: {}\n", finding.check, on_one_line(&finding.message))
}

fn left(finding: &Finding) -> String {
    let index = finding.index.as_ref().map_or(String::new(), |index| format!("index {index} of "));
    let advice = finding.workaround.as_ref().or(finding.remedy.as_ref().and_then(|remedy| remedy.advice.as_ref()));
    let drops = finding.steps().iter().any(|step| step.build.is_none()).then_some(" Drop the index, or:");
    let advice = advice.map_or(String::new(), |advice| {
        format!("{} {}", drops.unwrap_or(" Advice:"), advice.trim_start_matches("or "))
    });
    let why = if finding.tag.is_some() { "" } else { " No rebuild is known to help." };
    format!("{index}{}: {}{why}{advice}", title(&finding.table, finding.tag.as_deref()), finding.message)
}

fn function<'a>(step: &Step, version: u64, reasons: impl Iterator<Item = &'a Finding>, follows_drop: bool) -> String {
    let reasons = Vec::from_iter(reasons);
    let own = reasons.iter().filter_map(|it| it.remedy.as_ref()).filter(|it| !it.steps.is_empty());
    let advice = own.filter_map(|it| it.advice.as_deref()).next();
    let by_lancedb = step.engine.as_ref().filter(|it| it.engine == "lancedb").zip(lancedb::call(step));
    let (package, release, module, call) = match by_lancedb {
        Some((engine, call)) => {
            ("lancedb", engine.version.rsplit_once('.').unwrap_or_default().0.to_owned(), "lancedb", call)
        }
        None => ("pylance", step.release.to_string(), "lance", pylance::call(step)),
    };
    let fields = [
        (
            "what",
            json!(format!(
                "{} index {} of {}",
                if step.build.is_some() { "build" } else { "drop" },
                on_one_line(&step.index),
                audited(&step.table)
            )),
        ),
        ("needs", json!([package, release])),
        ("table", json!(audited(&step.table))),
        ("index", json!(step.index)),
        ("audited", json!(version)),
        ("remedy", json!((!follows_drop).then(|| pylance::call(step)))),
        ("advice", json!(advice.map(on_one_line))),
    ];
    let fields = String::from_iter(fields.iter().map(|(name, value)| format!("    {name}={},\n", python(value))));
    let comments = String::from_iter(reasons.iter().map(|it| comment(it).trim_start().to_owned()));
    format!("\n\n{comments}@step(\n{fields})\ndef _() -> None:\n    import {module}\n\n    {call}\n")
}
