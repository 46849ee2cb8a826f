//! What keeps a release from opening a table or from writing to it, and what the audit does not know of it.

use std::collections::BTreeSet;

use conformance_spec::wording::count;
use engines::Release;
use table_files::{Kind, Location, manifest};

use crate::{
    CheckId, commit,
    finding::{Finding, Severity},
    releases::{Known, Major, Releases, numbers_of},
    remedy::{Place, Remedy, SetAside},
    table::Table,
    target::{Role, Target},
    wording,
};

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

/// What only running the reader can judge.
pub fn beyond_catalogue(known: &Known, table: &Table, reader: Major) -> Option<String> {
    let release = table.writer().unwrap_or(reader).max(reader);
    (release > known.newest).then(|| format!("Lance {release}")).or(unknown_format(known, table))
}

fn unknown_format(known: &Known, table: &Table) -> Option<String> {
    let (major, minor) = file_formats(table).pop_last().filter(|format| *format > known.last_file_format)?;
    Some(format!("file format {major}.{minor}"))
}

fn bits(flags: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| flags >> bit & 1 == 1)
}

fn file_formats(table: &Table) -> BTreeSet<(u32, u32)> {
    let mut formats = BTreeSet::new();
    formats.extend(table.data_files().map(|file| (file.file_major_version, file.file_minor_version)));
    formats
}

/// `reader` may be newer than all that is known.
pub fn check(known: &Known, table: &Table, reader: Major) -> Vec<Finding> {
    let format = unknown_format(known, table).filter(|_| reader <= known.newest).map(|format| {
        Finding::unchecked(
            CheckId::TableTooNew,
            "VER-1",
            "whether every row can be read",
            format!("some have {format}"),
        )
    });
    let found = [
        too_new(known, table),
        behind_a_switch(known, table),
        format,
        read_only(known, table, reader),
        repeated(table),
        lost(table),
        mixed_names(table),
    ];
    found.into_iter().flatten().collect()
}

fn repeated(table: &Table) -> Option<Finding> {
    let fragments = wording::fragment_list(Some(&table.fragments.repeated).filter(|ids| !ids.is_empty())?);
    let message = format!("The manifest lists {fragments} twice, so an address does not name one row.");
    let severity = if table.indexes.is_empty() { Severity::Warning } else { Severity::Error };
    let remedy = Remedy::advice("copy the rows to a new table with lance.write_dataset, and index that");
    Some(Finding::error(CheckId::RepeatedFragment, "OWN-4", message).rated(severity).mended_by(remedy))
}

fn lost(table: &Table) -> Option<Finding> {
    let message = format!(
        "`latest_version_hint.json` names version {}, but the newest manifest is that of {}. The commits between are lost.",
        table.lost_version.filter(|_| table.roots.own.commit_table().is_none())?,
        table.version
    );
    let remedy = Remedy::advice("copy the newer manifests; or, if you removed them on purpose, remove the hint too");
    Some(Finding::error(CheckId::MissingVersion, "QRY-1", message).mended_by(remedy))
}

fn mixed_names(table: &Table) -> Option<Finding> {
    let message = "Some manifests are named by their version, and others by a number that counts down. Lance refuses \
                   to list such versions, so cleanups fail, and opening or writing can.";
    let remedy = Remedy::advice(
        "rename each `N.manifest` in `_versions` to the 20 digits of 18446744073709551615 - N, or remove it if that is there",
    );
    table.has_mixed_names.then(|| Finding::error(CheckId::MixedManifestNames, "LAY-1", message).mended_by(remedy))
}

fn too_new(known: &Known, table: &Table) -> Option<Finding> {
    let flags = bits(table.manifest.reader_feature_flags);
    let flags = flags.filter_map(|bit| Some((*known.flags_from.get(&bit)?, format!("feature flag {bit}"))));
    let formats = file_formats(table).into_iter().map(|(major, minor)| format!("{major}.{minor}"));
    let formats =
        formats.filter_map(|name| Some((*known.file_formats_from.get(&name)?, format!("file format {name}"))));
    let (first, what) = flags.chain(formats).max()?;
    let message = format!("The table uses {what}, which came with Lance {first}. The reader refuses to open it.");
    let remedy = Remedy::advice("copy the rows to a new table that the older release writes");
    let readers = Releases { from: None, to: Some(first - 1) };
    Some(Finding::error(CheckId::TableTooNew, "VER-1", message).affecting(readers).mended_by(remedy))
}

/// The audit cannot know the environment of the table's readers.
fn behind_a_switch(known: &Known, table: &Table) -> Option<Finding> {
    let (bit, variable) =
        bits(table.manifest.reader_feature_flags).find_map(|bit| known.switches.get_key_value(&bit))?;
    let message =
        format!("The table uses the unstable feature flag {bit}. Lance opens it only where {variable} is set.");
    Some(Finding::remark(CheckId::TableTooNew, "VER-1", message))
}

fn read_only(known: &Known, table: &Table, reader: Major) -> Option<Finding> {
    let flags = bits(table.manifest.writer_feature_flags & !table.manifest.reader_feature_flags);
    let first_knowing =
        |bit| if known.unknown_flag(bit) { Some(Major::MAX) } else { known.flags_from.get(&bit).copied() };
    let (first, bit) = flags.filter_map(|bit| Some((first_knowing(bit)?, bit))).max()?;
    let (origin, readers) = match first {
        Major::MAX if reader > known.newest => {
            let why = format!("nothing is known of its writer flag {bit}, and the audit tries no write");
            return Some(Finding::unchecked(CheckId::TableReadOnly, "VER-1", "whether the table can be written", why));
        }
        Major::MAX => (format!("no release up to {} knows", known.newest), Releases::default()),
        first => (format!("came with Lance {first}"), Releases { from: None, to: Some(first - 1) }),
    };
    let message =
        format!("The table has the writer flag {bit}, which {origin}. The reader reads it, but refuses to append.");
    let remedy = Remedy::advice(match bit == known.flag_of_stable_addresses {
        true => "the flag goes once the indexes that the older release hides are dropped",
        false => "write with the release that set the flag, or copy the rows to a new table",
    });
    Some(Finding::error(CheckId::TableReadOnly, "VER-1", message).affecting(readers).mended_by(remedy))
}

/// Older releases of LanceDB can keep a full-text index of another library in the table's folder.
pub fn tantivy(known: &Known, table: &Table, reader: Option<&Release>) -> Option<Finding> {
    let folder = Some(table.roots.own.join("_indices").join("fts")).filter(|folder| folder.is(Kind::Folder))?;
    let refuses =
        |it: &&Release| it.engine == "lancedb" && numbers_of(&it.version) >= known.lancedb_refuses_tantivy_from;
    let finding = match reader.filter(refuses) {
        Some(Release { version, .. }) => {
            let message = format!(
                "`_indices/fts` is a Tantivy index. Beside it, LanceDB {version} raises on every full-text search and build."
            );
            Finding::error(CheckId::ForeignIndex, "QRY-1", message)
        }
        None => {
            let why = "it is a Tantivy index, which no manifest lists and no write keeps current";
            Finding::unchecked(CheckId::ForeignIndex, "QRY-1", "`_indices/fts`", why)
        }
    };
    Some(
        finding.mended_by(Remedy::advice(&format!(
            "remove the folder {folder}, then build LanceDB's own full-text index"
        ))),
    )
}

/// A commit that went past an `s3+ddb://` table's commit store.
pub fn bypassed(table: &Table) -> Option<Finding> {
    let version = manifest::uncommitted(&table.roots.own).ok()??;
    let message = format!(
        "Version {version} was written without the commit store, which ends at {}. Readers through that store do not see it, \
         and their next commits overwrite it.",
        table.version
    );
    let remedy = Remedy::advice("make every writer use the s3+ddb:// URI, and repeat the writes that did not");
    Some(Finding::error(CheckId::BypassedCommitStore, "COM-1", message).mended_by(remedy))
}

/// Why a version does not open, where that is plain damage.
pub fn unopened(target: &Target, root: &Location) -> Option<Finding> {
    let versions = manifest::versions(root).ok().filter(|_| !root.has_failed_reads())?;
    let version = target.version.or(versions.keys().next_back().copied())?;
    let is_empty = |file: &Location| file.open().is_ok_and(|file| file.size == 0);
    let (message, remedy) = match manifest::of_version(root, &versions, version) {
        None if target.tag().is_some() => (
            format!("The tag names version {version}, whose manifest is gone."),
            Remedy::advice("delete the tag, or copy the manifest back"),
        ),
        Some(file) if is_empty(&file) => {
            let empty = Vec::from_iter(versions.values().rev().take_while(|file| is_empty(file)).map(Location::name));
            let back_to = versions.keys().rev().nth(empty.len()).filter(|_| target.role == Role::Newest);
            let message =
                format!("{file} is empty, as a crash can leave it, so Lance does not open version {version}.");
            (
                message,
                back_to.map_or_else(
                    || Remedy::advice("copy the manifest back from a backup"),
                    |&it| set_aside(root, empty, it),
                ),
            )
        }
        _ => return None,
    };
    Some(Finding::error(CheckId::DoesNotOpen, "LAY-1", message).mended_by(remedy))
}

fn set_aside(root: &Location, files: Vec<String>, back_to: u64) -> Remedy {
    let first = manifest::transaction_after(root, back_to);
    let operation = first.as_ref().and_then(commit::operation).map_or(String::new(), |name| format!(" ({name})"));
    let lost = format!("the {} after version {back_to}{operation}", count(files.len(), "commit"));
    // The script moves files with pyarrow, which reads no Azure URI of Lance's, and cannot edit a commit store.
    let is_azure = ["az:", "abfs"].iter().any(|scheme| root.is_remote() && root.to_string().starts_with(scheme));
    if is_azure || root.commit_table().is_some() {
        let item = root.commit_table().map_or("", |_| ", and delete its item in DynamoDB");
        return Remedy::advice(&format!(
            "audit version {back_to}, move the empty manifest aside{item}; that loses {lost}"
        ));
    }
    let advice = format!("move the empty manifest aside, as --script does; that loses {lost}");
    Remedy { set_aside: Some(SetAside { table: Place::at(root), files, back_to, lost }), ..Remedy::advice(&advice) }
}
