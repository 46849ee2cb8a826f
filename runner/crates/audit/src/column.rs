//! The field that an index is over, and the data files that hold it.

use conformance_spec::wire::{
    file::Field,
    table::{DataFile, DataFragment},
};

const KEY_MARK: &str = "lance-schema:unenforced-primary-key";

pub struct Column {
    /// The names from the top-level column down to the field.
    pub path: Vec<String>,
    /// The same without the items of lists, which users do not name.
    named_path: Vec<String>,
    pub field: Field,
    /// The type of the last field below it, or else its own.
    pub leaf_type: String,
    /// The ids of the field and of all below it.
    pub field_ids: Vec<i32>,
    ids_above: Vec<i32>,
    sibling_ids: Vec<i32>,
    pub lies_in_list: bool,
}

impl Column {
    pub fn find(schema: &[Field], id: i32) -> Option<Self> {
        // Parents come before their children, so a garbled schema cannot make these loops endless.
        let position = schema.iter().position(|field| field.id == id)?;
        let field = schema[position].clone();
        let mut line = vec![&schema[position]];
        for above in schema[..position].iter().rev() {
            if above.id == line[0].parent_id {
                line.insert(0, above);
            }
        }
        let is_item = |at: usize| at > 0 && line[at - 1].logical_type.contains("list");
        let named = (0..line.len()).filter(|&at| !is_item(at));
        let named_path: Vec<String> = named.map(|at| line[at].name.clone()).collect();
        let (mut field_ids, mut leaf) = (vec![id], &schema[position]);
        for below in &schema[position + 1..] {
            if field_ids.contains(&below.parent_id) {
                field_ids.push(below.id);
                leaf = below;
            }
        }
        Some(Self {
            path: line.iter().map(|field| field.name.clone()).collect(),
            lies_in_list: named_path.len() < line.len(),
            named_path,
            leaf_type: leaf.logical_type.clone(),
            field_ids,
            ids_above: line[..line.len() - 1].iter().map(|field| field.id).collect(),
            sibling_ids: schema.iter().filter(|it| it.parent_id == field.parent_id).map(|it| it.id).collect(),
            field,
        })
    }

    /// All fields that a query can name.
    pub fn all(schema: &[Field]) -> Vec<Self> {
        schema.iter().filter_map(|field| Self::find(schema, field.id)).filter(|it| !it.lies_in_list).collect()
    }

    pub fn primary_key(schema: &[Field]) -> Vec<Self> {
        let marked = schema.iter().filter(|field| {
            field.unenforced_primary_key
                || field.metadata.get(KEY_MARK).is_some_and(|value| value.eq_ignore_ascii_case(b"true"))
        });
        marked.filter_map(|field| Self::find(schema, field.id)).collect()
    }

    /// What tells a row to its owner: the primary key, or else the column that looks most like one.
    pub fn key(schema: &[Field]) -> Vec<Self> {
        let is_plain = |it: &&Field| {
            it.parent_id < 0
                && ["int", "uint", "string", "large_string", "fixed_size_binary"]
                    .iter()
                    .any(|start| it.logical_type.starts_with(start))
        };
        let unlikeness = |it: &&Field| {
            let name = it.name.to_lowercase();
            (
                !["id", "_id", "key", "uuid", "pk"].contains(&name.as_str()),
                !name.ends_with("_id") && !it.name.ends_with("Id"),
            )
        };
        let likeliest = || {
            Vec::from_iter(
                schema.iter().filter(is_plain).min_by_key(unlikeness).and_then(|it| Self::find(schema, it.id)),
            )
        };
        Some(Self::primary_key(schema)).filter(|key| !key.is_empty()).unwrap_or_else(likeliest)
    }

    /// The name as pylance's calls take it.
    pub fn name(&self) -> String {
        let needs_quotes = |part: &str| self.named_path.len() > 1 && part.contains(['.', '`']);
        let parts = self.named_path.iter().map(|part| if needs_quotes(part) { quoted(part) } else { part.clone() });
        parts.collect::<Vec<_>>().join(".")
    }

    /// The name in a filter.
    pub fn identifier(&self) -> String {
        self.path.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(".")
    }

    /// The same in standard SQL.
    pub fn standard_identifier(&self) -> String {
        Vec::from_iter(self.path.iter().map(|part| format!("\"{}\"", part.replace('"', "\"\"")))).join(".")
    }

    /// The data files of a fragment that hold the column.
    pub fn files_in<'a>(&self, fragment: &'a DataFragment) -> Vec<&'a str> {
        let holding = fragment.files.iter().filter(|file| file.fields.iter().any(|id| self.field_ids.contains(id)));
        holding.map(|file| file.path.as_str()).collect()
    }

    /// The file that holds the column, and the ids to look for in it. `None` if all its cells are NULL.
    pub fn stored_in<'a>(
        &'a self,
        fragment: &'a DataFragment,
    ) -> Result<Option<(&'a DataFile, &'a [i32])>, &'static str> {
        let has = |file: &DataFile, ids: &[i32]| file.fields.iter().any(|id| ids.contains(id));
        let mut holding = fragment.files.iter().filter(|file| has(file, &self.field_ids));
        match (holding.next(), holding.next()) {
            (Some(_), Some(_)) => Err("the fields of its column lie in several files"),
            (Some(file), None) => Ok(Some((file, &self.field_ids))),
            // A packed struct is listed without its fields.
            (None, _) => {
                let is_packed = |file: &&DataFile| has(file, &self.ids_above) && !has(file, &self.sibling_ids);
                Ok(fragment.files.iter().find(is_packed).map(|file| (file, &self.ids_above[..])))
            }
        }
    }

    /// Whether the column lies in a file that was added after another lost a field, as a rewrite in place leaves it.
    pub fn looks_rewritten_in(&self, fragment: &DataFragment) -> bool {
        let mut later = fragment.files.iter().skip_while(|file| file.fields.iter().all(|&id| id >= 0)).skip(1);
        later.any(|file| file.fields.iter().any(|id| self.field_ids.contains(id)))
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
