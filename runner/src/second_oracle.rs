//! `audit --verify` on the table that a history of the fuzzer leaves.

use std::{path::Path, time::Duration};

use anyhow::Result;
use audit::{
    Audit, CheckId,
    finding::{Finding, Severity},
    releases::Known,
};
use fuzz::{Damage, Inspector};
use harness::adapter::{Adapter, Limits};
use table_files::Location;

use crate::engines::{self, PeerAsReader};

pub struct Verifier {
    decoder: Adapter,
    known: Known,
}

impl Verifier {
    pub fn new(timeout: Duration) -> Result<Self> {
        let decoder = engines::open(&engines::newest_pylance()?, Limits::for_real_tables(timeout))?;
        Ok(Self { decoder, known: Known::load()? })
    }

    /// For the tables that `reader` is to read.
    pub fn inspector(&self, reader: &Adapter) -> Inspector<'_> {
        let (mut decoder, reader) = (PeerAsReader(self.decoder.peer()), engines::major_of(&reader.hello));
        Box::new(move |table: &Path| {
            let mut audit = Audit { reader, verify: Some(&mut decoder), ..Audit::new(&self.known) };
            let found = audit.table(&Location::local(table))?.findings.into_iter().find(is_damage);
            Ok(found.map(|found| Damage { check: found.check.to_string(), message: found.message }))
        })
    }
}

/// The audit's other errors only repeat what the catalogue says of the reader.
fn is_damage(finding: &Finding) -> bool {
    use CheckId::*;
    let is_in_files = matches!(
        finding.check,
        DamagedFile
            | DoubledEntries
            | MissingColumn
            | MissingData
            | MissingEntries
            | Overlap
            | UnsortedPages
            | WrongEntries
    );
    is_in_files && finding.severity == Severity::Error
}
