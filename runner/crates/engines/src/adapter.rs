//! One engine for the length of a run: how it is started, and the processes of it that are idle.

use std::{
    ffi::OsString,
    path::PathBuf,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::model::{Engine, Hello, PROTOCOL, Request, RequestLine, Storage};
use tempfile::TempDir;

use crate::{Limits, Release, RequestError, child::ChildLink, install, interrupt, node, numbers_of, python, scratch};

/// The forms of an adapter's name.
pub const NAMES: &str = "reference; pylance, lancedb, lancedb-node, duckdb, lance-ray or daft (this environment's); \
    ENGINE:PYTHON or lancedb-node:FOLDER; pylance@VERSION, lancedb@VERSION or lancedb-node@VERSION (installed on first \
    use); like-pylance:MODULE; or exec:COMMAND";
const LIKE_PYLANCE: &str = "like-pylance";

pub struct Adapter {
    pub hello: Hello,
    pub(crate) launch: Launch,
    /// Idle children, such as the one that gave the first handshake, until a worker takes them.
    spare: Mutex<Vec<ChildLink>>,
    tables_made: AtomicU64,
    /// Last, so that it is removed after the spare children are gone.
    scratch: TempDir,
}

type Factory = Box<dyn Fn() -> Box<dyn Engine> + Send + Sync>;

pub(crate) enum Launch {
    InProcess(Factory),
    Child { argv: Vec<OsString>, limits: Limits },
}

impl Adapter {
    /// Starts the program that `--adapter` names, and shakes hands with it.
    pub fn open(name: &str, limits: Limits) -> Result<Self> {
        interrupt::watch();
        // Ray starts processes for each step, so a step gets as long as a start.
        let is_on_ray = name.split([':', '@']).next() == Some("lance-ray");
        let limits = if is_on_ray { Limits { timeout: limits.timeout.max(limits.start), ..limits } } else { limits };
        let open = || {
            let scratch = scratch::folder()?;
            let (argv, version) = command_line(name, &scratch)?;
            let (child, hello) = start_child(&argv, &scratch, limits)?;
            // PyPI and the engine spell a pre-release differently.
            let numbers = |version| Vec::from_iter(numbers_of(version).into_iter().take(3));
            let is_as_asked = version.is_none_or(|version| numbers(&hello.version).starts_with(&numbers(version)));
            ensure!(is_as_asked, "{} has answered in its place, from {}", Release::from(&hello), argv[0].display());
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
            scratch: scratch::folder()?,
        })
    }

    pub fn release(&self) -> Release {
        Release::from(&self.hello)
    }

    pub fn takes(&self, op: &str) -> bool {
        self.hello.ops.iter().any(|listed| listed == op)
    }

    /// Whether it works on Lance's files, and makes no table.
    pub fn needs_tables(&self) -> bool {
        self.hello.storage == Storage::Lance && !self.takes("create") && !self.takes("call")
    }

    /// A path for a table that no other case uses. Nothing is there yet.
    pub fn new_table(&self) -> PathBuf {
        self.scratch.path().join(format!("t{}.lance", self.tables_made.fetch_add(1, Ordering::Relaxed)))
    }

    /// An error if the tables cannot have been written for want of space. An engine in this process writes none.
    pub fn lack_of_room(&self) -> Option<RequestError> {
        let is_full = matches!(self.launch, Launch::Child { .. }) && scratch::is_full(self.scratch.path());
        let parent = self.scratch.path().parent()?;
        is_full.then(|| RequestError::Machine(format!("the disk of {} is full", parent.display())))
    }

    pub(crate) fn keep_spare(&self, child: ChildLink) {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner).push(child);
    }

    pub(crate) fn child(&self, argv: &[OsString], limits: Limits) -> Result<ChildLink> {
        let spare = self.spare.lock().unwrap_or_else(PoisonError::into_inner).pop();
        spare.map_or_else(|| start_child(argv, &self.scratch, limits).map(|(child, _)| child), Ok)
    }
}

/// The program and its arguments, if the adapter is named as `exec:COMMAND`.
pub fn exec_words(name: &str) -> Option<Result<Vec<String>>> {
    name.strip_prefix("exec:").map(|line| Ok(shell_words::split(line)?))
}

/// With the version that must answer, if the name has one.
fn command_line<'n>(name: &'n str, scratch: &TempDir) -> Result<(Vec<OsString>, Option<&'n str>)> {
    if let Some(words) = exec_words(name) {
        return Ok((words?.into_iter().map(OsString::from).collect(), None));
    }
    let (engine, place) = name.split_at(name.find([':', '@']).unwrap_or(name.len()));
    let (given, version) = (place.strip_prefix(':'), place.strip_prefix('@'));
    if engine == node::ENGINE {
        return Ok((node::command_line(given, version, scratch.path())?, version));
    }
    if let (LIKE_PYLANCE, Some(module)) = (engine, given) {
        return Ok((
            vec![python::on_path().into(), python::unpack(scratch.path())?.into(), engine.into(), module.into()],
            None,
        ));
    }
    let Some(engine) = python::ENGINES.iter().find(|known| known.name == engine) else { bail!("expected {NAMES}") };
    let mut argv: Vec<OsString> = match (given, version) {
        (Some(python), _) => vec![python.into()],
        // PYTHONPATH and the user's own packages could put another release first.
        (_, Some(version)) => vec![install::python_with(engine, version, scratch.path())?.into(), "-Es".into()],
        (None, None) => vec![python::default_python(engine).into()],
    };
    argv.extend([python::unpack(scratch.path())?.into(), engine.name.into()]);
    Ok((argv, version))
}

/// Whether the text has one of the forms of [`NAMES`].
pub fn is_name(text: &str) -> bool {
    let engine = text.split([':', '@']).next().unwrap_or_default();
    ["reference", "exec", node::ENGINE, LIKE_PYLANCE].contains(&engine)
        || python::ENGINES.iter().any(|it| it.name == engine)
}

fn start_child(argv: &[OsString], scratch: &TempDir, limits: Limits) -> Result<(ChildLink, Hello)> {
    let mut child = ChildLink::start(argv, scratch.path(), limits)?;
    child.begin(RequestLine::new(0, "", Request::Hello { protocol: PROTOCOL }))?;
    let result = child.wait(None).context("the handshake failed")?;
    let hello: Hello = serde_json::from_value(result)
        .map_err(|cause| child.garbled(&format!("the `result` of `hello` is wrong: {cause}")))
        .context("the handshake failed")?;
    ensure!(hello.protocol == PROTOCOL, "it speaks protocol {}, and this runner speaks {}", hello.protocol, PROTOCOL);
    Ok((child, hello))
}
