//! The suite's vocabulary: a [`Case`] is a list of [`Step`]s or one [`Call`], and an [`Engine`] gets them as
//! [`Request`]s.
//!
//! What can grow is `#[non_exhaustive]`. A match on it needs a last arm, which should answer `unsupported`. Put
//! `#[deny(clippy::wildcard_enum_match_arm)]` on the function, and clippy names each variant that the arm swallows.

mod call;
mod call_result;
mod case;
mod column_type;
mod feature;
mod index_type;
mod operation;
mod protocol;
mod serve;
mod step;
mod vector;

pub use call::Call;
pub use call_result::{
    CallResult, DecodedDetails, DetailsFields, GateAction, NameOrNumber, RebuildParams, ShownDetails,
};
pub use case::{CASE_FORMAT, Case, GENERATED};
#[doc(hidden)]
pub use column_type::Cells;
pub use column_type::{Column, ColumnType};
pub use feature::Feature;
pub use index_type::{DetailsType, IndexType};
#[doc(hidden)]
pub use index_type::{Holds, Keeps, Predicate, Traits};
pub use operation::*;
pub use protocol::{Hello, PROTOCOL, RequestLine};
pub(crate) use serve::catching_panics;
pub use serve::{Engine, answer, serve};
pub use step::{QueryExpectation, QueryStep, Request, SegmentsExpectation, SegmentsStep, Step, columns_after};
pub use vector::{About, FunctionVector, TableVector};

// These still fit as they were released. They are closed, so one that must grow gets a successor here.
pub use crate::v1::{
    case::{CallExpectation, Frozen, Plant, VersionRecord},
    function::{Documents, LiveRow, ReadOperation, SegmentEntries, TermCounts, WriteOperation},
    protocol::{Answer, Failure, FragmentState, Reply, ReplyLine, SegmentState, Storage, TableState},
    table::{Analyzer, Append, Delete, DropIndex, OptimizeMode, RewriteColumns, Update},
    terms::{Any, DataType, Row, Scheme},
};
