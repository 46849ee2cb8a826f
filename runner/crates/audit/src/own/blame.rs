//! Which known fault a wrong answer to one of the user's queries is.

use catalogue::{Catalogue, Fault};
use conformance_spec::model::{Operator, Route, TextQuery};
use engines::Release;

use super::{query::OwnQuery, rows::Mistake};
use crate::{CheckId, finding::Severity, profile::Profile, verdict::TableReport};

/// `table` has only the indexes on the query's columns. `is_lagging` says whether one of them leaves rows uncovered.
pub fn by_form(
    own: &OwnQuery,
    mistake: &Mistake,
    table: &Profile,
    reader: &Release,
    is_lagging: bool,
) -> Option<&'static Fault> {
    let (catalogue, mut words) =
        (Catalogue::built_in().ok()?, Vec::from_iter(forms(own).into_iter().filter(|it| it.1).map(|it| it.0)));
    words.extend(is_lagging.then_some("unindexed-rows"));
    words.extend(mistake.rows.iter().map(|(how, _)| if how.contains(' ') { "order" } else { how }));
    words.extend(mistake.rows.is_empty().then_some("other"));
    let weight = |fault: &Fault| match mistake.has_raised {
        true => fault.is_said_in(&mistake.what).then_some(0),
        false => fault
            .query_needs
            .iter()
            .filter(|it| it.is_met(|word| words.contains(&word)))
            .map(|it| it.words().filter(|word| words.contains(word)).count())
            .max(),
    };
    let possible = table.faults_of(reader, catalogue);
    possible.filter_map(|fault| Some((weight(fault)?, fault))).max_by_key(|(weight, _)| *weight).map(|(_, fault)| fault)
}

/// A known fault in an index that a query reads explains more than the query's form does, and that more than other damage.
pub fn by_indexes(report: &mut TableReport) {
    let damaged =
        report.findings.iter().filter(|it| it.severity == Severity::Error && it.check != CheckId::WrongAnswers);
    let damaged = Vec::from_iter(damaged.filter_map(|it| Some((it.index.clone()?, it.fault.clone()))));
    for finding in
        report.findings.iter_mut().filter(|it| it.check == CheckId::OwnQuery && it.severity == Severity::Error)
    {
        let read =
            report.own_queries.iter().filter(|it| Some(it.line) == finding.line).flat_map(|it| &it.given.indexes);
        let causes = Vec::from_iter(read.flat_map(|name| damaged.iter().filter(move |it| it.0 == *name)));
        if let Some((index, fault)) = causes.into_iter().max_by_key(|(_, fault)| fault.is_some())
            && (fault.is_some() || finding.fault.is_none())
        {
            (finding.index, finding.fault) = (Some(index.clone()), fault.clone());
        }
        let fault = finding.fault.as_ref().and_then(|id| Catalogue::built_in().ok()?.find(id));
        finding.workaround = fault.map(|fault| fault.workaround.clone());
    }
}

/// What `query_needs` can ask of a query, and whether this one is so.
fn forms(own: &OwnQuery) -> Vec<(&'static str, bool)> {
    let (query, text, nearest) = (&own.query, own.text(), own.nearest());
    // Without its texts.
    let sql = String::from_iter(query.filter.iter().flat_map(|it| it.split('\'').step_by(2))).to_uppercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| sql.contains(mark));
    let parts = text.as_ref().map(TextQuery::parts).unwrap_or_default();
    let has_part = |is_so: fn(&TextQuery) -> bool| parts.iter().any(|part| is_so(part));
    vec![
        ("filter", query.filter.is_some()),
        ("negation", has(&["NOT ", "NOT(", "!=", "<>"])),
        ("connective", has(&[" AND ", " OR "])),
        ("in-list", has(&[" IN ", " IN("])),
        ("truth-test", has(&["IS TRUE", "IS FALSE"])),
        ("inequality", has(&["<", ">"])),
        ("arithmetic", has(&["*", "+"])),
        ("timestamp", has(&["TIMESTAMP"])),
        ("zero", has(&[" 0.0", "-0.0", "=0.0"])),
        ("substring", has(&["CONTAINS("])),
        ("prefix", has(&["STARTS_WITH(", " LIKE "])),
        ("json", has(&["JSON_"])),
        ("spatial", has(&["ST_"])),
        ("limit", query.limit.is_some()),
        ("pages", query.offset.or(own.page_size).is_some()),
        ("count", query.count),
        ("blocking", query.route == Some(Route::Blocking)),
        ("hybrid", query.hybrid.is_some()),
        ("nearest", nearest.is_some()),
        ("range", nearest.is_some_and(|it| it.range.is_some())),
        ("full-text", text.is_some()),
        ("phrase", has_part(|it| matches!(it, TextQuery::Phrase(_)))),
        ("compound", has_part(|it| matches!(it, TextQuery::Boolean(_) | TextQuery::Boost(_)))),
        ("all-terms", has_part(|it| matches!(it, TextQuery::Match(it) if it.operator == Some(Operator::And)))),
        ("fuzzy", has_part(|it| matches!(it, TextQuery::Match(it) if it.fuzziness > 0))),
        ("auto-fuzzy", has_part(|it| matches!(it, TextQuery::Match(it) if it.auto_fuzziness))),
        ("beyond-ascii", has_part(|it| matches!(it, TextQuery::Match(it) if !it.text.is_ascii()))),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_catalogue_asks_only_for_known_words() {
        let own = OwnQuery { line: 1, table: None, query: Default::default(), page_size: None };
        let of_answer = ["unindexed-rows", "missing", "extra", "twice", "order", "other"];
        let known = Vec::from_iter(forms(&own).into_iter().map(|it| it.0).chain(of_answer));
        for fault in &Catalogue::built_in().unwrap().faults {
            for word in fault.query_needs.iter().flat_map(|it| it.words()) {
                assert!(known.contains(&word), "{}: {word}", fault.id);
            }
        }
    }
}
