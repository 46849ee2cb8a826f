//! Finds or installs a Python with an engine, and starts the embedded adapter in it.

use std::{
    env,
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};

use super::process::Process;
use crate::interrupt;

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../adapters/python/lance_adapter");
const MAIN: &str = include_str!("../../../../../adapters/python/__main__.py");
const PYTHON_IN_ENVIRONMENT: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
const INSTALL_PATIENCE: Duration = Duration::from_secs(900);

/// One that the embedded adapter has a module for.
pub struct Engine {
    /// Also its name on PyPI.
    pub name: &'static str,
    /// What it puts into `site-packages`.
    module: &'static str,
    /// Why `NAME@VERSION` does not install it.
    never_installed: Option<&'static str>,
}

pub const ENGINES: [Engine; 3] = [
    Engine { name: "pylance", module: "lance", never_installed: None },
    Engine { name: "lancedb", module: "lancedb", never_installed: None },
    Engine {
        name: "duckdb",
        module: "duckdb",
        never_installed: Some("install DuckDB and its `lance` extension yourself, and use duckdb or duckdb:PYTHON"),
    },
];

/// Unpacks the adapter, and gives the command that puts `engine` behind it.
pub fn command_line(python: PathBuf, engine: &Engine, scratch: &Path) -> Result<Vec<OsString>> {
    let (root, package) = (scratch.join("adapter"), scratch.join("adapter/lance_adapter"));
    let unpack = || {
        fs::create_dir_all(&package)?;
        PACKAGE.extract(&package)?;
        fs::write(root.join("__main__.py"), MAIN)
    };
    unpack().with_context(|| root.display().to_string())?;
    Ok(vec![python.into(), root.into(), engine.name.into()])
}

/// The Python of the virtual environment that holds this program and the engine, or else the one on PATH.
pub fn default_python(engine: &Engine) -> PathBuf {
    let environment = env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let module = Path::new("site-packages").join(engine.module);
    let has_engine = |root: &PathBuf| {
        let mut found = walkdir::WalkDir::new(root).max_depth(4).into_iter().flatten();
        root.join("pyvenv.cfg").is_file() && found.any(|entry| entry.path().ends_with(&module))
    };
    environment.filter(has_engine).map_or_else(python_on_path, |root| root.join(PYTHON_IN_ENVIRONMENT))
}

fn python_on_path() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let names = ["python3", "python"].map(|name| format!("{name}{}", env::consts::EXE_SUFFIX));
    let mut candidates = env::split_paths(&path).flat_map(|folder| names.clone().map(|name| folder.join(name)));
    candidates.find(|candidate| candidate.is_file()).unwrap_or_else(|| "python3".into())
}

/// The Python of a cached environment with this release, which is installed on first use.
pub fn installed(engine: &Engine, version: &str, scratch: &Path) -> Result<PathBuf> {
    let Engine { name, never_installed, .. } = engine;
    if let Some(advice) = never_installed {
        bail!(*advice);
    }
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
    ensure!(is_version, "`{version}` is not a version such as 15.0.0");
    let cache = cache_folder()?;
    let environment = cache.join(format!("{name}-{version}"));
    let (python, marker) = (environment.join(PYTHON_IN_ENVIRONMENT), environment.join("complete"));
    let is_ready = || marker.is_file() && python.is_file();
    if is_ready() {
        return Ok(python);
    }
    fs::create_dir_all(&cache).with_context(|| cache.display().to_string())?;
    let _lock = lock(&cache.join("install.lock"))?;
    if !is_ready() {
        eprintln!("Installing {name} {version} into {}", environment.display());
        let _ = fs::remove_dir_all(&environment);
        if let Err(cause) = install(&format!("{name}=={version}"), &environment, scratch) {
            let _ = fs::remove_dir_all(&environment);
            return Err(cause.context(format!("cannot install {name} {version}")));
        }
        fs::write(&marker, "").with_context(|| marker.display().to_string())?;
    }
    Ok(python)
}

fn cache_folder() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = variable("LANCE_CONFORMANCE_CACHE").or_else(|| Some(user_cache()?.join("lance-conformance")));
    cache.context("there is no home folder for the cache; set LANCE_CONFORMANCE_CACHE")
}

/// Shards of one run may all want the same release at once.
fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| path.display().to_string())?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if !interrupt::requested() => thread::sleep(interrupt::POLL),
            locked => return locked.map(|()| file).with_context(|| path.display().to_string()),
        }
    }
}

fn install(requirement: &str, environment: &Path, scratch: &Path) -> Result<()> {
    let python = environment.join(PYTHON_IN_ENVIRONMENT);
    // pylance 15 needs numpy for vector queries, but does not ask for it.
    let packages = [requirement, "numpy"];
    let run = |command: &mut Command| run_to_end(command.env("TMPDIR", scratch));
    let with_uv = run(Command::new("uv").args(["venv", "--quiet", "--no-project"]).arg(environment));
    let lacks_uv = |cause: &anyhow::Error| {
        cause.downcast_ref::<std::io::Error>().is_some_and(|cause| cause.kind() == ErrorKind::NotFound)
    };
    if with_uv.as_ref().is_err_and(lacks_uv) {
        run(Command::new(python_on_path()).args(["-m", "venv"]).arg(environment))?;
        return run(Command::new(python)
            .args(["-m", "pip", "install", "--quiet", "--only-binary=:all:"])
            .args(packages));
    }
    with_uv?;
    let options = ["pip", "install", "--quiet", "--only-binary=:all:", "--compile-bytecode", "--python"];
    run(Command::new("uv").args(options).arg(python).args(packages))
}

fn run_to_end(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let spawned = Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::null()));
    let mut process = spawned.with_context(|| format!("cannot start `{program}`"))?;
    match process.wait(INSTALL_PATIENCE) {
        Some(status) if status.success() => Ok(()),
        Some(status) => bail!("`{program}` failed ({status}){}", process.last_words()),
        None => bail!("`{program}` did not finish{}", process.last_words()),
    }
}
