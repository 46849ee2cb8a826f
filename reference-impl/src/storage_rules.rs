//! The part of the rulebook that decides how indexes are stored: `spec/reuse.md` and `spec/layout.md`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use conformance_spec::{
    model::{Address, BasePath, DatedCoverage, HashedValue, Hex, ReuseVersion, RowMap, TextSettings, VectorSettings},
    wire::table::IndexMetadata,
};
use roaring::RoaringTreemap;

use crate::{
    Result,
    rules::{
        layout::{self, Block, Contents, Files},
        query::Moves,
        reuse::{self, ReadSurvivors, Rewrite, Translate},
    },
};

type ReuseContent = fn(&[u8], &BTreeMap<String, Hex>) -> Result<Vec<u8>>;
type ReuseFlags = fn(bool, Option<i32>) -> Result<(u64, u64)>;
type KeyColumns = fn(&[(i32, String)], &[i32]) -> Result<Vec<String>>;
type BtreePages = fn(Vec<i64>, usize) -> Result<Vec<Vec<i64>>>;
type Partitions = fn(&[u8]) -> Result<Vec<(u64, u32)>>;

#[derive(Clone, Copy)]
pub struct StorageRules {
    pub history_after: fn(Vec<Moves>, bool) -> Vec<Moves>,
    pub reuse_content: ReuseContent,
    pub is_inline: fn(u64) -> Result<bool>,
    pub survivors: ReadSurvivors,
    pub rewrites: fn(&[u8], i32, ReadSurvivors) -> Result<Vec<Rewrite>>,
    pub compacted: fn(&Rewrite, &RoaringTreemap, Address) -> Option<Address>,
    pub partitioned: fn(&Rewrite, &RowMap, Address) -> Result<Option<Address>>,
    pub follow: fn(&[Rewrite], Address, Translate) -> Result<Option<Address>>,
    pub may_trim: fn(&ReuseVersion, &[DatedCoverage]) -> Result<bool>,
    pub reuse_flags: ReuseFlags,

    pub index_section: fn(&[u8]) -> Result<Vec<IndexMetadata>>,
    pub folder: fn(u128) -> String,
    pub under_base: fn(&str, &str, Option<u32>, &[BasePath]) -> Result<String>,
    /// The second argument is the name of the index.
    pub uuid: fn(u64, &str) -> u128,
    /// How many entries the files hold. The second argument is how many of those still name a live row (LAY-5).
    pub stored_entries: fn(usize, usize) -> usize,
    pub listing: fn(&Files) -> BTreeMap<String, u64>,
    pub key_columns: KeyColumns,
    /// The arguments are the table version that the build read, and the current one (LAY-8).
    pub dataset_version: fn(u64, u64) -> u64,
    pub created_at: fn(SystemTime) -> Option<u64>,
    /// The argument is the target's files (LAY-10).
    pub wrapper_files: fn(Files) -> Files,
    pub files: fn(&Contents) -> Result<Files>,
    pub btree_pages: BtreePages,
    pub trigram_tokens: fn(&str) -> BTreeSet<u32>,
    pub bloom_bits: fn(&HashedValue, usize) -> Result<(usize, Block)>,
    pub write_bloom: fn(&[Block]) -> Vec<u8>,
    pub read_bloom: fn(&[u8]) -> Result<Vec<Block>>,
    pub bloom_bytes: fn(u64, f64) -> Result<u64>,
    pub text_settings: fn(&[u8]) -> Result<TextSettings>,
    pub vector_settings: fn(&[u8]) -> Result<VectorSettings>,
    pub partitions: Partitions,
}

pub const STORAGE: StorageRules = StorageRules {
    history_after: reuse::history_after,
    reuse_content: reuse::content,
    is_inline: reuse::is_inline,
    survivors: reuse::survivors,
    rewrites: reuse::rewrites,
    compacted: reuse::compacted,
    partitioned: reuse::partitioned,
    follow: reuse::follow,
    may_trim: reuse::may_trim,
    reuse_flags: reuse::flags,

    index_section: layout::index_section,
    folder: layout::folder,
    under_base: layout::under_base,
    uuid: |serial, _index| layout::uuid(serial),
    stored_entries: |written, _live| written,
    listing: layout::listing,
    key_columns: layout::key_columns,
    dataset_version: |read, _current| read,
    created_at: layout::created_at,
    wrapper_files: |of_target| of_target,
    files: layout::files,
    btree_pages: layout::btree_pages,
    trigram_tokens: layout::trigram_tokens,
    bloom_bits: layout::bloom_bits,
    write_bloom: layout::write_bloom,
    read_bloom: layout::read_bloom,
    bloom_bytes: layout::bloom_bytes,
    text_settings: layout::text_settings,
    vector_settings: layout::vector_settings,
    partitions: layout::partitions,
};
