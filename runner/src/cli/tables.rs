//! What the commands that read users' tables share.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use audit::{Named, Role, Target, verdict::TableReport};
use engines::{Limits, interrupt};
use harness::{output, shard::Shard};
use serde::Serialize;
use table_files::{Location, locate, manifest, without_secrets};

use super::{
    options::{StartTimeout, seconds},
    progress,
};
use crate::render::remedy::script::Script;

#[derive(Clone, clap::Args, Serialize)]
pub struct Tables {
    /// A table, or a folder of tables such as a LanceDB database: a path, or a URI as Lance takes it
    #[arg(value_name = "TABLE", required = true)]
    given: Vec<PathBuf>,
    /// Do not search the older versions for the commit that brought a damage
    #[arg(long)]
    pub no_history: bool,
    /// How long an adapter may take over one request, or one batch of a file
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    start: StartTimeout,
}

/// Which tables, and which of their versions.
#[derive(Clone, Default, clap::Args, Serialize)]
pub struct Choice {
    /// Audit this version [default: the newest, the branches and the tagged versions]
    #[arg(long, value_name = "N")]
    pub version: Option<u64>,
    /// Audit the version that has this tag
    #[arg(long, value_name = "T", conflicts_with = "version")]
    pub tag: Option<String>,
    /// Audit only the tables that fall to this part, by their names
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

/// A version to audit, or the report of a place that could not be looked into.
pub type Found = Result<Target, Box<TableReport>>;

impl Tables {
    /// To be called before any engine starts, so that it reads the store that is read here.
    pub fn prepare(&self) -> Result<Limits> {
        progress::show("starting the engines");
        interrupt::watch();
        table_files::stop_when(interrupt::requested);
        engines::give_variables(self.variables()?);
        Ok(Limits { timeout: self.timeout, start: self.start.start_timeout, reply: Limits::REPLY_TO_THE_AUDIT })
    }

    pub fn script<'a>(&self, readers: Vec<&'a Named>, decoder: Option<&str>) -> Result<Script<'a>> {
        let timeout = format!("--timeout={}", self.timeout.as_secs_f64());
        let options = decoder.map(|it| format!("--decoder={it}")).into_iter().chain([timeout]).collect();
        Ok(Script { readers, options, variables: self.variables()? })
    }

    fn variables(&self) -> Result<Vec<(String, String)>> {
        table_files::engine_variables(&self.given)
    }

    /// Each table once, followed by its branches and tags. Every shard reports the places that may hide tables.
    pub fn find(&self, choice: &Choice) -> Vec<Found> {
        let unreadable = |place: String, cause: anyhow::Error| {
            Err(Box::new(TableReport::unreadable(place, vec![format!("{cause:#}")])))
        };
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        progress::show("looking for tables");
        for table in self.given.iter().flat_map(|given| locate::tables(given)) {
            match table {
                Err((place, cause)) => found.push(unreadable(place, cause)),
                Ok(table) if choice.shard.is_some_and(|shard| !shard.has(&table.name())) => {}
                Ok(table) if choice.version.is_some() || choice.tag.is_some() => {
                    found.push(chosen(&table.apart(), choice).or_else(|cause| unreadable(table.to_string(), cause)))
                }
                Ok(table) => {
                    found.push(Ok(Target::newest(table.clone())));
                    match other_versions(&table.apart()) {
                        Ok(others) => found.extend(others.into_iter().map(Ok)),
                        Err(cause) => found.push(unreadable(table.join("_refs").to_string(), cause)),
                    }
                }
            }
        }
        found.retain(|target| target.as_ref().map_or(true, |it| seen.insert((it.root.path().to_owned(), it.version))));
        found
    }
}

/// Gives `show` what `audit` makes of each version. After Ctrl-C, the rest are only named.
pub fn each<T>(
    found: Vec<Found>,
    audit: impl Fn(&Target, &dyn Fn(u64)) -> T,
    unaudited: impl Fn(TableReport) -> T,
    mut show: impl FnMut(&mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let (total, mut all) = (found.len(), Vec::new());
    for (number, target) in (1..).zip(found) {
        let mut outcome = match target {
            Err(report) => unaudited(*report),
            Ok(target) if interrupt::requested() => {
                unaudited(target.unreadable(vec![format!("{}: interrupted", target.root)]))
            }
            Ok(target) => {
                progress::count(&format!("table {number} of {total}: {}", target.root), "rows read");
                audit(&target, &progress::add)
            }
        };
        show(&mut outcome)?;
        all.push(outcome);
    }
    Ok(all)
}

fn is_newest(table: &Location, version: u64) -> bool {
    manifest::versions(table).is_ok_and(|it| it.keys().next_back() == Some(&version))
}

fn chosen(table: &Location, choice: &Choice) -> Result<Target> {
    if let Some(version) = choice.version {
        let role = if is_newest(table, version) { Role::Newest } else { Role::Older };
        return Ok(Target { root: table.clone(), version: Some(version), role });
    }
    let tag = locate::tags(table)?.into_iter().find(|tag| Some(&tag.name) == choice.tag.as_ref());
    tag.map(Target::tagged)
        .with_context(|| format!("{table}: has no tag `{}`", choice.tag.as_deref().unwrap_or_default()))
}

/// The branches, and the tags that keep another version than the newest.
fn other_versions(table: &Location) -> Result<Vec<Target>> {
    let tagged = locate::tags(table)?.into_iter().filter(|tag| !is_newest(&tag.table, tag.version)).map(Target::tagged);
    Ok(locate::branches(table)?.into_iter().map(Target::newest).chain(tagged).collect())
}

/// Checks that each report can be written, and not into a table.
pub fn check_outputs<'a>(outputs: impl IntoIterator<Item = &'a Path>, inputs: &[&Path]) -> Result<()> {
    let outputs = Vec::from_iter(outputs);
    for path in outputs.iter().chain(inputs).map(|path| path.to_string_lossy()) {
        ensure!(!path.contains("://"), "{}: reports and baselines are local files", without_secrets(&path));
    }
    for output in &outputs {
        ensure!(
            !output::lies_in_table(output),
            "{}: lies inside a table, and tables are never changed",
            output.display()
        );
    }
    output::check(outputs, inputs)
}
