//! Writing the files that users ask for, so that nothing of theirs is lost.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    iter::successors,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use serde::Serialize;

/// Where a path leads.
#[derive(PartialEq)]
enum Target {
    /// A file to replace or to make, with all links followed.
    File(PathBuf),
    /// A write through another handle would not move its position.
    Stdout,
    /// A device, a pipe, or a file that is open under a number, as in `/dev/fd/3`.
    Stream,
}

fn target_of(path: &Path) -> io::Result<Target> {
    let links = || successors(Some(path.to_owned()), |it| Some(it.with_file_name(fs::read_link(it).ok()?))).take(40);
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
        Err(io::Error::other("it is a folder"))
    } else if path.is_file() && Handle::from_path(path).is_ok_and(|file| Handle::stdout().is_ok_and(|it| it == file)) {
        Ok(Target::Stdout)
    } else if links().any(|it| it.starts_with("/dev/fd") || it.starts_with("/proc"))
        || (path.exists() && !path.is_file())
    {
        Ok(Target::Stream)
    } else {
        // A link stays, and what it leads to is replaced.
        let end = links().find(|it| !it.is_symlink()).ok_or_else(|| io::Error::other("its links lead in a circle"))?;
        path.canonicalize().or_else(|_| with_real_folder(&end)).map(Target::File)
    }
}

/// The same path with no link and no `..` among its folders, some of which may not exist yet.
fn with_real_folder(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        real = real.canonicalize().unwrap_or(real);
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
    }
    Ok(real)
}

/// Finds out, before any work is done, that each output can be written, and that none would replace another or an input.
pub fn check<'a>(outputs: impl IntoIterator<Item = &'a Path>, inputs: &[&Path]) -> Result<()> {
    let mut taken: Vec<PathBuf> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    for output in outputs {
        let context = || format!("{}: cannot write", output.display());
        match target_of(output).with_context(context)? {
            Target::File(path) => {
                ensure!(!taken.contains(&path), "{}: this command also reads it, or writes it twice", output.display());
                let folder = path.ancestors().skip(1).find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(&path);
                tempfile::tempfile_in(folder).with_context(context)?;
                // A name that the file system refuses gives another error than a name that is free.
                let refusal = path.symlink_metadata().err().filter(|cause| cause.kind() != io::ErrorKind::NotFound);
                refusal.map_or(Ok(()), Err).with_context(context)?;
                taken.push(path);
            }
            Target::Stream => fs::metadata(output).map(drop).with_context(context)?,
            Target::Stdout => {}
        }
    }
    Ok(())
}

/// Whether writing to `output` would change something inside a Lance table.
pub fn lies_in_table(output: &Path) -> bool {
    matches!(target_of(output), Ok(Target::File(path)) if path.ancestors().skip(1).any(|folder| folder.join("_versions").is_dir()))
}

/// Replaces a file in one step, so that an interruption leaves the old content or the new. A stream is written to.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let write = || match target_of(path)? {
        Target::File(path) => replace(&path, content),
        Target::Stdout => io::stdout().write_all(content).and_then(|()| io::stdout().flush()),
        Target::Stream => OpenOptions::new().append(true).open(path)?.write_all(content),
    };
    write().with_context(|| format!("{}: cannot write", path.display()))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(content)?;
    if let Ok(metadata) = fs::metadata(path) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// A scratch folder from which something can be moved to `destination`, an absolute path, in one step.
pub fn staging_beside(destination: &Path) -> Result<tempfile::TempDir> {
    let parent = destination.parent().context("the destination has no parent folder")?;
    fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent)).with_context(|| parent.display().to_string())
}

/// Keeps other runs from changing a file between a read and a write, for as long as the result lives. The lock is on
/// the folder, because the file is replaced. Where folders cannot be locked there is none.
pub fn lock(path: &Path) -> Option<File> {
    let Ok(Target::File(path)) = target_of(path) else { return None };
    fs::create_dir_all(path.parent()?).ok()?;
    File::open(path.parent()?).ok().filter(|folder| folder.lock().is_ok())
}
