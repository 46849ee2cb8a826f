//! What a move between two releases means, for a terminal and as JSON.

use audit::Named;
use audit::{
    finding::{Finding, title},
    remedy::{Step, When},
    upgrade::{self, Outlook},
};
use catalogue::Fault;
use conformance_spec::wording::count;
use serde_json::{Value, json};

use super::{
    audit::{finding_json, own_queries, terminal::with_particulars},
    faults::kind,
    style::{BAD, BOLD, GOOD, WARN, paint},
};
use crate::{escape::on_one_line, render::remedy};

pub struct Plan<'a> {
    pub from: &'a Named,
    pub to: &'a Named,
    pub outlooks: &'a [Outlook],
    /// Of the user's queries, those that no table has answered.
    pub unasked: Vec<String>,
    pub going: Vec<&'a Fault>,
    pub arriving: Vec<&'a Fault>,
}

/// The move itself is a step without a call.
struct Item<'a> {
    words: String,
    step: Option<&'a Step>,
}

impl Plan<'_> {
    pub fn stopping(&self) -> impl Iterator<Item = &Finding> {
        self.outlooks.iter().flat_map(Outlook::stopping)
    }

    /// Those that the old release has too, or the others.
    fn stopping_if_old(&self, is_old: bool) -> impl Iterator<Item = &Finding> {
        self.outlooks.iter().flat_map(move |it| it.stopping().filter(move |finding| it.is_old(finding) == is_old))
    }

    fn changes(&self) -> impl Iterator<Item = &Finding> {
        self.outlooks.iter().flat_map(Outlook::changes)
    }

    /// What the lists of faults and the way back rest on, if the catalogue does not reach so far.
    fn caveat(&self) -> Option<String> {
        let unknown = [self.from, self.to].into_iter().find(|named| named.is_beyond_catalogue())?;
        Some(format!(
            "No faults of Lance {} are catalogued. The lists of faults take it for {}.",
            unknown.release.lance()?,
            unknown.major
        ))
    }

    pub fn doubts(&self) -> impl Iterator<Item = &Finding> {
        self.outlooks.iter().flat_map(Outlook::doubts)
    }

    pub fn unreadable(&self) -> usize {
        self.outlooks.iter().filter(|outlook| !outlook.report.errors.is_empty()).count()
    }

    fn items(&self) -> Vec<Item<'_>> {
        if self.unreadable() > 0 {
            return Vec::new();
        }
        let item = |step| {
            let Step { index, table, build, .. }: &Step = step;
            let branch = table.branch.as_ref().map_or(String::new(), |branch| format!(", branch {branch}"));
            let verb = if build.is_some() { "build" } else { "drop" };
            Item {
                words: format!("With {}, {verb} index `{index}` of {}{branch}.", remedy::engine(step), table.uri),
                step: Some(step),
            }
        };
        let (before, after): (Vec<_>, Vec<_>) =
            upgrade::steps(self.stopping()).into_iter().partition(|it| it.when < When::AfterUpgrade);
        let plain = |words| [Item { words, step: None }];
        let moving = plain(format!("Move every reader and writer to {}.", self.to.release.title()));
        let checking = plain(format!("Check with `audit --reader {}`.", shell_words::quote(&self.to.adapter)));
        let by_hand = |of_tags: bool| {
            upgrade::advice(self.outlooks).into_iter().filter(move |it| it.0.tag.is_some() == of_tags).flat_map(
                move |(finding, advice)| {
                    let index = finding.index.as_ref().map_or(String::new(), |index| format!("index `{index}` of "));
                    plain(format!("For {index}{}: {advice}.", title(&finding.table, finding.tag.as_deref())))
                },
            )
        };
        let reports = self.outlooks.iter().filter(|it| it.stopping().next().is_some()).map(|it| &it.report);
        let tags = reports.flat_map(|report| {
            let words = |tag| format!("Move the tag `{tag}` of {} to the mended version.", report.table);
            report.tags_here.iter().map(words).flat_map(plain)
        });
        before
            .into_iter()
            .map(item)
            .chain(by_hand(false))
            .chain(moving)
            .chain(after.into_iter().map(item))
            .chain(by_hand(true))
            .chain(tags)
            .chain(checking)
            .collect()
    }

    pub fn render(&self) -> String {
        let (from, to) = (self.from, self.to);
        let section = |heading: String, body: String| {
            if body.is_empty() { body } else { format!("\n{}\n{body}", paint(BOLD, heading)) }
        };
        let fault = |fault: &&Fault| format!("  {} ({}): {}\n", fault.id, kind(fault), fault.title);
        let with_workaround = |it: &&Fault| format!("{}    Workaround: {}\n", fault(it), it.workaround);
        let ways_back = self.outlooks.iter().flat_map(|outlook| &outlook.ways_back);
        let ways_back: String = ways_back
            .map(|it| format!("  {}\n", on_one_line(&format!("`{}` of {}: {}", it.index, it.table, it.message))))
            .collect();
        let going_back = format!(
            "{}  Before you go back, run `upgrade` again with the two swapped: it judges the tables as they then are.\n",
            if ways_back.is_empty() {
                format!(
                    "  Nothing is known to keep {} from using the indexes that {} builds of these types.\n",
                    from.release.title(),
                    to.release.title()
                )
            } else {
                ways_back
            }
        );
        let numbered = |(number, item): (usize, Item)| {
            let calls =
                item.step.into_iter().flat_map(|step| [Some(remedy::pylance_call(step)), remedy::lancedb_line(step)]);
            let calls: String = calls.flatten().map(|call| format!("       {}\n", on_one_line(&call))).collect();
            format!("  {}. {}\n{calls}", number + 1, on_one_line(&item.words))
        };
        [
            format!("From {} to {}, for {}\n", from.release, to.release, count(self.outlooks.len(), "table")),
            self.caveat().map_or_else(String::new, |caveat| on_one_line(&caveat) + "\n"),
            section("Your queries".to_owned(), self.outlooks.iter().map(queries_of).collect()),
            section("Stops working".to_owned(), by_table(self.stopping_if_old(false))),
            section("Is wrong under both".to_owned(), by_table(self.stopping_if_old(true))),
            section("Searches otherwise".to_owned(), by_table(self.changes())),
            section("Not settled".to_owned(), by_table(self.doubts())),
            section("Works again".to_owned(), by_table(self.outlooks.iter().flat_map(Outlook::mended))),
            section("Steps".to_owned(), self.items().into_iter().enumerate().map(numbered).collect()),
            section("Going back".to_owned(), if self.unreadable() > 0 { String::new() } else { going_back }),
            section(format!("Faults that go away ({})", self.going.len()), self.going.iter().map(fault).collect()),
            section(
                format!("Faults that arrive ({})", self.arriving.len()),
                self.arriving.iter().map(with_workaround).collect(),
            ),
            format!("\n{}\n", self.conclusion()),
        ]
        .concat()
    }

    fn conclusion(&self) -> String {
        let to = on_one_line(&self.to.release.title());
        match (self.unreadable(), self.stopping().count(), self.doubts().count()) {
            _ if !self.unasked.is_empty() => {
                paint(BAD.bold(), format!("No answer: {} of your queries fit no table.", self.unasked.len()))
            }
            (0, 0, 0) if self.changes().next().is_some() => {
                paint(WARN, format!("The tables work under {to}, but some searches find other rows than before."))
            }
            (0, 0, 0) if self.outlooks.iter().any(|it| !it.report.own_queries.is_empty()) => {
                paint(GOOD, format!("The tables and your queries work under {to} as they are."))
            }
            (0, 0, 0) if !self.arriving.is_empty() => paint(
                GOOD,
                format!("The tables work under {to} as they are. Your queries may meet the faults that arrive."),
            ),
            (0, 0, 0) => paint(GOOD, format!("The tables work under {to} as they are.")),
            (0, 0, doubts) => paint(
                WARN,
                format!("Nothing is known to stop working under {to}, with {} left.", count(doubts, "doubt")),
            ),
            (0, found, _) => paint(
                BAD.bold(),
                format!("The tables do not work under {to} as they are: {}.", count(found, "finding")),
            ),
            (tables, ..) => paint(BAD.bold(), format!("No answer: {} could not be audited.", count(tables, "table"))),
        }
    }

    pub fn json(&self) -> Value {
        let end = |named: &Named| json!({"name": named.release.title(), "lance": named.release.lance()});
        let faults = |faults: &[&Fault]| -> Value {
            faults
                .iter()
                .map(|it| json!({"id": it.id, "title": it.title, "kind": it.kind, "workaround": it.workaround}))
                .collect()
        };
        let item = |Item { words, step }| {
            let (release, lancedb) = (step.map(|it| it.release), step.and_then(remedy::lancedb_line));
            json!({"what": words, "release": release, "remedy": step.map(remedy::pylance_call), "remedy_lancedb": lancedb})
        };
        json!({
            "format": 1,
            "from": end(self.from),
            "to": end(self.to),
            "tables": Vec::from_iter(self.outlooks.iter().map(|outlook| outlook.report.public())),
            "findings": Value::from_iter(self.stopping().map(finding_json)),
            "caveat": self.caveat(),
            "changes": Value::from_iter(self.changes().map(finding_json)),
            "doubts": Value::from_iter(self.doubts().map(finding_json)),
            "mended": Value::from_iter(self.outlooks.iter().flat_map(Outlook::mended).map(finding_json)),
            "faults_gone": faults(&self.going),
            "faults_arriving": faults(&self.arriving),
            "steps": Value::from_iter(self.items().into_iter().map(item)),
            "going_back": Vec::from_iter(self.outlooks.iter().flat_map(|outlook| &outlook.ways_back)),
        })
    }
}

fn queries_of(Outlook { report, .. }: &Outlook) -> String {
    own_queries(report)
        .iter()
        .map(|line| format!("  {}\n", on_one_line(&format!("{}: {line}", report.title()))))
        .collect()
}

fn by_table<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let of_table = |same: &[&Finding]| {
        let with_fault =
            |it: &&Finding| with_particulars(it, |label| !["affects", "remedy", "lancedb"].contains(&label));
        format!(
            "{}\n{}",
            on_one_line(&title(&same[0].table, same[0].tag.as_deref())),
            same.iter().map(with_fault).collect::<String>()
        )
    };
    Vec::from_iter(findings).chunk_by(|a, b| (&a.table, &a.tag) == (&b.table, &b.tag)).map(of_table).collect()
}
