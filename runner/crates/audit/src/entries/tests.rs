//! The full check of real index files. Their rows were decoded beforehand, so a test can change any of them.

use std::{collections::BTreeSet, fs, path::Path, rc::Rc};

use arrow_array::{RecordBatch, make_array};
use arrow_data::transform::MutableArrayData;
use arrow_ipc::{reader::StreamReader, writer::StreamWriter};
use conformance_spec::model::FileColumns;
use conformance_spec::model::{Answer, Failure, Query};
use engines::RequestError;
use table_files::Location;

use crate::{
    Asking, Aspect, Audit, CheckId, Target,
    engine::{Engine, Engines, FileRequest, Scratch, Snapshot, Who},
    finding::Severity,
    releases::Known,
    settings::Settings,
    table::Table,
    verdict::{Status, TableReport, Verdict},
};

/// Only a real engine can make its terms.
const TEXT: &str = "inverted";

/// An engine that gives the recorded rows, with one cell in place of another.
#[derive(Clone, Default)]
struct Recorded {
    /// A part of the file's path, the column, and the rows to which and from which a cell is copied.
    change: Option<(String, &'static str, [usize; 2])>,
    /// What it says to any query with an index in it.
    answer: Option<Result<Answer, RequestError>>,
}

impl Recorded {
    fn rows(&self, file: &Location) -> RecordBatch {
        let stream = fs::File::open(format!("{file}.arrow")).unwrap();
        let batch = StreamReader::try_new(stream, None).unwrap().next().unwrap().unwrap();
        let Some((_, name, [to, from])) = self.change.clone().filter(|it| file.to_string().contains(&it.0)) else {
            return batch;
        };
        let (mut columns, place) = (batch.columns().to_vec(), batch.schema().index_of(name).unwrap());
        let cells = columns[place].to_data();
        let mut changed = MutableArrayData::new(vec![&cells], false, cells.len());
        for (start, end) in [(0, to), (from, from + 1), (to + 1, cells.len())] {
            changed.try_extend(0, start, end).unwrap();
        }
        columns[place] = make_array(changed.freeze());
        RecordBatch::try_new(batch.schema(), columns).unwrap()
    }

    fn audit(&self) -> TableReport {
        let asking = self.answer.as_ref().map(|_| Asking { is_deep: false, min_recall: None });
        Audit { engines: Some(self), asking, ..Audit::new(&Known::load().unwrap()) }.table(&Target::newest(root()))
    }
}

impl Engines for Recorded {
    fn start(&self, _: Who) -> Result<Rc<dyn Engine + '_>, RequestError> {
        Ok(Rc::new(self.clone()))
    }
}

impl Engine for Recorded {
    fn release(&self) -> engines::Release {
        engines::Release::pylance("15.0.0")
    }

    fn read(&self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), RequestError> {
        for (
            number,
            FileRequest { file, columns: FileColumns::Columns(names) | FileColumns::Field { names, .. }, rows },
        ) in files.iter().enumerate().filter(|(_, it)| it.rows.as_ref().is_none_or(|rows| !rows.is_empty()))
        {
            let all = self.rows(file);
            let places = Vec::from_iter(names.iter().map(|name| all.schema().index_of(name).unwrap()));
            let rows = rows.clone().map_or(0..all.num_rows(), |rows| rows.start as usize..rows.end as usize);
            let batch = all.project(&places).unwrap().slice(rows.start, rows.len());
            let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
            writer.write(&batch).unwrap();
            if !take(number, writer.into_inner().unwrap()) {
                break;
            }
        }
        Ok(())
    }

    fn query(&self, _: &Snapshot, query: Query, _: bool) -> Result<Answer, RequestError> {
        if query.scan {
            return Err(RequestError::unsupported("it cannot turn an index off"));
        }
        let only_opens = query.limit == Some(1);
        self.answer.clone().filter(|_| !only_opens).unwrap_or(Ok(Answer::default()))
    }

    fn build(&self, _: &[u8], _: &str, _: &Settings) -> Result<Scratch, RequestError> {
        Err(RequestError::unsupported("it builds nothing"))
    }
}

fn root() -> Location {
    Location::local(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/audit_tables/decoded.lance"))
}

fn failing(report: &TableReport) -> BTreeSet<&str> {
    report.findings.iter().filter(|it| it.severity == Severity::Error).filter_map(|it| it.index.as_deref()).collect()
}

#[test]
fn sound_entries_pass_and_terms_that_nobody_makes_are_not_checked() {
    let report = Recorded::default().audit();
    assert_eq!((report.verdict, report.checks.len()), (Verdict::NotFullyChecked, 12), "{report:#?}");
    for index in &report.checks {
        let is_sound = super::ASPECTS.iter().all(|aspect| index.aspects[aspect] == Status::Sound);
        assert_eq!(is_sound, index.name != TEXT, "{index:#?}");
        assert!(matches!(index.aspects[&Aspect::Answers], Status::NotChecked(_)));
    }
}

#[test]
fn one_changed_value_fails_each_index_of_its_column_and_names_the_row() {
    for (column, indexes) in [
        ("number", &["bitmap", "bloomfilter", "btree", "zonemap"][..]),
        ("labels", &["labellist"]),
        ("text", &["fm", "ngram"]),
        ("vector", &["ivf_flat", "ivf_hnsw_sq", "ivf_pq", "ivf_rq"]),
    ] {
        for rows @ [row, _] in [[0, 539], [539, 0], [57, 300], [300, 100]] {
            let report = Recorded { change: Some(("/data/".to_owned(), column, rows)), answer: None }.audit();
            assert_eq!(Vec::from_iter(failing(&report)), indexes, "{column} {rows:?}");
            for found in report.findings.iter().filter(|it| it.severity == Severity::Error) {
                assert_eq!((found.rows, found.examples[0].row_id), (Some(1), row as u64), "{found:?}");
            }
        }
    }
}

#[test]
fn one_changed_cell_of_an_index_file_fails_that_index() {
    let table = Table::open(&root(), None).unwrap();
    for (index, file, columns, rows) in [
        ("btree", "page_data", &["values", "ids"][..], [20, 400]),
        ("btree", "page_lookup", &["min", "page_idx"], [1, 5]),
        ("btree", "page_lookup", &["max"], [5, 1]),
        ("bitmap", "bitmap_page_lookup", &["keys", "bitmaps"], [3, 90]),
        ("labellist", "bitmap_page_lookup", &["keys", "bitmaps"], [1, 2]),
        ("zonemap", "zonemap", &["min", "zone_start"], [1, 5]),
        ("zonemap", "zonemap", &["max"], [8, 1]),
        ("zonemap", "zonemap", &["zone_length"], [1, 8]),
        ("bloomfilter", "bloomfilter", &["bloom_filter_data", "zone_start"], [1, 5]),
        ("ngram", "ngram_postings", &["tokens", "posting_list"], [0, 1]),
        ("fm", "part_0_fm", &["words", "bit_len"], [0, 3]),
        ("ivf_flat", "auxiliary", &["_rowid", "flat"], [3, 4]),
        ("ivf_pq", "auxiliary", &["_rowid", "__pq_code"], [3, 4]),
        ("ivf_rq", "auxiliary", &["_rabit_codes", "__blocked_ex_codes", "__scale_factors", "__add_factors_ex"], [3, 4]),
        ("ivf_hnsw_sq", "auxiliary", &["_rowid", "__sq_code"], [3, 4]),
        ("ivf_hnsw_sq", "index", &["__vector_id"], [3, 4]),
    ] {
        let folder = &table.indexes.iter().find(|it| it.name == index).unwrap().segments[0].folder;
        for column in columns {
            let report = Recorded { change: Some((format!("{folder}/{file}."), column, rows)), answer: None }.audit();
            assert_eq!(Vec::from_iter(failing(&report)), [index], "{file} {column}");
        }
    }
}

#[test]
fn a_reader_that_loses_rows_fails_and_its_store_s_trouble_does_not() {
    let under = |answer| Recorded { change: None, answer: Some(answer) }.audit();
    let report = under(Ok(Answer::default()));
    let wrong = report.findings.iter().filter(|it| it.check == CheckId::WrongAnswers);
    assert_eq!(
        wrong.count(),
        report.checks.len() - 2,
        "all but the text and the second under L2: {:?}",
        failing(&report)
    );

    let report = under(Err(Failure::Refused("Input/output error (os error 5)".to_owned()).into()));
    assert_eq!((report.verdict, failing(&report).len()), (Verdict::Unreadable, 0));
}
