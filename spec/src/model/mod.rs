//! The suite's vocabulary: a [`Case`] is a list of [`Step`]s or one [`Call`], and an [`Engine`] gets them as
//! [`Request`]s.
//!
//! What an engine receives can grow, and is `#[non_exhaustive]`. A match on it needs a last arm, which should answer
//! `unsupported`. Put `#[deny(clippy::wildcard_enum_match_arm)]` on the function, and clippy names what that swallows.

mod alter;
mod auditing;
mod call;
mod call_result;
mod case;
mod check;
mod column_type;
mod commit;
mod data_type;
mod feature;
mod history;
mod index_type;
mod layout;
mod operation;
mod protocol;
mod query;
mod serve;
mod source;
#[doc(hidden)]
pub mod spelling;
mod step;
mod stored;
mod terms;
mod text;
mod timeline;
mod upkeep;
mod vector;
mod write;

pub use alter::*;
pub use auditing::*;
pub use call::*;
pub use call_result::*;
pub use case::*;
pub use check::*;
pub use column_type::*;
pub use commit::*;
pub use data_type::*;
pub use feature::*;
pub use history::*;
pub use index_type::*;
pub use layout::*;
pub use operation::Options;
pub use protocol::*;
pub use query::*;
pub use serve::*;
pub use source::*;
pub use step::*;
pub use stored::*;
pub use terms::*;
pub use text::*;
pub use timeline::*;
pub use upkeep::*;
pub use vector::*;
pub use write::*;
