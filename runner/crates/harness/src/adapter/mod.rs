//! The implementation under test. One [`Adapter`] serves a run, and each worker talks to its own [`Peer`].

mod child;
mod error;
mod machine;
mod peer;
mod process;
mod python;

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, bail, ensure};
use child::ChildLink;
pub use child::{Limits, Part};
use conformance_spec::model::{Engine, Hello, PROTOCOL, Request};
pub use error::RequestError;
pub use peer::Peer;
use tempfile::TempDir;

/// The forms of an adapter's name.
pub const NAMES: &str = "reference, pylance, lancedb or duckdb (this environment's), ENGINE:PYTHON, \
    pylance@VERSION or lancedb@VERSION (installed on first use), or exec:COMMAND";

/// The requests of the audit. No case sends them.
pub const READ_FILES: &str = "read_files";
pub const QUERY_VERSION: &str = "query_version";
pub const BUILD_INDEX: &str = "build_index";

pub struct Adapter {
    pub hello: Hello,
    launch: Launch,
    /// Idle children, such as the one that gave the first handshake, until a worker takes them.
    spare: Mutex<Vec<ChildLink>>,
    tables_made: AtomicU64,
    /// Last, so that it is removed after the spare children are gone.
    scratch: TempDir,
}

type Factory = Box<dyn Fn() -> Box<dyn Engine> + Send + Sync>;

enum Launch {
    InProcess(Factory),
    Child { argv: Vec<OsString>, limits: Limits },
}

impl Adapter {
    /// Starts the program that `--adapter` names, and shakes hands with it.
    pub fn open(name: &str, limits: Limits) -> Result<Self> {
        let open = || {
            let scratch = scratch_folder()?;
            let argv = command_line(name, &scratch)?;
            let (child, hello) = start_child(&argv, &scratch, limits)?;
            let (launch, spare) = (Launch::Child { argv, limits }, Mutex::new(vec![child]));
            anyhow::Ok(Self { hello, launch, spare, tables_made: AtomicU64::new(0), scratch })
        };
        open().with_context(|| format!("adapter `{name}`"))
    }

    /// An implementation in this process. Each worker makes its own, and no time-out applies.
    pub fn in_process(factory: impl Fn() -> Box<dyn Engine> + Send + Sync + 'static) -> Result<Self> {
        Ok(Self {
            hello: factory().hello(),
            launch: Launch::InProcess(Box::new(factory)),
            spare: Mutex::default(),
            tables_made: AtomicU64::new(0),
            scratch: scratch_folder()?,
        })
    }

    pub fn peer(&self) -> Peer<'_> {
        Peer::new(self)
    }

    /// A path for a table that no other case uses. Nothing is there yet.
    pub fn new_table(&self) -> PathBuf {
        self.scratch.path().join(format!("t{}.lance", self.tables_made.fetch_add(1, Ordering::Relaxed)))
    }

    /// An error if the tables cannot have been written for want of space. An engine in this process writes none.
    pub(crate) fn lack_of_room(&self) -> Option<RequestError> {
        let is_full = matches!(self.launch, Launch::Child { .. }) && machine::is_full(self.scratch.path());
        let parent = self.scratch.path().parent()?;
        is_full.then(|| RequestError::Machine(format!("the disk of {} is full", parent.display())))
    }

    fn keep_spare(&self, child: ChildLink) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(child);
    }

    fn child(&self, argv: &[OsString], limits: Limits) -> Result<ChildLink> {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        spare.map_or_else(|| start_child(argv, &self.scratch, limits).map(|(child, _)| child), Ok)
    }
}

fn scratch_folder() -> Result<TempDir> {
    let make_in = |parent: PathBuf| tempfile::Builder::new().prefix("lance-conformance-").tempdir_in(parent);
    let in_memory = machine::folder_in_memory().and_then(|parent| make_in(parent).ok());
    let folder = in_memory.map_or_else(|| make_in(std::env::temp_dir()), Ok).context("cannot make a scratch folder")?;
    ensure!(folder.path().to_str().is_some(), "{}: the scratch folder's path is not UTF-8", folder.path().display());
    Ok(folder)
}

/// The program and its arguments, if the adapter is named as `exec:COMMAND`.
pub fn exec_words(name: &str) -> Option<Result<Vec<String>>> {
    name.strip_prefix("exec:").map(|line| Ok(shell_words::split(line)?))
}

fn command_line(name: &str, scratch: &TempDir) -> Result<Vec<OsString>> {
    if let Some(words) = exec_words(name) {
        return Ok(words?.into_iter().map(OsString::from).collect());
    }
    let (engine, place) = name.split_at(name.find([':', '@']).unwrap_or(name.len()));
    let Some(engine) = python::ENGINES.iter().find(|known| known.name == engine) else { bail!("expected {NAMES}") };
    let interpreter = match (place.strip_prefix(':'), place.strip_prefix('@')) {
        (Some(python), _) => python.into(),
        (_, Some(version)) => python::installed(engine, version, scratch.path())?,
        (None, None) => python::default_python(engine),
    };
    python::command_line(interpreter, engine, scratch.path())
}

fn start_child(argv: &[OsString], scratch: &TempDir, limits: Limits) -> Result<(ChildLink, Hello)> {
    let mut child = ChildLink::start(argv, scratch.path(), limits)?;
    let result = child.send("", Request::Hello { protocol: PROTOCOL }).context("the handshake failed")?;
    let hello: Hello = serde_json::from_value(result)
        .map_err(|cause| child.garbled(&format!("the `result` of `hello` is wrong: {cause}")))
        .context("the handshake failed")?;
    ensure!(hello.protocol == PROTOCOL, "it speaks protocol {}, and this runner speaks {}", hello.protocol, PROTOCOL);
    Ok((child, hello))
}
