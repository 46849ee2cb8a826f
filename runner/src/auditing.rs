//! Adapters as the engines that the audit asks.

use std::{cell::RefCell, collections::BTreeMap, fs, path::PathBuf, rc::Rc};

use anyhow::Context;
use audit::{
    engine::{Columns, Engine, Engines, FileRequest, NoAnswer, Scratch, Snapshot, Who},
    remedy::Settings,
};
use catalogue::{Catalogue, PYLANCE};
use conformance_spec::model::{Answer, Failure, Query, Request, Storage};
use harness::adapter::{Adapter, BUILD_INDEX, Limits, QUERY_VERSION, READ_FILES, RequestError};
use serde_json::{Value, json};
use table_files::{Location, manifest};

use crate::engines::{self, Named};

type Started = Result<Rc<dyn Engine>, NoAnswer>;

/// Starts each adapter once, when the audit first needs it.
pub struct Pool {
    /// Names of adapters.
    reader: Option<String>,
    decoder: Option<String>,
    limits: Limits,
    started: RefCell<BTreeMap<String, Started>>,
}

impl Pool {
    /// `given` is what `--adapter` names. It decodes files if it can, and answers in place of a reader of the same release.
    pub fn new(reader: Option<&Named>, given: Option<&Named>, limits: Limits) -> anyhow::Result<Self> {
        let newest = Catalogue::built_in()?.releases.newest(PYLANCE).map_or(0, |newest| newest.major());
        let is_current = |it: &&Named| catalogue::major_of(&it.lance) >= Some(newest);
        let decoder = given.filter(|it| it.reads_files()).or(reader.filter(|it| it.reads_files()).filter(is_current));
        let reader = given.filter(|it| reader.is_some_and(|reader| reader.name == it.name)).or(reader);
        let running =
            |it: &Named| Some((it.adapter.clone(), Ok(Rc::new(Running(it.running.clone()?)) as Rc<dyn Engine>)));
        let started = RefCell::new(reader.into_iter().chain(decoder).filter_map(running).collect());
        Ok(Self {
            reader: reader.map(|it| it.adapter.clone()),
            decoder: decoder.map(|it| it.adapter.clone()),
            limits,
            started,
        })
    }

    fn named(&self, name: &str) -> Started {
        let start = || match engines::open(name, self.limits) {
            Ok(adapter) if adapter.hello.storage == Storage::Lance => {
                Ok(Rc::new(Running(Rc::new(adapter))) as Rc<dyn Engine>)
            }
            Ok(_) => Err(NoAnswer::Stopped(format!("`{name}` reads no Lance tables; name an adapter such as pylance"))),
            Err(cause) => Err(NoAnswer::Stopped(unstarted(&cause))),
        };
        self.started.borrow_mut().entry(name.to_owned()).or_insert_with(start).clone()
    }

    /// That very version if it can be had. LanceDB and the crates have some that no pylance has, and the measured
    /// release of the same major version then stands for it.
    fn pylance(&self, version: &str) -> Started {
        let is_same = |engine: &&Rc<dyn Engine>| engine.name() == format!("{PYLANCE} {version}");
        if let Some(running) = self.started.borrow().values().flatten().find(is_same) {
            return Ok(running.clone());
        }
        let major = catalogue::major_of(version).unwrap_or(0);
        let exact = (major > 0).then(|| self.named(&format!("{PYLANCE}@{version}")));
        if let Some(Ok(engine)) = exact {
            return Ok(engine);
        }
        let measured = Catalogue::built_in().map_err(broke)?.releases.of_engine(PYLANCE);
        let is_known = measured.last().is_some_and(|newest| major <= newest.major());
        match measured.iter().rfind(|release| is_known && release.major() <= major.max(1)) {
            Some(nearest) => self.named(&nearest.name()),
            None => exact.unwrap_or_else(|| Err(broke("no release of pylance was measured"))),
        }
    }
}

/// On one line.
fn unstarted(cause: &anyhow::Error) -> String {
    let cause = Vec::from_iter(format!("{cause:#}").split_whitespace().map(str::to_owned)).join(" ");
    format!("the full check needs Python with Lance, and --no-verify checks the metadata without: {cause}")
}

impl Engines for Pool {
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, NoAnswer> {
        match (who, &self.reader, &self.decoder) {
            (Who::Pylance(version), ..) => self.pylance(version),
            (Who::Reader, Some(name), _) | (_, _, Some(name)) => self.named(name),
            _ => self.named(&engines::newest_pylance().map_err(broke)?),
        }
    }
}

/// Each request takes an idle process of the adapter, or starts another.
pub struct Running<A>(pub A);

struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        // What is left goes with the adapter's scratch folder.
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl<A: std::ops::Deref<Target = Adapter>> Engine for Running<A> {
    fn name(&self) -> String {
        format!("{} {}", self.0.hello.name, self.0.hello.version)
    }

    fn lance(&self) -> Option<&str> {
        engines::lance_of(&self.0.hello)
    }

    fn read(&self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), NoAnswer> {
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
        let request = json!({"op": READ_FILES, "files": files.iter().map(ask).collect::<anyhow::Result<Value>>().map_err(broke)?});
        self.0.peer().stream(request, &mut |part| take(part.part, part.bytes)).map(drop).map_err(no_answer)
    }

    fn query(&self, at: &Snapshot, query: Query, explain: bool) -> Result<Answer, NoAnswer> {
        let (mut peer, request) = (self.0.peer(), Request::Query { query, explain });
        self.0.hello.admit(&request).map_err(NoAnswer::Failed)?;
        if self.0.hello.ops.iter().any(|op| op == QUERY_VERSION) {
            let place = json!({"version": at.version, "branch": at.place.branch});
            let request = json!({"op": QUERY_VERSION, "table": at.place.uri, "at": place, "query": request});
            return serde_json::from_value(peer.stream(request, &mut |_| true).map_err(no_answer)?).map_err(broke);
        }
        // Any other adapter answers for the newest version, so that must be ours until it has answered.
        let uri = at.root.uri().map_err(broke)?;
        let answer = peer.ask(&uri, request);
        peer.close(&uri).map_err(no_answer)?;
        if manifest::versions(&at.root).map_err(broke)?.keys().next_back() != Some(&at.version) {
            return Err(NoAnswer::Failed(Failure::Unsupported("it opens only the newest version".to_owned())));
        }
        answer.map_err(no_answer)
    }

    fn build(&self, rows: &[u8], index_type: &str, settings: &Settings) -> Result<Scratch, NoAnswer> {
        let folder = Folder(self.0.new_table().with_extension(""));
        let (file, table) = (folder.0.join("rows.arrow"), folder.0.join("scratch.lance"));
        fs::create_dir(&folder.0)
            .and_then(|()| fs::write(&file, rows))
            .with_context(|| file.display().to_string())
            .map_err(broke)?;
        let request =
            json!({"op": BUILD_INDEX, "table": table, "rows": file, "index_type": index_type, "settings": settings});
        self.0.peer().stream(request, &mut |_| true).map_err(no_answer)?;
        Ok(Scratch { table: Location::local(table), guard: Box::new(folder) })
    }
}

fn broke(cause: impl std::fmt::Display) -> NoAnswer {
    NoAnswer::Broke(format!("{cause:#}"))
}

fn no_answer(error: RequestError) -> NoAnswer {
    match error {
        RequestError::Failed(failure) => NoAnswer::Failed(failure),
        RequestError::Died(why) => NoAnswer::Died(why),
        RequestError::Hung(why) | RequestError::Garbled(why) | RequestError::Broken(why) => NoAnswer::Broke(why),
        error @ RequestError::Machine(_) => broke(error),
        RequestError::Stopped(why) => NoAnswer::Stopped(why),
    }
}
