//! An fm index: each text once, with its length. The footer of each part has both.

use anyhow::{Context, Result, ensure};
use table_files::Location;

use super::{
    cells::Cells,
    contents::{Contents, Remark},
    files::{Files, IndexFile},
    ledger::{Entries, Key},
};

pub struct Fm(Vec<Location>);

impl Fm {
    pub fn open(folder: &Location) -> Result<Self> {
        Ok(Self(folder.list()?.into_iter().filter(|file| file.name().ends_with("_fm.lance")).collect()))
    }
}

fn numbers(file: &IndexFile, key: &str) -> Result<Vec<u64>> {
    let text = file.footer.text(key).with_context(|| format!("{}: has no `{key}`", file.path))?;
    let bytes = hex::decode(text).with_context(|| format!("{}: `{key}`", file.path))?;
    Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

impl Contents for Fm {
    fn entries(&mut self, _: &mut Files, take: Entries) -> Result<()> {
        for part in &self.0 {
            let file = IndexFile::open(part.clone())?;
            let (names, mut starts) = (numbers(&file, "row_ids")?, numbers(&file, "doc_start_positions")?);
            ensure!(names.len() == starts.len(), "{part}: has {} rows and {} texts", names.len(), starts.len());
            // One byte ends each text, and one more the last.
            starts.push(file.number("bwt_len")?.wrapping_sub(1));
            for (&name, bounds) in names.iter().zip(starts.windows(2)) {
                take(name, Key::once(bounds[1].wrapping_sub(bounds[0]).wrapping_sub(1)));
            }
        }
        Ok(())
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.extend((!cells.is_null(at)).then(|| Key::once(cells.bytes(at).len() as u64)));
    }

    fn minds_repeats(&self) -> bool {
        true
    }

    fn remarks(&mut self) -> Vec<Remark> {
        vec![Remark::ValuesNotCompared("the texts, beyond their lengths")]
    }
}
