//! The embedded TypeScript adapter, and the Node.js that runs it.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use crate::{install, numbers_of};

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../adapters/node/src");
pub(crate) const ENGINE: &str = "lancedb-node";
const PACKAGE: &str = "@lancedb/lancedb";
/// The newest that every release of the client takes.
const ARROW: &str = "apache-arrow@18.1.0";
/// The first that runs TypeScript as it is.
const OLDEST: [u32; 2] = [22, 18];

/// With a version it takes that release, and otherwise the one that the project in `folder` has.
pub(crate) fn command_line(folder: Option<&str>, version: Option<&str>, scratch: &Path) -> Result<Vec<OsString>> {
    let advice = format!("it needs Node.js {}.{} or later on PATH", OLDEST[0], OLDEST[1]);
    let node = which::which("node").context(advice.clone())?;
    let found = String::from_utf8(Command::new(&node).arg("--version").output()?.stdout)?;
    ensure!(numbers_of(found.trim_start_matches('v'))[..] >= OLDEST[..], "{advice}, and found {}", found.trim());
    let project = match version {
        Some(version) => project_with(version, scratch)?,
        None => folder.unwrap_or(".").into(),
    };
    let root = scratch.join("adapter");
    let unpack = || {
        fs::create_dir_all(&root)?;
        SOURCE.extract(&root)?;
        fs::write(root.join("package.json"), r#"{"type": "module"}"#)
    };
    unpack().with_context(|| root.display().to_string())?;
    Ok(vec![node.into(), "--no-warnings".into(), root.join("main.ts").into(), project.into()])
}

fn project_with(version: &str, scratch: &Path) -> Result<PathBuf> {
    let holds = |project: &Path| project.join("node_modules").join(PACKAGE).is_dir();
    install::cached(ENGINE, version, holds, |project| {
        fs::create_dir(project)?;
        let mut npm = Command::new(which::which("npm").context("it needs npm on PATH")?);
        npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "--include=optional", "--prefix"]);
        npm.arg(project).arg(format!("{PACKAGE}@{version}")).arg(ARROW);
        install::run_to_end(npm, scratch)
    })
}
