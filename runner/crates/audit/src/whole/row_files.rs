//! The data and deletion files that a manifest names.

use std::{collections::BTreeMap, ffi::OsStr};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    wire::table::{DataFile, DataFragment},
    wording::count,
};
use rustc_hash::FxHashMap;
use table_files::{
    Kind, Listing, Location, deletions,
    footer::LanceFile,
    is_missing,
    roots::{DATA, DELETIONS},
};

use crate::{CheckId, finding::Finding, remedy::Remedy, table::Table};

/// Five requests for each folder.
const REMOTE_NAMES: usize = 5000;
/// The quick check opens the data files of a local table that has no more than these. Of more, it looks for the names, and
/// at the sizes of so many.
const FEW_FILES: usize = 500;
const PREFETCHED_FILES: usize = 256;

/// With `is_thorough`, every file is opened, whatever that costs. `own` may have the files of a local `data`.
pub fn check(table: &Table, own: Option<Listing>, is_thorough: bool) -> Option<Finding> {
    let mut files = RowFiles { table, is_thorough, troubles: Vec::new(), left_out: None };
    if let Err(cause) = files.check_data(own).and_then(|()| files.check_deletions()) {
        files.troubles.push(format!("{cause:#}"));
    }
    let Some(first) = files.troubles.first() else {
        return files.left_out.map(|why| Finding::unchecked(CheckId::DataNotChecked, "QRY-1", "the data files", why));
    };
    let some = count(files.troubles.len(), "data or deletion file");
    let message = format!("Reads fail on {some} that the manifest names. The first is {first}.");
    Some(Finding {
        files: Some(files.troubles.len() as u64),
        ..Finding::error(CheckId::MissingData, "QRY-1", message).mended_by(Remedy::restore())
    })
}

struct RowFiles<'a> {
    table: &'a Table,
    is_thorough: bool,
    /// One for each file.
    troubles: Vec<String>,
    left_out: Option<&'static str>,
}

impl RowFiles<'_> {
    fn check_data(&mut self, mut own: Option<Listing>) -> Result<()> {
        let mut by_base = BTreeMap::<Option<u32>, Vec<&DataFile>>::new();
        self.table.data_files().for_each(|file| by_base.entry(file.base_id).or_default().push(file));
        for (base, files) in by_base {
            let folder = self.table.roots.folder(base, DATA)?;
            // The quick check also takes a copy of a table's metadata.
            if !self.is_thorough && base.is_none() && !folder.is(Kind::Folder) {
                self.left_out = Some("the table has no folder `data`");
            } else if self.is_thorough || (!folder.is_remote() && files.len() <= FEW_FILES) {
                let paths = files.iter().map(|file| folder.inside(&file.path)).collect::<Result<Vec<_>>>()?;
                self.open_each(&paths, |number| check_data_file(&paths[number], files[number]));
            } else {
                self.look_for(
                    &folder,
                    own.take_if(|_| base.is_none()),
                    files.iter().map(|file| (file.path.as_str(), file.file_size_bytes)),
                )?;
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
                    Vec::from_iter(paths.iter().map(Location::name)).iter().map(|name| (name.as_str(), 0)),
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

    /// Each of `files` has its size, or 0 if the manifest does not say.
    fn look_for<'a>(
        &mut self,
        folder: &Location,
        known: Option<Listing>,
        files: impl ExactSizeIterator<Item = (&'a str, u64)>,
    ) -> Result<()> {
        let Listing { names, sizes, is_whole } = match known.map_or_else(|| folder.first_files(REMOTE_NAMES), Ok) {
            Err(cause) if is_missing(&cause) => Listing { names: Vec::new(), sizes: Vec::new(), is_whole: true },
            listing => listing?,
        };
        let sizes = sizes.into_iter().map(Some).chain(std::iter::repeat(None));
        let listed: FxHashMap<&OsStr, Option<u64>> = names.iter().map(AsRef::as_ref).zip(sizes).collect();
        let every = files.len().div_ceil(FEW_FILES);
        for (left, (name, wanted)) in (0..files.len()).rev().zip(files) {
            let found = match listed.get(OsStr::new(name)) {
                Some(&Some(size)) => Some(size),
                None if folder.is_remote() && is_whole => None,
                found if folder.is_remote() || (found.is_some() && left % every > 0) => {
                    self.left_out = Some("there are too many for --no-verify to look at each");
                    continue;
                }
                // A local listing leaves out what lies in a folder below, and what was written since.
                _ => folder.inside(name)?.open().ok().map(|file| file.size),
            };
            match found {
                Some(size) if size > 0 && [0, size].contains(&wanted) => {}
                Some(size) => self.troubles.push(format!("{}: has {size} bytes", folder.inside(name)?)),
                None => self.troubles.push(format!("{}: is not there", folder.inside(name)?)),
            }
        }
        Ok(())
    }
}

fn check_data_file(path: &Location, file: &DataFile) -> Result<()> {
    let (size, listed) = (path.open().with_context(|| path.to_string())?.size, file.file_size_bytes);
    ensure!(listed == 0 || size == listed, "{path}: has {size} bytes, and the manifest says {listed}");
    LanceFile::open(path).map(drop)
}
