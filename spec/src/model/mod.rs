//! The suite's vocabulary: a [`Case`] is a list of [`Step`]s or one [`Call`], and an [`Engine`] gets them as
//! [`Request`]s.
//!
//! What can grow is `#[non_exhaustive]`. A match on it needs a last arm, which should answer `unsupported`. Put
//! `#[deny(clippy::wildcard_enum_match_arm)]` on the function, and clippy names each variant that the arm swallows.

mod alter;
mod call;
mod call_result;
mod case;
mod check;
mod column_type;
mod commit;
mod feature;
mod history;
mod index_type;
mod layout;
mod operation;
mod protocol;
mod query;
mod serve;
#[doc(hidden)]
pub mod spelling;
mod step;
mod stored;
mod timeline;
mod upkeep;
mod vector;
mod write;

pub use alter::{AddColumn, CastColumn, DropColumn, RenameColumn};
pub use call::Call;
pub use call_result::{
    CallResult, DecodedDetails, DetailsFields, GateAction, NameOrNumber, RebuildParams, ShownDetails,
};
pub use case::{CASE_FORMAT, Case, GENERATED};
pub use check::{QueryExpectation, QueryStep, RaceExpectation, SegmentsExpectation, SegmentsStep};
#[doc(hidden)]
pub use column_type::Cells;
pub use column_type::{Column, ColumnType, TimeUnit};
pub use commit::{Commit, CommitKind, Conflict, Ending};
pub use feature::Feature;
pub use history::{Cleanup, Fork, Open, Restore};
pub use index_type::{DetailsType, IndexType};
#[doc(hidden)]
pub use index_type::{Holds, Keeps, Predicate, Traits};
pub use layout::{
    FileExpectation, FileLayout, LaterColumns, LayoutExpectation, LayoutStep, SegmentLayout, TableLayout,
};
pub use protocol::{Hello, PROTOCOL, RequestLine};
pub use query::{Metric, Nearest, Operator, Phrase, Query, TextMatch};
pub(crate) use serve::catching_panics;
pub use serve::{Engine, answer, serve};
pub use step::{Request, Step};
pub use stored::{
    Address, BasePath, CodeSettings, Compression, DatedCoverage, DecodedRewrite, HashedValue, Hex, ReuseVersion,
    RowMap, StoredMetric, TextSettings, VectorSettings,
};
pub use timeline::columns_after;
#[doc(hidden)]
pub use timeline::{Line, Timeline};
pub use upkeep::{Compact, CreateIndex, DropIndex, Maintain, Optimize};
pub use vector::{About, FunctionVector, TableVector};
pub use write::{Append, Create, Delete, MergeDelete, MergeInsert, RewriteColumns, Update};

// These still fit as they were released. They are closed, so one that must grow gets a successor here.
pub use crate::v1::{
    case::{CallExpectation, Frozen, Plant, VersionRecord},
    function::{Documents, LiveRow, ReadOperation, SegmentEntries, TermCounts, WriteOperation},
    protocol::{Answer, Failure, FragmentState, Reply, ReplyLine, SegmentState, Storage, TableState},
    table::{Analyzer, OptimizeMode},
    terms::{Any, DataType, Row, Scheme},
};
