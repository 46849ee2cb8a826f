//! A wrong answer as a finding, with some of its rows and its fault.

use anyhow::Result;
use conformance_spec::wording::clip;
use reference_impl::rules::ownership;
use roaring::RoaringTreemap;

use super::{Context, OwnQuery, blame, rows::Mistake, truth::worked};
use crate::{
    CheckId,
    finding::{EXAMPLES, ExampleRow, Finding},
    read::{examples, rows::Source},
    releases::{Naming, Releases},
    remedy::Remedy,
    table::Column,
    verdict::QueryReport,
};

impl Context<'_> {
    pub fn finding(&self, own: &OwnQuery, mistake: &Mistake, report: &QueryReport) -> Result<Finding> {
        let mut shown = Vec::new();
        for (how, rows) in &mistake.rows {
            let some = RoaringTreemap::from_iter(rows.iter().take((EXAMPLES / mistake.rows.len()).max(1)));
            let mut live = self.reading.examples(Naming::ById, &some)?;
            let filtered = self.columns.iter().filter(|column| column.field_ids.len() <= 2 && own.reads(column));
            let key = Column::key(&self.table.manifest.fields);
            let searched = own.searched().first().and_then(|name| self.column(name));
            let column = searched.or(filtered.min_by_key(|column| key.iter().any(|it| it.field.id == column.field.id)));
            worked(examples::describe(
                self.reading,
                &mut live,
                column.map(|column| Source { column, naming: Naming::ById, json: None }),
            ))?
            .ok();
            let gone = some.iter().filter(|&id| live.iter().all(|it| it.row_id != id));
            let gone = Vec::from_iter(gone.map(|row_id| ExampleRow {
                row_id,
                wrong: Some("deleted".to_owned()),
                ..ExampleRow::default()
            }));
            shown.extend(live.into_iter().map(|it| ExampleRow { wrong: Some((*how).to_owned()), ..it }).chain(gone));
        }
        let (release, names) = (self.reader.release(), Vec::from_iter(report.given.indexes.iter().map(String::as_str)));
        let mut read = self.table.indexes.iter().filter(|index| names.contains(&index.name.as_str()));
        let is_lagging =
            read.any(|index| !ownership::uncovered(&self.table.fragments.ids, &index.coverages()).is_empty());
        let fault = blame::by_form(own, mistake, &self.profile.with_only(&names), &release, is_lagging);
        let message = format!("Line {}, {}, {}.", own.line, own.shown(), clip(mistake.what.trim_end_matches('.'), 400));
        let finding = Finding::error(CheckId::OwnQuery, "QRY-1", message).mended_by(Remedy::NONE);
        Ok(Finding {
            rows: Some(mistake.rows.iter().map(|(_, rows)| rows.len()).sum()).filter(|&rows| rows > 0),
            examples: shown,
            fault: fault.map(|it| it.id.clone()),
            ..finding.affecting(release.major().map(Releases::only).unwrap_or_default())
        })
    }
}
