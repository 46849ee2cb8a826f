//! `spec/reuse.md`: the history of rewrites whose remap was deferred.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{Address, DatedCoverage, DecodedRewrite, Hex, ReuseVersion, RowMap},
    wire::table::{
        FragmentReuseIndexDetails,
        fragment_reuse_index_details::{Content, FragmentDigest, InlineContent, Transition, transition},
    },
};
use prost::Message;
use roaring::RoaringTreemap;

use super::query::Moves;
use crate::{Result, refused, undefined};

/// A few bytes of a treemap can stand for more addresses than memory holds.
const MAX_LISTED_SURVIVORS: u64 = 1 << 20;

pub type ReadSurvivors = fn(&[u8]) -> Result<RoaringTreemap>;
/// Takes an address of one of a rewrite's sources through that rewrite.
pub type Translate<'a> = &'a dyn Fn(&Rewrite, Address) -> Result<Option<Address>>;

/// A group of a reuse version, or a transition.
#[derive(Debug, Clone)]
pub struct Rewrite {
    pub dataset_version: Option<u64>,
    pub sources: Vec<Extent>,
    pub destinations: Vec<Extent>,
    pub mapping: Mapping,
}

/// A fragment, and the number of its rows, deleted ones too.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub id: u32,
    pub rows: u32,
}

#[derive(Debug, Clone)]
pub enum Mapping {
    /// The survivors.
    Ordered(RoaringTreemap),
    /// The path of the row map.
    Partition(String),
}

pub fn pack((fragment, offset): Address) -> u64 {
    u64::from(fragment) << 32 | u64::from(offset)
}

pub fn unpack(address: u64) -> Address {
    ((address >> 32) as u32, address as u32)
}

/// FRI-1 and FRI-2: the reuse versions after a compaction. `with_new` has the earlier ones, and then what it did.
pub fn history_after(mut with_new: Vec<Moves>, is_deferred: bool) -> Vec<Moves> {
    if !is_deferred {
        with_new.pop();
    }
    with_new
}

/// FRI-3: the encoded `InlineContent`. `files` is what the folder of the reuse index holds.
pub fn content(details: &[u8], files: &BTreeMap<String, Hex>) -> Result<Vec<u8>> {
    match FragmentReuseIndexDetails::decode(details).map_err(refused)?.content {
        None => Err(refused("the details of the reuse index have no content")),
        Some(Content::Inline(_)) => Ok(RawDetails::decode(details).map_err(refused)?.inline.concat()),
        Some(Content::External(file)) => {
            let bytes = files.get(&file.path).ok_or_else(|| refused(format!("there is no file `{}`", file.path)))?;
            let range = || bytes.0.get(usize::try_from(file.offset).ok()?..)?.get(..usize::try_from(file.size).ok()?);
            Ok(range().ok_or_else(|| refused(format!("the content runs past the end of `{}`", file.path)))?.to_vec())
        }
    }
}

/// FRI-4.
pub fn is_inline(content_bytes: u64) -> Result<bool> {
    match content_bytes {
        ..200_000 => Ok(true),
        200_000..=204_800 => Err(undefined("whether 200 KB are 200,000 bytes or 204,800")),
        _ => Ok(false),
    }
}

/// FRI-5.
pub fn survivors(mut bytes: &[u8]) -> Result<RoaringTreemap> {
    let read = RoaringTreemap::deserialize_from(&mut bytes);
    let survivors = read.map_err(|cause| refused(format!("the survivors are no roaring treemap: {cause}")))?;
    if bytes.is_empty() { Ok(survivors) } else { Err(undefined("bytes after the treemap of survivors")) }
}

// Protobuf keeps only the last member of a oneof, so FRI-6 needs the messages on the way to one as bytes.
#[derive(Message)]
struct RawDetails {
    #[prost(bytes = "vec", repeated, tag = "1")]
    inline: Vec<Vec<u8>>,
}

#[derive(Message)]
struct RawContent {
    #[prost(bytes = "vec", repeated, tag = "2")]
    transitions: Vec<Vec<u8>>,
}

#[derive(Message)]
struct RawTransition {
    #[prost(bytes = "vec", repeated, tag = "1")]
    sources: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    destinations: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "3")]
    ordered: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "4")]
    partitions: Vec<Vec<u8>>,
}

/// FRI-6: the groups of all versions, and then the transitions.
pub fn rewrites(content: &[u8], index_version: i32, survivors: ReadSurvivors) -> Result<Vec<Rewrite>> {
    if !(0..=1).contains(&index_version) {
        return Err(refused(format!("version {index_version} of the reuse index is unknown")));
    }
    let mut all = Vec::new();
    for version in InlineContent::decode(content).map_err(refused)?.versions {
        for group in version.groups {
            let mapping = Mapping::Ordered(survivors(&group.changed_row_addrs)?);
            all.push(Rewrite::new(Some(version.dataset_version), &group.old_fragments, &group.new_fragments, mapping)?);
        }
    }
    for bytes in RawContent::decode(content).map_err(refused)?.transitions {
        if index_version == 0 {
            return Err(refused("a reuse index of version 0 has a transition"));
        }
        all.push(transition(&bytes, survivors)?);
    }
    Ok(all)
}

fn transition(bytes: &[u8], survivors: ReadSurvivors) -> Result<Rewrite> {
    let raw = RawTransition::decode(bytes).map_err(refused)?;
    if raw.encoded_len() != bytes.len() {
        return Err(undefined("a transition with an unknown field, which may be a later sort of mapping"));
    }
    let Transition { sources, destinations, mapping } = Transition::decode(bytes).map_err(refused)?;
    let mapping = match mapping.filter(|_| raw.ordered.len() + raw.partitions.len() == 1) {
        None => return Err(refused("a transition has not exactly one mapping")),
        Some(transition::Mapping::OrderedCompaction(it)) => Mapping::Ordered(survivors(&it.changed_row_addrs)?),
        Some(transition::Mapping::StablePartition(it)) => {
            Mapping::Partition(format!("_fri/{}/stable_partition.lance", it.map_id))
        }
    };
    Rewrite::new(None, &sources, &destinations, mapping)
}

impl Rewrite {
    fn new(
        dataset_version: Option<u64>,
        sources: &[FragmentDigest],
        destinations: &[FragmentDigest],
        mapping: Mapping,
    ) -> Result<Self> {
        let extents = |digests: &[FragmentDigest]| {
            let extent = |digest: &FragmentDigest| {
                Some(Extent { id: digest.id.try_into().ok()?, rows: digest.physical_rows.try_into().ok()? })
            };
            let all: Option<Vec<Extent>> = digests.iter().map(extent).collect();
            all.ok_or_else(|| refused("a fragment's id or its number of rows has over 32 bits"))
        };
        let rewrite =
            Self { dataset_version, sources: extents(sources)?, destinations: extents(destinations)?, mapping };
        match &rewrite.mapping {
            Mapping::Ordered(survivors) if survivors.len() != total(&rewrite.destinations) => {
                Err(refused("the destinations have not as many rows as survive"))
            }
            _ => Ok(rewrite),
        }
    }

    pub fn has_source(&self, fragment: u32) -> bool {
        self.sources.iter().any(|source| source.id == fragment)
    }

    /// The sources that are listed before this one.
    fn sources_before(&self, fragment: u32) -> &[Extent] {
        self.sources.split(|source| source.id == fragment).next().unwrap_or_default()
    }

    pub fn decoded(&self) -> Result<DecodedRewrite> {
        let ids = |fragments: &[Extent]| fragments.iter().map(|fragment| fragment.id).collect();
        let mut decoded = DecodedRewrite::default();
        (decoded.sources, decoded.destinations) = (ids(&self.sources), ids(&self.destinations));
        decoded.dataset_version = self.dataset_version;
        match &self.mapping {
            Mapping::Ordered(survivors) if survivors.len() > MAX_LISTED_SURVIVORS => {
                return Err(undefined(format!("a call that lists {} survivors", survivors.len())));
            }
            Mapping::Ordered(survivors) => decoded.survivors = Some(survivors.iter().map(unpack).collect()),
            Mapping::Partition(path) => decoded.row_map = Some(path.clone()),
        }
        Ok(decoded)
    }
}

fn total(fragments: &[Extent]) -> u64 {
    fragments.iter().map(|fragment| u64::from(fragment.rows)).sum()
}

/// FRI-7: where an ordered compaction put a row of one of its sources.
pub fn compacted(rewrite: &Rewrite, survivors: &RoaringTreemap, (fragment, offset): Address) -> Option<Address> {
    if !survivors.contains(pack((fragment, offset))) {
        return None;
    }
    let up_to = |id: u32, last: u32| survivors.range_cardinality(pack((id, 0))..=pack((id, last)));
    let earlier: u64 = rewrite.sources_before(fragment).iter().map(|source| up_to(source.id, u32::MAX)).sum();
    nth_row(&rewrite.destinations, earlier + up_to(fragment, offset) - 1)
}

/// The address of the row at `position`, when these fragments are laid end to end.
pub fn nth_row(fragments: &[Extent], mut position: u64) -> Option<Address> {
    for fragment in fragments {
        match position.checked_sub(fragment.rows.into()) {
            Some(rest) => position = rest,
            None => return Some((fragment.id, position as u32)),
        }
    }
    None
}

/// FRI-8: where a stable partition put a row of one of its sources.
pub fn partitioned(rewrite: &Rewrite, map: &RowMap, (fragment, offset): Address) -> Result<Option<Address>> {
    check_row_map(rewrite, map)?;
    let position = (total(rewrite.sources_before(fragment)) + u64::from(offset)) as usize;
    let Some(&Some(label)) = map.labels.get(position) else { return Ok(None) };
    let earlier = map.labels[..position].iter().filter(|other| **other == Some(label)).count();
    Ok(rewrite.destinations.get(usize::from(label)).map(|destination| (destination.id, earlier as u32)))
}

/// The counts only spare a reader the earlier labels, so they must be the ones that the labels give.
fn check_row_map(rewrite: &Rewrite, map: &RowMap) -> Result<()> {
    let (labels, counts, width) = (&map.labels, map.counts.0.as_slice(), rewrite.destinations.len());
    if labels.len() as u64 != total(&rewrite.sources) {
        return Err(refused("the row map has not one label for each row of the sources"));
    }
    let block_rows = counts.get(16..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes));
    let block_rows = block_rows.filter(|rows| *rows > 0).ok_or_else(|| refused("the counts give no block size"))?;
    let words = |numbers: &[u32]| numbers.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<u8>>();
    let header =
        [b"LSPC", &words(&[1, 0, width as u32, block_rows])[..], &(labels.len() as u64).to_le_bytes()].concat();
    let mut rest = counts.strip_prefix(header.as_slice()).ok_or_else(|| refused("the counts have a wrong header"))?;
    let mut running = vec![0; width];
    for block in labels.chunks(block_rows as usize) {
        for &label in block.iter().flatten() {
            *running.get_mut(usize::from(label)).ok_or_else(|| refused("a label names no destination"))? += 1;
        }
        rest = rest.strip_prefix(&words(&running)[..]).ok_or_else(|| refused("the counts differ from the labels"))?;
    }
    if !rest.is_empty() {
        return Err(refused("bytes follow the counts"));
    }
    let fits = running.iter().eq(rewrite.destinations.iter().map(|destination| &destination.rows));
    if fits { Ok(()) } else { Err(refused("a destination has not as many rows as have its label")) }
}

/// FRI-9: an address after all rewrites, or `None` if one of them left its row behind.
pub fn follow(rewrites: &[Rewrite], mut address: Address, translate: Translate) -> Result<Option<Address>> {
    let mut sources = rewrites.iter().flat_map(|rewrite| &rewrite.sources);
    let mut seen = BTreeSet::new();
    if let Some(source) = sources.find(|source| !seen.insert(source.id)) {
        return Err(refused(format!("fragment {} is rewritten twice", source.id)));
    }
    // No chain is longer than the history, unless it leads in a circle.
    for _ in 0..=rewrites.len() {
        let Some(rewrite) = rewrites.iter().find(|rewrite| rewrite.has_source(address.0)) else {
            return Ok(Some(address));
        };
        if rewrite.sources.iter().any(|source| source.id == address.0 && source.rows <= address.1) {
            return Err(undefined("an address past the end of its fragment"));
        }
        let Some(next) = translate(rewrite, address)? else { return Ok(None) };
        address = next;
    }
    Err(refused("the rewrites lead in a circle"))
}

/// FRI-10.
pub fn may_trim(version: &ReuseVersion, segments: &[DatedCoverage]) -> Result<bool> {
    let covers = |segment: &DatedCoverage, ids: &[u32]| segment.coverage.iter().any(|id| ids.contains(id));
    let predates = |segment: &DatedCoverage| segment.dataset_version <= version.dataset_version;
    let needs_it =
        |it: &DatedCoverage| covers(it, &version.sources) || (predates(it) && covers(it, &version.successors));
    match segments.iter().any(needs_it) {
        false if segments.iter().any(predates) => Err(undefined("a trim past an older segment over other fragments")),
        is_needed => Ok(!is_needed),
    }
}

/// FRI-11: what the reuse index adds to the reader's flags, and to the writer's.
pub fn flags(stable_row_ids: bool, index_version: Option<i32>) -> Result<(u64, u64)> {
    let both = match (index_version, stable_row_ids) {
        (None, _) | (Some(0), false) => 0,
        (Some(0), true) => 1 << 9,
        (Some(1), false) => 1 << 10,
        (Some(1), true) => return Err(refused("a table with stable ids has no reuse index of version 1")),
        (Some(other), _) => return Err(undefined(format!("version {other} of the reuse index"))),
    };
    Ok((both, both))
}
