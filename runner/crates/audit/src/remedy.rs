//! What mends a finding, as data. The program spells it as a call of the user's engine.

use conformance_spec::model::{DataType, DetailsType};
use engines::Release;
use reference_impl::rules::recovery;
use serde::{Deserialize, Serialize};
use table_files::Location;

pub use crate::settings::{Settings, VECTOR_TYPE};
use crate::{
    profile::IndexProfile,
    releases::{Known, Major, Releases},
    table::{Index, Segment, Table},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Remedy {
    /// In order. Only the first is the remedy proper. A second builds again what the first has dropped.
    pub steps: Vec<Step>,
    pub advice: Option<String>,
    pub set_aside: Option<SetAside>,
    /// Nothing says that the steps would help, so a script leaves them to a person.
    pub may_not_help: bool,
}

/// Empty manifests, without which the table opens at an earlier version.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetAside {
    pub table: Place,
    /// Their names in `_versions`.
    pub files: Vec<String>,
    pub back_to: u64,
    /// In words.
    pub lost: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub table: Place,
    pub index: String,
    /// `None` drops the index.
    pub build: Option<Build>,
    /// The Lance that is to run it.
    pub release: Major,
    /// The user's engine that has this Lance, if one was named.
    pub engine: Option<Release>,
    /// The version of a LanceDB that has it.
    pub lancedb: Option<String>,
    pub when: When,
    /// Set if another release would do harm, and not only be unwise.
    pub only: Option<Releases>,
}

/// A table as an engine in any folder finds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Place {
    pub uri: String,
    pub branch: Option<String>,
    /// The DynamoDB table in which its writers must commit.
    pub commit_table: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    Now,
    BeforeUpgrade,
    BeforeRollback,
    AfterUpgrade,
    AfterRollback,
}

/// A build of the whole index from the rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Build {
    pub column: String,
    /// As the manifest spells it, such as `int64` or `timestamp:us:UTC`.
    pub column_type: String,
    pub storage: DetailsType,
    pub settings: Settings,
    pub wrapper: Option<Wrapper>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wrapper {
    pub path: String,
    pub data_type: Option<DataType>,
}

impl When {
    pub fn words(self) -> &'static str {
        match self {
            Self::Now => "now",
            Self::BeforeUpgrade => "before the upgrade",
            Self::BeforeRollback => "before the rollback",
            Self::AfterUpgrade => "after the upgrade",
            Self::AfterRollback => "after the rollback",
        }
    }
}

impl Place {
    pub(crate) fn of(table: &Table) -> Self {
        let whole = Self::at(&table.roots.own);
        let root = table.manifest.branch.as_ref().and_then(|branch| whole.uri.strip_suffix(&format!("/tree/{branch}")));
        Self { branch: root.and(table.manifest.branch.clone()), uri: root.unwrap_or(&whole.uri).to_owned(), ..whole }
    }

    pub(crate) fn at(root: &Location) -> Self {
        let uri =
            root.uri().map_or_else(|_| root.to_string(), |uri| uri.to_string_lossy().trim_end_matches('/').to_owned());
        Self { uri, branch: None, commit_table: root.commit_table().map(str::to_owned) }
    }

    /// What a writer must be given for `uri`, which is this table's or its database's.
    pub fn for_writers(&self, uri: &str) -> String {
        let with_commits = |name| format!("{}?ddbTableName={name}", uri.replacen("s3", "s3+ddb", 1));
        self.commit_table.as_ref().map_or_else(|| uri.to_owned(), with_commits)
    }

    /// The folder that has its `_versions`.
    pub fn folder(&self) -> String {
        self.branch.as_ref().map_or_else(|| self.uri.clone(), |branch| format!("{}/tree/{branch}", self.uri))
    }
}

impl Remedy {
    pub(crate) const NONE: Self = Self { steps: Vec::new(), advice: None, set_aside: None, may_not_help: false };

    pub(crate) fn advice(advice: &str) -> Self {
        Self::NONE.and(advice)
    }

    /// For a file that holds rows.
    pub(crate) fn restore() -> Self {
        Self::advice(
            "restore the file from a backup, or the table to a version that does not need it; no rebuild helps",
        )
    }

    /// Says of each step which of these engines is to run it.
    pub(crate) fn name_engines(&mut self, known: &Known, engines: &[&Release]) {
        for step in &mut self.steps {
            step.engine = engines.iter().find(|it| it.major() == Some(step.release)).map(|&it| it.clone());
            let named = step.engine.as_ref().filter(|it| it.engine == "lancedb").map(|it| &it.version);
            step.lancedb = named.or(known.lancedb_with.get(&step.release)).cloned();
        }
    }

    pub(crate) fn and(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }
}

/// Makes the remedies for one index.
pub(crate) struct Mender<'a> {
    pub table: &'a Table,
    pub index: &'a Index,
    pub profile: Option<&'a IndexProfile>,
    pub known: &'a Known,
    /// The release that the table is on.
    pub current: Major,
}

impl Mender<'_> {
    fn step(&self, build: Option<Build>, release: Major, when: When) -> Step {
        let (table, index) = (Place::of(self.table), self.index.name.clone());
        Step { table, index, build, release, engine: None, lancedb: None, when, only: None }
    }

    /// So that `reader` never meets the index.
    pub fn drop_for(&self, reader: Major) -> Remedy {
        let when = by_direction(self.current, reader, [When::BeforeRollback, When::Now, When::BeforeUpgrade]);
        Remedy { steps: vec![self.step(None, self.current, when)], ..Remedy::NONE }
    }

    /// For an index that is sound, but too new for `reader`.
    pub fn replace_for(&self, reader: Major, last: Major) -> Remedy {
        let advice =
            format!("then build it with the older release; or keep it, and use only Lance {} or later", last + 1);
        // The table may have gone back already, and its last writer then cannot see the index.
        let mut remedy = Self { current: self.current.max(last + 1), ..*self }.drop_for(reader).and(advice);
        let knows_type = self.profile.is_some_and(|it| self.known.ceilings(reader).contains_key(&it.storage));
        remedy.steps.extend(
            self.build().filter(|_| knows_type).map(|build| self.step(Some(build), reader, When::AfterRollback)),
        );
        remedy
    }

    /// A rebuild that `reader` reads rightly.
    pub fn rebuild_for(&self, reader: Major) -> Remedy {
        let Some(build) = self.build() else {
            return self.drop_for(reader).and("then create it again: the table does not show how it was built");
        };
        if build.column_type == "null" {
            return self
                .drop_for(reader)
                .and("no index is right over Arrow's null type, so first give the column another");
        }
        // These would build the damage in again.
        let unsorted = self.known.types.get(&build.storage).and_then(|facts| facts.writers_not_sorting_json?.to);
        let release = unsorted.filter(|_| build.wrapper.is_some()).map_or(reader, |last| reader.max(last + 1));
        let when = by_direction(self.current, release, [When::AfterRollback, When::Now, When::AfterUpgrade]);
        let stemmer = [self.known.new_stemmer, self.known.old_stemmer()].into_iter().find(|it| it.contains(release));
        let only = stemmer.filter(|_| self.profile.is_some_and(IndexProfile::stems));
        Remedy { steps: vec![Step { only, ..self.step(Some(build), release, when) }], ..Remedy::NONE }
    }

    fn build(&self) -> Option<Build> {
        let IndexProfile { storage, settings, is_wrapped, .. } = self.profile?.clone();
        let json = self.index.segments.iter().find_map(Segment::json).filter(|_| is_wrapped);
        // Current releases no longer wrap a full-text index.
        let is_known = match storage {
            DetailsType::Inverted => !is_wrapped,
            DetailsType::Vector => settings.contains_key(VECTOR_TYPE),
            _ => true,
        };
        let wrapper = json.map(|json| Wrapper { path: json.path.clone(), data_type: agreed_type(self.index) });
        let column = self.index.column.as_ref().filter(|_| is_known)?;
        Some(Build {
            column: column.name(),
            column_type: column.field.logical_type.clone(),
            storage,
            settings,
            wrapper,
        })
    }
}

fn by_direction(from: Major, to: Major, [back, same, on]: [When; 3]) -> When {
    match to.cmp(&from) {
        std::cmp::Ordering::Less => back,
        std::cmp::Ordering::Equal => same,
        std::cmp::Ordering::Greater => on,
    }
}

/// DET-11: a rebuild must not guess again. But where the segments are at odds, the rows have to decide.
fn agreed_type(index: &Index) -> Option<DataType> {
    let types: Vec<DataType> = index.segments.iter().filter_map(Segment::told_type).collect();
    types.first().copied().filter(|&agreed| recovery::types_agree(&types) && agreed != DataType::LargeBinary)
}
