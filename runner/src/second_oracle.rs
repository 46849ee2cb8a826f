//! The audit's comparison of entries, on the table that a history of the fuzzer leaves.

use std::{path::Path, rc::Rc, time::Duration};

use anyhow::{Result, ensure};
use audit::{
    Audit, CheckId, Target,
    engine::{Engine, Engines, NoAnswer, Who},
    finding::{Finding, Severity},
    releases::Known,
};
use catalogue::Party;
use fuzz::{Damage, Inspector};
use harness::{
    adapter::{Adapter, Limits},
    interrupt,
};
use table_files::Location;

use crate::{auditing::Running, engines};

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
    pub fn inspector<'a>(&'a self, reader: &'a Adapter) -> Inspector<'a> {
        let (hello, engines) = (&reader.hello, AtHand { decoder: &self.decoder, reader });
        let party = Party { engine: &hello.name, version: &hello.version, lance: engines::lance_of(hello) };
        Box::new(move |table: &Path| {
            let audit = Audit { reader: Some(party), engines: Some(&engines), ..Audit::new(&self.known) };
            let found = audit.table(&Target::Newest(Location::local(table))).findings.into_iter().find(is_damage);
            ensure!(!interrupt::requested(), "interrupted");
            Ok(found.map(|found| Damage { check: found.check.to_string(), message: found.message }))
        })
    }
}

/// Nothing more is installed in the middle of a search.
struct AtHand<'a> {
    decoder: &'a Adapter,
    reader: &'a Adapter,
}

impl Engines for AtHand<'_> {
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, NoAnswer> {
        match who {
            Who::Reader => Ok(Rc::new(Running(self.reader))),
            Who::Pylance(version) if version != self.decoder.hello.version => {
                Err(NoAnswer::Stopped(format!("pylance {version} is not running")))
            }
            Who::Decoder | Who::Pylance(_) => Ok(Rc::new(Running(self.decoder))),
        }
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
