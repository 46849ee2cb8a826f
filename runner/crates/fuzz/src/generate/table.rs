//! The table of one history: its columns, its indexes and its rows.

use conformance_spec::model::{
    Analyzer, Column, ColumnType, Create, CreateIndex, Element, Holds, IndexType, Metric, Row, Step,
};
use serde_json::{Value, json};

use super::domain::Domain;
use crate::{
    dice::Dice,
    ingredients::{follow_rename, is_in},
};

const JSON_TARGETS: &[IndexType] = {
    use IndexType::*;
    &[Btree, Btree, Bitmap, Zonemap, Bloomfilter, Ngram, Fm]
};
const TOKENIZERS: &[(&str, &str)] = &[
    ("language", "German"),
    ("language", "Russian"),
    ("base_tokenizer", "whitespace"),
    ("base_tokenizer", "raw"),
    ("base_tokenizer", "icu"),
];
pub const KEY: &str = "id";
/// No index is on it.
pub const SPARE: &str = "w";
/// Lance trains product quantization on no fewer.
const ROWS_FOR_CODES: usize = 256;
const ROWS_FOR_PARTITIONS: usize = 16;

#[derive(Clone)]
pub struct Table {
    pub domains: Vec<Domain>,
    /// Those on a column that is gone stay, and cannot be built.
    pub indexes: Vec<CreateIndex>,
    /// The key, the domains and the spare column, in any order.
    pub columns: Vec<Column>,
    pub has_stable_ids: bool,
    pub defers_remaps: bool,
    has_null_keys: bool,
    has_primary_key: bool,
    /// The chance that a new row has the values of the one before it. Runs make whole fragments and zones alike.
    run_percent: usize,
    /// Rows are changed among the ids up to this.
    pub last_id: usize,
    /// Rows that only make the table large enough.
    filling: usize,
    columns_added: usize,
}

impl Table {
    /// `keys_percent` is the chance of an index on the key, and that of NULL keys.
    pub fn new(dice: &mut Dice, types: &[IndexType], keys_percent: usize) -> Self {
        // Quantized indexes are slow to build and much alike, and a full-text index has the most to go wrong.
        let weight = |index_type: IndexType| match index_type {
            IndexType::IvfPq | IndexType::IvfHnswPq => 1,
            IndexType::IvfRq | IndexType::IvfSq | IndexType::IvfHnswSq | IndexType::IvfHnswFlat => 3,
            IndexType::Inverted => 24,
            IndexType::Btree | IndexType::Json => 16,
            _ => 10,
        };
        let types: Vec<IndexType> = types.iter().flat_map(|&it| std::iter::repeat_n(it, weight(it))).collect();
        let (mut domains, mut indexes, mut filling) = (Vec::new(), Vec::new(), 0);
        for name in ["a", "b"].into_iter().take(if dice.percent(20) { 2 } else { 1 }) {
            let mut index = any_build(name, dice.pick(&types), dice);
            let domain = Domain::for_index(name, index.storage(), index.target.is_some(), dice);
            index.column = domain.path();
            // In 16 bits, directions are too coarse for the oracle's rounding.
            index.metric.take_if(|_| matches!(domain.value_type, ColumnType::VectorOf(_, Element::Float16)));
            filling = filling.max(match index.index_type {
                IndexType::IvfPq | IndexType::IvfHnswPq => ROWS_FOR_CODES,
                _ if index.partitions.is_some() => ROWS_FOR_PARTITIONS,
                _ => 0,
            });
            if index.target.is_some() {
                index.path = Some(domain.json_path(dice));
            }
            indexes.extend(second_build(&index, &domain, &types, dice).filter(|_| dice.percent(12)));
            domains.push(domain);
            indexes.push(index);
        }
        let for_keys = types.iter().copied().filter(|it| it.details_type().traits().holds == Holds::Scalars);
        let for_keys: Vec<IndexType> = for_keys.collect();
        if !for_keys.is_empty() && dice.percent(keys_percent) {
            indexes.push(CreateIndex::new("id_idx", KEY, dice.pick(&for_keys)));
        }
        let [key, spare] = [KEY, SPARE].map(|name| Column::new(name, ColumnType::Int64));
        let mut columns: Vec<Column> =
            [key].into_iter().chain(domains.iter().map(Domain::column)).chain([spare]).collect();
        if dice.percent(15) {
            dice.shuffle(&mut columns);
        }
        let has_stable_ids = dice.percent(50);
        // Lance refuses to defer a remap under stable ids, and a refusal ends the history.
        let defers_remaps = dice.percent(if has_stable_ids { 2 } else { 55 });
        let has_null_keys = dice.percent(keys_percent);
        Self {
            domains,
            indexes,
            columns,
            has_stable_ids,
            defers_remaps,
            has_null_keys,
            has_primary_key: !has_null_keys && dice.percent(8),
            run_percent: dice.pick(&[0, 0, 50]),
            last_id: 0,
            filling,
            columns_added: 0,
        }
    }

    pub fn create(&mut self, dice: &mut Dice) -> Create {
        let (mut create, names) = (Create::default(), self.names());
        let count = if dice.percent(85) { dice.between(3, 8) } else { dice.between(1, 12) };
        (create.columns, create.rows) = (self.columns.clone(), self.new_rows(&names, count, dice));
        let mut full = Self { has_null_keys: false, ..self.clone() };
        full.domains.iter_mut().for_each(|domain| domain.null_percent = 0);
        create.rows.extend((0..self.filling).map(|number| full.row(&names, 1000 + number, dice)));
        create.stable_row_ids = self.has_stable_ids;
        // An overwrite takes no key.
        create.primary_key.extend(std::mem::take(&mut self.has_primary_key).then(|| KEY.to_owned()));
        let size = if self.filling > 0 { self.filling / 2 } else { dice.pick(&[1, 2, 2, 2, 3, 3, 4]) };
        create.rows_per_fragment = dice.percent(90).then_some(size);
        create.file_version = self.domains.iter().any(Domain::is_shape).then(|| "2.1".to_owned());
        create
    }

    /// Takes over what a step has done to the schema.
    pub fn follow(&mut self, step: &Step) {
        match step {
            Step::AddColumn(add) => {
                self.columns.push(Column::new(&add.column, add.column_type.clone()));
                let like = self.domains.iter().find(|domain| domain.column().column_type == add.column_type).cloned();
                let Some(mut domain) = like else { return };
                let index = self.indexes.iter().find(|index| index.column == domain.path()).cloned();
                self.indexes.retain(|index| !is_in(&index.column, &add.column));
                domain.name.clone_from(&add.column);
                self.columns_added += 1;
                // A column that was renamed has kept its index, and Lance gives that name to no other column's.
                let name = format!("added_idx{}", self.columns_added);
                self.indexes.extend(index.map(|mut index| {
                    (index.name, index.column) = (name, domain.path());
                    index
                }));
                self.domains.push(domain);
            }
            Step::DropColumn(dropped) => {
                self.columns.retain(|column| column.name != dropped.column);
                self.domains.retain(|domain| domain.name != dropped.column);
            }
            Step::RenameColumn(rename) => {
                let names = self
                    .columns
                    .iter_mut()
                    .map(|it| &mut it.name)
                    .chain(self.domains.iter_mut().map(|it| &mut it.name));
                for name in names.chain(self.indexes.iter_mut().map(|it| &mut it.column)) {
                    follow_rename(name, rename);
                }
            }
            Step::CastColumn(cast) => {
                self.columns
                    .iter_mut()
                    .filter(|it| it.name == cast.column)
                    .for_each(|it| it.column_type = cast.column_type.clone());
            }
            _ => {}
        }
    }

    /// Takes an earlier schema again. Ids are not given out twice.
    pub fn go_back_to(&mut self, earlier: Self) {
        let later = std::mem::replace(self, earlier);
        self.last_id = later.last_id;
        for (domain, later) in self.domains.iter_mut().zip(later.domains).filter(|(own, later)| own.name == later.name)
        {
            domain.changed = later.changed;
        }
    }

    /// Lance refuses to train a vector index on too few vectors. Each of `rows` has the key, and then the domains.
    pub fn can_train(&self, step: &Step, rows: &[Row]) -> bool {
        let Step::CreateIndex(index) = step else { return true };
        let is_its = |domain: &Domain| domain.name == index.column && domain.is_vector();
        let Some(at) = self.domains.iter().position(is_its) else { return true };
        rows.iter().filter(|row| row.get(at + 1).is_some_and(|cell| !cell.is_null())).count() >= self.filling.max(1)
    }

    pub fn is_small(&self) -> bool {
        self.filling == 0
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    pub fn row(&self, columns: &[String], id: usize, dice: &mut Dice) -> Row {
        let mut cell = |name: &String| match self.domains.iter().find(|domain| domain.name == *name) {
            Some(domain) => domain.cell(dice),
            None if name == KEY => json!(Some(id).filter(|_| !self.has_null_keys || dice.percent(70))),
            None => dice.pick(&[json!(0), json!(0), json!(1), Value::Null]),
        };
        columns.iter().map(&mut cell).collect()
    }

    pub fn new_rows(&mut self, columns: &[String], count: usize, dice: &mut Dice) -> Vec<Row> {
        self.last_id += count;
        let mut rows = Vec::from_iter((self.last_id + 1 - count..=self.last_id).map(|id| self.row(columns, id, dice)));
        for later in (1..count).filter(|_| dice.percent(self.run_percent)) {
            for cell in (0..columns.len()).filter(|&cell| columns[cell] != KEY) {
                rows[later][cell] = rows[later - 1][cell].clone();
            }
        }
        rows
    }

    /// One or two that were given out, and may have been deleted since.
    pub fn some_ids(&self, dice: &mut Dice) -> Vec<usize> {
        let mut ids: Vec<usize> = (0..dice.between(1, 2)).map(|_| dice.between(1, self.last_id)).collect();
        ids.dedup();
        ids
    }
}

/// An index of another type on the same column, if the one that is drawn can hold it.
fn second_build(first: &CreateIndex, domain: &Domain, types: &[IndexType], dice: &mut Dice) -> Option<CreateIndex> {
    let (index_type, is_text) = (dice.pick(types), domain.value_type == ColumnType::Utf8);
    let fits = match index_type.details_type().traits().holds {
        Holds::Scalars => is_text || first.index_type.details_type().traits().holds == Holds::Scalars,
        Holds::Text => is_text,
        _ => false,
    };
    let name = format!("{}_idx2", domain.name);
    (fits && first.target.is_none() && index_type != first.index_type)
        .then(|| CreateIndex::new(&name, &first.column, index_type))
}

/// Has one worker build the first fragment, and another the second.
pub fn split_now_and_then(build: &mut CreateIndex, table: &Create, dice: &mut Dice) {
    let has_two = table.rows_per_fragment.is_some_and(|size| size < table.rows.len());
    // The workers of a JSON build would each infer a type, and those of a vector build each train partitions.
    let can_split = !matches!(build.index_type.details_type().traits().holds, Holds::Documents | Holds::Vectors);
    if has_two && can_split && build.train && build.page_rows.is_none() && dice.percent(6) {
        (build.fragments, build.merged) = (Some(vec![vec![0], vec![1]]), dice.percent(40));
    }
}

fn any_build(column: &str, index_type: IndexType, dice: &mut Dice) -> CreateIndex {
    let mut index = CreateIndex::new(&format!("{column}_idx"), column, index_type);
    let holds = index_type.details_type().traits().holds;
    match holds {
        Holds::Documents => index.target = Some(dice.pick(JSON_TARGETS)),
        Holds::Prose => {
            index.positions = dice.percent(50);
            let bare = Analyzer {
                stem: dice.percent(25),
                ascii_folding: dice.percent(25),
                lower_case: dice.percent(75),
                remove_stop_words: dice.percent(50),
                ..Analyzer::default()
            };
            index.analyzer = dice.percent(25).then_some(bare);
            index
                .tokenizer
                .extend(dice.percent(15).then(|| dice.pick(TOKENIZERS)).map(|(name, it)| (name.to_owned(), json!(it))));
            index.options.extend(dice.percent(8).then(|| ("block_size".to_owned(), json!(256))));
        }
        Holds::Vectors => {
            index.partitions = dice.percent(15).then_some(2);
            index.metric = dice.percent(35).then(|| dice.pick(&[Metric::Cosine, Metric::Dot]));
        }
        _ => {}
    }
    let has_pages = index.storage().details_type().traits().has_pages;
    index.page_rows = (has_pages && dice.percent(35)).then(|| dice.between(2, 3) as u32);
    index.train = matches!(holds, Holds::Documents | Holds::Vectors) || dice.percent(93);
    index
}
