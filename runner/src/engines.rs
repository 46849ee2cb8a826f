//! From the name that a user gives to an implementation, and that implementation in the audit's terms.

use std::fmt;

use anyhow::{Context, Result, ensure};
use audit::{
    Columns, FileReader, FileRequest, NoAnswer, Reader,
    releases::{OLDEST, Release},
    upgrade::End,
};
use catalogue::{Catalogue, PYLANCE, Party};
use conformance_spec::model::{Answer, Hello, Query, Request, Storage};
use harness::{
    adapter::{Adapter, Limits, Peer, READ_FILES, RequestError},
    interrupt,
};
use reference_impl::Reference;
use serde_json::json;
use table_files::Location;

/// Starts what `--adapter` names.
pub fn open(name: &str, limits: Limits) -> Result<Adapter> {
    interrupt::watch();
    if name == "reference" { reference() } else { Adapter::open(name, limits) }
}

pub fn reference() -> Result<Adapter> {
    Adapter::in_process(|| Box::new(Reference::default()))
}

/// Whether it answers queries on Lance's files, and makes no table.
pub fn only_reads(adapter: &Adapter) -> bool {
    let takes = |op: &str| adapter.hello.ops.iter().any(|listed| listed == op);
    adapter.hello.storage == Storage::Lance && takes("query") && !takes("create") && !takes("call")
}

pub fn reads_files(adapter: &Adapter) -> bool {
    adapter.hello.ops.iter().any(|op| op == READ_FILES)
}

/// The adapter whose file reader serves `--verify` unless the user names one.
pub fn newest_pylance() -> Result<String> {
    Ok(Catalogue::built_in()?.releases.newest(PYLANCE).context("no release of pylance was measured")?.name())
}

/// An engine, with the Lance inside it.
pub struct Named {
    pub name: String,
    engine: String,
    version: String,
    pub lance: String,
    /// The newest known one stands in for any later.
    pub release: Release,
}

impl Named {
    /// Takes a version of Lance, or any adapter. A release that was measured is neither installed nor started.
    pub fn resolve(given: &str, limits: Limits) -> Result<Self> {
        let measured = &Catalogue::built_in()?.releases;
        let of_lance = Some(given.strip_prefix("pylance@").unwrap_or(given))
            .filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        let (engine, version, lance) = match (measured.find(given), of_lance) {
            (Some(known), _) => (known.engine.clone(), known.version.clone(), known.lance.clone()),
            (None, Some(version)) => {
                // A bare major version stands for the measured release that has it.
                let of_major = measured.of_engine(PYLANCE).into_iter().find(|it| it.major().to_string() == version);
                let version = of_major.map_or(version, |it| &it.version).to_owned();
                (PYLANCE.to_owned(), version.clone(), version)
            }
            (None, None) => {
                let hello = open(given, limits)
                    .with_context(|| format!("`{given}` is no version of Lance such as 13.0.0"))?
                    .hello;
                let lance =
                    lance_of(&hello).with_context(|| format!("`{given}` does not say which Lance it has"))?.to_owned();
                (hello.name, hello.version, lance)
            }
        };
        let major = catalogue::major_of(&lance).unwrap_or(0);
        ensure!(major >= OLDEST, "`{given}`: expected a version of Lance such as 13.0.0, from {OLDEST}.0.0 on");
        let release = major.min(measured.newest(PYLANCE).map_or(major, |newest| newest.major()));
        Ok(Self { name: format!("{engine} {version}"), engine, version, lance, release })
    }

    /// What to tell the user, if it is newer than all that is known.
    pub fn caveat(&self) -> String {
        match catalogue::major_of(&self.lance).filter(|&major| major > self.release) {
            Some(major) => {
                format!("Nothing is known of Lance {major}. It is taken to behave as {} does.\n", self.release)
            }
            None => String::new(),
        }
    }

    pub fn end(&self) -> End<'_> {
        End {
            party: Party { engine: &self.engine, version: &self.version, lance: Some(&self.lance) },
            release: self.release,
        }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.engine == PYLANCE { Ok(()) } else { write!(f, " (Lance {})", self.lance) }
    }
}

pub fn lance_of(hello: &Hello) -> Option<&str> {
    hello.lance.as_deref().or((hello.name == PYLANCE).then_some(&hello.version))
}

pub fn major_of(hello: &Hello) -> Option<Release> {
    lance_of(hello).and_then(catalogue::major_of)
}

pub struct PeerAsReader<'a>(pub Peer<'a>);

impl Reader for PeerAsReader<'_> {
    fn hello(&self) -> &Hello {
        &self.0.adapter.hello
    }

    fn query(&mut self, table: &Location, query: Query, explain: bool) -> Result<Answer, NoAnswer> {
        let uri = table.uri().map_err(|cause| no_answer(cause.into()))?;
        self.0.ask(&uri, Request::Query { query, explain }).map_err(no_answer)
    }

    fn close(&mut self, table: &Location) -> Result<(), NoAnswer> {
        table.uri().map_err(RequestError::from).and_then(|uri| self.0.close(&uri)).map_err(no_answer)
    }
}

impl FileReader for PeerAsReader<'_> {
    fn release(&self) -> Option<Release> {
        major_of(self.hello())
    }

    fn read(&mut self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), NoAnswer> {
        let ask = |FileRequest { file, columns, rows }: &FileRequest| {
            let uri = file.uri()?;
            let mut fields = match columns {
                Columns::Named(names) => json!({ "columns": names }),
                Columns::Field { column, names } => json!({"field": {"column": column, "names": names}}),
            };
            fields["uri"] = uri.to_str().with_context(|| format!("{file}: the path is not UTF-8"))?.into();
            if let Some(rows) = rows {
                fields["rows"] = json!([rows.start, rows.end]);
            }
            Ok(fields)
        };
        let files: Vec<_> =
            files.iter().map(ask).collect::<Result<_>>().map_err(|cause| NoAnswer::Broke(format!("{cause:#}")))?;
        self.0
            .stream(json!({"op": READ_FILES, "files": files}), &mut |part| take(part.part, part.bytes))
            .map_err(no_answer)
    }
}

fn no_answer(error: RequestError) -> NoAnswer {
    match error {
        RequestError::Failed(failure) => NoAnswer::Failed(failure),
        RequestError::Died(why) => NoAnswer::Died(why),
        RequestError::Hung(why) | RequestError::Garbled(why) | RequestError::Broken(why) => NoAnswer::Broke(why),
        error @ RequestError::Machine(_) => NoAnswer::Broke(error.to_string()),
        RequestError::Stopped(why) => NoAnswer::Stopped(why),
    }
}
