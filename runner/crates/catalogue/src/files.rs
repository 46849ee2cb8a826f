//! The catalogue as text.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use engines::Release;
use include_dir::{Dir, File, include_dir};
use serde::Deserialize;
use toml::Value;

use crate::{
    Catalogue,
    fault::Fault,
    releases::Releases,
    sightings::{Sightings, Trial, Ways},
};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../faults");
const MEASURED: &str = "releases/measured.toml";
const FORMAT: &str = "releases/format.toml";
const MEASURED_HEAD: &str = "# The releases on which the cases were run. `lance-conformance measure` writes this file.";
/// Where the part of a fault's file begins that `measure` writes.
const DIVIDE: &str = "[measured]";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MeasuredFile {
    releases: Vec<Measured>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Measured {
    engine: String,
    version: String,
    lance: String,
    writer: Option<String>,
}

/// By case and fingerprint, runs of releases.
type Listed = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct MeasuredPart {
    /// For the reader of the file. It follows from the rest.
    #[serde(rename = "releases")]
    _releases: Vec<String>,
    cases: Listed,
    frozen: Listed,
    alone: Listed,
}

impl Catalogue {
    pub fn built_in() -> Result<&'static Self> {
        static BUILT_IN: LazyLock<Result<Catalogue>> = LazyLock::new(|| {
            let text = |path: &Path| FOLDER.get_file(path).and_then(File::contents_utf8).map(str::to_owned);
            let paths = FOLDER.files().map(|file| file.path().to_owned()).collect();
            parse(Path::new(""), paths, |path| text(path).context("no such text"))
        });
        BUILT_IN.as_ref().map_err(|cause| anyhow!("the built-in catalogue: {cause:#}"))
    }

    /// The catalogue in a folder that is laid out like `faults/`.
    pub fn read(folder: &Path) -> Result<Self> {
        let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        parse(folder, paths.context(folder.display().to_string())?, |path| Ok(fs::read_to_string(path)?))
    }

    /// The files that `measure` writes, by their paths in the folder.
    pub fn to_files(&self) -> Vec<(String, String)> {
        let faults = self.faults.iter().map(|fault| (format!("{}.toml", fault.id), print_fault(fault, &self.releases)));
        faults.chain([(MEASURED.to_owned(), print_releases(&self.releases))]).collect()
    }
}

/// `paths` are those that lie directly in `folder`.
fn parse(folder: &Path, mut paths: Vec<PathBuf>, text: impl Fn(&Path) -> Result<String>) -> Result<Catalogue> {
    let (measured, format) = (folder.join(MEASURED), folder.join(FORMAT));
    let listed: MeasuredFile = naming(&measured, || Ok(toml::from_str(&text(&measured)?)?))?;
    let mut releases = Releases::default();
    for Measured { engine, version, lance, writer } in listed.releases {
        let release = Release::new(&engine, &version, Some(&lance));
        releases.writers.extend(writer.map(|writer| (release.name(), writer)));
        releases.insert(release);
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    let faults = paths.iter().map(|path| naming(path, || fault(path, &text(path)?, &releases)));
    let mut faults: Vec<Fault> = faults.collect::<Result<_>>()?;
    faults.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
    check_each_failure_has_one_fault(&faults)?;
    Ok(Catalogue { faults, releases, format: naming(&format, || Ok(toml::from_str(&text(&format)?)?))? })
}

fn naming<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    read().context(path.display().to_string())
}

fn fault(path: &Path, text: &str, releases: &Releases) -> Result<Fault> {
    #[derive(Deserialize)]
    struct WholeFile {
        #[serde(default)]
        measured: MeasuredPart,
    }
    let id = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default().to_owned();
    let is_slug = !id.is_empty() && id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    ensure!(is_slug, "a fault's id may have only lower-case letters, digits and hyphens");
    let WholeFile { measured } = toml::from_str(text)?;
    let description: String = text.lines().take_while(|line| line.trim() != DIVIDE).flat_map(|it| [it, "\n"]).collect();
    let fault: Fault = toml::from_str(&description)?;
    ensure!(!fault.title.trim().is_empty() && !fault.title.contains('\n'), "the title must be one line");
    ensure!(fault.says.iter().all(|text| text.len() >= 12), "a text in `says` is so short that other errors have it");
    let mut seen = Sightings::default();
    for (trial, listed) in
        [(Trial::Whole, measured.cases), (Trial::Frozen, measured.frozen), (Trial::Alone, measured.alone)]
    {
        for (case, ways) in listed {
            let expand = |(fingerprint, runs): (String, Vec<String>)| {
                let names: Vec<_> = runs.iter().map(|run| releases.expand(run)).collect::<Result<_>>()?;
                Ok((fingerprint, names.into_iter().flatten().collect()))
            };
            seen.0.insert((trial, case), ways.into_iter().map(expand).collect::<Result<_>>()?);
        }
    }
    Ok(Fault { id, seen, description, ..fault })
}

fn check_each_failure_has_one_fault(faults: &[Fault]) -> Result<()> {
    let mut owners = BTreeMap::new();
    for fault in faults {
        for ((trial, case), ways) in &fault.seen.0 {
            for fingerprint in ways.keys() {
                if let Some(other) = owners.insert((trial, case, fingerprint), &fault.id) {
                    bail!("{other}.toml and {}.toml both list `{case}` with the fingerprint {fingerprint}", fault.id);
                }
            }
        }
    }
    Ok(())
}

fn print_releases(releases: &Releases) -> String {
    let line = |release: &Release| {
        let writer =
            releases.writers.get(&release.name()).map_or(String::new(), |it| format!(", writer = {}", quoted(it)));
        let [engine, version, lance] =
            [&release.engine, &release.version, release.lance().unwrap_or_default()].map(quoted);
        format!("  {{ engine = {engine}, version = {version}, lance = {lance}{writer} }},\n")
    };
    format!("{MEASURED_HEAD}\nreleases = [\n{}]\n", releases.all().iter().map(line).collect::<String>())
}

fn print_fault(fault: &Fault, releases: &Releases) -> String {
    let having = fault.releases(releases);
    let names: Vec<String> = releases.all().iter().map(Release::name).filter(|name| having.contains(name)).collect();
    let mut text = format!("{}\n\n{DIVIDE}\nreleases = {}\n", fault.description.trim_end(), Value::from(names));
    let ways = |ways: &Ways| {
        let way = |(fingerprint, names): (&String, _)| {
            format!("{} = {}", quoted(fingerprint), Value::from(releases.shorten(names)))
        };
        ways.iter().map(way).collect::<Vec<_>>().join(", ")
    };
    for (trial, head) in [(Trial::Whole, "cases"), (Trial::Frozen, "frozen"), (Trial::Alone, "alone")] {
        let cases = fault.seen.0.iter().filter(|((own, _), _)| *own == trial);
        text.extend(fault.seen.cases(trial).next().map(|_| format!("\n[measured.{head}]\n")));
        text.extend(cases.map(|((_, case), seen)| format!("{} = {{ {} }}\n", quoted(case), ways(seen))));
    }
    text
}

fn quoted(text: &str) -> Value {
    text.into()
}
