//! Tests that alter a table's metadata, which the command line cannot do.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use conformance_spec::{
    model::{Any, DetailsType},
    wire::table::IndexSection,
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use prost::Message;
use reference_impl::rules::details::encode_json;
use table_files::{Kind, Location, Object, Store, manifest::ManifestFile};
use walkdir::WalkDir;

use crate::{
    Audit, CheckId, Target,
    finding::{Evidence, Severity},
    releases::Known,
    verdict::{TableReport, Verdict},
};

/// A table that is on no disk, so that a read which goes around the store fails.
#[derive(Clone)]
struct Memory(BTreeMap<PathBuf, Vec<u8>>);

/// The content of a file that may not be read.
const REFUSED: &[u8] = b"refused";

impl Store for Memory {
    fn kind(&self, path: &Path) -> io::Result<Kind> {
        if self.0.contains_key(path) { Ok(Kind::File) } else { self.list(path).map(|_| Kind::Folder) }
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let names: BTreeSet<_> =
            self.0.keys().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next()).collect();
        if names.is_empty() {
            Err(io::ErrorKind::NotFound.into())
        } else {
            Ok(names.into_iter().map(Into::into).collect())
        }
    }

    fn open(&self, path: &Path) -> io::Result<Object> {
        let bytes = self.0.get(path).ok_or(io::ErrorKind::NotFound)?.clone();
        if bytes == REFUSED {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let size = bytes.len() as u64;
        Ok(Object {
            size,
            read_at: Box::new(move |at, buffer| io::Read::read_exact(&mut &bytes[at as usize..], buffer)),
        })
    }

    fn uri(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}

impl Memory {
    fn copy_of(name: &str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/audit_tables/{name}.lance"));
        let files = WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
        let key = |path: &Path| Path::new("in-memory").join(path.strip_prefix(&source).unwrap());
        Self(files.map(|entry| (key(entry.path()), fs::read(entry.path()).unwrap())).collect())
    }

    fn root(&self) -> Location {
        Location::new(Arc::new(self.clone()), "in-memory")
    }

    fn audit(&self, reader: Option<&str>) -> TableReport {
        let reader = reader.map(engines::Release::pylance);
        Audit { reader: reader.as_ref(), ..Audit::new(&Known::load().unwrap()) }.table(&Target::newest(self.root()))
    }
}

/// The same cases on every run, unless `PROPTEST_RNG_SEED` says otherwise.
pub(crate) fn seeded() -> Config {
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

fn type_url(details_type: DetailsType) -> &'static str {
    details_type.traits().url
}

/// Audits a healthy table of two btree segments over strings, after `change`.
fn audit_after(reader: Option<&str>, change: impl Fn(&mut ManifestFile)) -> TableReport {
    let mut copy = Memory::copy_of("appended");
    let mut file = ManifestFile::latest(&copy.root()).unwrap();
    change(&mut file);
    let mut append = |message: Vec<u8>| {
        let offset = file.bytes.len() as u64;
        file.bytes.extend((message.len() as u32).to_le_bytes().into_iter().chain(message));
        offset
    };
    file.manifest.index_section = Some(append(IndexSection { indices: file.segments }.encode_to_vec()));
    let offset = append(file.manifest.encode_to_vec());
    copy.0.insert(file.path.path().to_owned(), [&file.bytes[..], &offset.to_le_bytes(), b"\0\0\x02\0LANC"].concat());
    copy.audit(reader)
}

#[track_caller]
fn assert_finds(report: &TableReport, check: CheckId, severity: Severity) {
    assert!(report.findings.iter().any(|found| found.check == check && found.severity == severity), "{report:#?}");
    assert_ne!(report.verdict, Verdict::Clean);
}

fn json_over(url: &str, data_type: i32, target_version: Option<u32>) -> Any {
    encode_json("k", Any { type_url: url.to_owned(), value: Vec::new() }, data_type, target_version)
}

#[test]
fn faulty_details_are_found() {
    let (btree, any) = (type_url(DetailsType::Btree), |url: &str, value| Any { type_url: url.to_owned(), value });
    for (details, check, severity) in [
        (any(btree, vec![0x0a, 0x7f]), CheckId::MalformedDetails, Severity::Error),
        (any("/other.Index", Vec::new()), CheckId::UnknownType, Severity::Warning),
        (json_over("/other.Index", 4, None), CheckId::UnknownTarget, Severity::Error),
        (json_over(btree, 2, None), CheckId::TypeContradictsFiles, Severity::Error),
        (json_over(btree, 99, None), CheckId::UnknownDataType, Severity::Warning),
        (json_over(btree, 4, Some(99)), CheckId::TargetTooNew, Severity::Error),
        (json_over(type_url(DetailsType::Ngram), 0, None), CheckId::NoRecordedType, Severity::Note),
        (json_over(type_url(DetailsType::Fm), 4, None), CheckId::StampedBelowTarget, Severity::Note),
    ] {
        let report = audit_after(None, |file| file.segments[0].index_details = Some(details.clone().into()));
        assert_finds(&report, check, severity);
    }
}

#[test]
fn segments_must_agree_on_the_type_and_not_overlap() {
    let report = audit_after(None, |file| {
        for (segment, data_type) in file.segments.iter_mut().zip([2, 4]) {
            segment.index_details = Some(json_over(type_url(DetailsType::Bloomfilter), data_type, None).into());
        }
        file.segments[1].fragment_bitmap = file.segments[0].fragment_bitmap.clone();
    });
    assert_finds(&report, CheckId::TypesDisagree, Severity::Error);
    assert_finds(&report, CheckId::Overlap, Severity::Error);
}

#[test]
fn a_newer_version_is_deleted_then_hidden_then_read() {
    let under = |reader| audit_after(Some(reader), |file| file.segments[1].index_version = Some(1));
    assert_finds(&under("11"), CheckId::DeletedByReader, Severity::Error);
    assert_finds(&under("12"), CheckId::HiddenFromReader, Severity::Warning);
    assert_eq!(under("14").verdict, Verdict::NotFullyChecked);
}

#[test]
fn an_unknown_feature_names_the_checks_that_were_not_made() {
    let report = audit_after(None, |file| file.manifest.reader_feature_flags |= 1 << 12);
    assert_eq!(report.verdict, Verdict::Unreadable);
    assert!(report.findings[0].message.contains("answers, because the table uses a fragment tree"));
}

#[test]
fn a_path_that_leaves_the_table_is_refused() {
    for path in ["../../x", "/x"] {
        let report = audit_after(None, |file| file.segments[0].files[0].path = path.to_owned());
        assert!(report.errors[0].contains("leaves its folder"), "{report:?}");
    }
}

#[test]
fn a_refused_read_is_never_damage() {
    let whole = Memory::copy_of("appended");
    for path in whole.0.keys().filter(|path| path.starts_with("in-memory/_indices")) {
        let mut copy = whole.clone();
        copy.0.insert(path.clone(), REFUSED.to_vec());
        let report = copy.audit(None);
        assert_eq!(report.verdict, Verdict::Unreadable);
        assert!(report.findings.iter().all(|finding| finding.evidence == Evidence::Unchecked), "{report:?}");
    }
}

#[test]
fn only_what_the_reader_misreads_is_found() {
    let table = Memory::copy_of("moved");
    assert_finds(&table.audit(None), CheckId::StaleEntries, Severity::Error);
    assert!(table.audit(Some("15.0.0")).findings.iter().all(|finding| finding.evidence == Evidence::Unchecked));
}

#[test]
fn an_unknown_writer_flag_or_release_does_not_pass() {
    assert_finds(
        &audit_after(None, |file| file.manifest.writer_feature_flags |= 1 << 40),
        CheckId::TableReadOnly,
        Severity::Error,
    );
    for report in [
        audit_after(Some("99.0.0"), |_| {}),
        audit_after(None, |file| file.manifest.writer_version.as_mut().unwrap().version = "99.0.0".to_owned()),
        audit_after(None, |file| file.manifest.fragments[0].files[0].file_major_version = 9),
    ] {
        assert!(
            report.verdict == Verdict::Unreadable && report.errors[0].contains("nothing is known of"),
            "{report:?}"
        );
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
        let mut copy = Memory::copy_of(name);
        let number = file.index(copy.0.len());
        let bytes = copy.0.values_mut().nth(number).unwrap();
        for (position, byte) in changes {
            *position.get_mut(bytes) = byte;
        }
        let report = copy.audit(None);
        prop_assert!(report.errors.iter().all(|error| error.contains(&report.table)), "{report:?}");
        prop_assert_eq!(report.errors.is_empty(), report.verdict != Verdict::Unreadable);
    }

    #[test]
    fn a_truncated_manifest_or_index_file_is_never_clean(file: Index, length: Index) {
        let mut copy = Memory::copy_of("appended");
        let newest = ManifestFile::latest(&copy.root()).unwrap().path;
        let is_needed = |path: &&PathBuf| *path == newest.path() || path.starts_with("in-memory/_indices");
        let files: Vec<PathBuf> = copy.0.keys().filter(is_needed).cloned().collect();
        let bytes = copy.0.get_mut(file.get(&files)).unwrap();
        bytes.truncate(length.index(bytes.len()));
        prop_assert!(copy.audit(None).verdict <= Verdict::Unsafe);
    }
}
