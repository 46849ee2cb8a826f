//! One file: a case, a grid, or a group of those under `cases`; or a fixture.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use conformance_spec::model::{CASE_FORMAT, Case};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{
    Entry,
    answers::{self, AnswerTable},
    flaw::Flaw,
    grid::{self, Axes, Expander},
    keys::Keys,
    locate,
    validate::{self, Checks},
};
use crate::{files, weight};

/// The largest built-in file takes under 1 MiB.
const MAX_TEXT_WEIGHT: usize = 96 << 20;
/// What the cases of a group take from it, unless they say otherwise.
const INHERITED: [&str; 5] = ["format", "why", "rules", "source", "link"];

/// Sets of variables that many files share, by name.
pub type Fixtures = BTreeMap<String, Map<String, Value>>;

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

pub fn parse(file: &Path, text: &str, fixtures: &Fixtures, checks: Checks) -> Result<Vec<Entry>> {
    let mut parser = Parser { file, fixtures, checks, expander: Expander::default(), entries: Vec::new() };
    read(file, text, |root| parser.root(root))?;
    Ok(parser.entries)
}

/// Hands the top of a file to `interpret`, and says where in the text a flaw is.
fn read<T>(file: &Path, text: &str, interpret: impl FnOnce(Map<String, Value>) -> Result<T, Flaw>) -> Result<T> {
    files::check_weight(text, MAX_TEXT_WEIGHT).with_context(|| file.display().to_string())?;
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
    expander: Expander,
    entries: Vec<Entry>,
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
        // The grids of a group can share an axis, by naming the variable that holds it.
        for axis in fields.get_mut("axes").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut) {
            if let Some(labels) = axis.as_str().and_then(|text| shared.get(text.strip_prefix("${")?.strip_suffix('}')?))
            {
                *axis = self.expander.copy(labels).map_err(|cause| Flaw::new(cause).under("axes"))?;
            }
        }
        let (defined, axes): (Map<String, Value>, Axes) = (take(&mut fields, "define")?, take(&mut fields, "axes")?);
        let table: AnswerTable = take(&mut fields, "answers")?;
        let template = Value::Object(fields);
        let defined = [shared, &defined];
        let cells = || grid::cells(&defined, &axes).map_err(|cause| Flaw::new(cause).under("axes"));
        // An id that cannot be filled in is refused below, with its cell.
        let mut scratch = Expander::default();
        let ids = cells()?.filter_map(|cell| Some(scratch.expand(&template["id"], &cell).ok()?.as_str()?.to_owned()));
        let mut keys = Keys::new(&table, ids).map_err(|flaw| flaw.under("answers"))?;
        for variables in cells()? {
            let mut filled = self.expander.expand(&template, &variables).map_err(Flaw::new)?;
            let key = filled["id"].as_str().map_or(Ok(None), |id| keys.find(id));
            if let Some(key) = key.map_err(|flaw| flaw.under("answers"))? {
                self.answer(&mut filled, key, &table[key]).map_err(|flaw| flaw.under(key).under("answers"))?;
            }
            let draft = self.checks.takes_drafts.then(|| answers::stand_in(&mut filled)).flatten();
            let case = self.case(&filled).map_err(|flaw| {
                if variables.is_empty() {
                    return flaw;
                }
                // Positions in the expanded case need not be those in the file, so point at the template.
                Flaw::new(format!("in {}, {}: {}", filled["id"], flaw.path.join("."), flaw.message))
            })?;
            self.entries.push(Entry { case, file: self.file.to_owned(), template: path.to_vec(), draft });
        }
        keys.finish().map_err(|flaw| flaw.under("answers"))
    }

    fn answer(&mut self, case: &mut Value, key: &str, entry: &Map<String, Value>) -> Result<(), Flaw> {
        if case["id"] == key {
            return answers::apply(case, entry.clone());
        }
        // Like a variable, one such entry is copied into many cells.
        let copy = entry.iter().map(|(slot, expect)| Ok((slot.clone(), self.expander.copy(expect)?)));
        answers::apply(case, copy.collect::<Result<_>>().map_err(Flaw::new)?)
            .map_err(|flaw| Flaw { message: format!("in {}, {}", case["id"], flaw.message), ..flaw })
    }

    fn case(&mut self, value: &Value) -> Result<Case, Flaw> {
        if !weight::has_light_texts(value) {
            let most = weight::MAX_DOCUMENT >> 20;
            return Err(Flaw::new(format!(
                "a text holds so many values that it would take more than {most} MiB as JSON"
            )));
        }
        for (position, step) in value["steps"].as_array().into_iter().flatten().enumerate() {
            self.expander.charge_series(step).map_err(|cause| Flaw::new(cause).under(position).under("steps"))?;
        }
        let checked = typed(value).and_then(|case| validate::case(&case, self.checks).map(|()| case));
        checked.map_err(|flaw| {
            let is_open =
                answers::expectations(value).iter().any(|(slot, expect)| answers::is_open(value, *slot, expect));
            let hint = if is_open { "; `regen` fills in an answer that is missing" } else { "" };
            Flaw { message: flaw.message + hint, ..flaw }
        })
    }
}

fn take<T: DeserializeOwned + Default>(fields: &mut Map<String, Value>, key: &str) -> Result<T, Flaw> {
    fields.remove(key).map_or_else(|| Ok(T::default()), |value| typed(&value).map_err(|flaw| flaw.under(key)))
}

fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, Flaw> {
    // Tracking the path is slow, so it is done only once the value is known to be wrong.
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|cause| {
        let keys = cause.path().iter().map(|key| key.to_string().trim_matches(['[', ']']).to_owned());
        let mut flaw = Flaw { path: keys.collect(), message: cause.inner().to_string() };
        // Inside a step serde loses the path, but the message names an unknown key.
        let unknown = flaw.message.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
        flaw.path.extend(unknown.filter(|&key| flaw.path.last().is_none_or(|last| last != key)).map(str::to_owned));
        flaw
    })
}
