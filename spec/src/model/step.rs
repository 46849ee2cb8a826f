//! The steps of a table case, and the requests that they become.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    AddColumn, Any, Append, BuildIndex, Call, CastColumn, Cleanup, Compact, Create, CreateIndex, Delete, DropColumn,
    DropIndex, FileRead, Fork, LayoutStep, Maintain, MergeInsert, Open, Optimize, Plant, Query, QueryStep,
    RaceExpectation, RenameColumn, Restore, RewriteColumns, SegmentsStep, Update, Version,
};
use crate::is_default;

/// Declares [`Step`] and [`Request`], each with all of these writes.
macro_rules! steps_and_requests {
    ($($write:ident($fields:ty),)+) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
        #[expect(clippy::large_enum_variant, reason = "a box would keep callers from matching on a query's fields")]
        pub enum Step {
            $($write($fields),)+
            Open(Open),
            Query(QueryStep),
            Segments(SegmentsStep),
            Layout(LayoutStep),
            Plant(Plant),
            /// A write that the implementation may refuse, or must.
            Attempt {
                step: Box<Step>,
                #[serde(default, skip_serializing_if = "is_default")]
                must_refuse: bool,
            },
            /// A write that must succeed. Not even a documented refusal excuses it.
            Insist { step: Box<Step> },
            /// A write through a handle that other writes have left behind.
            Race {
                step: Box<Step>,
                /// The write just before it is also tried at each point between two of its requests to the store.
                #[serde(default, skip_serializing_if = "is_default")]
                overlaps: bool,
                expect: RaceExpectation,
            },
            /// The writer and the reader change places. Only `interop` runs a case with this step.
            SwapRoles {},
        }

        /// A request holds no case id and no expected answer. Those that change the table have no result.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames)]
        #[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Request {
            /// The first request. Result: `Hello`.
            Hello { protocol: u32 },
            $($write($fields),)+
            Open(Open),
            /// Result: `Answer`.
            Query {
                #[serde(flatten)]
                query: Query,
                /// Report `indexes_used`.
                #[serde(default)]
                explain: bool,
            },
            /// The engine's own listing. Result: `IndexList`.
            ListIndexes {},
            /// Private storage only. Result: `TableState`.
            Describe {
                /// Describe the newest version of the branch or clone that this handle is on.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                handle: Option<String>,
            },
            /// Private storage only. Result: `TableLayout`.
            DescribeLayout {},
            /// Private storage only: replace the version and details of one segment, and leave its entries.
            SetMetadata { uuid: String, version: Option<i32>, details: Any },
            /// Forget the table, its handles and its sessions. With Lance storage, another party may then change it,
            /// and more requests may follow.
            Close {},
            /// Result: as the call says.
            Call { call: Call },
            /// The rows come ahead of the reply, each part after a `PartLine`.
            ReadFiles { files: Vec<FileRead> },
            /// Result: `Answer`.
            QueryVersion {
                at: Version,
                #[serde(flatten)]
                query: Query,
                #[serde(default)]
                explain: bool,
            },
            BuildIndex(BuildIndex),
        }

        impl Step {
            /// The request of a step that changes the table through the adapter.
            pub fn write_request(&self) -> Option<Request> {
                match self {
                    $(Self::$write(write) => Some(Request::$write(write.clone())),)+
                    _ => None,
                }
            }

            pub fn is_write(&self) -> bool {
                matches!(self, $(Self::$write(_))|+)
            }

            /// The handle that a write or a query goes through.
            pub fn handle(&self) -> Option<&str> {
                match self.inner() {
                    $(Self::$write(write) => write.handle.as_deref(),)+
                    Self::Query(asked) => asked.query.handle.as_deref(),
                    _ => None,
                }
            }

            /// The same write or query, through this handle or on the newest version.
            pub fn through(mut self, handle: Option<&str>) -> Self {
                match &mut self {
                    $(Self::$write(write) => write.handle = handle.map(str::to_owned),)+
                    Self::Query(asked) => asked.query.handle = handle.map(str::to_owned),
                    Self::Attempt { step, .. } | Self::Insist { step } => **step = step.clone().through(handle),
                    _ => {}
                }
                self
            }
        }

        impl Request {
            /// The handle that the request goes through.
            pub fn handle(&self) -> Option<&str> {
                match self {
                    $(Self::$write(write) => write.handle.as_deref(),)+
                    Self::Query { query: Query { handle, .. }, .. } | Self::Describe { handle } => handle.as_deref(),
                    _ => None,
                }
            }
        }
    };
}

steps_and_requests! {
    Create(Create),
    Append(Append),
    Delete(Delete),
    Update(Update),
    MergeInsert(MergeInsert),
    RewriteColumns(RewriteColumns),
    CreateIndex(CreateIndex),
    DropIndex(DropIndex),
    Optimize(Optimize),
    Compact(Compact),
    ReplaceData(RewriteColumns),
    Overlay(RewriteColumns),
    Maintain(Maintain),
    AddColumn(AddColumn),
    DropColumn(DropColumn),
    RenameColumn(RenameColumn),
    CastColumn(CastColumn),
    Overwrite(Create),
    Recreate(Create),
    Restore(Restore),
    Cleanup(Cleanup),
    Branch(Fork),
    Clone(Fork),
    Tag(Fork),
}

impl Step {
    /// The write inside an `attempt`, an `insist` or a `race`. Any other step is its own.
    pub fn inner(&self) -> &Self {
        match self {
            Self::Attempt { step, .. } | Self::Insist { step } | Self::Race { step, .. } => step,
            step => step,
        }
    }

    /// The branch, clone or tag that the step makes.
    pub fn fork(&self) -> Option<&Fork> {
        match self.inner() {
            Self::Branch(fork) | Self::Clone(fork) | Self::Tag(fork) => Some(fork),
            _ => None,
        }
    }

    /// The SQL that chooses the step's rows.
    pub fn filter(&self) -> Option<&str> {
        match self {
            Self::Delete(delete) => Some(&delete.filter),
            Self::Update(update) => update.filter.as_deref(),
            Self::Query(asked) => asked.query.filter.as_deref(),
            _ => None,
        }
    }
}

impl Request {
    /// The name under which a handshake lists the request.
    pub fn op(&self) -> &'static str {
        self.into()
    }

    /// The requests that cases lead to. A handshake lists those of them that the adapter takes.
    pub const OPS: &[&str] = Self::LISTED.0;
    /// Those of the audit, likewise.
    pub const AUDIT_OPS: &[&str] = Self::LISTED.1;
    const LISTED: (&[&str], &[&str]) = Self::VARIANTS.split_at(1).1.split_at(Self::VARIANTS.len() - 4);
}
