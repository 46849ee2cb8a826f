//! The files of a side: a folder on disk, or a git revision.

use std::{
    collections::BTreeMap,
    io::{BufRead, Seek, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use harness::files;
use walkdir::WalkDir;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The text of files, by their paths from one folder, with `/` between the parts.
pub type Texts = BTreeMap<String, String>;

pub enum Tree {
    Folder(PathBuf),
    Revision { name: String, object: String, paths: Vec<String> },
}

impl Tree {
    /// A folder wins over a revision of the same name.
    pub fn open(argument: &Path) -> Result<Self> {
        if argument.is_dir() {
            return Ok(Self::Folder(argument.to_owned()));
        }
        let name = argument.to_string_lossy().into_owned();
        ensure!(!argument.is_file(), "{name}: this is a file; give the folder that holds it");
        Self::revision(&name).with_context(|| format!("{name}: no such folder, and no git revision"))
    }

    fn revision(name: &str) -> Result<Self> {
        ensure!(!name.starts_with('-'), "a revision cannot start with `-`");
        // Only this call sees the user's text. The others get the object's id.
        let object = String::from_utf8(git(&["rev-parse", "--verify", "--end-of-options", name], "")?)?;
        let object = object.trim().to_owned();
        ensure!(object.bytes().all(|byte| byte.is_ascii_hexdigit()), "it names no single commit");
        let listing = git(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", &object], "")?;
        let paths = String::from_utf8_lossy(&listing).split_terminator('\0').map(str::to_owned).collect();
        Ok(Self::Revision { name: name.to_owned(), object, paths })
    }

    pub fn name(&self) -> String {
        match self {
            Self::Folder(root) => root.display().to_string(),
            Self::Revision { name, .. } => format!("revision {name}"),
        }
    }

    /// A path inside the tree, as the user would write it.
    pub fn show(&self, path: &str) -> String {
        match self {
            Self::Folder(root) if root == Path::new(".") => format!("./{path}"),
            Self::Folder(root) => root.join(path).display().to_string(),
            Self::Revision { name, .. } if name.contains(':') => format!("{}/{path}", name.trim_end_matches('/')),
            Self::Revision { name, .. } => format!("{name}:{path}"),
        }
    }

    /// `folder` ends in `/`.
    pub fn has_folder(&self, folder: &str) -> bool {
        match self {
            Self::Folder(root) => root.join(folder).is_dir(),
            Self::Revision { paths, .. } => paths.iter().any(|path| path.starts_with(folder)),
        }
    }

    /// The files up to `depth` levels under `folder` whose names end in `suffix`. Hidden ones are left out, and
    /// symbolic links are followed. `folder` is empty or ends in `/`.
    pub fn read(&self, folder: &str, suffix: &str, depth: usize) -> Result<Texts> {
        match self {
            Self::Folder(root) => read_folder(&root.join(folder), suffix, depth),
            Self::Revision { object, paths, .. } => {
                let is_wanted = |name: &&str| {
                    let is_hidden = name.split('/').any(|part| part.starts_with('.'));
                    name.ends_with(suffix) && name.split('/').count() <= depth && !is_hidden
                };
                let names: Vec<&str> =
                    paths.iter().filter_map(|path| path.strip_prefix(folder)).filter(is_wanted).collect();
                if let Some(name) = names.iter().find(|name| name.contains('\n')) {
                    bail!("{}{name:?}: a file's name must not hold a line break", self.show(folder));
                }
                let requests: String = names.iter().map(|name| format!("{object}:{folder}{name}\n")).collect();
                let replies = git(&["cat-file", "--batch", "--follow-symlinks"], &requests)?;
                let mut rest = replies.as_slice();
                let read = |name: &&str| {
                    let text = next_blob(&mut rest).with_context(|| self.show(&format!("{folder}{name}")))?;
                    Ok(((*name).to_owned(), text))
                };
                names.iter().map(read).collect()
            }
        }
    }
}

fn read_folder(folder: &Path, suffix: &str, depth: usize) -> Result<Texts> {
    let is_visible =
        |found: &walkdir::DirEntry| found.depth() == 0 || !found.file_name().as_encoded_bytes().starts_with(b".");
    let is_wanted = |path: &Path| path.to_string_lossy().ends_with(suffix);
    let is_dangling = |path: &Path| path.is_symlink() && !path.exists();
    let mut texts = Texts::new();
    for found in WalkDir::new(folder).follow_links(true).max_depth(depth).into_iter().filter_entry(is_visible) {
        let found = match found {
            Ok(found) => found,
            Err(cause) if cause.path().is_some_and(|path| is_dangling(path) && !is_wanted(path)) => continue,
            Err(cause) => {
                let path = cause.path().unwrap_or(folder).display().to_string();
                bail!("{path}: {}", cause.io_error().map_or_else(|| cause.to_string(), ToString::to_string));
            }
        };
        if found.file_type().is_file() && is_wanted(found.path()) {
            let parts: Vec<_> = found.path().strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
            texts.insert(parts.join("/"), files::read_text(found.path(), MAX_FILE_BYTES)?);
        }
    }
    Ok(texts)
}

/// Takes one reply of `cat-file --batch`: a line `OBJECT blob SIZE`, the content, and a line break.
fn next_blob(replies: &mut &[u8]) -> Result<String> {
    let mut header = String::new();
    replies.read_line(&mut header)?;
    let size: usize = match header.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "blob", size] => size.parse()?,
        _ => bail!("this is no file of the revision, nor a link to one"),
    };
    ensure!(size as u64 <= MAX_FILE_BYTES, "the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    let reply = replies.split_off(..=size).context("git's output is cut short")?;
    files::decode_text(&reply[..size])
}

fn git(arguments: &[&str], input: &str) -> Result<Vec<u8>> {
    // Through a pipe, a long input and a long output could wait for each other.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let output = Command::new("git").args(arguments).stdin(stdin).output().context("cannot run git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
