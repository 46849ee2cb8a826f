//! Ctrl-C only sets a flag. Work then ends by its ordinary path, which stops children and removes scratch folders.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

/// The longest that a wait goes without looking at the flag.
pub const POLL: Duration = Duration::from_millis(50);

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Catches SIGINT, SIGTERM and SIGHUP from now on.
pub fn watch() {
    // It fails only if a handler is already set.
    let _ = ctrlc::set_handler(|| REQUESTED.store(true, Ordering::Relaxed));
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
