//! A table case as a script that needs only pylance.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use conformance_spec::model::{Case, QueryStep, Step};
use serde_json::json;

use super::program::{Argument, Arguments, Program};
use crate::escape::printable;

pub fn script(case: &Case) -> Result<String> {
    ensure!(case.call.is_none(), "`{}` is a function case, and pylance has no call for it", case.id);
    let mut script = Script {
        program: Program::default(),
        context: [("uri", "URI"), ("dataset", "lance.dataset(URI)")]
            .map(|(name, code)| (name.to_owned(), Argument::Code(code.to_owned())))
            .into(),
        compares_scores: case.steps.iter().any(|step| matches!(step, Step::Query(asked) if asked.expect.same_scores)),
    };
    let steps: String = case.steps.iter().map(|step| Ok(script.statement(step)? + "\n")).collect::<Result<_>>()?;
    let attempts = case.steps.iter().any(|step| matches!(step, Step::Attempt { .. }));
    let preamble = script.program.preamble(if attempts { &["contextlib", "tempfile"] } else { &["tempfile"] });
    // A comment in the first two lines could declare the file's encoding, so users' text starts below them.
    let about: String =
        printable(&format!("{}\n{}", case.id, case.why)).lines().map(|line| format!("# {line}\n")).collect();
    Ok(format!(
        "# Needs only pylance. It fails an assertion, or raises, if Lance is wrong.\n#\n{about}{preamble}\n\
         URI = tempfile.mkdtemp()\n{steps}print(\"right on pylance\", lance.__version__)\n"
    ))
}

struct Script {
    program: Program,
    context: Arguments,
    compares_scores: bool,
}

impl Script {
    fn statement(&mut self, step: &Step) -> Result<String> {
        let uri = || Argument::Code("URI".to_owned());
        match step {
            Step::Query(asked) => self.query(asked),
            Step::Segments(check) => {
                self.program.call("expect_segments", [uri(), (&check.index).into(), (&check.expect).into()])
            }
            Step::Plant(plant) => self.program.call("plant", [uri(), plant.into()]),
            Step::Attempt { step, must_refuse } => {
                let otherwise = if *must_refuse { "\n    raise SystemExit(\"the step was not refused\")" } else { "" };
                Ok(format!("with contextlib.suppress(Exception):\n    {}{otherwise}", self.statement(step)?))
            }
            Step::Insist { step } => self.statement(step),
            Step::SwapRoles {} => Ok("# From here on, the release that only read the table writes it.".to_owned()),
            write => self.program.answer(&json!(write), &self.context),
        }
    }

    fn query(&mut self, QueryStep { query, expect, .. }: &QueryStep) -> Result<String> {
        // Lance takes each column once.
        let (mut request, mut seen) = (json!(query), BTreeSet::new());
        request["op"] = "query".into();
        request["select"] = query.select.iter().filter(|name| seen.insert(*name)).map(String::as_str).collect();
        let mut lines = vec![format!("scan = {}", self.program.answer(&request, &self.context)?)];

        let (scan, dataset) = (|| Argument::Code("scan".to_owned()), || self.context["dataset"].clone());
        let arguments = [scan(), (&query.select).into(), (&expect.rows).into()];
        let limit = query.limit.as_ref().map(Argument::from);
        lines.push(self.program.call("expect_rows", arguments.into_iter().chain(limit))?);
        if let Some(scores) = &expect.scores {
            lines.push(self.program.call("expect_scores", [scan(), scores.into()])?);
        }
        if self.compares_scores && (query.text_match.is_some() || query.nearest.is_some()) {
            let check = if expect.same_scores { "assert scores ==" } else { "scores =" };
            lines.push(format!("{check} {}", self.program.call("scores_of", [scan()])?));
        }
        for (names, relation) in [(&expect.still_uses, "in"), (&expect.avoids, "not in")] {
            for name in names {
                let used = self.program.call("indexes_used", [scan(), dataset()])?;
                lines.push(format!("assert {} {relation} {used}", super::literal::python(&json!(name))));
            }
        }
        Ok(lines.join("\n"))
    }
}
