//! One file: a case, a grid, or a group of those under `cases`; or a fixture.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Mutex,
};

use anyhow::{Context, Result, anyhow};
use conformance_spec::model::CASE_FORMAT;
use engines::size::Size;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{
    Entry,
    answers::AnswerTable,
    cell::{BATCH, Template},
    flaw::{Flaw, typed},
    grid::{self, Axes, Expander, Variables},
    keys::Keys,
    locate,
    outline::Outline,
    validate::Checks,
};
use crate::files;

/// The largest built-in file has under 64 KiB.
/// Limit: A file of cases, as it is written.
pub const MAX_FILE: Size = Size { bytes: 16 << 20, values: 2_000_000, objects: 150_000 };
/// What the cases of a group take from it, unless they say otherwise.
const INHERITED: [&str; 5] = ["format", "why", "rules", "source", "link"];

/// Sets of variables that many files share, by name.
pub type Fixtures = BTreeMap<String, Map<String, Value>>;

/// Says which cases to expand and check.
pub type Wanted<'a> = &'a dyn Fn(&Outline) -> bool;

#[derive(Default)]
pub struct Parsed {
    pub entries: Vec<Entry>,
    /// Of the cases that were not wanted.
    pub left_out: Vec<Outline>,
}

/// A file that holds a fixture, and no cases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    #[serde(rename = "format")]
    _format: u64,
    fixture: String,
    /// What the variables mean, for a reader.
    #[serde(default, rename = "about")]
    _about: IgnoredAny,
    define: Map<String, Value>,
}

pub fn is_fixture(text: &str) -> bool {
    #[derive(Deserialize)]
    struct Head {
        fixture: Option<IgnoredAny>,
    }
    text.contains("\"fixture\"") && serde_json::from_str::<Head>(text).is_ok_and(|head| head.fixture.is_some())
}

pub fn parse_fixture(file: &Path, text: &str) -> Result<(String, Map<String, Value>)> {
    let fixture: Fixture = read(file, text, |root| typed(&Value::Object(root)))?;
    Ok((fixture.fixture, fixture.define))
}

/// With no `wanted`, the whole file is checked.
pub fn parse(file: &Path, text: &str, fixtures: &Fixtures, checks: Checks, wanted: Option<Wanted>) -> Result<Parsed> {
    let mut parser = Parser { file, fixtures, checks, wanted, size: Mutex::default(), parsed: Parsed::default() };
    read(file, text, |root| parser.root(root))?;
    Ok(parser.parsed)
}

/// Hands the top of a file to `interpret`, and says where in the text a flaw is.
fn read<T>(file: &Path, text: &str, interpret: impl FnOnce(Map<String, Value>) -> Result<T, Flaw>) -> Result<T> {
    Size::of_text(text.as_bytes()).check(MAX_FILE, "the file has").with_context(|| file.display().to_string())?;
    let root = files::parse_json(text).map_err(|cause| anyhow!("{}:{}: {cause}", file.display(), cause.line()))?;
    let checked = || {
        let Value::Object(root) = root else { return Err(Flaw::new("the file must hold one JSON object")) };
        let format = root.get("format").and_then(Value::as_u64);
        let format = format.ok_or_else(|| Flaw::new("it lacks `\"format\": 1`, as a whole number").under("format"))?;
        files::check_format(format, CASE_FORMAT).map_err(|cause| Flaw::new(cause).under("format"))?;
        interpret(root)
    };
    checked().map_err(|Flaw { path, message }| {
        let (line, keys) =
            (locate::line(text, &path), if path.is_empty() { "the top".to_owned() } else { path.join(".") });
        anyhow!("{}:{line}: {message} (at {keys}, line {line})", file.display())
    })
}

struct Parser<'a> {
    file: &'a Path,
    fixtures: &'a Fixtures,
    checks: Checks<'a>,
    wanted: Option<Wanted<'a>>,
    /// Of the cases so far.
    size: Mutex<Size>,
    parsed: Parsed,
}

impl Parser<'_> {
    fn root(&mut self, mut root: Map<String, Value>) -> Result<(), Flaw> {
        let (mut defined, mut named) = (Map::new(), BTreeSet::new());
        for name in take::<Vec<String>>(&mut root, "fixtures")? {
            if !named.insert(name.clone()) {
                return Err(Flaw::new(format!("the fixture `{name}` is named twice")).under("fixtures"));
            }
            let unknown = || Flaw::new(format!("there is no fixture `{name}`")).under("fixtures");
            defined.extend(self.fixtures.get(&name).ok_or_else(unknown)?.clone());
        }
        if !root.contains_key("cases") {
            return self.template(root, &defined, &[]);
        }
        let templates: Vec<Map<String, Value>> = take(&mut root, "cases")?;
        defined.extend(take::<Map<String, Value>>(&mut root, "define")?);
        if let Some(key) = root.keys().find(|key| !INHERITED.contains(&key.as_str())) {
            return Err(Flaw::new(format!("a group has no field `{key}`")).under(key));
        }
        for (position, template) in templates.into_iter().enumerate() {
            let template = root.clone().into_iter().chain(template).collect();
            let path = ["cases".to_owned(), position.to_string()];
            self.template(template, &defined, &path).map_err(|flaw| flaw.under(position).under("cases"))?;
        }
        Ok(())
    }

    fn template(
        &mut self,
        mut fields: Map<String, Value>,
        shared: &Map<String, Value>,
        path: &[String],
    ) -> Result<(), Flaw> {
        let mut scratch = Expander::default();
        // The grids of a group can share an axis, by naming the variable that holds it.
        for axis in fields.get_mut("axes").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            if let Some(labels) = axis.as_str().and_then(|text| shared.get(text.strip_prefix("${")?.strip_suffix('}')?))
            {
                *axis = scratch.copy(labels).map_err(|cause| Flaw::new(cause).under("axes"))?;
            }
        }
        let (defined, axes): (Map<String, Value>, Axes) = (take(&mut fields, "define")?, take(&mut fields, "axes")?);
        let table: AnswerTable = take(&mut fields, "answers")?;
        let template = Value::Object(fields);
        let defined = [shared, &defined];
        let cells = || grid::cells(&defined, &axes).map_err(|cause| Flaw::new(cause).under("axes"));
        // An id that cannot be filled in is refused below, with its cell.
        let ids = cells()?
            .filter_map(|cell| Some(Expander::default().expand(&template["id"], &cell).ok()?.as_str()?.to_owned()));
        let keys = Keys::new(&table, ids).map_err(|flaw| flaw.under("answers"))?;
        let (grid, mut cells) = (Template { value: &template, table: &table, keys }, cells()?);
        let left_out = self.parsed.left_out.len();
        loop {
            let batch: Vec<_> = cells.by_ref().filter(|cell| self.takes(&template, cell)).take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            let expanded = grid.expand(&batch, self.checks, &self.size)?.into_iter();
            let entry = |(case, draft)| Entry { case, file: self.file.to_owned(), template: path.to_vec(), draft };
            self.parsed.entries.extend(expanded.map(entry));
        }
        let is_whole = self.parsed.left_out.len() == left_out;
        if is_whole { grid.keys.finish().map_err(|flaw| flaw.under("answers")) } else { Ok(()) }
    }

    /// Whether to expand a cell. If not, its outline is kept.
    fn takes(&mut self, template: &Value, cell: &Variables) -> bool {
        let unwanted = self.wanted.and_then(|wanted| Outline::of_cell(template, cell).filter(|it| !wanted(it)));
        unwanted.map(|outline| self.parsed.left_out.push(outline)).is_none()
    }
}

fn take<T: DeserializeOwned + Default>(fields: &mut Map<String, Value>, key: &str) -> Result<T, Flaw> {
    fields.remove(key).map_or_else(|| Ok(T::default()), |value| typed(&value).map_err(|flaw| flaw.under(key)))
}
