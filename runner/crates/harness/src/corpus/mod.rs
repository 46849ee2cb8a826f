//! Finding, loading and selecting cases.

pub(crate) mod answers;
mod cell;
mod file;
mod flaw;
mod grid;
pub(crate) mod keys;
pub(crate) mod locate;
mod outline;
pub mod race;
mod validate;
mod validate_query;
mod validate_steps;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::{model::Case, wire::index::JsonIndexDetails};
use include_dir::{Dir, include_dir};
use prost::Message;
use serde_json::{Map, Value};
use walkdir::WalkDir;

use crate::{
    files,
    record::{CaseKey, SuitePart},
    text,
};

pub(crate) use cell::STACK_BYTES;
pub use outline::Outline;
pub use validate::{Checks, SqlCheck};
pub use validate_query::form as check_query;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../vectors");

/// Cases in the order of their ids.
pub struct Corpus {
    /// All, unless only some were asked for.
    pub entries: Vec<Entry>,
    outlines: Vec<Outline>,
    is_built_in: bool,
    fixtures: file::Fixtures,
    files: Vec<PathBuf>,
}

/// A case, and where it is written.
pub struct Entry {
    pub case: Case,
    pub file: PathBuf,
    /// The keys that lead to the case in its file, or to its grid.
    pub(crate) template: Vec<String>,
    /// If some answer is missing: all as they are written. `case` then has stand-ins.
    pub(crate) draft: Option<answers::Expectations>,
}

impl Corpus {
    /// The cases in a file or folder, or with no path those that are built in.
    pub fn load(path: Option<&Path>, sql: SqlCheck) -> Result<Self> {
        Self::load_with(path, Checks::new(sql))
    }

    pub fn load_with(path: Option<&Path>, checks: Checks) -> Result<Self> {
        let Some(path) = path else { return Self::built_in(checks, None) };
        let read = |source: PathBuf| files::read_text(&source, file::MAX_FILE.bytes as u64).map(|text| (source, text));
        let corpus = Self::parse(case_files(path)?.into_iter().map(read), checks)?;
        ensure!(!corpus.entries.is_empty(), "{}: holds no cases", path.display());
        Ok(corpus)
    }

    /// Of the built-in cases, expands only those that are `wanted`. A user's files are checked whole all the same.
    pub fn load_some(path: Option<&Path>, checks: Checks, wanted: impl Fn(&Outline) -> bool) -> Result<Self> {
        if path.is_some() { Self::load_with(path, checks) } else { Self::built_in(checks, Some(&wanted)) }
    }

    /// The built-in cases, of which only those that are `wanted` are expanded. They are not checked: that is slow,
    /// and the project's tests have done it.
    pub fn built_in_part(wanted: impl Fn(&Outline) -> bool) -> Result<Self> {
        Self::built_in(Checks { is_proven: true, ..Checks::new(|_, _| Ok(())) }, Some(&wanted))
    }

    pub fn built_in_case(id: &str) -> Option<Case> {
        Some(Self::built_in_part(|outline| outline.id == id).ok()?.find(id)?.case.clone())
    }

    fn built_in(checks: Checks, wanted: Option<file::Wanted>) -> Result<Self> {
        let texts = built_in_texts()?;
        Ok(Self { is_built_in: true, ..Self::of_texts(&texts, fixtures_among(&texts, checks)?, checks, wanted)? })
    }

    /// The cases in these files, each given as its name and its text. A fixture among them takes the place of a
    /// built-in one of its name.
    pub fn parse(texts: impl Iterator<Item = Result<(PathBuf, String)>>, checks: Checks) -> Result<Self> {
        let texts: Vec<(PathBuf, String)> = texts.collect::<Result<_>>()?;
        let mut fixtures = fixtures_among(&built_in_texts()?, checks)?;
        fixtures.extend(fixtures_among(&texts, checks)?);
        let corpus = Self::of_texts(&texts, fixtures, checks, None)?;
        Ok(Self { files: texts.into_iter().map(|(name, _)| name).collect(), ..corpus })
    }

    fn of_texts(
        texts: &[(PathBuf, String)],
        fixtures: file::Fixtures,
        checks: Checks,
        wanted: Option<file::Wanted>,
    ) -> Result<Self> {
        let (mut entries, mut outlines) = (Vec::new(), Vec::new());
        for (name, text) in texts.iter().filter(|(_, text)| !file::is_fixture(text)) {
            let parsed = file::parse(name, text, &fixtures, checks, wanted)?;
            let expanded = parsed.entries.iter().map(|entry| Outline::of_case(&entry.case));
            outlines.extend(expanded.chain(parsed.left_out).map(|outline| (outline, name)));
            entries.extend(parsed.entries);
        }
        outlines.sort_by(|(a, _), (b, _)| a.id.cmp(&b.id));
        if let Some([(_, first), (twin, file)]) = outlines.windows(2).find(|pair| pair[0].0.id == pair[1].0.id) {
            bail!("{}: the id `{}` is also used in {}", file.display(), twin.id, first.display());
        }
        // An entry is large, and this moves each only once.
        entries.sort_by_cached_key(|entry: &Entry| entry.case.id.clone());
        let outlines = outlines.into_iter().map(|(outline, _)| outline).collect();
        Ok(Self { entries, outlines, is_built_in: false, fixtures, files: Vec::new() })
    }

    /// All the cases that a file of this corpus would hold with this text.
    pub(crate) fn reparse(&self, file: &Path, text: &str, checks: Checks) -> Result<Vec<Entry>> {
        Ok(file::parse(file, text, &self.fixtures, checks, None)?.entries)
    }

    /// Of every case, expanded or not.
    pub fn outlines(&self) -> &[Outline] {
        &self.outlines
    }

    /// Whether there is such a case, expanded or not.
    pub fn has(&self, id: &str) -> bool {
        self.outlines.binary_search_by(|outline| outline.id.as_str().cmp(id)).is_ok()
    }

    /// The text of the file that a case is written in.
    pub(crate) fn text_of(&self, entry: &Entry) -> Result<String> {
        match BUILT_IN.get_file(&entry.file).filter(|_| self.is_built_in) {
            Some(source) => files::decode_text(source.contents()),
            None => files::read_text(&entry.file, file::MAX_FILE.bytes as u64),
        }
    }

    /// Counts the cases that `run` takes from here, and those of `others` that are not the very same as one of them.
    /// The cases that share an id with one of `others` must have been expanded.
    pub fn suite_with(&self, others: impl Iterator<Item = CaseKey>) -> Vec<SuitePart> {
        let is_own = |key: &CaseKey| self.find(&key.0).is_some_and(|own| own.suits_one_party() && own.key() == *key);
        let others: Vec<CaseKey> = others.filter(|key| !is_own(key)).collect();
        let own = self.outlines.iter().filter(|outline| outline.suits_one_party).map(|outline| &outline.rules);
        let mut parts = BTreeMap::<_, usize>::new();
        for rules in own.chain(others.iter().map(|(_, _, rules)| rules)) {
            *parts.entry(rules).or_default() += 1;
        }
        parts.into_iter().map(|(rules, cases)| SuitePart { rules: rules.clone(), cases }).collect()
    }

    /// The user's files that were read, fixtures too.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub fn find(&self, id: &str) -> Option<&Entry> {
        self.entries
            .binary_search_by(|entry| entry.case.id.as_str().cmp(id))
            .ok()
            .map(|position| &self.entries[position])
    }

    /// The expanded cases that [`select`] takes.
    pub fn select(&self, filters: &[String]) -> Result<Vec<&Entry>> {
        select(self.entries.iter(), |entry| &entry.case.id, filters)
    }

    /// The files of a case's frozen table: each one's path inside the table, and its content.
    pub fn frozen_files(&self, entry: &Entry) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let folder = entry.frozen_folder().context("the case has no frozen table")?;
        let mut found = Vec::new();
        if self.is_built_in {
            for source in BUILT_IN.get_dir(&folder).map(embedded_files).unwrap_or_default() {
                found.push((source.path().strip_prefix(&folder)?.to_owned(), source.contents().to_vec()));
            }
        } else {
            for source in WalkDir::new(&folder) {
                let source = source?;
                if source.file_type().is_file() {
                    found.push((source.path().strip_prefix(&folder)?.to_owned(), std::fs::read(source.path())?));
                }
            }
        }
        ensure!(!found.is_empty(), "{}: the frozen table is missing", folder.display());
        Ok(found)
    }
}

impl Entry {
    /// A case in which two implementations change places shows nothing about one alone, so only `interop` runs it.
    pub fn suits_one_party(&self) -> bool {
        outline::suits_one_party(&self.case)
    }

    pub fn key(&self) -> CaseKey {
        (self.case.id.clone(), Some(digest(&self.case)), self.case.rules.clone())
    }

    pub fn frozen_folder(&self) -> Option<PathBuf> {
        Some(self.file.with_file_name(&self.case.frozen.as_ref()?.table))
    }
}

/// The cases whose id starts with any of `filters`; all if there is none. A filter that matches nothing is an error, so
/// that a typo cannot pass for success.
pub fn select<'a, T>(cases: impl Iterator<Item = &'a T>, id: fn(&T) -> &str, filters: &[String]) -> Result<Vec<&'a T>> {
    let selected: Vec<&T> = cases.filter(|case| matches(filters, id(case))).collect();
    for filter in filters {
        let is_used = selected.iter().any(|case| id(case).starts_with(filter));
        ensure!(is_used, "no case id starts with `{filter}`; `list` shows the ids, and `--help` the commands");
    }
    Ok(selected)
}

pub fn matches(filters: &[String], id: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| id.starts_with(filter))
}

/// Whether a file with this case would load.
pub fn is_valid(case: &Case, sql: SqlCheck) -> bool {
    validate::case(case, Checks::new(sql)).is_ok()
}

/// Changes whenever what the case asks or expects does.
pub fn digest(case: &Case) -> String {
    text::digest(&serde_json::to_string(&(&case.steps, &case.call, &case.expect)).unwrap_or_default())
}

/// A case as a file of its own, with one step a line.
pub fn to_text(case: &Case) -> Result<String> {
    let mut head = case.clone();
    head.steps.clear();
    let head = serde_json::to_string_pretty(&head)?;
    if case.steps.is_empty() {
        return Ok(head + "\n");
    }
    let steps: Vec<String> = case.steps.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
    let head = head.strip_suffix("\n}").unwrap_or(&head);
    Ok(format!("{head},\n  \"steps\": [\n    {}\n  ]\n}}\n", steps.join(",\n    ")))
}

/// Frozen tables may hold JSON files of Lance's own.
pub fn holds_cases(relative: &Path) -> bool {
    let is_table = |part: &Path| part.extension().is_some_and(|extension| extension == "lance");
    relative.extension().is_some_and(|extension| extension == "json") && !relative.ancestors().any(is_table)
}

pub fn built_in_file(name: &str) -> Option<&'static str> {
    BUILT_IN.get_file(name)?.contents_utf8()
}

fn built_in_texts() -> Result<Vec<(PathBuf, String)>> {
    let sources = embedded_files(&BUILT_IN).into_iter().filter(|source| holds_cases(source.path()));
    sources.map(|source| Ok((source.path().to_owned(), files::decode_text(source.contents())?))).collect()
}

fn fixtures_among(texts: &[(PathBuf, String)], checks: Checks) -> Result<file::Fixtures> {
    let mut fixtures = file::Fixtures::from([("next-data-type".to_owned(), next_data_type(checks.next_type))]);
    for (path, text) in texts.iter().filter(|(_, text)| file::is_fixture(text)) {
        let (name, variables) = file::parse_fixture(path, text)?;
        ensure!(!fixtures.contains_key(&name), "{}: another file also holds the fixture `{name}`", path.display());
        fixtures.insert(name, variables);
    }
    Ok(fixtures)
}

/// The least number that is no data type, and the bytes of field 3 with it. A case that uses them follows a new type.
fn next_data_type(number: i32) -> Map<String, Value> {
    let details = JsonIndexDetails { target_data_type: number, ..Default::default() };
    let field = hex::encode(details.encode_to_vec());
    Map::from_iter([
        ("next_type".to_owned(), details.target_data_type.into()),
        ("next_type_field".to_owned(), field.into()),
    ])
}

fn embedded_files<'a>(folder: &'a Dir<'a>) -> Vec<&'a include_dir::File<'a>> {
    folder.files().chain(folder.dirs().flat_map(embedded_files)).collect()
}

fn case_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_hidden =
        |found: &walkdir::DirEntry| found.depth() > 0 && found.file_name().to_string_lossy().starts_with('.');
    let mut sources = Vec::new();
    for found in
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(|found| !is_hidden(found))
    {
        let found = found.with_context(|| path.display().to_string())?;
        if found.file_type().is_file() && holds_cases(found.path().strip_prefix(path)?) {
            sources.push(found.into_path());
        }
    }
    Ok(sources)
}
