//! Cases in a form that needs no runner: one JSON object a line, with nothing left to expand or to look up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, CallExpectation, Case, Column, QueryStep};
use crate::rules::{self, Level, Profile};

/// What a case is about, and how much it weighs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct About {
    pub id: String,
    pub rules: Vec<String>,
    /// Only a MUST bears on conformance.
    pub level: Level,
    /// `core` always counts. Of the other two, an implementation chooses one.
    pub profile: Profile,
    pub why: String,
    pub source: String,
}

/// A line of `vectors/functions.jsonl`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionVector {
    #[serde(flatten)]
    pub about: About,
    pub call: Call,
    pub expect: CallExpectation,
}

/// A line of a bundle's `tables.jsonl`: a real table, and queries on its newest version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableVector {
    /// A case that queries at several points of its history has one line for each.
    #[serde(flatten)]
    pub about: About,
    /// The table's folder, from the bundle's.
    pub table: String,
    /// The name and version of what wrote it.
    pub writer: String,
    /// False if the writer itself got the case wrong up to here. Its indexes may then be damaged, so that a reader's
    /// wrong answer is not the reader's fault.
    pub writer_passes: bool,
    pub columns: Vec<Column>,
    pub queries: Vec<QueryStep>,
}

impl From<&Case> for About {
    /// The weightiest rule decides. A case that cites none counts always.
    fn from(case: &Case) -> Self {
        let weight =
            |id: &String| rules::find(id).map_or((Level::Must, Profile::Core), |rule| (rule.level, rule.profile));
        let (level, profile) = case.rules.iter().map(weight).min().unwrap_or((Level::Must, Profile::Core));
        let (id, rules, why, source) = (case.id.clone(), case.rules.clone(), case.why.clone(), case.source.clone());
        Self { id, rules, level, profile, why, source: source.into() }
    }
}

impl FunctionVector {
    /// `None` for a table case, and for one of a proposal.
    pub fn of(case: &Case) -> Option<Self> {
        case.needed_proposals().is_empty().then_some(())?;
        Some(Self { call: case.call.clone()?, expect: case.expect.clone()?, about: case.into() })
    }
}

impl TableVector {
    /// One with no columns and no queries yet.
    pub fn new(case: &Case, table: String, writer: String, writer_passes: bool) -> Self {
        Self { about: case.into(), table, writer, writer_passes, columns: Vec::new(), queries: Vec::new() }
    }
}
