//! The handles of one table, and the sessions that they share.

use std::{collections::HashMap, sync::Arc};

use conformance_spec::model::{Fork, Open};
use lance::{Dataset, dataset::builder::DatasetBuilder, index::DatasetIndexExt, session::Session};

use super::cache;
use crate::fault::{Fault, Result};

#[derive(Default)]
pub struct Handles {
    datasets: HashMap<String, Dataset>,
    sessions: HashMap<String, Arc<Session>>,
}

impl Handles {
    pub fn get(&mut self, name: &str) -> Result<&mut Dataset> {
        self.datasets.get_mut(name).ok_or_else(|| Fault::adapter(format!("no handle `{name}` is open")))
    }

    pub async fn open(&mut self, table: &str, open: &Open) -> Result<()> {
        if let Some(held) = self.datasets.get_mut(&open.handle) {
            held.checkout_latest().await?;
        } else {
            let newest = self.load(table, open).await?;
            self.datasets.insert(open.handle.clone(), newest);
        }
        if let Some(version) = open.version {
            let held = self.get(&open.handle)?;
            *held = match open.branch.as_deref() {
                Some(branch) => held.checkout_version((branch, version)).await?,
                None => held.checkout_version(version).await?,
            };
        }
        let held = self.get(&open.handle)?;
        if let Some(tag) = &open.tag {
            *held = held.checkout_version(tag.as_str()).await?;
        }
        for index in &open.prewarm {
            held.prewarm_index(index).await?;
        }
        Ok(())
    }

    /// The sessions stay, with all that they have cached.
    pub fn close_all(&mut self) {
        self.datasets.clear();
    }

    async fn load(&mut self, table: &str, open: &Open) -> Result<Dataset> {
        let folder = open.clone.as_ref().map_or_else(|| table.to_owned(), |name| Fork::clone_path(table, name));
        let shared = open.session.as_ref().map(|name| self.sessions.entry(name.clone()).or_insert_with(cache::session));
        let session = shared.map_or_else(cache::session, |it| it.clone());
        let main = DatasetBuilder::from_uri(folder).with_session(session).load().await?;
        Ok(match &open.branch {
            Some(branch) => main.checkout_branch(branch).await?,
            None => main,
        })
    }
}
