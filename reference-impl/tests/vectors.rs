//! One trial for each golden case, on the reference.

#![allow(clippy::unwrap_used, reason = "a test without the usual harness")]

use std::sync::Arc;

use engines::Adapter;
use harness::{
    corpus::Corpus,
    drive::{self, Parties},
    record::Outcome,
};
use libtest_mimic::{Arguments, Trial};
use reference_impl::{Reference, filter};

fn main() -> std::process::ExitCode {
    let reference = Arc::new(Adapter::in_process(|| Box::new(Reference::default())).unwrap());
    let trials = Corpus::load(None, filter::check).unwrap().entries.into_iter().map(|entry| {
        let reference = Arc::clone(&reference);
        Trial::test(entry.case.id.clone(), move || {
            let findings = drive::case(&entry.case, &mut Parties::new(&reference, None));
            match findings.into_result(&entry.case) {
                result if result.outcome == Outcome::Pass => Ok(()),
                result => Err(format!("{result:#?}").into()),
            }
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
