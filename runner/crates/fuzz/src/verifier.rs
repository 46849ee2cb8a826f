//! The audit's comparison of entries, on the table that a history of the fuzzer leaves.

use std::{path::Path, rc::Rc};

use anyhow::{Result, ensure};
use audit::{
    Audit, CheckId, Target,
    engine::{Engine, Engines, Who},
    finding::{Finding, Severity},
    releases::Known,
};
use engines::{Adapter, Limits, RequestError, interrupt};
use table_files::Location;

use crate::trial::{Damage, Inspector};

pub struct Verifier {
    decoder: Adapter,
    known: Known,
}

impl Verifier {
    pub fn new(limits: Limits) -> Result<Self> {
        Ok(Self { decoder: Adapter::open(&audit::pool::newest_pylance()?.name(), limits)?, known: Known::load()? })
    }

    /// For the tables that `reader` is to read.
    pub fn inspector<'a>(&'a self, reader: &'a Adapter) -> Inspector<'a> {
        let (release, engines) = (reader.release(), AtHand { decoder: &self.decoder, reader });
        Box::new(move |table: &Path| {
            let audit = Audit { reader: Some(&release), engines: Some(&engines), ..Audit::new(&self.known) };
            let found = audit.table(&Target::newest(Location::local(table))).findings.into_iter().find(is_damage);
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
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, RequestError> {
        match who {
            Who::Reader => Ok(Rc::new(self.reader)),
            Who::Pylance(version) if version != self.decoder.hello.version => {
                Err(RequestError::Stopped(format!("pylance {version} is not running")))
            }
            Who::Decoder | Who::Pylance(_) => Ok(Rc::new(self.decoder)),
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
