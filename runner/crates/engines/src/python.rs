//! The embedded Python adapter, and the Pythons that run it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use conformance_spec::model::Case;
use include_dir::{Dir, include_dir};

use crate::scratch;

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../adapters/python/lance_adapter");
const MAIN: &str = include_str!("../../../../adapters/python/__main__.py");
pub(crate) const IN_ENVIRONMENT: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };

/// One that the embedded adapter has a module for.
pub(crate) struct Engine {
    /// Also its name on PyPI, if it can be installed.
    pub name: &'static str,
    /// What it puts into `site-packages`.
    module: &'static str,
    /// Why `NAME@VERSION` does not install it.
    pub never_installed: Option<&'static str>,
}

pub(crate) const ENGINES: [Engine; 5] = [
    Engine { name: "pylance", module: "lance", never_installed: None },
    Engine { name: "lancedb", module: "lancedb", never_installed: None },
    Engine {
        name: "duckdb",
        module: "duckdb",
        never_installed: Some("install DuckDB and its `lance` extension yourself, and use duckdb or duckdb:PYTHON"),
    },
    Engine {
        name: "lance-ray",
        module: "lance_ray",
        never_installed: Some(
            "install it yourself with the pylance that you run, and use lance-ray or lance-ray:PYTHON",
        ),
    },
    Engine {
        name: "daft",
        module: "daft_lance",
        never_installed: Some("install daft-lance yourself with the pylance that you run, and use daft or daft:PYTHON"),
    },
];

/// Gives the folder that a Python is to run.
pub(crate) fn unpack(scratch: &Path) -> Result<PathBuf> {
    let (root, package) = (scratch.join("adapter"), scratch.join("adapter/lance_adapter"));
    let unpack = || {
        fs::create_dir_all(&package)?;
        PACKAGE.extract(&package)?;
        fs::write(root.join("__main__.py"), MAIN)
    };
    unpack().with_context(|| root.display().to_string())?;
    Ok(root)
}

/// The Python of the virtual environment that holds this program and the engine, or else the one on PATH.
pub(crate) fn default_python(engine: &Engine) -> PathBuf {
    let environment = env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    let module = Path::new("site-packages").join(engine.module);
    let has_engine = |root: &PathBuf| {
        let mut found = walkdir::WalkDir::new(root).max_depth(4).into_iter().flatten();
        root.join("pyvenv.cfg").is_file() && found.any(|entry| entry.path().ends_with(&module))
    };
    environment.filter(has_engine).map_or_else(on_path, |root| root.join(IN_ENVIRONMENT))
}

pub(crate) fn on_path() -> PathBuf {
    which::which("python3").or_else(|_| which::which("python")).unwrap_or_else(|_| "python3".into())
}

/// A table case as a script that needs only pylance. Any Python can print it.
pub fn script(case: &Case, engine: &str) -> Result<String> {
    ensure!(case.call.is_none(), "`{}` is a function case, and {engine} has no call for it", case.id);
    let scratch = scratch::folder()?;
    let (file, python) = (scratch.path().join("case.json"), default_python(&ENGINES[0]));
    fs::write(&file, serde_json::to_vec(case)?).with_context(|| file.display().to_string())?;
    let printed = Command::new(&python).arg(unpack(scratch.path())?).arg("export").arg(file).arg(engine).output();
    let printed =
        printed.with_context(|| format!("a script is made by Python, but `{}` does not start", python.display()))?;
    ensure!(printed.status.success(), String::from_utf8_lossy(&printed.stderr).trim().to_owned());
    Ok(String::from_utf8(printed.stdout)?)
}
