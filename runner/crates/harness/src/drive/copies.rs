//! Cases that begin alike start from a copy of one table. Only a beginning that passed is kept, so whatever fails does
//! so in each case that has it.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use conformance_spec::model::{Case, Feature, Step, Storage};
use engines::Adapter;

use super::{
    Observation, Parties,
    folders::{copy, is_in_files},
    player::{self, Memory},
};
use crate::corpus::race;

/// The digest of a case's first steps.
type Beginning = [u8; 20];

pub struct Copies {
    /// By the id of a case: after how many steps it parts from some others.
    forks: HashMap<String, Vec<(usize, Beginning)>>,
    shelf: Mutex<HashMap<Beginning, Shared>>,
}

#[derive(Default)]
struct Shared {
    /// How many cases that begin so have yet to end.
    cases: usize,
    kept: Option<Arc<Kept>>,
}

struct Kept {
    folder: PathBuf,
    memory: Memory,
}

impl Drop for Kept {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Copies {
    /// `None` if the adapter does not promise that a copy will do.
    pub fn plan<'a>(adapter: &Adapter, cases: impl Iterator<Item = &'a Case>) -> Option<Self> {
        let allows_copies = adapter.hello.features.iter().any(|listed| listed == Feature::TableCopies.name());
        (allows_copies && adapter.hello.storage == Storage::Lance).then_some(())?;
        let mut forks: HashMap<_, _> = cases
            .filter(|case| !race::overlaps(&case.steps))
            .map(|case| (case.id.clone(), beginnings(&case.steps)))
            .collect();
        let mut shelf = HashMap::<Beginning, Shared>::new();
        forks.values().flatten().for_each(|(_, beginning)| shelf.entry(*beginning).or_default().cases += 1);
        for beginnings in forks.values_mut() {
            let cases: Vec<usize> = beginnings.iter().map(|(_, beginning)| shelf[beginning].cases).collect();
            let mut is_fork = (0..cases.len()).map(|n| cases[n] > cases.get(n + 1).copied().unwrap_or(1));
            beginnings.retain(|_| is_fork.next().unwrap_or(false));
        }
        Some(Self { forks, shelf: Mutex::new(shelf) })
    }

    pub(super) fn play(&self, case: &Case, parties: &mut Parties, table: &Path) -> Observation {
        let (adapter, forks) = (parties.writer.adapter, self.forks.get(&case.id).map_or(&[][..], Vec::as_slice));
        let kept_at = |beginning: &Beginning| self.shelf().get(beginning)?.kept.clone();
        let longest = forks.iter().rev().find_map(|(done, beginning)| Some((*done, kept_at(beginning)?)));
        let (done, memory) = match longest {
            Some((done, kept)) if copy(&kept.folder, table).is_ok() => (done, kept.memory.clone()),
            _ => {
                // A copy may have stopped half way.
                let _ = fs::remove_dir_all(table);
                (0, Memory::of_new_table())
            }
        };
        let mut keep = |done: usize, memory: &Memory| {
            let Some((_, beginning)) = forks.iter().find(|fork| fork.0 == done) else { return };
            let kept = Kept { folder: adapter.new_table(), memory: memory.clone() };
            if copy(table, &kept.folder).is_ok() {
                self.shelf().entry(*beginning).or_default().kept.get_or_insert(Arc::new(kept));
            }
        };
        let observed = player::resume(&case.steps, done, memory, parties, table, &mut keep);
        for (_, beginning) in forks {
            let unneeded = self.shelf().get_mut(beginning).and_then(|shared| {
                shared.cases = shared.cases.saturating_sub(1);
                shared.kept.take_if(|_| shared.cases == 0)
            });
            drop(unneeded);
        }
        observed
    }

    fn shelf(&self) -> MutexGuard<'_, HashMap<Beginning, Shared>> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each beginning that ends in a write, and that leaves nothing but the table's files.
fn beginnings(steps: &[Step]) -> Vec<(usize, Beginning)> {
    let (mut digest, mut found) = (sha1_smol::Sha1::new(), Vec::new());
    for (done, step) in (1..).zip(steps.iter().take_while(|step| is_in_files(step))) {
        digest.update(&serde_json::to_vec(step).unwrap_or_default());
        found.extend(step.inner().is_write().then(|| (done, digest.digest().bytes())));
    }
    found
}
