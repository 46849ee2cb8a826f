//! LAY-3: where the files of a table lie. Those of a clone or a branch may lie under other roots.

use std::{cell::OnceCell, collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail};
use conformance_spec::wire::table::{BasePath, DataFile, IndexMetadata, Manifest};

use crate::{Kind, Location, footer, locate};

pub const DATA: &str = "data";
pub const DELETIONS: &str = "_deletions";

pub struct Roots {
    pub own: Location,
    /// Each is looked for when it is first needed.
    bases: BTreeMap<u32, (BasePath, OnceCell<Result<Location, String>>)>,
}

impl Roots {
    pub fn new(own: &Location, manifest: &Manifest) -> Self {
        let bases = manifest.base_paths.iter().map(|base| (base.id, (base.clone(), OnceCell::new()))).collect();
        Self { own: own.clone(), bases }
    }

    /// The folder that a table calls `name`, under the root that `base_id` names.
    pub fn folder(&self, base_id: Option<u32>, name: &str) -> Result<Location> {
        let Some(id) = base_id else { return Ok(self.own.join(name)) };
        let (base, found) = self.bases.get(&id).with_context(|| format!("the manifest has no base path {id}"))?;
        match found.get_or_init(|| self.find(&base.path).map_err(|cause| format!("a base path: {cause:#}"))) {
            Ok(root) if base.is_dataset_root => Ok(root.join(name)),
            Ok(folder) => Ok(folder.clone()),
            Err(cause) => {
                self.own.note_failed_read(cause);
                bail!("{cause}")
            }
        }
    }

    fn find(&self, path: &str) -> Result<Location> {
        let root = self.own.reaching(locate::place(Path::new(path))?);
        if !root.is_remote() && root.path().is_relative() && !root.is(Kind::Folder) {
            bail!("`{root}` starts from the writer's working folder; run from there");
        }
        Ok(root)
    }

    pub fn segment_folder(&self, segment: &IndexMetadata) -> Result<Location> {
        Ok(self.folder(segment.base_id, "_indices")?.join(footer::uuid_of(segment)?))
    }

    pub fn data_file(&self, file: &DataFile) -> Result<Location> {
        self.folder(file.base_id, DATA)?.inside(&file.path)
    }
}
