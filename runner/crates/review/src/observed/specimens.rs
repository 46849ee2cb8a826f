//! The tables that each engine builds: every type of index on the same rows, and the queries that it should serve.

use std::collections::BTreeMap;

use conformance_spec::model::{
    Append, Column, ColumnType, Create, CreateIndex, DataType, Delete, Holds, IndexType, Nearest, Phrase, Query,
    Request, Row, TextMatch,
};
use serde_json::{Value, json};

use super::words;

pub const INDEX: &str = "i";
const V: &str = "v";
/// A product quantizer needs 256 vectors.
const ROWS: usize = 400;
const DIMENSIONS: u16 = 8;
const WORDS_IN_A_QUERY: usize = 250;
/// So that an engine which cannot read the other's default format is still asked about its indexes.
const FILE_VERSION: &str = "2.1";
const TREES: [&str; 7] = ["alder", "birch", "cedar", "elm", "hazel", "larch", "walnut"];
const IN_A_SQUARE: &str =
    "st_intersects({v}, st_geomfromtext('POLYGON((0.5 0.5, 5.5 0.5, 5.5 5.5, 0.5 5.5, 0.5 0.5))'))";
const COMPARISONS: [&str; 9] = [
    "{v} = {b}",
    "{v} < {b}",
    "{v} <= {b}",
    "{v} > {b}",
    "{v} >= {b}",
    "{v} BETWEEN {a} AND {b}",
    "{v} IN ({a}, {b})",
    "NOT ({v} = {b})",
    "{v} IS NULL",
];

#[derive(Default)]
pub struct Specimen {
    pub name: String,
    pub has_stable_ids: bool,
    pub recipe: Recipe,
    /// The type that holds the entries.
    pub storage: Option<IndexType>,
    /// The cell of each row, by its id. The last quarter is appended by the upkeep.
    pub cells: Vec<Value>,
    /// With none, only what is stored is compared.
    pub queries: Vec<Query>,
    /// Approximate searches, each with the row that it should find once that is in the table.
    pub guesses: Vec<(Query, i64)>,
}

pub enum Recipe {
    Steps(Vec<Request>),
    /// A full-text index on these texts, with one setting that no step has.
    Analyzer {
        setting: (&'static str, &'static str),
        texts: Vec<String>,
    },
}

impl Default for Recipe {
    fn default() -> Self {
        Self::Steps(Vec::new())
    }
}

pub fn all() -> Vec<Specimen> {
    let mut builds = Vec::new();
    for &index_type in IndexType::ALL.iter().filter(|&&it| it != IndexType::Json) {
        let (bare, holds) = (CreateIndex::new(INDEX, V, index_type), index_type.details_type().traits().holds);
        let typed = DataType::ALL.iter().copied().filter(|it| it.accessor().is_some());
        let wrapped: Vec<DataType> = match holds {
            Holds::Scalars if index_type == IndexType::Btree => typed.collect(),
            Holds::Scalars => vec![DataType::Int64],
            Holds::Text => vec![DataType::Utf8],
            _ => Vec::new(),
        };
        for data_type in wrapped {
            let mut build = CreateIndex::new(INDEX, V, IndexType::Json);
            (build.path, build.target) = (Some(V.to_owned()), Some(index_type));
            builds.push((format!("json-{index_type} of {data_type}"), Some(build), Some(data_type)));
        }
        if holds == Holds::Prose {
            let mut with_positions = bare.clone();
            with_positions.positions = true;
            builds.push((format!("{index_type} with positions"), Some(with_positions), None));
        }
        builds.push((index_type.to_string(), Some(bare), None));
    }
    builds.sort_by(|a, b| a.0.cmp(&b.0));
    builds.push(("no index".to_owned(), None, None));
    let tables = builds.iter().flat_map(|(name, build, data_type)| {
        [false, true].map(|has_stable_ids| Specimen::of(name, build.as_ref(), *data_type, has_stable_ids))
    });

    let languages =
        words::LANGUAGES.map(|(name, stems, endings)| (("language", name), words::inflected(stems, endings)));
    let tokenizers = ["simple", "whitespace", "raw", "ngram", "icu"]
        .map(|name| (("base_tokenizer", name), Vec::from(words::MIXED.map(str::to_owned))));
    let analyzers = languages.into_iter().chain(tokenizers).map(|(setting, texts)| Specimen {
        name: format!("inverted with {}={}", setting.0, setting.1),
        recipe: Recipe::Analyzer { setting, texts },
        storage: Some(IndexType::Inverted),
        ..Specimen::default()
    });
    tables.chain(analyzers).collect()
}

/// Such as `btree, fm; with stable ids: zonemap`.
pub fn names<'a>(specimens: impl IntoIterator<Item = &'a Specimen>) -> String {
    let (specimens, mut groups) = (Vec::from_iter(specimens), BTreeMap::<_, Vec<&str>>::new());
    for alike in specimens.chunk_by(|a, b| a.name == b.name) {
        let heading = match alike {
            [only] if only.has_stable_ids => "with stable ids: ",
            [only] if !only.queries.is_empty() => "with addresses: ",
            _ => "",
        };
        groups.entry(heading).or_default().push(&alike[0].name);
    }
    Vec::from_iter(groups.into_iter().map(|(heading, names)| heading.to_owned() + &names.join(", "))).join("; ")
}

impl Specimen {
    fn of(name: &str, build: Option<&CreateIndex>, data_type: Option<DataType>, has_stable_ids: bool) -> Self {
        let storage = build.map(CreateIndex::storage);
        let holds = storage.map_or(Holds::Scalars, |it| it.details_type().traits().holds);
        let (column_type, cells) = column(holds, data_type);
        let mut specimen = Self { name: name.to_owned(), has_stable_ids, storage, cells, ..Self::default() };
        specimen.queries = queries(holds, data_type, &specimen.cells, build.is_some_and(|it| it.positions));
        if holds == Holds::Vectors {
            specimen.guesses = Vec::from_iter((10..ROWS).step_by(20).map(|id| (nearest(id, true), id as i64)));
        }

        // Three fragments with deleted rows, so that a row's id, its address and its place all differ.
        let mut create = Create::default();
        create.columns = vec![Column::new("id", ColumnType::Int64), Column::new(V, column_type)];
        (create.rows, create.stable_row_ids) = (specimen.quarter(0), has_stable_ids);
        create.file_version = build.map(|_| FILE_VERSION.to_owned());
        let appends = [1, 2].map(|number| Request::Append(Append::new(specimen.quarter(number))));
        let delete = Request::Delete(Delete::new("id IN (3, 4, 105, 206)".to_owned()));
        let steps = [Request::Create(create)].into_iter().chain(appends).chain([delete]);
        specimen.recipe = Recipe::Steps(steps.chain(build.cloned().map(Request::CreateIndex)).collect());
        specimen
    }

    /// What happens to the rows before the upkeep.
    pub fn changes(&self) -> Vec<Request> {
        vec![Request::Append(Append::new(self.quarter(3))), Request::Delete(Delete::new("id IN (9, 111)".to_owned()))]
    }

    fn quarter(&self, number: usize) -> Vec<Row> {
        let size = self.cells.len().div_ceil(4);
        let rows = self.cells.iter().enumerate().skip(number * size).take(size);
        rows.map(|(id, cell)| vec![json!(id), cell.clone()]).collect()
    }

    pub fn is_trained(&self) -> bool {
        !self.guesses.is_empty()
    }
}

fn column(holds: Holds, data_type: Option<DataType>) -> (ColumnType, Vec<Value>) {
    let some = |cell: &dyn Fn(usize) -> Value| {
        Vec::from_iter((0..ROWS).map(|id| if id % 19 == 18 { Value::Null } else { cell(id) }))
    };
    match (data_type, holds) {
        (Some(data_type), _) => (ColumnType::Json, some(&|id| json!({ V: value(data_type, id) }).to_string().into())),
        (_, Holds::Text) => (ColumnType::Utf8, some(&|id| value(DataType::Utf8, id))),
        // Every word is also in the rows that the upkeep appends, and the other engine then analyzes.
        (_, Holds::Prose) => {
            let words = words::english();
            let again = words.chunks(3).map(|some| some.join(" "));
            (ColumnType::Utf8, words.iter().cloned().chain(again).map(Value::from).collect())
        }
        (_, Holds::Labels) => {
            (ColumnType::list_of(ColumnType::Utf8), some(&|id| json!([TREES[id % 7], TREES[id % 3]])))
        }
        (_, Holds::Vectors) => (ColumnType::Vector(DIMENSIONS), (0..ROWS).map(|id| json!(vector(id))).collect()),
        (_, Holds::Shapes) => (ColumnType::Point, some(&|id| json!([id % 20, id / 20]))),
        _ => (ColumnType::Int64, some(&|id| value(DataType::Int64, id))),
    }
}

fn value(data_type: DataType, id: usize) -> Value {
    match data_type {
        DataType::Boolean => json!(id.is_multiple_of(3)),
        DataType::Int64 => json!((id % 23) as i64 - 5),
        DataType::Float64 => json!((id % 23) as f64 - 4.5),
        DataType::Utf8 => json!(format!("{} {}", TREES[id % 7], TREES[id % 3])),
        _ => data_type.row().and_then(|row| row.example.parse().ok()).unwrap_or_default(),
    }
}

/// Scattered, and the same on every run.
fn vector(id: usize) -> Vec<f32> {
    let component = |at: usize| ((id + 1) * (at * 2 + 3) * 7919 + id * id * (at + 1) * 31) % 1009;
    (0..DIMENSIONS.into()).map(|at| component(at) as f32 / 16.0 - 31.0).collect()
}

fn nearest(id: usize, approximate: bool) -> Query {
    let (mut query, mut nearest) = (Query::default(), Nearest::new(V, vector(id), if approximate { 10 } else { 3 }));
    nearest.approximate = approximate;
    query.nearest = Some(nearest);
    query
}

fn queries(holds: Holds, data_type: Option<DataType>, cells: &[Value], has_positions: bool) -> Vec<Query> {
    let v = data_type.and_then(DataType::accessor).map_or(V.to_owned(), |accessor| format!("{accessor}({V}, '{V}')"));
    let query = |change: &dyn Fn(&mut Query)| {
        let mut query = Query::default();
        change(&mut query);
        query
    };
    let filters = match holds {
        Holds::Vectors => return Vec::from([7, 150, 290, 390].map(|id| nearest(id, false))),
        Holds::Prose if has_positions => {
            let phrases = cells.iter().rev().step_by(97).filter_map(Value::as_str);
            return phrases.map(|text| query(&|it| it.phrase = Some(Phrase::new(V, text)))).collect();
        }
        Holds::Prose => {
            // Forms of one stem stand side by side, and must not find each other's rows.
            let (words, count) = (words::english(), cells.len() / WORDS_IN_A_QUERY);
            let text = |first| Vec::from_iter(words.iter().skip(first).step_by(count).map(String::as_str)).join(" ");
            return (0..count)
                .map(|first| query(&|it| it.text_match = Some(TextMatch::new(V, &text(first)))))
                .collect();
        }
        Holds::Text => vec!["contains({v}, 'nut bir')", "NOT contains({v}, 'cedar')", "{v} LIKE 'haz%'"],
        Holds::Labels => vec!["array_has_any({v}, ['elm'])", "NOT array_has_all({v}, ['larch', 'alder'])"],
        Holds::Shapes => vec![IN_A_SQUARE, "{v} IS NULL"],
        Holds::Scalars | Holds::Documents => COMPARISONS.to_vec(),
    };
    let [a, b] = [7, 9].map(|id| value(data_type.unwrap_or(DataType::Int64), id).to_string().replace('"', "'"));
    let filled = |filter: &str| filter.replace("{v}", &v).replace("{a}", &a).replace("{b}", &b);
    filters.iter().map(|filter| query(&|it| it.filter = Some(filled(filter)))).collect()
}
