//! Trouble of the machine: a full disk, too many open files, no memory. It says nothing about an implementation.

use std::path::{Path, PathBuf};

/// How C, Rust, Python, Java, Go, C++ and SQLite word it, in lower case. No engine passes the error number on.
const SIGNS: &[&str] = &[
    "no space left on device",
    "not enough space on the disk",
    "disk quota exceeded",
    "disk is full",
    "disk full",
    "file too large",
    "read-only file system",
    "storagefull",
    "quotaexceeded",
    "enospc",
    "edquot",
    "too many open files",
    "toomanyopenfiles",
    "emfile",
    "enfile",
    "cannot allocate memory",
    "out of memory",
    "outofmemory",
    "outofmemoryerror",
    "memoryerror",
    "arrowmemoryerror",
    "memory allocation of",
    "memory allocation failed",
    "failed to allocate",
    "unable to allocate",
    "malloc of size",
    "realloc of size",
    "bad_alloc",
    "enomem",
    "can't spawn worker thread",
    "failed to spawn thread",
    "can't start new thread",
    // The kernel's answer to a process that takes too much memory, or writes too large a file.
    "sigkill",
    "sigxfsz",
];
/// ENOMEM, ENFILE, EMFILE, EFBIG, ENOSPC and EDQUOT on Linux, for messages in another language.
const ERROR_NUMBERS: [u32; 6] = [12, 23, 24, 27, 28, 122];

/// The first line of `text` that tells of such trouble.
pub fn sign_in(text: &str) -> Option<&str> {
    text.lines().find(|line| {
        let line = line.to_ascii_lowercase();
        let has = |sign: &str| {
            let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
            let stands_alone = |(at, _): (usize, &str)| {
                !is_word(line[..at].chars().next_back()) && !is_word(line[at + sign.len()..].chars().next())
            };
            line.match_indices(sign).any(stands_alone)
        };
        let has_number = |number: &u32| has(&format!("os error {number}")) || has(&format!("errno {number}"));
        SIGNS.iter().any(|sign| has(sign)) || (cfg!(target_os = "linux") && ERROR_NUMBERS.iter().any(has_number))
    })
}

/// Where thousands of small tables cost a fifth less time than on a disk, unless the user has chosen a place.
#[cfg(target_os = "linux")]
pub fn folder_in_memory() -> Option<PathBuf> {
    const LEAST_BYTES: u64 = 2 << 30;
    let disk = rustix::fs::statvfs("/dev/shm").ok().filter(|_| std::env::var_os("TMPDIR").is_none())?;
    (disk.f_bavail.saturating_mul(disk.f_frsize) >= LEAST_BYTES).then(|| "/dev/shm".into())
}

#[cfg(not(target_os = "linux"))]
pub fn folder_in_memory() -> Option<PathBuf> {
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
