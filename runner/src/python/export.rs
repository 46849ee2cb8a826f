//! A table case as a script that needs only pylance.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use conformance_spec::model::{Case, Ending, Query, QueryExpectation, QueryStep, SegmentsExpectation, Step};
use harness::compare::rows::most_rows;
use serde_json::{Value, json};

use super::{
    literal::{joined, python},
    program::{Argument, Arguments, Program},
};
use crate::escape::printable;

pub fn script(case: &Case) -> Result<String> {
    ensure!(case.call.is_none(), "`{}` is a function case, and pylance has no call for it", case.id);
    let features = case.steps.iter().filter_map(|step| step.inner().write_request()).flat_map(|write| write.features());
    let is_plain = !features.into_iter().any(|feature| feature.name().starts_with("column."));
    let mut script = Script {
        program: Program::new(is_plain),
        has_raced: false,
        compares_scores: case.steps.iter().any(|step| matches!(step, Step::Query(asked) if asked.expect.same_scores)),
    };
    let steps: String = case.steps.iter().map(|step| Ok(script.statement(step)? + "\n")).collect::<Result<_>>()?;
    let attempts = case.steps.iter().any(|step| matches!(step, Step::Attempt { .. }));
    let preamble = script.program.preamble(if attempts { &["contextlib", "tempfile"] } else { &["tempfile"] });
    // A comment in the first two lines could declare the file's encoding, so users' text starts below them.
    let about: String =
        printable(&format!("{}\n{}", case.id, case.why)).lines().map(|line| format!("# {line}\n")).collect();
    let opens = case.steps.iter().any(|step| matches!(step.inner(), Step::Open(_) | Step::Recreate(_)));
    let handles = if opens { "handles, sessions = {}, {}\n" } else { "" };
    Ok(format!(
        "# Needs only pylance. It fails an assertion, or raises, if Lance is wrong.\n#\n{about}{preamble}\n\
         URI = tempfile.mkdtemp()\n{handles}{steps}print(\"right on pylance\", lance.__version__)\n"
    ))
}

struct Script {
    program: Program,
    compares_scores: bool,
    has_raced: bool,
}

fn code(text: &str) -> Argument {
    Argument::Code(text.to_owned())
}

fn dataset(handle: Option<&str>) -> Argument {
    code(&handle.map_or("lance.dataset(URI)".to_owned(), |name| format!("handles[{}]", python(&json!(name)))))
}

impl Script {
    fn statement(&mut self, step: &Step) -> Result<String> {
        match step {
            Step::Query(asked) => self.query(asked),
            Step::Segments(check) => self.checks(&check.expect, &check.expect.or, |script, expect| {
                let mut expect: SegmentsExpectation = expect.clone();
                expect.or.clear();
                Ok(vec![
                    script.program.call("expect_segments", [code("URI"), (&check.index).into(), (&expect).into()])?,
                ])
            }),
            Step::Layout(check) => {
                self.program.call("expect_layout", [code("URI"), (&check.index).into(), (&check.expect).into()])
            }
            Step::Plant(plant) => self.program.call("plant", [code("URI"), plant.into()]),
            Step::Attempt { step, must_refuse } => {
                let otherwise = if *must_refuse { "\n    raise SystemExit(\"the step was not refused\")" } else { "" };
                Ok(format!("with contextlib.suppress(Exception):\n    {}{otherwise}", self.statement(step)?))
            }
            Step::Insist { step } => self.statement(step),
            Step::Race { step, expect } => {
                self.has_raced = true;
                let write = code(&format!("lambda: {}", self.statement(step)?));
                Ok(format!("endings = {}", self.program.call("race", [write, (&expect.endings).into()])?))
            }
            Step::SwapRoles {} => Ok("# From here on, the release that only read the table writes it.".to_owned()),
            write => self.request(json!(write), write.handle(), &[]),
        }
    }

    /// `more` has arguments that are code.
    fn request(&mut self, mut request: Value, handle: Option<&str>, more: &[&str]) -> Result<String> {
        if let Some(fields) = request.as_object_mut().filter(|_| handle.is_some()) {
            fields.remove("handle");
        }
        let variables = ["handles", "sessions"].iter().chain(more).map(|&name| (name, code(name)));
        let context = [("uri", code("URI")), ("dataset", dataset(handle))].into_iter().chain(variables);
        self.program.answer(&request, &context.map(|(name, code)| (name.to_owned(), code)).collect::<Arguments>())
    }

    /// The calls that `write` gives for the expectation, or after a race, for that of each ending.
    fn checks<E>(
        &mut self,
        usual: &E,
        or: &BTreeMap<Ending, E>,
        write: impl Fn(&mut Self, &E) -> Result<Vec<String>>,
    ) -> Result<String> {
        if !self.has_raced || or.is_empty() {
            return Ok(write(self, usual)?.join("\n"));
        }
        let mut function = |expect: &E| anyhow::Ok(format!("lambda: [{}]", joined(write(self, expect)?.into_iter())));
        let usual = function(usual)?;
        let others = or.iter().map(|(ending, expect)| Ok(format!("\"{ending}\": {}", function(expect)?)));
        let others = format!("{{{}}}", others.collect::<Result<Vec<_>>>()?.join(", "));
        self.program.call("narrow", [code("endings"), code(&usual), code(&others)])
    }

    fn query(&mut self, asked: &QueryStep) -> Result<String> {
        let (QueryStep { query, expect, .. }, scan) = (asked, self.scanner(asked)?);
        let mut lines =
            vec![format!("scan = {scan}"), self.checks(expect, &expect.or, |it, expect| it.answer(query, expect))?];
        if self.compares_scores && query.is_ranked() {
            let check = if expect.same_scores { "assert scores ==" } else { "scores =" };
            lines.push(format!("{check} {}", self.program.call("scores_of", [code("scan")])?));
        }
        if !expect.may_be_refused {
            return Ok(lines.join("\n"));
        }
        let body = lines.join("\n").replace('\n', "\n    ");
        Ok(format!(
            "def query():\n    global scores\n    {body}\n{}",
            self.program.call("is_refused", [code("query")])?
        ))
    }

    fn scanner(&mut self, QueryStep { query, expect, page_size, .. }: &QueryStep) -> Result<String> {
        // Lance takes each column once.
        let (mut request, mut seen) = (json!(query), BTreeSet::new());
        request["op"] = "query".into();
        request["select"] = query.select.iter().filter(|name| seen.insert(*name)).map(String::as_str).collect();
        let Some(size) = page_size else {
            let scanner = self.request(request, query.handle.as_deref(), &[])?;
            return if query.is_approximate() { self.program.call("once", [code(&scanner)]) } else { Ok(scanner) };
        };
        let page = self.request(request, query.handle.as_deref(), &["offset", "limit"])?;
        let most = expect.or.values().chain([expect]).map(|expect| expect.rows.len()).max();
        self.program.call("all_pages", [code(&format!("lambda offset, limit: {page}")), size.into(), (&most).into()])
    }

    fn answer(&mut self, query: &Query, expect: &QueryExpectation) -> Result<Vec<String>> {
        let of_rows = |rows: &[_]| [code("scan"), (&query.select).into(), rows.into()].into_iter();
        let most = Some(most_rows(query)).filter(|&most| most < expect.rows.len());
        let limit = match most {
            _ if query.is_approximate() => Some(code(&format!("min(scan.size, {})", most_rows(query)))),
            most => most.as_ref().map(Argument::from),
        };
        let mut calls = vec![match query.count {
            true => self.program.call("expect_count", [code("scan"), (&expect.rows).into()])?,
            false => self.program.call("expect_rows", of_rows(&expect.rows).chain(limit))?,
        }];
        if !expect.includes.is_empty() {
            calls.push(self.program.call("expect_found", of_rows(&expect.includes))?);
        }
        if expect.in_order {
            calls.push(self.program.call("expect_found", of_rows(&expect.rows).chain([(&true).into()]))?);
        }
        if let Some(scores) = &expect.scores {
            calls.push(self.program.call("expect_scores", [code("scan"), scores.into()])?);
        }
        for (names, is_used) in [(&expect.still_uses, true), (&expect.avoids, false)] {
            for name in names {
                let used = self.program.call("indexes_used", [code("scan"), dataset(query.handle.as_deref())])?;
                calls.push(self.program.call("expect_use", [code(&used), name.into(), (&is_used).into()])?);
            }
        }
        Ok(calls)
    }
}
