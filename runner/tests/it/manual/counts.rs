//! The counts in the manual, from the cases, the catalogue and the shipped baselines.

use std::{collections::BTreeSet, fs};

use catalogue::{Catalogue, Kind};
use conformance_spec::rules::{self, Level};
use serde_json::Value;

use super::{table, thousands};
use crate::support::{Sandbox, project};

const CORE_AREAS: [(&str, &str); 4] = [
    ("details", "Details encoding"),
    ("recovery", "UNSPECIFIED recovery order"),
    ("version", "Version max-stamping"),
    ("ownership", "Segment ownership"),
];
/// Each with its name, and its file under `adapters/`.
const BASELINES: [(&str, &str); 12] = [
    ("pylance 11.0.0", "pylance/baselines/11.0.0"),
    ("pylance 12.0.0", "pylance/baselines/12.0.0"),
    ("pylance 13.0.0", "pylance/baselines/13.0.0"),
    ("pylance 14.0.3", "pylance/baselines/14.0.3"),
    ("pylance 15.0.0", "pylance/baselines/15.0.0"),
    ("LanceDB 0.30.2", "lancedb/baselines/0.30.2"),
    ("LanceDB 0.42.1", "lancedb/baselines/0.42.1"),
    ("LanceDB for TypeScript 0.40.0", "lancedb-node/baselines/0.40.0"),
    ("The `lance` crate 14.0.2", "lance-rs/baselines/14.0.2"),
    ("DuckDB 1.5.5", "duckdb/baselines/1.5.5-alone"),
    ("lance-ray 0.5.0, helped by pylance 13.0.0", "lance-ray/baselines/0.5.0"),
    ("daft-lance 0.6.0, helped by the same", "daft/baselines/0.6.0"),
];

pub struct Counts {
    cases: Vec<String>,
}

struct Baseline {
    failing: BTreeSet<String>,
    unsupported: BTreeSet<String>,
    faults: usize,
}

impl Baseline {
    fn read(name: &str) -> Self {
        let file: Value =
            serde_json::from_slice(&fs::read(project().join(format!("adapters/{name}.json"))).unwrap()).unwrap();
        let failures = file["failures"].as_array().cloned().unwrap_or_default();
        let failing = BTreeSet::from_iter(
            failures.iter().flat_map(|it| it["cases"].as_object().into_iter().flat_map(|it| it.keys().cloned())),
        );
        let unsupported = file["unsupported"].as_object().unwrap().values().flat_map(|it| it.as_array().unwrap());
        let faults = failures.iter().filter(|it| it["cases"].as_object().is_some_and(|it| !it.is_empty())).count();
        Self { unsupported: unsupported.map(|it| it.as_str().unwrap().to_owned()).collect(), failing, faults }
    }

    /// How many of these pass, fail and are unsupported.
    fn of(&self, cases: &[&String]) -> [u64; 3] {
        let among = |set: &BTreeSet<String>| cases.iter().filter(|id| set.contains(**id)).count() as u64;
        let (failing, unsupported) = (among(&self.failing), among(&(&self.unsupported - &self.failing)));
        [cases.len() as u64 - failing - unsupported, failing, unsupported]
    }
}

impl Counts {
    pub fn new() -> Self {
        let listed = Sandbox::new().run(&["list"]).exits(0).stdout;
        Self {
            cases: listed
                .lines()
                .filter_map(|line| line.split(' ').next().filter(|id| id.contains('/')))
                .map(str::to_owned)
                .collect(),
        }
    }

    /// By the name in its marker.
    pub fn block(&self, name: &str) -> String {
        match name {
            "size" => self.size(),
            "core areas" => self.core_areas(),
            "releases" => self.releases(),
            "serious faults" => serious_faults(),
            _ => panic!("no block is named `{name}`"),
        }
    }

    fn size(&self) -> String {
        let (rules, faults) = (rules::all(), &Catalogue::built_in().unwrap().faults);
        format!(
            "There are {} rules, {} of them MUST, and {} test cases. The catalogue has {} faults, {} of them not traced to a cause.\n",
            rules.len(),
            rules.iter().filter(|rule| rule.level == Level::Must).count(),
            thousands(self.cases.len() as u64),
            faults.len(),
            faults.iter().filter(|fault| fault.cause.is_none()).count()
        )
    }

    fn core_areas(&self) -> String {
        let shown = [2, 4, 6].map(|place| BASELINES[place]);
        let baselines = shown.map(|(_, file)| Baseline::read(file));
        let row = |(area, name): (&str, &str)| {
            let cases = Vec::from_iter(self.cases.iter().filter(|id| id.starts_with(&format!("{area}/"))));
            let cell =
                |[passed, failed, _]: [u64; 3]| format!("{} of {}", thousands(failed), thousands(passed + failed));
            [format!("[{name}](spec/{area}.md)"), thousands(cases.len() as u64)]
                .into_iter()
                .chain(baselines.iter().map(|it| cell(it.of(&cases))))
                .collect()
        };
        table(&[&["Core area", "Cases"][..], &shown.map(|it| it.0)].concat(), CORE_AREAS.map(row))
    }

    fn releases(&self) -> String {
        let row = |(name, file): (&str, &str)| {
            let baseline = Baseline::read(file);
            let counts = baseline.of(&Vec::from_iter(&self.cases)).into_iter().chain([baseline.faults as u64]);
            [name.to_owned()].into_iter().chain(counts.map(thousands)).collect()
        };
        table(&["Release", "Pass", "Fail", "Unsupported", "Faults"], BASELINES.map(row))
    }
}

fn serious_faults() -> String {
    let catalogue = Catalogue::built_in().unwrap();
    let [lance, lancedb] = ["pylance", "lancedb"].map(|engine| catalogue.releases.newest(engine).unwrap());
    let serious = |release: &engines::Release| {
        let has = |fault: &&catalogue::Fault| {
            fault.kind <= Kind::Error && fault.releases(&catalogue.releases).contains(&release.name())
        };
        catalogue.faults.iter().filter(has).filter(|fault| release.is_pylance() || fault.engine.is_some()).count()
    };
    format!(
        "Lance {} has {} known faults that lose data, give wrong rows or raise, and LanceDB {} has {} more of its own.\n",
        lance.version,
        serious(lance),
        lancedb.version,
        serious(lancedb)
    )
}
