//! Random histories. Each draws on a random subset of the features, which reaches rare combinations far sooner than
//! drawing on all of them. The generator knows no particular fault.

use conformance_spec::model::{
    Append, Column, ColumnType, Compact, Create, CreateIndex, Delete, DropIndex, Holds, IndexType, MergeInsert,
    Nearest, Optimize, OptimizeMode, Query, QueryStep, RewriteColumns, Row, Step, TextMatch, Update,
};
use serde_json::{Value, json};
use strum::{EnumString, VariantArray, VariantNames};

use crate::{
    dice::Dice,
    domain::{self, Domain, Kind},
};

const JSON_TARGETS: &[IndexType] =
    &[IndexType::Btree, IndexType::Bitmap, IndexType::Zonemap, IndexType::Bloomfilter, IndexType::Ngram, IndexType::Fm];

/// What a history may do after its table and first indexes are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Op {
    Append,
    Delete,
    Update,
    MergeInsert,
    RewriteColumns,
    Optimize,
    Compact,
    CreateIndex,
    DropIndex,
}

impl Op {
    pub const NAMES: &[&str] = <Self as VariantNames>::VARIANTS;

    fn changes_rows(self) -> bool {
        matches!(self, Self::Append | Self::Delete | Self::Update | Self::MergeInsert | Self::RewriteColumns)
    }

    fn weight(self) -> usize {
        match self {
            Self::Optimize | Self::Compact => 8,
            Self::Update | Self::MergeInsert | Self::RewriteColumns => 6,
            Self::Append | Self::Delete => 4,
            Self::CreateIndex => 2,
            Self::DropIndex => 1,
        }
    }
}

/// Empty lists mean everything.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub index_types: Vec<IndexType>,
    pub ops: Vec<Op>,
}

impl Scope {
    /// Those of protocol 1, which any adapter can be asked to build.
    pub fn all_index_types() -> Vec<IndexType> {
        IndexType::ALL.iter().copied().filter(|index_type| index_type.feature().is_none()).collect()
    }
}

/// History number `number` of a seed. Its queries expect nothing yet.
pub fn history(seed: u64, number: u64, scope: &Scope) -> Vec<Step> {
    let mut generator = Generator::new(Dice::new(seed, number), scope);
    let mut steps = vec![generator.create()];
    let ops = generator.dice.subset(if scope.ops.is_empty() { <Op as VariantArray>::VARIANTS } else { &scope.ops });
    let weighted: Vec<Op> = ops.iter().flat_map(|&op| std::iter::repeat_n(op, op.weight())).collect();
    let changes: Vec<Op> = weighted.iter().copied().filter(|op| op.changes_rows()).collect();
    if !changes.is_empty() && generator.dice.percent(12) {
        let op = generator.dice.pick(&changes);
        steps.push(generator.write(op));
    }
    steps.extend(generator.indexes.clone().into_iter().map(Step::CreateIndex));

    let mut previous = Op::CreateIndex;
    for _ in 0..generator.dice.between(0, 5) {
        if generator.dice.percent(12) {
            steps.push(generator.query());
        }
        // Maintenance has work to do only after a change, so a second draw makes the two alternate more often.
        let op = generator.dice.pick(&weighted);
        previous = if op.changes_rows() == previous.changes_rows() { generator.dice.pick(&weighted) } else { op };
        steps.push(generator.write(previous));
    }
    steps.extend((0..3).map(|_| generator.query()));
    steps
}

struct Generator {
    dice: Dice,
    domains: Vec<Domain>,
    indexes: Vec<CreateIndex>,
    /// `id`, the domains, and `w`, which no index is on; in any order.
    columns: Vec<Column>,
    has_stable_ids: bool,
    defers_remaps: bool,
    last_id: usize,
}

impl Generator {
    fn new(mut dice: Dice, scope: &Scope) -> Self {
        let types = &if scope.index_types.is_empty() { Scope::all_index_types() } else { scope.index_types.clone() };
        let (mut domains, mut indexes) = (Vec::new(), Vec::new());
        for name in ["a", "b"].into_iter().take(if dice.percent(25) { 2 } else { 1 }) {
            let mut index = CreateIndex::new(&format!("{name}_idx"), name, dice.pick(types));
            if index.index_type == IndexType::Json {
                (index.path, index.target) =
                    (Some(dice.pick(&["p", "p", "p", "$.p"]).to_owned()), Some(dice.pick(JSON_TARGETS)));
            }
            let (storage, needs) = (index.storage(), index.index_type.details_type().traits().holds);
            let has_pages = storage.details_type().traits().has_pages;
            index.page_rows = (has_pages && dice.percent(35)).then(|| dice.between(2, 3) as u32);
            index.train = matches!(needs, Holds::Documents | Holds::Vectors) || dice.percent(92);
            domains.push(Domain::for_index(name, storage, index.target.is_some(), &mut dice));
            indexes.push(index);
        }
        let key_index = dice.pick(types);
        if key_index.details_type().traits().holds == Holds::Scalars && dice.percent(25) {
            indexes.push(CreateIndex::new("id_idx", "id", key_index));
        }
        let typed = domains.iter().map(|domain| (domain.name, domain.column_type()));
        let typed = [("id", ColumnType::Int64)].into_iter().chain(typed).chain([("w", ColumnType::Int64)]);
        let mut columns: Vec<Column> = typed.map(|(name, column_type)| Column::new(name, column_type)).collect();
        if dice.percent(15) {
            dice.shuffle(&mut columns);
        }
        let has_stable_ids = dice.percent(50);
        // Lance refuses to defer a remap under stable ids, and a refusal ends the history.
        let defers_remaps = dice.percent(if has_stable_ids { 3 } else { 55 });
        Self { dice, domains, indexes, columns, has_stable_ids, defers_remaps, last_id: 0 }
    }

    fn create(&mut self) -> Step {
        let mut create = Create::default();
        (create.columns, create.rows) = (self.columns.clone(), self.new_rows(2, 6));
        create.stable_row_ids = self.has_stable_ids;
        create.rows_per_fragment = self.dice.percent(90).then(|| self.dice.between(2, 3));
        Step::Create(create)
    }

    fn write(&mut self, op: Op) -> Step {
        match op {
            Op::Append => Step::Append(Append::new(self.new_rows(1, 3))),
            Op::Delete => Step::Delete(Delete::new(self.rows_to_change())),
            Op::Update => {
                let domain = self.dice.pick(&self.domains);
                let (column, literal) = match self.dice.percent(70) {
                    true => (domain.name, domain.assignment(&mut self.dice)),
                    false => ("w", self.dice.between(0, 2).to_string()),
                };
                Step::Update(Update::new([(column.to_owned(), literal)].into(), Some(self.rows_to_change())))
            }
            Op::MergeInsert => self.merge_insert(),
            Op::RewriteColumns => {
                let columns = self.key_and_one_more();
                let rows = self.source(&columns);
                Step::RewriteColumns(RewriteColumns::new(columns, rows))
            }
            Op::Optimize => Step::Optimize(Optimize::new(self.dice.pick(OptimizeMode::ALL))),
            Op::Compact => {
                let mut compact = Compact::default();
                compact.defer_remap = self.defers_remaps && self.dice.percent(90);
                Step::Compact(compact)
            }
            Op::CreateIndex => Step::CreateIndex(self.dice.pick(&self.indexes)),
            Op::DropIndex => Step::DropIndex(DropIndex::new(self.dice.pick(&self.indexes).name)),
        }
    }

    fn merge_insert(&mut self) -> Step {
        let is_partial = self.dice.percent(55);
        let mut columns = if is_partial { self.key_and_one_more() } else { self.names() };
        if self.dice.percent(20) {
            self.dice.shuffle(&mut columns);
        }
        let (mut rows, in_place) =
            (self.source(&columns), is_partial.then(|| self.dice.pick(&[None, Some(true), Some(false)])).flatten());
        let insert = in_place != Some(true) && self.dice.percent(35);
        if insert {
            self.last_id += 1;
            rows.push(self.row(&columns, self.last_id));
        }
        let mut merge = MergeInsert::default();
        (merge.on, merge.columns, merge.rows) = (vec!["id".to_owned()], columns, rows);
        (merge.insert, merge.in_place) = (insert, in_place);
        Step::MergeInsert(merge)
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    fn key_and_one_more(&mut self) -> Vec<String> {
        let other = if self.dice.percent(80) { self.dice.pick(&self.domains).name } else { "w" };
        vec!["id".to_owned(), other.to_owned()]
    }

    fn row(&mut self, columns: &[String], id: usize) -> Row {
        let mut cell = |name: &String| match self.domains.iter().find(|domain| domain.name == name) {
            Some(domain) => domain.cell(&mut self.dice),
            None if name == "id" => json!(id),
            None => self.dice.pick(&[json!(0), json!(0), json!(1), Value::Null]),
        };
        columns.iter().map(&mut cell).collect()
    }

    fn new_rows(&mut self, least: usize, most: usize) -> Vec<Row> {
        let (names, first) = (self.names(), self.last_id + 1);
        self.last_id += self.dice.between(least, most);
        (first..=self.last_id).map(|id| self.row(&names, id)).collect()
    }

    /// Rows for one or two ids that were given out, and may have been deleted since.
    fn source(&mut self, columns: &[String]) -> Vec<Row> {
        self.some_ids().into_iter().map(|id| self.row(columns, id)).collect()
    }

    fn some_ids(&mut self) -> Vec<usize> {
        let mut ids: Vec<usize> = (0..self.dice.between(1, 2)).map(|_| self.dice.between(1, self.last_id)).collect();
        ids.dedup();
        ids
    }

    fn rows_to_change(&mut self) -> String {
        if self.dice.percent(30) { self.filter(1) } else { self.on_ids() }
    }

    fn on_ids(&mut self) -> String {
        match self.some_ids().as_slice() {
            [a, b] => format!("id IN ({a}, {b})"),
            ids => format!("id {} {}", self.dice.pick(&["=", "=", "=", "<=", ">"]), ids[0]),
        }
    }

    fn filter(&mut self, depth: usize) -> String {
        match self.dice.between(0, 9) {
            0 | 1 if depth > 0 => format!("NOT ({})", self.filter(depth - 1)),
            2 | 3 if depth > 0 => {
                let (left, connective) = (self.filter(depth - 1), self.dice.pick(&["AND", "OR"]));
                let right = match self.dice.between(0, 5) {
                    0 => "w = 0".to_owned(),
                    1 => self.on_ids(),
                    _ => self.filter(depth - 1),
                };
                format!("({left}) {connective} ({right})")
            }
            _ => self.dice.pick(&self.domains).predicate(&mut self.dice),
        }
    }

    fn query(&mut self) -> Step {
        let (domain, mut query) = (self.dice.pick(&self.domains), Query::default());
        match domain.kind {
            Kind::Words => query.text_match = Some(TextMatch::new(domain.name, &domain::words(&mut self.dice, 1, 3))),
            Kind::Vector => {
                query.nearest =
                    Some(Nearest::new(domain.name, domain::vector(&mut self.dice), self.dice.pick(&[1, 2, 3, 20])));
            }
            _ => query.filter = Some(self.filter(2)),
        }
        if query.filter.is_none() && self.dice.percent(30) {
            query.filter =
                Some(if self.dice.percent(40) { format!("NOT ({})", self.on_ids()) } else { self.filter(1) });
        }
        query.limit = (query.nearest.is_none() && self.dice.percent(15)).then(|| self.dice.between(1, 3));
        if self.dice.percent(15) {
            query.select.push(self.dice.pick(&[domain.name, "w"]).to_owned());
        }
        Step::Query(QueryStep::new(query))
    }
}
