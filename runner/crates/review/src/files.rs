//! The review of two sets of files: .proto files, pages, rules and cases.

use std::path::Path;

use anyhow::Result;
use conformance_spec::{model::Case, wording::count};
use harness::corpus::{Corpus, Entry, digest};

use crate::{
    Review, Side, Subset, answers,
    change::{Change, Layer, Touched},
    comments, golden, prose,
    protos::Protos,
    rules, schema,
    side::Suite,
    touched,
};

pub fn review(old: &Path, new: &Path) -> Result<Review> {
    let [old, new] = &Side::load_both(old, new)?;
    let subset = match (old.is_ours(), new.is_ours()) {
        (true, false) => Subset::Old,
        (false, true) => Subset::New,
        _ => Subset::Neither,
    };
    let mut changes = schema::compare(&old.protos, &new.protos, subset)?;
    let mut scope = vec![format!("Compared {} with {}.", old.protos.summary(), new.protos.summary())];
    if subset == Subset::Neither {
        changes.extend(comments::compare(&old.protos, &new.protos));
    } else {
        let left_out = "The rest was not compared. Nor were comments.";
        scope.push(format!("This project declares only a part of Lance's messages. {left_out}"));
    }
    if old.protos.have_extensions() || new.protos.have_extensions() {
        scope.push("Extensions were not compared.".into());
    }
    scope.push(against_cases(old, new, subset, &mut changes)?);

    match (&old.pages, &new.pages) {
        (Some(old), Some(new)) if old.have_rules == new.have_rules => {
            changes.extend(prose::compare(old, new));
            scope.push(format!("Compared the text of {} in {}.", count(new.texts.len(), "page"), new.folder));
        }
        (None, None) => {}
        _ => scope.push("No prose was compared, which takes two checkouts of the same project.".into()),
    }

    if let (Some(old), Some(new)) = (&old.suite, &new.suite) {
        changes.extend(rules::compare(&old.rules, &new.rules, &new.corpus));
        changes.extend(answers::compare(&old.corpus, &new.corpus)?);
        let size = |suite: &Suite| {
            format!("{} and {}", count(suite.rules.len(), "rule"), count(suite.corpus.entries.len(), "case"))
        };
        scope.push(format!("Compared {} with {}.", size(old), size(new)));
    } else if old.suite.is_some() || new.suite.is_some() {
        scope.push("Only one side has rules and cases, so those were not compared.".into());
    }

    // Lance keeps the index layer's messages and pages under names that say so.
    for change in &mut changes {
        let is_named_so = ["index", "fragmentreuse"].iter().any(|it| change.subject.to_lowercase().contains(it));
        if is_named_so || new.suite.is_some() || !change.touched.cases.is_empty() {
            change.layer = Layer::Index;
        }
    }
    let roots = [old, new].map(|side| side.folder.clone());
    Ok(Review { title: format!("{} to {}", old.name, new.name), scope, changes, fates: Vec::new(), roots })
}

/// Holds the changes of declarations against the bytes of the cases. Returns a line for the scope.
fn against_cases(old: &Side, new: &Side, subset: Subset, changes: &mut Vec<Change>) -> Result<String> {
    // The old side's bytes stand for what is already stored.
    let is_built_in = old.suite.is_none() && old.protos.have_lance_package();
    let built_in =
        is_built_in.then(|| anyhow::Ok((Corpus::built_in_part(|_| true)?, Protos::built_in()?))).transpose()?;
    let own = old.suite.as_ref().map(|suite| (&suite.corpus, &old.protos));
    let Some((corpus, known)) = own.or(built_in.as_ref().map(|(corpus, protos)| (corpus, protos))) else {
        return Ok("No message is Lance's, so no golden bytes were decoded.".to_owned());
    };

    // A case that the change itself has rewritten or removed is no longer in its way.
    let stays = |entry: &&Entry| {
        let is_same =
            |suite: &Suite| suite.corpus.find(&entry.case.id).is_some_and(|it| digest(&it.case) == digest(&entry.case));
        new.suite.as_ref().is_none_or(is_same)
    };
    let staying: Vec<&Case> = corpus.entries.iter().filter(stays).map(|entry| &entry.case).collect();
    touched::name_contradictions(&staying, known, &new.protos, changes);

    let newest = new.suite.as_ref().map_or(corpus, |suite| &suite.corpus);
    let cases: Vec<&Case> = newest.entries.iter().map(|entry| &entry.case).collect();
    let by_declaration = touched::by_declaration(&cases, [&old.protos, &new.protos]);
    for change in changes.iter_mut() {
        let cases = by_declaration.get(change.subject.trim_start_matches(comments::SUBJECT));
        change.touched = Touched::of(cases.into_iter().flatten().copied());
        if cases.is_none() {
            change.touched = touched::by_name(&change.subject, newest);
        }
    }

    let goldens = golden::collect(corpus, &old.protos, &new.protos);
    changes.extend(golden::compare(&goldens, &old.protos, &new.protos, subset, changes));
    let mut added =
        new.suite.as_ref().map_or_else(Vec::new, |it| golden::collect(&it.corpus, &old.protos, &new.protos));
    added.retain(|golden| !goldens.iter().any(|other| other.bytes == golden.bytes));
    changes.extend(golden::under_older_readers(&added, &old.protos, &new.protos));
    Ok(format!("Decoded {} under both sides.", count(goldens.len() + added.len(), "golden byte string")))
}
