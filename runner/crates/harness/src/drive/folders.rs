//! A table's folder, as something to copy.

use std::{fs, io, path::Path};

use conformance_spec::model::Step;

/// Whether all that the step leaves is in the table's files. A branch or a clone would name the table's path.
pub(super) fn is_in_files(step: &Step) -> bool {
    !matches!(step.inner(), Step::Open(_) | Step::Branch(_) | Step::Clone(_))
}

/// Lance never changes a file, so a link will do. Manifests are copied, because `plant` does change them.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy(&source, &target)?;
        } else if from.ends_with("_versions") || fs::hard_link(&source, &target).is_err() {
            fs::copy(&source, &target)?;
        }
    }
    Ok(())
}
