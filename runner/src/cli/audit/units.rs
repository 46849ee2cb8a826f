//! An audit as units of work. A folder holds their list, and the result of each that was done.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail, ensure};
use audit::{
    Role, Target,
    parts::{self, Done, Part},
    verdict::TableReport,
};
use harness::{output, text::digest};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use table_files::locate;

use super::task::Task;

pub const LIST: &str = "units.json";

#[derive(clap::Args)]
#[command(next_help_heading = "On several machines")]
#[group(skip)]
pub struct Args {
    /// Write the units of this audit to DIR/units.json, and do none
    #[arg(long, value_name = "DIR", group = "stage", conflicts_with = "no_verify")]
    pub list_units: Option<PathBuf>,
    /// A unit compares about so many vectors or texts, or 16 times as many other values
    #[arg(long, value_name = "N", default_value = "500000", value_parser = clap::value_parser!(u64).range(1..))]
    unit_rows: u64,
    /// Do the unit whose result is FILE, such as DIR/7.json. The results that it `needs` must be in DIR
    #[arg(long, value_name = "FILE", group = "stage")]
    pub unit: Option<PathBuf>,
    /// Make the reports from the results in DIR. A table whose unit has none is not checked
    #[arg(long, value_name = "DIR", group = "stage")]
    pub join: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct List {
    /// Results mean something only to the build that made them, so they have no format of their own.
    program: String,
    /// A digest, because a URI may hold a secret.
    task: String,
    /// Keeps apart the results of two audits that list the same units.
    listed_at: SystemTime,
    units: Vec<Unit>,
}

/// The parts of a table come before the unit that concludes it.
#[derive(Serialize, Deserialize)]
struct Unit {
    table: String,
    commit_table: Option<String>,
    version: Option<u64>,
    role: Role,
    part: Option<Part>,
    /// By their places in the list.
    needs: Vec<usize>,
    /// Why the place could not be looked into.
    errors: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    /// The digest of the list.
    list: String,
    result: T,
}

pub fn list(task: &Task, folder: &Path, args: &Args) -> Result<usize> {
    task.tables.prepare()?;
    let mut units = Vec::new();
    for found in task.tables.find(&task.choice) {
        let unit = |table: String, role: Role| Unit {
            table,
            commit_table: None,
            version: None,
            role,
            part: None,
            needs: Vec::new(),
            errors: Vec::new(),
        };
        let target = match found {
            Ok(target) => target,
            Err(report) => {
                units.push(Unit { errors: report.errors, ..unit(report.table, Role::Newest) });
                continue;
            }
        };
        // Its own unit says why a table does not open. One with no parts is audited as it is by then.
        let listed = parts::list(&target.root.apart(), target.version, args.unit_rows)
            .ok()
            .filter(|(_, parts)| !parts.is_empty());
        let (version, parts) = listed.map_or((target.version, Vec::new()), |(version, parts)| (Some(version), parts));
        let commit_table = target.root.commit_table().map(str::to_owned);
        let unit = |part| Unit {
            commit_table: commit_table.clone(),
            version,
            part,
            ..unit(target.root.to_string(), target.role.clone())
        };
        let first = units.len();
        units.extend(parts.into_iter().map(|part| unit(Some(part))));
        units.push(Unit { needs: (first..units.len()).collect(), ..unit(None) });
    }
    let list = List {
        program: env!("CARGO_PKG_VERSION").to_owned(),
        task: digest_of(task)?,
        listed_at: SystemTime::now(),
        units,
    };
    output::write_json(&folder.join(LIST), &list).map(|()| list.units.len())
}

fn digest_of(task: &Task) -> Result<String> {
    Ok(digest(&serde_json::to_string(task)?))
}

pub struct Units<'a> {
    task: &'a Task,
    folder: &'a Path,
    list: List,
    stamp: String,
}

impl<'a> Units<'a> {
    pub fn open(folder: &'a Path, task: &'a Task) -> Result<Self> {
        let path = folder.join(LIST);
        let text =
            std::fs::read_to_string(&path).with_context(|| format!("{}: --list-units writes it", path.display()))?;
        let list: List =
            serde_json::from_str(&text).with_context(|| format!("{}: is no list of this release", path.display()))?;
        ensure!(
            list.program == env!("CARGO_PKG_VERSION"),
            "{}: was written by release {}",
            path.display(),
            list.program
        );
        ensure!(
            list.task == digest_of(task)?,
            "{}: is for other tables or options; give each step the same",
            path.display()
        );
        Ok(Self { task, folder, list, stamp: digest(&text) })
    }

    fn result<T: DeserializeOwned>(&self, number: usize) -> Result<T> {
        let read = || {
            let Stamped { list, result } =
                serde_json::from_slice(&std::fs::read(self.folder.join(format!("{number}.json")))?)?;
            ensure!(list == self.stamp, "it belongs to another list");
            anyhow::Ok(result)
        };
        read().with_context(|| {
            format!("{}: is not checked, because unit {number} has no result", self.list.units[number].table)
        })
    }

    /// Fails where another try could end otherwise. The last unit of a table then still leaves its report.
    pub fn carry_out(&self, file: &Path) -> Result<()> {
        let number = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")?.parse::<usize>().ok());
        let Some(unit) = number.and_then(|number| self.list.units.get(number)) else {
            bail!("{}: expected N.json, with N from 0 and below {}", file.display(), self.list.units.len());
        };
        let done = unit.needs.iter().map(|&part| self.result::<Vec<Done>>(part)).collect::<Result<Vec<_>>>();
        let mut errors = Vec::new();
        let result = match (&unit.part, done) {
            (_, Err(lost)) => serde_json::to_value(unit.unreadable(vec![format!("{lost:#}")]))?,
            _ if !unit.errors.is_empty() => serde_json::to_value(unit.unreadable(unit.errors.clone()))?,
            (Some(part), _) => serde_json::to_value(self.task.auditors()?.part(&unit.target()?, part)?)?,
            (None, Ok(done)) => {
                let readers = done.first().map_or(0, Vec::len);
                let by_reader = Vec::from_iter(
                    (0..readers).map(|place| done.iter().filter_map(|it| it.get(place).cloned()).collect()),
                );
                let report = self.task.auditors()?.table(&unit.target()?, &by_reader, true, &|_| {});
                errors.clone_from(&report.errors);
                serde_json::to_value(report)?
            }
        };
        ensure!(!engines::interrupt::requested(), "interrupted");
        output::write(file, &serde_json::to_vec(&Stamped { list: self.stamp.clone(), result })?)?;
        errors.into_iter().next().map_or(Ok(()), |cause| bail!(cause))
    }

    pub fn reports(&self) -> impl Iterator<Item = TableReport> {
        let concluding = self.list.units.iter().enumerate().filter(|(_, unit)| unit.part.is_none());
        concluding
            .map(|(number, unit)| self.result(number).unwrap_or_else(|lost| unit.unreadable(vec![format!("{lost:#}")])))
    }
}

impl Unit {
    fn target(&self) -> Result<Target> {
        let escaped = if self.table.contains("://") {
            self.table.replace('%', "%25").replace('?', "%3F")
        } else {
            self.table.clone()
        };
        let given = self.commit_table.as_ref().map_or(escaped.clone(), |name| format!("{escaped}?ddbTableName={name}"));
        Ok(Target { root: locate::place(Path::new(&given))?, version: self.version, role: self.role.clone() })
    }

    fn unreadable(&self, errors: Vec<String>) -> TableReport {
        TableReport { tag: self.role.tag().map(str::to_owned), ..TableReport::unreadable(self.table.clone(), errors) }
    }
}
