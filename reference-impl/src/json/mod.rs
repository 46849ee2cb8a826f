//! JSON documents, paths into them (DET-14), and the accessors (`spec/query.md`).

mod accessor;
mod document;
mod path;

pub use accessor::indexed;
pub(crate) use accessor::{extract, get, position, tag};
pub(crate) use document::Json;
pub(crate) use path::{Step, steps};
