//! Tests that alter a table's metadata, which the command line cannot do.

use std::{fs, path::PathBuf};

use conformance_spec::{Any, IndexType, messages::table::IndexSection};
use proptest::{collection::vec, prelude::*, sample::Index};
use prost::Message;
use reference_impl::details::{encode_json, type_url};
use walkdir::WalkDir;

use super::*;
use crate::disk::{manifest::ManifestFile, seeded};

/// A scratch copy of a fixture, and its files.
fn copy_of(name: &str) -> (tempfile::TempDir, Vec<PathBuf>) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/audit_tables/{name}.lance"));
    let (copy, mut files) = (tempfile::tempdir().unwrap(), Vec::new());
    for entry in WalkDir::new(&source).sort_by_file_name().into_iter().map(Result::unwrap) {
        let path = copy.path().join(entry.path().strip_prefix(&source).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(path).unwrap();
        } else {
            fs::copy(entry.path(), &path).unwrap();
            files.push(path);
        }
    }
    (copy, files)
}

fn audit(root: &Path, reader: Option<Release>) -> TableReport {
    Audit { known: &Known::load().unwrap(), reader, deep: None }.table(root).unwrap()
}

/// Audits a healthy table of two btree segments over strings, after `change`.
fn audit_after(reader: Option<Release>, change: impl Fn(&mut ManifestFile)) -> TableReport {
    let (copy, _) = copy_of("appended");
    let mut file = ManifestFile::latest(copy.path()).unwrap();
    change(&mut file);
    let mut append = |message: Vec<u8>| {
        let offset = file.bytes.len() as u64;
        file.bytes.extend((message.len() as u32).to_le_bytes().into_iter().chain(message));
        offset
    };
    file.manifest.index_section = Some(append(IndexSection { indices: file.segments }.encode_to_vec()));
    let offset = append(file.manifest.encode_to_vec());
    fs::write(file.path, [&file.bytes[..], &offset.to_le_bytes(), b"\0\0\x02\0LANC"].concat()).unwrap();
    audit(copy.path(), reader)
}

#[track_caller]
fn assert_finds(report: &TableReport, check: &str, severity: Severity) {
    assert!(report.findings.iter().any(|found| found.check == check && found.severity == severity), "{report:#?}");
    assert_ne!(report.verdict, Verdict::Clean);
}

fn json_over(url: &str, data_type: i32, target_version: Option<u32>) -> Any {
    encode_json("k", Any { type_url: url.to_owned(), value: Vec::new() }, data_type, target_version)
}

#[test]
fn faulty_details_are_found() {
    let (btree, any) = (type_url(IndexType::Btree), |url: &str, value| Any { type_url: url.to_owned(), value });
    for (details, check, severity) in [
        (any(btree, vec![0x0a, 0x7f]), "malformed-details", Severity::Error),
        (any("/other.Index", Vec::new()), "unknown-type", Severity::Warning),
        (json_over("/other.Index", 4, None), "unknown-target", Severity::Error),
        (json_over(btree, 2, None), "type-contradicts-files", Severity::Error),
        (json_over(btree, 99, None), "unknown-data-type", Severity::Warning),
        (json_over(btree, 4, Some(99)), "target-too-new", Severity::Error),
        (json_over(type_url(IndexType::Ngram), 0, None), "no-recorded-type", Severity::Warning),
        (json_over(type_url(IndexType::Fm), 4, None), "stamped-below-target", Severity::Warning),
    ] {
        let report = audit_after(None, |file| file.segments[0].index_details = Some(details.clone().into()));
        assert_finds(&report, check, severity);
    }
}

#[test]
fn segments_must_agree_on_the_type_and_not_overlap() {
    let report = audit_after(None, |file| {
        for (segment, data_type) in file.segments.iter_mut().zip([2, 4]) {
            segment.index_details = Some(json_over(type_url(IndexType::Bloomfilter), data_type, None).into());
        }
        file.segments[1].fragment_bitmap = file.segments[0].fragment_bitmap.clone();
    });
    assert_finds(&report, "types-disagree", Severity::Error);
    assert_finds(&report, "overlap", Severity::Error);
}

#[test]
fn a_newer_version_is_deleted_then_hidden_then_read() {
    let under = |reader| audit_after(Some(reader), |file| file.segments[1].index_version = Some(1));
    assert_finds(&under(11), "deleted-by-reader", Severity::Error);
    assert_finds(&under(12), "hidden-from-reader", Severity::Warning);
    assert_eq!(under(14).verdict, Verdict::Clean);
}

#[test]
fn an_unknown_feature_names_the_checks_that_were_not_made() {
    let report = audit_after(None, |file| file.manifest.reader_feature_flags |= 1 << 12);
    assert_eq!(report.verdict, Verdict::Unreadable);
    assert!(report.findings[0].message.contains("stale entries, known damage, because the table uses a fragment tree"));
}

#[test]
fn a_path_that_leaves_the_table_is_refused() {
    for path in ["../../x", "/x"] {
        let report = audit_after(None, |file| file.segments[0].files[0].path = path.to_owned());
        assert!(report.errors[0].contains("leaves its folder"), "{report:?}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_garbled_file_gives_a_report_whose_errors_name_the_table(
        name in prop::sample::select(vec!["moved", "moved-cleaned", "patched", "patched-cleaned"]),
        file: Index,
        changes in vec(any::<(Index, u8)>(), 1..6),
    ) {
        let (copy, files) = copy_of(name);
        let mut bytes = fs::read(file.get(&files)).unwrap();
        for (position, byte) in changes {
            *position.get_mut(&mut bytes) = byte;
        }
        fs::write(file.get(&files), bytes).unwrap();
        let report = audit(copy.path(), None);
        prop_assert!(report.errors.iter().all(|error| error.contains(&report.table)), "{report:?}");
        prop_assert_eq!(report.errors.is_empty(), report.verdict != Verdict::Unreadable);
    }

    #[test]
    fn a_truncated_manifest_or_index_file_is_never_clean(file: Index, length: Index) {
        let (copy, mut files) = copy_of("appended");
        let newest = ManifestFile::latest(copy.path()).unwrap().path;
        files.retain(|path| *path == newest || path.starts_with(copy.path().join("_indices")));
        let bytes = fs::read(file.get(&files)).unwrap();
        fs::write(file.get(&files), &bytes[..length.index(bytes.len())]).unwrap();
        prop_assert!(audit(copy.path(), None).verdict <= Verdict::Unsafe);
    }
}
