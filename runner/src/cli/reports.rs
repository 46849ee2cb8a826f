//! The reports of one command. One that cannot be written does not stop the others.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Exit, complain, print};

/// The paths that the user gave.
pub fn given<const N: usize>(options: [&Option<PathBuf>; N]) -> impl Iterator<Item = &Path> {
    options.into_iter().filter_map(Option::as_deref)
}

#[derive(Default)]
pub struct Reports {
    has_failed: bool,
}

impl Reports {
    pub fn write(&mut self, path: &Option<PathBuf>, write: impl FnOnce(&Path) -> Result<()>) {
        self.note(path.as_deref().map_or(Ok(()), write));
    }

    pub fn print(&mut self, text: &str) {
        self.note(print(text));
    }

    pub fn note(&mut self, outcome: Result<()>) {
        if let Err(cause) = outcome {
            complain(&format!("{cause:#}"));
            self.has_failed = true;
        }
    }

    pub fn exit(self, otherwise: Exit) -> Exit {
        if self.has_failed { Exit::CouldNotRun } else { otherwise }
    }
}
