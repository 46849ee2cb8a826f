//! What an engine has stored for a specimen, as a flat list of facts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::model::{Any, IndexType};
use engines::Adapter;
use prost::encoding::WireType;
use prost_reflect::DynamicMessage;
use serde_json::Value;
use table_files::{layout, manifest, manifest::ManifestFile, patch::reflect};

use super::{specimens::Specimen, table::Table};
use crate::{
    protos::Protos,
    reading::{Reading, undeclared_text},
};

/// In the order of the report.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Terms,
    /// The terms of only one side could be read.
    TermFile,
    /// What the old engine got right on its own table, and the new one does not.
    Regression,
    /// The other way round.
    Repair,
    /// What each answers on its own table, where nothing tells which is right.
    Answers,
    /// Whether the engine builds such an index at all. The value is its refusal.
    Build,
    Version,
    TypeUrl,
    Flags,
    Details,
    Segment,
    /// A file's name, with `N` for any number.
    File(String),
    Manifest,
}

/// In place of a value on which two builds by the same engine do not agree.
const VARIES: &str = "a value that varies";

/// Where the fields of the schema lie in a manifest.
const SCHEMA: &str = "1.";

/// An aspect, and which part of it.
type Key = (Aspect, String);

#[derive(Default)]
pub struct Facts {
    /// A field may be repeated, and several files share a name.
    values: BTreeMap<Key, BTreeSet<String>>,
    /// Those that only one of two builds by the same engine has.
    unsteady: BTreeSet<Key>,
    pub unread_terms: Option<String>,
}

#[derive(PartialEq)]
pub struct Difference {
    pub aspect: Aspect,
    pub part: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

pub fn steady_facts<'d>(
    [first, second]: &[Table; 2],
    specimen: &Specimen,
    protos: &Protos,
    decoder: impl Fn() -> Result<&'d Adapter>,
) -> Result<Facts> {
    let (mut facts, again) = (Facts::of(first, protos)?, Facts::of(second, protos)?);
    for Difference { aspect, part, old, new } in facts.against(&again) {
        match old.and(new) {
            Some(_) => _ = facts.values.insert((aspect, part), [VARIES.to_owned()].into()),
            None => _ = facts.unsteady.insert((aspect, part)),
        }
    }
    if specimen.queries.is_empty() {
        facts.values.retain(|(aspect, _), _| matches!(aspect, Aspect::Version | Aspect::Details));
    }
    if specimen.storage == Some(IndexType::Inverted) {
        match decoder().and_then(|decoder| audit::terms::stored(decoder, &first.location())) {
            Ok(terms) => terms.into_iter().for_each(|term| facts.add(Aspect::Terms, term, "")),
            Err(cause) => facts.unread_terms = Some(format!("{cause:#}")),
        }
    }
    Ok(facts)
}

impl Facts {
    fn add(&mut self, aspect: Aspect, part: impl Into<String>, value: impl ToString) {
        self.values.entry((aspect, part.into())).or_default().insert(value.to_string());
    }

    fn of(table: &Table, protos: &Protos) -> Result<Self> {
        let (mut facts, table) = (Self::default(), table.location());
        let (layout, file) = (layout::read(&table)?, ManifestFile::latest(&table)?);
        for (word, flags) in [("reader", layout.reader_flags), ("writer", layout.writer_flags)] {
            for bit in (0..u64::BITS).filter(|bit| flags >> bit & 1 == 1) {
                facts.add(Aspect::Flags, format!("{word} flag {bit}"), "set");
            }
        }
        facts.add_fields(&Aspect::Manifest, &reflect("lance.table.Manifest", manifest::manifest_bytes(&file.bytes)?)?);
        let value = manifest::manifest_bytes(&file.bytes)?.to_vec();
        let whole = Reading::of(&Any { type_url: "/lance.table.Manifest".to_owned(), value }, protos);
        for item in whole.items.iter().chain(&whole.others) {
            if let Some((numbers, value)) = item.numbers().filter(|it| it.starts_with(SCHEMA)).zip(item.shown()) {
                facts.add(Aspect::Manifest, format!("the schema's field {numbers} {}", item.label).trim_end(), value);
            }
        }
        if let Some(offset) = file.manifest.index_section {
            let section = reflect("lance.table.IndexSection", manifest::framed(&file.bytes, offset)?)?;
            let lists = section.fields().filter_map(|(_, segments)| segments.as_list());
            lists.flatten().filter_map(|it| it.as_message()).for_each(|it| facts.add_fields(&Aspect::Segment, it));
        }
        for segment in &layout.segments {
            facts.add(Aspect::Version, "index_version", segment.version.unwrap_or(0));
            let details = Reading::of(&segment.details.clone().unwrap_or_default(), protos);
            details.failure.iter().for_each(|cause| facts.add(Aspect::Details, "the whole", cause));
            for (item, value) in details.items.iter().chain(&details.others).filter_map(|it| Some((it, it.shown()?))) {
                match item.numbers() {
                    Some(numbers) if item.label.is_empty() => {
                        facts.add(Aspect::Details, format!("field {numbers}"), value)
                    }
                    Some(numbers) => facts.add(Aspect::Details, format!("field {numbers} ({})", item.label), value),
                    None => facts.add(Aspect::TypeUrl, &item.label, value),
                }
            }
        }
        for (name, file) in layout.folders.values().flatten() {
            let aspect = Aspect::File(without_numbers(name));
            facts.add(aspect.clone(), "the file", "there");
            for (column, of_type) in file.columns.iter().filter_map(|it| it.split_once(": ")) {
                facts.add(aspect.clone(), format!("column {column}"), of_type);
            }
            for (key, text) in &file.metadata {
                facts.add_metadata(&aspect, format!("metadata {key}"), &text.as_str().into());
            }
        }
        Ok(facts)
    }

    /// Of a number or a declared field only that it is there, since those hold ids, times and offsets.
    fn add_fields(&mut self, aspect: &Aspect, message: &DynamicMessage) {
        for (field, _) in message.fields() {
            self.add(aspect.clone(), format!("field {} ({})", field.number(), field.name()), "there");
        }
        for field in message.unknown_fields() {
            let value = if field.wire_type() == WireType::Varint { "there".to_owned() } else { undeclared_text(field) };
            self.add(aspect.clone(), format!("field {}", field.number()), value);
        }
    }

    /// JSON is taken apart, also inside a text. Fractions and lists of numbers are what training has left.
    fn add_metadata(&mut self, aspect: &Aspect, part: String, value: &Value) {
        match value {
            Value::String(text) => match serde_json::from_str::<Value>(text) {
                Ok(inner) => self.add_metadata(aspect, part, &inner),
                Err(_) => self.add(aspect.clone(), part, text),
            },
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, value)| self.add_metadata(aspect, format!("{part}.{key}"), value));
            }
            Value::Array(items) if items.iter().any(Value::is_number) => self.add(aspect.clone(), part, "numbers"),
            Value::Array(items) if !items.is_empty() => {
                items.iter().enumerate().for_each(|(at, item)| self.add_metadata(aspect, format!("{part}.{at}"), item));
            }
            Value::Number(number) if number.is_f64() && number.as_f64().is_some_and(is_measured) => {
                self.add(aspect.clone(), part, "a fraction");
            }
            other => self.add(aspect.clone(), part, other),
        }
    }

    pub fn against(&self, new: &Self) -> Vec<Difference> {
        let keys = BTreeSet::from_iter(self.values.keys().chain(new.values.keys()));
        let has_file =
            |facts: &Self, aspect: &Aspect| facts.values.contains_key(&(aspect.clone(), "the file".to_owned()));
        let is_compared = |key @ (aspect, part): &&Key| match aspect {
            _ if self.unsteady.contains(key) || new.unsteady.contains(key) => false,
            Aspect::Terms => self.unread_terms.is_none() && new.unread_terms.is_none(),
            // What is in a file comes and goes with it.
            Aspect::File(_) => part == "the file" || (has_file(self, aspect) && has_file(new, aspect)),
            _ => true,
        };
        let difference = |key @ (aspect, part): &Key| {
            let [old, new] = [self, new].map(|facts| Some(Vec::from_iter(facts.values.get(key)?.clone()).join(", ")));
            let is_chance = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old == VARIES || new == VARIES);
            (old != new && !is_chance).then(|| Difference { aspect: aspect.clone(), part: part.clone(), old, new })
        };
        let mut differences = Vec::from_iter(keys.into_iter().filter(is_compared).filter_map(difference));
        if differences.iter().any(|it| it.aspect == Aspect::Terms) {
            differences.retain(|it| it.part != "metadata total_tokens");
        }
        if self.unread_terms.is_some() != new.unread_terms.is_some() {
            let (old, new) = (self.unread_terms.clone(), new.unread_terms.clone());
            differences.push(Difference { aspect: Aspect::TermFile, part: "the terms".to_owned(), old, new });
        }
        differences
    }
}

/// A setting, such as 0.00057, has few digits.
fn is_measured(number: f64) -> bool {
    format!("{number:e}").bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count() > 4
}

fn without_numbers(name: &str) -> String {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    Vec::from_iter(name.split('_').map(|part| if is_number(part) { "N" } else { part })).join("_")
}
