//! Lance reads and writes overlays only if a variable of the environment allows it.

use std::env;

use lance_table::feature_flags::ENABLE_UNSTABLE_DATA_OVERLAY_FILES_ENV as SWITCH;

pub fn are_allowed() -> bool {
    env::var_os(SWITCH).is_some()
}

/// Starts the program again with the variable, since only unsafe code can set one in place.
#[cfg(unix)]
pub fn allow() -> std::io::Result<()> {
    use std::{os::unix::process::CommandExt, process::Command};

    if are_allowed() { Ok(()) } else { Err(Command::new(env::current_exe()?).env(SWITCH, "1").exec()) }
}
