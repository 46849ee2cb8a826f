//! Which fragments a compaction made from which.

use anyhow::{Context, Result, ensure};
use conformance_spec::wire::table::{
    FragmentReuseIndexDetails, IndexMetadata,
    fragment_reuse_index_details::{Content, InlineContent},
    transaction::Rewrite,
};
use prost::Message;
use roaring::RoaringBitmap;

use crate::{Roots, bounded::BoundedFile};

/// The rows of the `old` fragments went into the `new` ones.
pub struct Group {
    pub old: RoaringBitmap,
    pub new: RoaringBitmap,
}

impl Group {
    fn new<F>(old: &[F], new: &[F], id: fn(&F) -> u64) -> Result<Self> {
        let ids = |fragments: &[F]| {
            let ids = fragments.iter().map(|fragment| u32::try_from(id(fragment)));
            ids.collect::<Result<RoaringBitmap, _>>().context("a compaction names a fragment id of over 32 bits")
        };
        Ok(Self { old: ids(old)?, new: ids(new)? })
    }
}

pub fn of_commit(rewrite: &Rewrite) -> Result<Vec<Group>> {
    rewrite.groups.iter().map(|group| Group::new(&group.old_fragments, &group.new_fragments, |it| it.id)).collect()
}

/// What the fragment reuse index holds, in its details or in a file.
pub fn reuse_content(roots: &Roots, reuse: &IndexMetadata) -> Result<InlineContent> {
    let details = reuse.index_details.as_ref().context("it has no details")?;
    Ok(match FragmentReuseIndexDetails::decode(details.value.as_slice())?.content {
        None => InlineContent::default(),
        Some(Content::Inline(content)) => content,
        Some(Content::External(file)) => {
            let path = roots.segment_folder(reuse)?.inside(&file.path)?;
            let bytes = BoundedFile::open(&path).and_then(|mut opened| opened.read(file.offset, file.size));
            InlineContent::decode(bytes.with_context(|| path.to_string())?.as_slice())?
        }
    })
}

pub fn is_in_a_file(reuse: &IndexMetadata) -> bool {
    let details =
        reuse.index_details.as_ref().and_then(|any| FragmentReuseIndexDetails::decode(any.value.as_slice()).ok());
    matches!(details.and_then(|details| details.content), Some(Content::External(_)))
}

/// The compactions that the fragment reuse index lists, oldest first.
pub fn deferred(content: &InlineContent, index_version: Option<i32>) -> Result<Vec<Group>> {
    ensure!(content.transitions.is_empty() && index_version.unwrap_or(0) == 0, "it has a newer format");
    let groups = content.versions.iter().flat_map(|version| &version.groups);
    groups.map(|group| Group::new(&group.old_fragments, &group.new_fragments, |it| it.id)).collect()
}

/// OWN-9: a new fragment is covered only if all that went into it were.
pub fn coverage_after(mut coverage: RoaringBitmap, groups: &[Group]) -> RoaringBitmap {
    for group in groups {
        if !group.old.is_empty() && group.old.is_subset(&coverage) {
            coverage |= &group.new;
        }
    }
    coverage
}

/// QRY-5: entries follow their rows, so they can reach a new fragment from any that went into it.
pub fn reach_after(mut reached: RoaringBitmap, groups: &[Group]) -> RoaringBitmap {
    for group in groups {
        if !group.old.is_disjoint(&reached) {
            reached |= &group.new;
        }
    }
    reached
}
