//! What an error is about, where the adapter does not say. No other module decides on an engine's words.

use conformance_spec::model::ErrorKind;

pub const CAUSE_HEADING: &str = "\nit said: ";
pub const LOG_HEADING: &str = "\nits stderr ends:";

/// How C, Rust, Python, Java, Go and C++ word the machine's trouble, in lower case.
const OF_THE_SYSTEM: &[&str] = &[
    "no space left on device",
    "not enough space on the disk",
    "disk quota exceeded",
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
/// An engine also logs these of its own caches, so they count only in an error.
const OF_AN_ERROR: [&str; 4] = ["disk is full", "disk full", "out of memory", "outofmemory"];
/// Only a fault makes an engine ask for as much.
const ABSURD_BYTES: u128 = 1 << 40;

/// The numbers are EIO and ESTALE.
const NO_ACCESS: [&str; 4] = ["permission denied", "permissiondenied", "os error 5)", "os error 116)"];
/// Where one file of a store cannot be fetched, Lance may look for that of an older layout, and say only "not found".
const OF_A_STORE: [&str; 10] = [
    "generic s3",
    "generic gcs",
    "generic microsoftazure",
    "error sending request",
    "error performing",
    "credentials",
    "privileges",
    "timed out",
    "not found",
    "os error",
];
const INTERNAL: [&str; 2] = ["encountered internal error", "please file a bug report"];
const TOO_NEW: [&str; 2] = ["cannot be read by this version", "cannot be written by this version"];
const LATENESS: [&str; 7] = ["conflict", "incompatible", "concurrent", "cleaned up", "not found", "schema", "field"];

/// A message can fit several kinds.
pub fn fits(message: &str, kind: ErrorKind) -> bool {
    match kind {
        ErrorKind::Machine => trouble_in_error(message).is_some(),
        ErrorKind::Access => has_any(message, &NO_ACCESS),
        ErrorKind::Internal => has_any(message, &INTERNAL),
        ErrorKind::TooNew => has_any(message, &TOO_NEW),
        ErrorKind::Conflict => has_any(message, &LATENESS),
        ErrorKind::Other => false,
    }
}

pub fn may_be_of_a_store(message: &str) -> bool {
    has_any(message, &OF_A_STORE)
}

fn has_any(message: &str, signs: &[&str]) -> bool {
    let message = message.to_lowercase();
    signs.iter().any(|sign| message.contains(sign))
}

/// The first line of a log that tells of the machine's trouble.
pub fn trouble_in_log(text: &str) -> Option<&str> {
    text.lines().find(|line| tells_of_trouble(line, &[]))
}

/// The same for an error, which may end in a piece of the log.
pub fn trouble_in_error(message: &str) -> Option<&str> {
    let own = [CAUSE_HEADING, LOG_HEADING].iter().fold(message, |rest, it| rest.split(it).next().unwrap_or_default());
    own.lines().find(|line| tells_of_trouble(line, &OF_AN_ERROR))
}

fn tells_of_trouble(line: &str, more: &[&str]) -> bool {
    let line = line.to_ascii_lowercase();
    let has = |sign: &str| {
        let is_word = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphanumeric() || c == '_');
        let stands_alone = |(at, _): (usize, &str)| {
            !is_word(line[..at].chars().next_back()) && !is_word(line[at + sign.len()..].chars().next())
        };
        line.match_indices(sign).any(stands_alone)
    };
    let has_number = |number: &u32| has(&format!("os error {number}")) || has(&format!("errno {number}"));
    let has_sign = OF_THE_SYSTEM.iter().chain(more).any(|sign| has(sign));
    let is_absurd =
        || line.contains("alloc") && line.split(' ').any(|it| it.parse().is_ok_and(|size: u128| size >= ABSURD_BYTES));
    (has_sign || (cfg!(target_os = "linux") && ERROR_NUMBERS.iter().any(has_number))) && !is_absurd()
}
