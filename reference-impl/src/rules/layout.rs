//! `spec/layout.md`: where a segment's files lie, and what they hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{SystemTime, UNIX_EPOCH},
};

use conformance_spec::{
    model::{
        Address, Analyzer, BasePath, CodeSettings, Compression, DetailsType, FileLayout, HashedValue, Metric,
        StoredMetric, TextSettings, VectorSettings,
    },
    wire::{
        index::{self, VectorMetricType, vector_index_details as vector},
        table::{IndexMetadata, IndexSection, InvertedIndexDetails, Manifest, inverted_index_details as inverted},
    },
};
use prost::Message;
use serde_json::json;
use twox_hash::XxHash64;

use crate::{Result, refused, text, undefined};

/// By the path from the segment's folder.
pub type Files = BTreeMap<String, FileLayout>;

/// One block of a bloom filter.
pub type Block = [u32; 8];

const INDEXES: &str = "_indices/";
const SALTS: Block = [0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31];

/// LAY-1: the segments that a manifest file lists.
pub fn index_section(file: &[u8]) -> Result<Vec<IndexMetadata>> {
    let footer = file.last_chunk::<16>().filter(|footer| footer.ends_with(b"LANC"));
    let offset = footer.and_then(|footer| footer.first_chunk()).ok_or_else(|| refused("the file is no manifest"))?;
    let manifest: Manifest = framed(file, u64::from_le_bytes(*offset))?;
    manifest.index_section.map_or(Ok(Vec::new()), |offset| Ok(framed::<IndexSection>(file, offset)?.indices))
}

fn framed<M: Message + Default>(file: &[u8], offset: u64) -> Result<M> {
    let bytes = || {
        let (length, rest) = file.get(usize::try_from(offset).ok()?..)?.split_first_chunk()?;
        rest.get(..usize::try_from(u32::from_le_bytes(*length)).ok()?)
    };
    M::decode(bytes().ok_or_else(|| refused(format!("the message at {offset} runs past the end")))?).map_err(refused)
}

/// LAY-2: a segment's folder, from the root.
pub fn folder(uuid: u128) -> String {
    format!("{INDEXES}{}", Uuid(uuid))
}

/// Shows as in the name of a folder.
pub struct Uuid(pub u128);

impl std::fmt::Display for Uuid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hex = format!("{:032x}", self.0);
        write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}

/// LAY-3: the whole path of that folder.
pub fn under_base(root: &str, folder: &str, base_id: Option<u32>, bases: &[BasePath]) -> Result<String> {
    let Some(id) = base_id else { return Ok(format!("{root}/{folder}")) };
    let base = bases.iter().find(|base| base.id == id).ok_or_else(|| refused(format!("there is no base path {id}")))?;
    Ok(format!("{}/{}", base.path, if base.is_dataset_root { folder } else { folder.trim_start_matches(INDEXES) }))
}

/// LAY-4: the uuid of the table's segment of that number. With one writer, counting is as good as drawing at random.
pub fn uuid(serial: u64) -> u128 {
    serial.into()
}

/// LAY-6.
pub fn listing(files: &Files) -> BTreeMap<String, u64> {
    files.iter().map(|(path, file)| (path.clone(), file.size)).collect()
}

/// LAY-7.
pub fn key_columns(schema: &[(i32, String)], fields: &[i32]) -> Result<Vec<String>> {
    let name = |id: &i32| schema.iter().find(|(known, _)| known == id).map(|(_, name)| name.clone());
    fields.iter().map(|id| name(id).ok_or_else(|| undefined(format!("a key on field {id}, which is gone")))).collect()
}

/// LAY-9.
pub fn created_at(time: SystemTime) -> Option<u64> {
    time.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

/// What a segment holds, as far as the footers of its files show it.
#[derive(Debug, Clone)]
pub struct Contents {
    pub storage: DetailsType,
    /// Lance's name of the type of the indexed values, or of their labels.
    pub value_type: String,
    pub page_rows: Option<u64>,
    pub analyzer: Analyzer,
    pub has_positions: bool,
    pub metric: Metric,
    /// The number of entries in each fragment.
    pub entries: Vec<u64>,
    pub nulls: Vec<Address>,
    /// The number of different values, labels, trigrams or terms.
    pub distinct: u64,
    /// The number of terms in all documents.
    pub tokens: u64,
    /// Of the vectors.
    pub dimension: usize,
}

/// The files of a segment, without their sizes and digests.
pub fn files(contents: &Contents) -> Result<Files> {
    let files = match contents.storage {
        DetailsType::Btree => btree_files(contents),
        DetailsType::Bitmap => bitmap_file(contents, contents.distinct + u64::from(!contents.nulls.is_empty())),
        DetailsType::LabelList => bitmap_file(contents, contents.distinct),
        DetailsType::Ngram => ngram_file(contents),
        DetailsType::Zonemap => zonemap_file(contents),
        DetailsType::Bloomfilter => bloom_file(contents),
        DetailsType::Inverted => text_files(contents),
        DetailsType::Vector => vector_files(contents),
        other => return Err(undefined(format!("the files of a {other} index"))),
    };
    Ok(files.into_iter().map(|(name, file)| (name.to_owned(), file)).collect())
}

type Named = Vec<(&'static str, FileLayout)>;

fn file(rows: u64, columns: &[(&str, &str)], metadata: &[(&str, &dyn ToString)]) -> FileLayout {
    let columns = columns.iter().map(|(name, column_type)| format!("{name}: {column_type}")).collect();
    let metadata = metadata.iter().map(|(key, value)| ((*key).to_owned(), value.to_string())).collect();
    FileLayout { rows, columns, metadata, ..FileLayout::default() }
}

/// LAY-11.
fn btree_files(contents: &Contents) -> Named {
    let (values, rows) = (contents.value_type.as_str(), contents.entries.iter().sum::<u64>());
    let size = contents.page_rows.unwrap_or(4096).max(1);
    let lookup = [("min", values), ("max", values), ("null_count", "uint32"), ("page_idx", "uint32")];
    vec![
        ("page_lookup.lance", file(rows.div_ceil(size), &lookup, &[("batch_size", &size)])),
        ("page_data.lance", file(rows, &[("values", values), ("ids", "uint64")], &[])),
    ]
}

/// LAY-12.
pub fn btree_pages(mut values: Vec<i64>, batch_size: usize) -> Result<Vec<Vec<i64>>> {
    if batch_size == 0 {
        return Err(undefined("pages of no rows"));
    }
    values.sort_unstable();
    Ok(values.chunks(batch_size).map(<[i64]>::to_vec).collect())
}

/// LAY-13.
fn bitmap_file(contents: &Contents, keys: u64) -> Named {
    vec![("bitmap_page_lookup.lance", file(keys, &[("keys", &contents.value_type), ("bitmaps", "binary")], &[]))]
}

/// LAY-14.
fn ngram_file(contents: &Contents) -> Named {
    let rows = contents.distinct + u64::from(!contents.nulls.is_empty());
    vec![("ngram_postings.lance", file(rows, &[("tokens", "uint32"), ("posting_list", "binary")], &[]))]
}

/// LAY-15.
pub fn trigram_tokens(text: &str) -> BTreeSet<u32> {
    let folded: String = text.chars().flat_map(char::to_lowercase).map(text::fold).collect();
    let digits: Vec<Option<u32>> = folded.chars().map(|character| Some(character.to_digit(36)? + 1)).collect();
    let token = |run: &[Option<u32>]| run.iter().try_fold(0, |token, digit| Some(token * 37 + (*digit)?));
    digits.windows(3).filter_map(token).collect()
}

const ZONE_PLACE: [(&str, &str); 3] = [("fragment_id", "uint64"), ("zone_start", "uint64"), ("zone_length", "uint64")];

/// LAY-16.
fn zonemap_file(contents: &Contents) -> Named {
    let (values, size) = (contents.value_type.as_str(), contents.page_rows.unwrap_or(8192));
    let summary = [("min", values), ("max", values), ("null_count", "uint32"), ("nan_count", "uint32")];
    let zones = file(zones(contents, size), &[&summary[..], &ZONE_PLACE].concat(), &[("rows_per_zone", &size)]);
    vec![("zonemap.lance", with_null_bitmap(zones, contents))]
}

/// LAY-18.
fn bloom_file(contents: &Contents) -> Named {
    let size = contents.page_rows.unwrap_or(8192);
    let columns = [&ZONE_PLACE[..], &[("has_null", "bool"), ("bloom_filter_data", "binary")]].concat();
    let zones =
        file(zones(contents, size), &columns, &[("bloomfilter_item", &size), ("bloomfilter_probability", &0.00057)]);
    vec![("bloomfilter.lance", with_null_bitmap(zones, contents))]
}

fn zones(contents: &Contents, size: u64) -> u64 {
    contents.entries.iter().map(|rows| rows.div_ceil(size.max(1))).sum()
}

/// LAY-17.
fn with_null_bitmap(mut file: FileLayout, contents: &Contents) -> FileLayout {
    file.metadata.insert("null_bitmap".to_owned(), "1".to_owned());
    file.null_rows = Some(contents.nulls.clone());
    file
}

/// LAY-19: the block of a value, and its bit in each word of that block.
pub fn bloom_bits(value: &HashedValue, blocks: usize) -> Result<(usize, Block)> {
    Ok(match value {
        HashedValue::Int64(number) => bloom_bits_of(&number.to_le_bytes(), blocks),
        HashedValue::Float64(number) if *number != 0.0 => bloom_bits_of(&number.to_le_bytes(), blocks),
        HashedValue::Utf8(text) => bloom_bits_of(text.as_bytes(), blocks),
        other => return Err(undefined(format!("the hash of {other:?}"))),
    })
}

/// The same, from the bytes of a value.
pub fn bloom_bits_of(bytes: &[u8], blocks: usize) -> (usize, Block) {
    let hash = XxHash64::oneshot(0, bytes);
    let block = (u128::from(hash >> 32) * blocks as u128) >> 32;
    (block as usize, SALTS.map(|salt| 1 << ((hash as u32).wrapping_mul(salt) >> 27)))
}

/// LAY-20.
pub fn write_bloom(blocks: &[Block]) -> Vec<u8> {
    blocks.iter().flatten().flat_map(|word| word.to_le_bytes()).collect()
}

/// LAY-20.
pub fn read_bloom(bytes: &[u8]) -> Result<Vec<Block>> {
    if bytes.is_empty() {
        return Err(undefined("a filter of no blocks"));
    }
    if !bytes.len().is_multiple_of(size_of::<Block>()) {
        return Err(refused(format!("{} bytes are no whole number of blocks", bytes.len())));
    }
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect();
    Ok(words.as_chunks().0.to_vec())
}

/// LAY-21.
pub fn bloom_bytes(items: u64, probability: f64) -> Result<u64> {
    if !(probability > 0.0 && probability < 1.0) {
        return Err(undefined(format!("a filter with the probability {probability}")));
    }
    let is_enough = |bytes: &u64| false_candidates(items as f64 * 32.0 / *bytes as f64) <= probability;
    Ok((5..27).map(|power| 1 << power).find(is_enough).unwrap_or(1 << 27))
}

/// The chance that all 8 bits of an absent value are set, when a block holds `load` values on average.
fn false_candidates(load: f64) -> f64 {
    // Beyond this the terms that are summed miss the bulk of the distribution, and every bit is set anyway.
    if load > 512.0 {
        return 1.0;
    }
    let (mut chance, mut sum) = ((-load).exp(), 0.0);
    for held in 1..750 {
        chance *= load / f64::from(held);
        sum += chance * (1.0 - (31.0_f64 / 32.0).powi(held)).powi(8);
    }
    sum
}

/// LAY-22 to LAY-24. The columns of the dictionary and of `metadata.lance` are left open.
fn text_files(contents: &Contents) -> Named {
    let documents = contents.entries.iter().sum::<u64>().saturating_sub(contents.nulls.len() as u64);
    let mut params = json!(contents.analyzer);
    (params["base_tokenizer"], params["language"]) = (json!("simple"), json!("English"));
    params["with_position"] = json!(contents.has_positions);
    let docs = [("_rowid", "uint64"), ("_num_tokens", "uint32")];
    let postings = [("_posting", "list<large_binary>"), ("_max_score", "float"), ("_length", "uint32")];
    vec![
        ("metadata.lance", file(0, &[], &[("partitions", &"[0]"), ("params", &params)])),
        ("part_0_tokens.lance", file(contents.distinct, &[], &[])),
        ("part_0_docs.lance", file(documents, &docs, &[("total_tokens", &contents.tokens)])),
        ("part_0_invert.lance", file(contents.distinct, &postings, &[("posting_block_size", &128)])),
    ]
}

/// LAY-25.
pub fn text_settings(details: &[u8]) -> Result<TextSettings> {
    let details = InvertedIndexDetails::decode(details).map_err(refused)?;
    let granularity = inverted::DocumentGranularity::try_from(details.document_granularity).map_err(undefined)?;
    Ok(TextSettings {
        min_ngram_length: details.min_ngram_length,
        max_ngram_length: details.max_ngram_length,
        prefix_only: details.prefix_only,
        block_size: details.block_size.unwrap_or(128),
        per_element: granularity == inverted::DocumentGranularity::ListElement,
        posting_format_version: details.posting_format_version,
        code: details.code_config.map(|config| CodeSettings {
            split_identifiers: config.split_identifiers,
            split_on_numerics: config.split_on_numerics.unwrap_or(true),
            preserve_original: config.preserve_original.unwrap_or(true),
            index_operators: config.index_operators,
        }),
    })
}

/// LAY-26. No hint is read.
pub fn vector_settings(details: &[u8]) -> Result<VectorSettings> {
    let details = index::VectorIndexDetails::decode(details).map_err(refused)?;
    let metric = match VectorMetricType::try_from(details.metric_type).map_err(undefined)? {
        VectorMetricType::L2 => StoredMetric::L2,
        VectorMetricType::Cosine => StoredMetric::Cosine,
        VectorMetricType::Dot => StoredMetric::Dot,
        VectorMetricType::Hamming => StoredMetric::Hamming,
    };
    let target_partition_size = Some(details.target_partition_size).filter(|size| *size > 0);
    let hnsw = details.hnsw_index_config.map(|it| (it.max_connections, it.construction_ef, it.max_level));
    let mut settings = VectorSettings { metric, target_partition_size, hnsw, ..VectorSettings::default() };
    (settings.compression, settings.num_bits) = match details.compression {
        None => (None, None),
        Some(vector::Compression::Flat(_)) => (Some(Compression::Flat), None),
        Some(vector::Compression::Sq(scalar)) => (Some(Compression::Scalar), Some(scalar.num_bits)),
        Some(vector::Compression::Pq(product)) => {
            settings.num_sub_vectors = Some(product.num_sub_vectors);
            (Some(Compression::Product), Some(product.num_bits))
        }
        Some(vector::Compression::Rq(rabit)) => {
            use vector::rabit_quantization::RotationType;
            let rotation = RotationType::try_from(rabit.rotation_type).map_err(undefined)?;
            settings.rotates_by_matrix = Some(rotation == RotationType::Matrix);
            (Some(Compression::Rabit), Some(rabit.num_bits))
        }
    };
    Ok(settings)
}

/// LAY-27 and LAY-28, with one partition.
fn vector_files(contents: &Contents) -> Named {
    let rows = contents.entries.iter().sum::<u64>().saturating_sub(contents.nulls.len() as u64);
    let about = json!({"type": "IVF_FLAT", "distance_type": contents.metric});
    let vectors = format!("fixed_size_list:float:{}", contents.dimension);
    let partitioned = |mut file: FileLayout| {
        file.metadata.insert("lance:ivf".to_owned(), "1".to_owned());
        file.partitions = Some(vec![(0, file.rows as u32)]);
        file
    };
    let storage = file(rows, &[("_rowid", "uint64"), ("flat", &vectors)], &[("distance_type", &contents.metric)]);
    vec![
        ("index.idx", partitioned(file(0, &[("__flat_marker", "uint64")], &[("lance:index", &about)]))),
        ("auxiliary.idx", partitioned(storage)),
    ]
}

/// LAY-28: the first row and the length of each partition.
pub fn partitions(ivf: &[u8]) -> Result<Vec<(u64, u32)>> {
    let ivf = index::Ivf::decode(ivf).map_err(refused)?;
    if ivf.offsets.len() != ivf.lengths.len() {
        return Err(undefined("an IVF message that has not one offset for each length"));
    }
    Ok(ivf.offsets.into_iter().zip(ivf.lengths).collect())
}
