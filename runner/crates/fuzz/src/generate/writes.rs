//! One write of each kind.

use conformance_spec::model::{
    AddColumn, Append, CastColumn, ColumnType, Compact, Delete, DropColumn, DropIndex, MergeDelete, MergeInsert,
    Optimize, OptimizeMode, RenameColumn, RewriteColumns, Route, Row, Step, Update,
};

use super::{
    queries::is_plain,
    table::{KEY, SPARE, Table},
};
use crate::{dice::Dice, scope::Op};

impl Table {
    /// `None` if this table has no room for such a write.
    pub fn write(&mut self, op: Op, dice: &mut Dice) -> Option<Step> {
        let domain = dice.pick(&self.domains);
        Some(match op {
            Op::Append => {
                let some = dice.percent(8).then(|| self.key_and_one_more(dice));
                let mut append =
                    Append::new(self.new_rows(&some.clone().unwrap_or(self.names()), dice.between(1, 3), dice));
                append.columns = some;
                Step::Append(append)
            }
            Op::Delete => {
                let mut delete = Delete::new(self.rows_to_change(dice));
                delete.route = dice.percent(10).then_some(Route::Expression).filter(|_| is_plain(&delete.filter));
                Step::Delete(delete)
            }
            Op::Update => {
                let own = domain.assignment(dice).filter(|_| dice.percent(70)).map(|literal| (domain.name, literal));
                let set = own.unwrap_or_else(|| (SPARE.to_owned(), dice.between(0, 2).to_string()));
                Step::Update(Update::new([set].into(), dice.percent(95).then(|| self.rows_to_change(dice))))
            }
            Op::MergeInsert => self.merge_insert(dice),
            Op::RewriteColumns => Step::RewriteColumns(self.change_in_place(dice)),
            Op::ReplaceData => Step::ReplaceData(self.change_in_place(dice)),
            Op::Overlay => Step::Overlay(self.change_in_place(dice)),
            Op::Optimize => {
                let mut optimize = Optimize::new(dice.pick(OptimizeMode::ALL));
                match dice.between(0, 9) {
                    0 => optimize.max_rows_per_segment = Some(dice.between(2, 4) as u64),
                    1 | 2 => optimize.max_rows_per_task = Some(dice.between(1, 3) as u64),
                    3 => optimize.retrain = domain.is_vector(),
                    _ => {}
                }
                Step::Optimize(optimize)
            }
            Op::Compact => {
                let mut compact = Compact::default();
                compact.defer_remap = self.defers_remaps && dice.percent(70);
                match dice.between(0, 15) {
                    0 => (compact.repack, compact.defer_remap) = (true, false),
                    1 | 2 => compact.rows_per_fragment = Some(dice.between(3, 5) as u64),
                    3 => compact.exclude = vec![dice.between(0, 2) as u32],
                    4 => compact.binary_copy = true,
                    _ => {}
                }
                Step::Compact(compact)
            }
            Op::Maintain => Step::Maintain(Default::default()),
            Op::Cleanup => Step::Cleanup(Default::default()),
            Op::CreateIndex => Step::CreateIndex(dice.pick(&self.indexes)),
            Op::DropIndex => Step::DropIndex(DropIndex::new(dice.pick(&self.indexes).name)),
            Op::AddColumn => {
                let (column_type, source) = (domain.column().column_type, dice.percent(50).then_some(&domain.name));
                // A copy is made by SQL, which does not keep an extension type.
                let source = source.filter(|_| column_type != ColumnType::Json && !domain.is_shape());
                // A name that was dropped or renamed may come back.
                let name = ["a", "b", "c"].into_iter().find(|name| self.columns.iter().all(|it| it.name != *name))?;
                Step::AddColumn(AddColumn::new(name, column_type, source.cloned()))
            }
            Op::DropColumn => {
                Step::DropColumn(DropColumn::new(if self.domains.len() > 1 { &domain.name } else { SPARE }))
            }
            Op::RenameColumn => Step::RenameColumn(RenameColumn::new(&domain.name, domain.name.clone() + "r")),
            Op::CastColumn => {
                Step::CastColumn(CastColumn::new(SPARE, dice.pick(&[ColumnType::Int32, ColumnType::Int16])))
            }
            Op::Overwrite => Step::Overwrite(self.create(dice)),
            Op::Recreate => Step::Recreate(self.create(dice)),
            Op::Open | Op::Race | Op::Restore | Op::Branch | Op::Clone | Op::Tag => return None,
        })
    }

    fn merge_insert(&mut self, dice: &mut Dice) -> Step {
        let (mut merge, is_partial) = (MergeInsert::default(), dice.percent(55));
        merge.on = vec![KEY.to_owned()];
        merge.columns = if is_partial { self.key_and_one_more(dice) } else { self.names() };
        if dice.percent(35) {
            dice.shuffle(&mut merge.columns);
        }
        merge.rows = self.source(&merge.columns, dice);
        merge.delete = dice.percent(10).then(|| dice.pick(MergeDelete::ALL));
        merge.in_place = dice.pick(&[None, Some(true), Some(false)]).filter(|_| is_partial && merge.delete.is_none());
        merge.insert = merge.in_place != Some(true) && dice.percent(45);
        if merge.insert {
            merge.rows.extend(self.new_rows(&merge.columns, 1, dice));
        }
        Step::MergeInsert(merge)
    }

    fn change_in_place(&self, dice: &mut Dice) -> RewriteColumns {
        let columns = self.key_and_one_more(dice);
        let mut rows = self.source(&columns, dice);
        rows.retain(|row| !row[0].is_null());
        RewriteColumns::new(columns, rows)
    }

    fn key_and_one_more(&self, dice: &mut Dice) -> Vec<String> {
        vec![KEY.to_owned(), if dice.percent(80) { dice.pick(&self.domains).name } else { SPARE.to_owned() }]
    }

    fn source(&self, columns: &[String], dice: &mut Dice) -> Vec<Row> {
        self.some_ids(dice).into_iter().map(|id| self.row(columns, id, dice)).collect()
    }

    fn rows_to_change(&self, dice: &mut Dice) -> String {
        match dice.between(0, 19) {
            0 => format!("{KEY} > 0"),
            1..=4 => self.filter(1, dice),
            _ => self.on_ids(dice),
        }
    }
}
