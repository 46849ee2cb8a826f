//! Installs a release of an engine into the cache, on first use.

use std::{
    env,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    interrupt,
    process::Process,
    python::{self, Engine, IN_ENVIRONMENT},
};

const PATIENCE: Duration = Duration::from_secs(900);
/// Every measured release supports it, and any later one. The newest LanceDB supports no older.
const OLDEST_MINOR: u32 = 11;
const NEWEST_MINOR: u32 = 15;
/// A folder has this prefix until its install is complete.
const PARTIAL: &str = ".partial-";
/// They would put another release in place of the one that is asked for. The settings of a mirror stay.
const OVERRIDES: [&str; 5] = ["UV_OVERRIDE", "UV_CONSTRAINT", "PIP_CONSTRAINT", "UV_PROJECT", "PYTHONPATH"];

/// The Python of a cached environment with this release.
pub fn python_with(engine: &Engine, version: &str, scratch: &Path) -> Result<PathBuf> {
    let Engine { name, never_installed, .. } = engine;
    if let Some(advice) = never_installed {
        bail!(*advice);
    }
    let is_whole = |environment: &Path| {
        environment.join(IN_ENVIRONMENT).is_file() && holds(environment, &format!("{name}-{version}"))
    };
    let fill = |environment: &Path| install(&format!("{name}=={version}"), environment, scratch);
    Ok(cached(name, version, is_whole, fill)?.join(IN_ENVIRONMENT))
}

/// The folder of a release in the cache. `fill` makes it, under another name.
pub(crate) fn cached(
    name: &str,
    version: &str,
    is_whole: impl Fn(&Path) -> bool,
    fill: impl Fn(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let is_version = version.starts_with(|c: char| c.is_ascii_digit())
        && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    ensure!(is_version, "`{version}` is not a version such as 15.0.0");
    let cache = std::path::absolute(cache_folder()?)?;
    let environment = cache.join(format!("{name}-{version}"));
    let is_ready = || environment.join("complete").is_file() && is_whole(&environment);
    if !is_ready() {
        fs::create_dir_all(&cache).with_context(|| cache.display().to_string())?;
        let _lock = lock(&cache.join("install.lock"))?;
        if !is_ready() {
            eprintln!("Installing {name} {version} into {}", environment.display());
            replace(&environment, &cache, fill).with_context(|| format!("cannot install {name} {version}"))?;
        }
    }
    Ok(environment)
}

/// Whether an environment has the release whose record begins so.
fn holds(environment: &Path, release: &str) -> bool {
    let is_record = |name: &str| name.starts_with(&format!("{release}.")) && name.ends_with(".dist-info");
    let mut found = walkdir::WalkDir::new(environment).max_depth(4).into_iter().flatten();
    found.any(|entry| entry.file_name().to_str().is_some_and(is_record))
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
    if file.try_lock().is_ok() {
        return Ok(file);
    }
    eprintln!("Waiting for another install to finish");
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if !interrupt::requested() => thread::sleep(interrupt::POLL),
            locked => return locked.map(|()| file).with_context(|| path.display().to_string()),
        }
    }
}

/// The installer of a run that was killed may still be at work, so each install has a folder of its own.
fn replace(environment: &Path, cache: &Path, fill: impl Fn(&Path) -> Result<()>) -> Result<()> {
    let left = fs::read_dir(cache)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PARTIAL));
    left.map(|entry| entry.path()).chain([environment.to_owned()]).for_each(|folder| drop(fs::remove_dir_all(folder)));
    let partial = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(cache)?;
    let fresh = partial.path().join("environment");
    fill(&fresh)?;
    fs::write(fresh.join("complete"), "")?;
    Ok(fs::rename(fresh, environment)?)
}

fn install(requirement: &str, environment: &Path, scratch: &Path) -> Result<()> {
    let run = |program: &Path, arguments: &[&str], last: &[&Path]| {
        let mut command = Command::new(program);
        command.args(arguments).args(last);
        run_to_end(command, scratch)
    };
    let test = format!("import sys; sys.exit(sys.version_info < (3, {OLDEST_MINOR}))");
    let others = (OLDEST_MINOR..=NEWEST_MINOR).filter_map(|minor| which::which(format!("python3.{minor}")).ok());
    let supported = [python::on_path()].into_iter().chain(others).find(|it| run(it, &["-c", &test], &[]).is_ok());
    // pylance 15 needs numpy for vector queries, but does not ask for it.
    let (python, pip) =
        (environment.join(IN_ENVIRONMENT), ["install", "--quiet", "--only-binary=:all:", requirement, "numpy"]);
    let Ok(uv) = which::which("uv") else {
        let advice = format!("it may need Python 3.{OLDEST_MINOR} or later, or uv, on PATH");
        run(supported.as_ref().unwrap_or(&python::on_path()), &["-m", "venv"], &[environment])?;
        let installed = run(&python, &[&["-m", "pip"], &pip[..]].concat(), &[]);
        return if supported.is_some() { installed } else { installed.context(advice) };
    };
    // uv fetches a Python that the machine lacks. Where it cannot, the one at hand may do for this release.
    let venv = |python: &Path| run(&uv, &["venv", "--quiet", "--no-project", "--python"], &[python, environment]);
    venv(&supported.unwrap_or_else(|| format!(">=3.{OLDEST_MINOR}").into())).or_else(|_| venv(&python::on_path()))?;
    run(&uv, &[&["pip"], &pip[..], &["--compile-bytecode", "--python"]].concat(), &[&python])
}

/// Outside the user's project, whose settings must not apply.
pub(crate) fn run_to_end(mut command: Command, scratch: &Path) -> Result<()> {
    command.current_dir(scratch).env("TMPDIR", scratch);
    OVERRIDES.iter().for_each(|name| _ = command.env_remove(name));
    let program = command.get_program().display().to_string();
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let mut process = Process::spawn(command).with_context(|| format!("cannot start `{program}`"))?;
    match process.wait(PATIENCE) {
        Some(status) if status.success() => Ok(()),
        Some(status) => bail!("`{program}` failed ({status}){}", process.last_words()),
        None => bail!("`{program}` did not finish{}", process.last_words()),
    }
}
