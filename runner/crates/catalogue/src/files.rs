//! The catalogue as text.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use engines::Release;
use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::Value;

use crate::{
    Catalogue,
    fault::Fault,
    releases::Releases,
    sightings::{Sightings, Trial, Ways},
};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../faults");
const MEASURED: &str = "releases/measured.toml";
const FORMAT: &str = "releases/format.toml";
const MEASURED_HEAD: &str = "# The releases on which the cases were run. `lance-conformance measure` writes this file.";
/// Where the part of a fault's file begins that `measure` writes.
const DIVIDE: &str = "[measured]";

/// Each file with its text.
pub struct Texts {
    measured: (PathBuf, String),
    format: (PathBuf, String),
    faults: Vec<(PathBuf, String)>,
}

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
}

fn is_fault(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

pub fn built_in() -> Texts {
    let text =
        |file: &include_dir::File| (file.path().to_owned(), String::from_utf8_lossy(file.contents()).into_owned());
    let faults = BUILT_IN.files().filter(|file| is_fault(file.path())).map(text).collect();
    let [measured, format] = [MEASURED, FORMAT].map(|name| BUILT_IN.get_file(name).map(text).unwrap_or_default());
    Texts { measured, format, faults }
}

pub fn read(folder: &Path) -> Result<Texts> {
    let text =
        |path: PathBuf| anyhow::Ok((path.clone(), fs::read_to_string(&path).context(path.display().to_string())?));
    let (measured, format) = (text(folder.join(MEASURED))?, text(folder.join(FORMAT))?);
    let paths: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).context(folder.display().to_string())?;
    let faults = paths.iter().map(fs::DirEntry::path).filter(|path| is_fault(path)).map(text).collect::<Result<_>>()?;
    Ok(Texts { measured, format, faults })
}

pub fn parse(texts: Texts) -> Result<Catalogue> {
    let (path, text) = &texts.measured;
    let mut releases = Releases::default();
    let listed: MeasuredFile = toml::from_str(text).with_context(|| path.display().to_string())?;
    for Measured { engine, version, lance, writer } in listed.releases {
        let release = Release::new(&engine, &version, Some(&lance));
        releases.writers.extend(writer.map(|writer| (release.name(), writer)));
        releases.insert(release);
    }
    let parse = |(path, text): &(PathBuf, String)| fault(path, text, &releases).context(path.display().to_string());
    let mut faults: Vec<Fault> = texts.faults.iter().map(parse).collect::<Result<_>>()?;
    faults.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
    check_each_failure_has_one_fault(&faults)?;
    let (path, text) = &texts.format;
    Ok(Catalogue { faults, releases, format: toml::from_str(text).with_context(|| path.display().to_string())? })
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
    for (trial, listed) in [(Trial::Whole, measured.cases), (Trial::Frozen, measured.frozen)] {
        for (case, ways) in listed {
            let expand = |(fingerprint, runs): (String, Vec<String>)| {
                let names: Vec<_> = runs.iter().map(|run| releases.expand(run)).collect::<Result<_>>()?;
                Ok((fingerprint, names.into_iter().flatten().collect()))
            };
            seen.0.entry(trial).or_default().insert(case, ways.into_iter().map(expand).collect::<Result<_>>()?);
        }
    }
    Ok(Fault { id, seen, description, ..fault })
}

fn check_each_failure_has_one_fault(faults: &[Fault]) -> Result<()> {
    let mut owners = BTreeMap::new();
    for fault in faults {
        for (trial, cases) in &fault.seen.0 {
            for (case, fingerprint) in cases.iter().flat_map(|(case, ways)| ways.keys().map(move |way| (case, way))) {
                if let Some(other) = owners.insert((trial, case, fingerprint), &fault.id) {
                    bail!("{other}.toml and {}.toml both list `{case}` with the fingerprint {fingerprint}", fault.id);
                }
            }
        }
    }
    Ok(())
}

pub fn print(catalogue: &Catalogue) -> Vec<(String, String)> {
    let Catalogue { faults, releases, .. } = catalogue;
    let line = |release: &Release| {
        let writer =
            releases.writers.get(&release.name()).map_or(String::new(), |it| format!(", writer = {}", quoted(it)));
        let [engine, version, lance] =
            [&release.engine, &release.version, release.lance().unwrap_or_default()].map(quoted);
        format!("  {{ engine = {engine}, version = {version}, lance = {lance}{writer} }},\n")
    };
    let measured = format!("{MEASURED_HEAD}\nreleases = [\n{}]\n", releases.all().iter().map(line).collect::<String>());
    let faults = faults.iter().map(|fault| (format!("{}.toml", fault.id), print_fault(fault, releases)));
    faults.chain([(MEASURED.to_owned(), measured)]).collect()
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
    for (trial, cases) in fault.seen.0.iter().filter(|(_, cases)| !cases.is_empty()) {
        text += if *trial == Trial::Whole { "\n[measured.cases]\n" } else { "\n[measured.frozen]\n" };
        text.extend(cases.iter().map(|(case, seen)| format!("{} = {{ {} }}\n", quoted(case), ways(seen))));
    }
    text
}

fn quoted(text: &str) -> Value {
    text.into()
}
