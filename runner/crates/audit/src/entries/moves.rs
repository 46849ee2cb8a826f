//! QRY-5: from the address that an entry has to the one that its row has now, after compactions that deferred their
//! remaps.

use anyhow::Result;
use conformance_spec::wire::table::fragment_reuse_index_details::InlineContent;
use prost::Message;
use reference_impl::rules::reuse::{self, Extent, Mapping};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use crate::read::no_verdict::unknown;

#[derive(Default)]
pub struct Moves {
    sources: FxHashMap<u32, Source>,
    /// Of each rewrite.
    destinations: Vec<Vec<Extent>>,
}

/// FRI-7, with what [`reuse::compacted`] counts for each address counted once.
struct Source {
    rewrite: usize,
    survivors: RoaringBitmap,
    earlier_survivors: u64,
}

impl Moves {
    pub fn of(content: &InlineContent) -> Result<Self> {
        let mut moves = Self::default();
        for rewrite in reuse::rewrites(&content.encode_to_vec(), 0, reuse::survivors).map_err(unknown)? {
            let Mapping::Ordered(all) = &rewrite.mapping else { return Err(unknown("rows were regrouped")) };
            let (mut by_fragment, mut earlier_survivors) = (all.bitmaps().collect::<FxHashMap<_, _>>(), 0);
            for source in &rewrite.sources {
                let survivors = by_fragment.remove(&source.id).cloned().unwrap_or_default();
                let (count, rewrite) = (survivors.len(), moves.destinations.len());
                moves.sources.insert(source.id, Source { rewrite, survivors, earlier_survivors });
                earlier_survivors += count;
            }
            moves.destinations.push(rewrite.destinations);
        }
        Ok(moves)
    }

    pub fn has_source(&self, fragment: u32) -> bool {
        self.sources.contains_key(&fragment)
    }

    /// FRI-9. `None` if the row was deleted on the way, or the way is a circle.
    #[inline]
    pub fn follow(&self, address: u64) -> Option<u64> {
        if self.sources.is_empty() { Some(address) } else { self.follow_rewrites(reuse::unpack(address)) }
    }

    fn follow_rewrites(&self, (mut fragment, mut offset): (u32, u32)) -> Option<u64> {
        for _ in 0..=self.destinations.len() {
            let Some(source) = self.sources.get(&fragment) else { return Some(reuse::pack((fragment, offset))) };
            let rank = source.survivors.contains(offset).then(|| source.survivors.rank(offset))?;
            (fragment, offset) =
                reuse::nth_row(&self.destinations[source.rewrite], source.earlier_survivors + rank - 1)?;
        }
        None
    }
}
