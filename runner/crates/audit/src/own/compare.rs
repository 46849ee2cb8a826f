//! The answers of two releases to the user's queries. Each can be right by its own terms, and the two still differ.

use conformance_spec::wording::count;
use roaring::RoaringTreemap;

use crate::{
    CheckId,
    finding::{EXAMPLES, Evidence, ExampleRow, Finding, Severity},
    remedy::Remedy,
    verdict::{QueryReport, QueryStatus, TableReport},
};

/// A search for ten rows can differ by one or two between releases, as their defaults do.
const RECALL_LOST: f64 = 0.25;

/// Adds to `new` what it does otherwise than `old`.
pub fn compare(old: &TableReport, new: &mut TableReport) {
    new.errors.extend(old.errors.iter().filter(|_| !new.own_queries.is_empty()).cloned());
    for after in &new.own_queries {
        let before = old.own_queries.iter().find(|it| it.line == after.line);
        let Some(finding) = before.and_then(|before| difference(before, after)) else { continue };
        new.findings.push(Finding {
            table: new.table.clone(),
            tag: new.tag.clone(),
            readers: vec![after.reader.clone()],
            line: Some(after.line),
            query: Some(after.given.digest.clone()),
            ..finding
        });
    }
    new.own_queries.extend(old.own_queries.iter().cloned());
    new.verdict = new.full_verdict();
}

fn difference(old: &QueryReport, new: &QueryReport) -> Option<Finding> {
    let finding = |how: String| {
        let message = format!("Line {}, {}: {how}.", new.line, new.given.shown);
        Finding::error(CheckId::AnswersDiffer, "QRY-1", message).mended_by(Remedy::NONE)
    };
    let (from, to) = (&old.reader, &new.reader);
    match (&old.status, &new.status) {
        (QueryStatus::Wrong | QueryStatus::DoesNotFit(_), _) | (_, QueryStatus::Wrong) => return None,
        (_, QueryStatus::DoesNotFit(why)) => {
            return old.rows.map(|_| finding(format!("{from} answers it, and {to} does not: {why}")));
        }
        _ => {}
    }
    if let Some((before, after)) = old.given.selected.as_ref().zip(new.given.selected.as_ref()).filter(|(a, b)| a != b)
    {
        let (lost, gained) = (before - after, after - before);
        let example =
            |(row_id, how): (u64, &str)| ExampleRow { row_id, wrong: Some(how.to_owned()), ..ExampleRow::default() };
        let examples = lost
            .iter()
            .map(|it| (it, "lost"))
            .chain(gained.iter().map(|it| (it, "gained")))
            .take(EXAMPLES)
            .map(example);
        let how = format!(
            "{from} finds {}, and {to} loses {} of them and gains {}",
            count(before.len() as usize, "row"),
            lost.len(),
            gained.len()
        );
        return Some(Finding { rows: Some(lost.len() + gained.len()), examples: examples.collect(), ..finding(how) });
    }
    if let Some((before, after)) = old.recall.zip(new.recall).filter(|(before, after)| before - after > RECALL_LOST) {
        return Some(
            finding(format!("its recall is {before:.2} under {from}, and {after:.2} under {to}"))
                .with_evidence(Evidence::Suggested),
        );
    }
    let moved = (RoaringTreemap::from_iter(&new.given.page) - RoaringTreemap::from_iter(&old.given.page)).len();
    let how = || format!("of its {} under {to}, {from} does not give {moved}", count(new.given.page.len(), "row"));
    (old.rows.is_some() && moved > 0).then(|| finding(how()).rated(Severity::Note))
}
