//! What is wrong with the table as a whole: its manifest, and the files that hold its rows.

use std::{collections::BTreeMap, ffi::OsStr};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    wire::table::{DataFile, DataFragment},
    wording::count,
};
use rustc_hash::FxHashSet;
use table_files::{
    Listing, Location, deletions,
    footer::Footer,
    is_missing,
    roots::{DATA, DELETIONS},
};

use crate::{
    CheckId,
    finding::{Finding, Severity},
    releases::{Known, Releases},
    remedy::Remedy,
    table::Table,
    wording,
};

/// Five requests for each folder.
const REMOTE_NAMES: usize = 5000;
/// The plain audit opens the data files of a local table that has no more than these.
const FEW_FILES: usize = 200;
const PREFETCHED_FILES: usize = 256;

/// What keeps the audit from knowing which rows the table has, and which of them a segment covers.
pub fn obstacle(known: &Known, table: &Table) -> Option<String> {
    let describe = |bit| match known.reader_flag_names.get(&bit) {
        Some(name) => format!("{name} (reader flag {bit})"),
        None => format!("an unknown feature (reader flag {bit})"),
    };
    let flags = bits(table.manifest.reader_feature_flags);
    let unknown: Vec<_> = flags.filter(|bit| !known.harmless_reader_flags.contains(bit)).map(describe).collect();
    if !unknown.is_empty() {
        return Some(format!("the table uses {}", unknown.join(" and ")));
    }
    table.deferred.as_ref().err().map(|cause| format!("the fragment reuse index cannot be read: {cause:#}"))
}

fn bits(flags: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| flags >> bit & 1 == 1)
}

/// With `is_thorough`, every file is opened, whatever that costs. `data_files` may have those of a local `data`.
pub fn check(known: &Known, table: &Table, data_files: Option<Listing>, is_thorough: bool) -> Vec<Finding> {
    let mut findings = Vec::from_iter(too_new(known, table).into_iter().chain(read_only(known, table)));
    if !table.fragments.repeated.is_empty() {
        let fragments = wording::fragment_list(&table.fragments.repeated);
        let message = format!("The manifest lists {fragments} twice, so an address does not name one row.");
        let severity = if table.indexes.is_empty() { Severity::Warning } else { Severity::Error };
        let remedy = Remedy::advice("copy the rows to a new table with lance.write_dataset, and index that");
        findings.push(Finding::error(CheckId::RepeatedFragment, "OWN-4", message).rated(severity).mended_by(remedy));
    }
    if let Some(lost) = table.lost_version {
        let message = format!(
            "`latest_version_hint.json` names version {lost}, but the newest manifest is that of {}. The commits between are lost.",
            table.version
        );
        let remedy =
            Remedy::advice("copy the newer manifests; or, if you removed them on purpose, remove the hint too");
        findings.push(Finding::error(CheckId::MissingVersion, "QRY-1", message).mended_by(remedy));
    }
    let mut files = RowFiles { table, is_thorough, troubles: Vec::new(), left_out: None };
    if let Err(cause) = files.check_data(data_files).and_then(|()| files.check_deletions()) {
        files.troubles.push(format!("{cause:#}"));
    }
    if let Some(first) = files.troubles.first() {
        let some = count(files.troubles.len(), "data or deletion file");
        let message = format!("Reads fail on {some} that the manifest names. The first is {first}.");
        findings.push(Finding::error(CheckId::MissingData, "QRY-1", message).mended_by(Remedy::restore()));
    }
    findings.extend(files.left_out.map(|(check, why)| {
        let finding = Finding::error(check, "QRY-1", format!("Only --verify looks for all data files, because {why}."));
        finding.rated(Severity::Note).mended_by(Remedy::NONE)
    }));
    findings
}

fn too_new(known: &Known, table: &Table) -> Option<Finding> {
    let flags = bits(table.manifest.reader_feature_flags);
    let flags = flags.filter_map(|bit| Some((*known.flags_from.get(&bit)?, format!("feature flag {bit}"))));
    let formats: FxHashSet<_> =
        data_files(table).map(|file| (file.file_major_version, file.file_minor_version)).collect();
    let formats = formats.into_iter().map(|(major, minor)| format!("{major}.{minor}"));
    let formats =
        formats.filter_map(|name| Some((*known.file_formats_from.get(&name)?, format!("file format {name}"))));
    let (first, what) = flags.chain(formats).max()?;
    let message = format!("The table uses {what}, which came with Lance {first}. The reader refuses to open it.");
    let remedy = Remedy::advice("copy the rows to a new table that the older release writes");
    let readers = Releases { from: None, to: Some(first - 1) };
    Some(Finding::error(CheckId::TableTooNew, "VER-1", message).affecting(readers).mended_by(remedy))
}

fn read_only(known: &Known, table: &Table) -> Option<Finding> {
    let flags = bits(table.manifest.writer_feature_flags & !table.manifest.reader_feature_flags);
    let (first, bit) = flags.filter_map(|bit| Some((*known.flags_from.get(&bit)?, bit))).max()?;
    let message = format!(
        "The table has the writer flag {bit}, which came with Lance {first}. The reader reads the table, but refuses to write to it."
    );
    let remedy = Remedy::advice(match bit == known.flag_of_stable_addresses {
        true => "the flag goes once the indexes that the older release hides are dropped",
        false => "to write, copy the rows to a new table that the older release makes",
    });
    let finding = Finding::error(CheckId::TableReadOnly, "VER-1", message).rated(Severity::Warning);
    Some(finding.affecting(Releases { from: None, to: Some(first - 1) }).mended_by(remedy))
}

fn data_files(table: &Table) -> impl Iterator<Item = &DataFile> {
    table.fragments.all.iter().flat_map(|fragment| {
        fragment.files.iter().chain(fragment.overlays.iter().filter_map(|overlay| overlay.data_file.as_ref()))
    })
}

struct RowFiles<'a> {
    table: &'a Table,
    is_thorough: bool,
    /// One for each file.
    troubles: Vec<String>,
    left_out: Option<(CheckId, &'static str)>,
}

impl RowFiles<'_> {
    fn check_data(&mut self, mut own: Option<Listing>) -> Result<()> {
        let mut by_base = BTreeMap::<Option<u32>, Vec<&DataFile>>::new();
        data_files(self.table).for_each(|file| by_base.entry(file.base_id).or_default().push(file));
        for (base, files) in by_base {
            let folder = self.table.roots.folder(base, DATA)?;
            if !self.is_thorough && base.is_none() && !folder.is(table_files::Kind::Folder) {
                self.left_out = Some((CheckId::NoData, "this copy of the table has no folder `data`"));
            } else if self.is_thorough || (!folder.is_remote() && files.len() <= FEW_FILES) {
                let paths = files.iter().map(|file| folder.inside(&file.path)).collect::<Result<Vec<_>>>()?;
                self.open_each(&paths, |number| check_data_file(&paths[number], files[number]));
            } else {
                self.look_for(&folder, own.take_if(|_| base.is_none()), files.iter().map(|file| file.path.as_str()))?;
            }
        }
        Ok(())
    }

    fn check_deletions(&mut self) -> Result<()> {
        let (roots, mut by_base) = (&self.table.roots, BTreeMap::<_, (Vec<&DataFragment>, Vec<Location>)>::new());
        for fragment in self.table.fragments.all.iter() {
            let Some(path) = deletions::location(roots, fragment)? else { continue };
            let (fragments, paths) =
                by_base.entry(fragment.deletion_file.as_ref().and_then(|file| file.base_id)).or_default();
            fragments.push(fragment);
            paths.push(path);
        }
        for (base, (fragments, paths)) in by_base {
            let folder = roots.folder(base, DELETIONS)?;
            if folder.is_remote() && !self.is_thorough {
                self.look_for(
                    &folder,
                    None,
                    Vec::from_iter(paths.iter().map(Location::name)).iter().map(String::as_str),
                )?;
                continue;
            }
            self.open_each(&paths, |number| {
                let listed = fragments[number].deletion_file.as_ref().map_or(0, |file| file.num_deleted_rows);
                let found = deletions::read(roots, fragments[number])?.len();
                ensure!(
                    listed == 0 || found == listed,
                    "{}: has {found} rows, and the manifest says {listed}",
                    paths[number]
                );
                Ok(())
            });
        }
        Ok(())
    }

    fn open_each(&mut self, paths: &[Location], check: impl Fn(usize) -> Result<()>) {
        for number in 0..paths.len() {
            if number % PREFETCHED_FILES == 0 {
                Location::prefetch(&paths[number..paths.len().min(number + PREFETCHED_FILES)]);
            }
            self.troubles.extend(check(number).err().map(|cause| format!("{cause:#}")));
            if self.table.roots.own.has_failed_reads() {
                return;
            }
        }
    }

    fn look_for<'a>(
        &mut self,
        folder: &Location,
        known: Option<Listing>,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let listed = match known.map_or_else(|| folder.first_files(REMOTE_NAMES), Ok) {
            Ok(listing) if !listing.is_whole => {
                self.left_out = Some((CheckId::DataNotChecked, "there are too many to list"));
                return Ok(());
            }
            Err(cause) if is_missing(&cause) => Vec::new(),
            listing => listing?.names,
        };
        let listed: FxHashSet<&OsStr> = listed.iter().map(AsRef::as_ref).collect();
        for name in names.filter(|name| !listed.contains(OsStr::new(name))) {
            let path = folder.inside(name)?;
            // A local listing leaves out what lies in a folder below, and what was written since.
            if folder.is_remote() || !path.is(table_files::Kind::File) {
                self.troubles.push(format!("{path}: is not there"));
            }
        }
        Ok(())
    }
}

fn check_data_file(path: &Location, file: &DataFile) -> Result<()> {
    let (size, listed) = (path.open().with_context(|| path.to_string())?.size(), file.file_size_bytes);
    ensure!(listed == 0 || size == listed, "{path}: has {size} bytes, and the manifest says {listed}");
    Footer::read(path).map(drop)
}
