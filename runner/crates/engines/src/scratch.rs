//! Where the tables of a run lie.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub fn folder() -> Result<TempDir> {
    let make_in = |parent: PathBuf| tempfile::Builder::new().prefix("lance-conformance-").tempdir_in(parent);
    let in_memory = folder_in_memory().and_then(|parent| make_in(parent).ok());
    let folder = in_memory.map_or_else(|| make_in(std::env::temp_dir()), Ok).context("cannot make a scratch folder")?;
    ensure!(folder.path().to_str().is_some(), "{}: the scratch folder's path is not UTF-8", folder.path().display());
    Ok(folder)
}

/// Where thousands of small tables cost a fifth less time than on a disk, unless the user has chosen a place.
#[cfg(target_os = "linux")]
fn folder_in_memory() -> Option<PathBuf> {
    const LEAST_BYTES: u64 = 2 << 30;
    let disk = rustix::fs::statvfs("/dev/shm").ok().filter(|_| std::env::var_os("TMPDIR").is_none())?;
    (disk.f_bavail.saturating_mul(disk.f_frsize) >= LEAST_BYTES).then(|| "/dev/shm".into())
}

#[cfg(not(target_os = "linux"))]
fn folder_in_memory() -> Option<PathBuf> {
    None
}

/// Whether the file system of `folder` has no room for a small table.
#[cfg(unix)]
pub fn is_full(folder: &Path) -> bool {
    const LEAST_BYTES: u64 = 1 << 20;
    const LEAST_FILES: u64 = 16;
    // A file system that keeps no such count gives 0 for the total.
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        let free_blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        (disk.f_blocks > 0 && free_blocks.saturating_mul(disk.f_frsize) < LEAST_BYTES)
            || (disk.f_files > 0 && disk.f_ffree < LEAST_FILES)
    })
}

#[cfg(not(unix))]
pub fn is_full(_folder: &Path) -> bool {
    false
}

/// Whether a process can only crawl, for want of memory. Only Linux tells.
pub fn lacks_memory() -> bool {
    std::fs::read_to_string("/proc/meminfo").is_ok_and(|said| is_short_of_memory(&said))
}

fn is_short_of_memory(meminfo: &str) -> bool {
    const LEAST_KIB: u64 = 64 << 10;
    let available =
        meminfo.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.trim_end_matches("kB").trim().parse().ok());
    available.is_some_and(|kib: u64| kib < LEAST_KIB)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_available_memory_counts() {
        let said = |available| format!("MemFree:     100 kB\nMemAvailable:   {available} kB\n");
        assert_eq!([900, 9_000_000].map(|it| super::is_short_of_memory(&said(it))), [true, false]);
    }
}
