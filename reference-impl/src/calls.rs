//! Function cases: each call is handed to the rule that decides it.

use std::collections::BTreeMap;

use conformance_spec::{
    model::{
        Analyzer, Any, Call, CallResult, DataType, Documents, GateAction, Hex, LiveRow, ReadOperation, Scheme,
        SegmentEntries,
    },
    wire::table::IndexMetadata,
};
use prost::Message;
use roaring::RoaringBitmap;

use crate::{
    Result,
    guess::with_guess,
    not_modelled, refused,
    rulebook::{Guess, Owns, Rulebook},
    rules::{
        details::{Details, JsonDetails},
        layout::Block,
        ownership::{Hit, Place},
        reuse::{Mapping, Rewrite},
        version::{Stamp, own_ceilings},
    },
    text,
};

/// A larger filter would only fill the reply.
const MAX_BLOOM_BLOCKS: u32 = 1 << 16;

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn answer(rules: &Rulebook, call: Call) -> Result<CallResult> {
    let infer = |path: &str, documents: &Documents| (rules.infer)(path, &mut documents.iter().flatten().cloned());
    let storage = &rules.storage;
    Ok(match call {
        Call::DecodeDetails { details } => CallResult::DecodeDetails((&(rules.decode)(&details)?).into()),
        Call::EncodeDetails { path, target, target_data_type } => {
            CallResult::EncodeDetails { details: (rules.encode_json)(&path, target, target_data_type, None) }
        }
        Call::DetailsToJson { details } => CallResult::DetailsToJson((rules.show)(&(rules.decode)(&details)?)),
        Call::DecodeSegment { bytes } => decode_segment(rules, &bytes)?,
        Call::TrainDetails { path, target, data_type, documents } => {
            crate::json::steps(&path)?;
            let chosen = with_guess(|| infer(&path, &documents), |guess| (rules.fresh_type)(data_type, guess))??;
            let recorded = (rules.type_after_build)(chosen);
            CallResult::TrainDetails { details: (rules.encode_json)(&path, target, recorded, None) }
        }
        Call::RewriteDetails { details, new_target, trained_on, documents } => {
            let (old, answer) = wrapper(rules, &details, trained_on)?;
            let rewrite = |guess: Guess| (rules.type_after_rewrite)(old.target_data_type, answer, guess);
            let recorded = with_guess(|| infer(&old.path, &documents), rewrite)?;
            CallResult::RewriteDetails { details: (rules.encode_json)(&old.path, new_target, recorded, None) }
        }
        Call::RebuildParams { details } => {
            CallResult::RebuildParams((rules.rebuild_params)(&(rules.decode)(&details)?)?)
        }
        Call::RecoverType { details, trained_on, documents } => {
            let (json, answer) = wrapper(rules, &details, trained_on)?;
            let recover = |guess: Guess| (rules.recover)(json.target_data_type, answer, guess);
            let (data_type, _) = with_guess(|| infer(&json.path, &documents), recover)??;
            CallResult::RecoverType { data_type }
        }
        Call::Stamp { scheme, wrapper_version, target_version, previous_version, operation: _ } => {
            let Stamp { index_version, target_version } =
                (rules.stamp)(scheme, wrapper_version, target_version, previous_version);
            CallResult::Stamp { index_version, target_version }
        }
        Call::Gate { scheme, operation, details, index_version, ceilings } => {
            let admitted = (rules.gate)(scheme.unwrap_or(Scheme::MaxStamp), &details, index_version, &ceilings).is_ok();
            let action = match (operation, admitted) {
                (ReadOperation::Load, true) => GateAction::Use,
                (ReadOperation::Load, false) => GateAction::Skip,
                (ReadOperation::Optimize | ReadOperation::Compact, true) => GateAction::Rewrite,
                (ReadOperation::Optimize | ReadOperation::Compact, false) => GateAction::Keep,
            };
            CallResult::Gate { action }
        }
        Call::Ceiling { scheme, details } => {
            let (scheme, ceilings) = (scheme.unwrap_or(Scheme::MaxStamp), own_ceilings());
            let highest = ceilings.values().copied().max().unwrap_or_default();
            let ceiling =
                (0..=highest).rfind(|&version| (rules.gate)(scheme, &details, Some(version), &ceilings).is_ok());
            CallResult::Ceiling { ceiling: ceiling.ok_or_else(|| refused("no version of these details is readable"))? }
        }
        Call::Mask { live_rows, segments, k } => {
            let (found, k) = (hits(rules.owns, &live_rows, &segments), k.unwrap_or(usize::MAX));
            if has_tie_at(k, &found) {
                return Err(crate::undefined("which of two equal values is among the lowest"));
            }
            let best = (rules.top_k)(found, k);
            let mut rows: Vec<u64> = best.iter().map(|hit| hit.row).collect();
            rows.sort_unstable();
            CallResult::Mask { rows, scan: listed(&(rules.uncovered)(&fragments(&live_rows), &coverages(&segments))) }
        }
        Call::MergeSegments { live_rows, segments } => {
            let held = segments.iter().flat_map(|segment| &segment.entries);
            let kept = held.zip(hits(rules.merge_keeps, &live_rows, &segments)).filter(|(_, hit)| hit.owned);
            let mut entries: Vec<(u64, i64)> = kept.map(|(&entry, _)| entry).collect();
            entries.sort_unstable();
            let all = fragments(&live_rows);
            let coverage = listed(&(&all - (rules.uncovered)(&all, &coverages(&segments))));
            CallResult::MergeSegments { coverage, entries }
        }
        Call::Overlap { coverages } => {
            let coverages: Vec<RoaringBitmap> = coverages.iter().map(RoaringBitmap::from_iter).collect();
            CallResult::Overlap { fragments: listed(&(rules.overlap)(&coverages)) }
        }
        Call::CoverageAfterRewrite { coverage, column, rewritten_columns, fragments } => {
            let (coverage, fragments) = (coverage.iter().collect(), fragments.iter().collect());
            let after = (rules.coverage_after_rewrite)(&coverage, &column, &rewritten_columns, &fragments);
            CallResult::CoverageAfterRewrite { coverage: listed(&after) }
        }
        Call::Conflict { late, between, stable_row_ids } => {
            CallResult::Conflict { conflict: (rules.conflict)(&late, &between, stable_row_ids) }
        }
        Call::DeltaIsExact { older_built_at, inserted_at } => {
            CallResult::DeltaIsExact { exact: (rules.delta_is_exact)(&older_built_at, &inserted_at) }
        }
        Call::Analyze { text, analyzer } => {
            text::check(&text, analyzer)?;
            CallResult::Analyze { tokens: (rules.analyze_indexed)(&text, analyzer) }
        }
        Call::Bm25 { rows, total_length, length, terms } => {
            let score = (rules.score_indexed)(rows, total_length, length, &terms);
            if !score.is_finite() || terms.iter().any(|term| term.df > rows) {
                return Err(crate::undefined("a score among no tokens, or of a term in more rows than there are"));
            }
            CallResult::Bm25 { score }
        }
        Call::DecodeReuse { details, index_version, files } => {
            let rewrites = reuse_history(rules, &details, index_version, &files)?;
            CallResult::DecodeReuse { rewrites: rewrites.iter().map(Rewrite::decoded).collect::<Result<_>>()? }
        }
        Call::TranslateAddresses { details, index_version, row_maps, addresses } => {
            let rewrites = reuse_history(rules, &details, index_version, &BTreeMap::new())?;
            let step = |rewrite: &Rewrite, address| match &rewrite.mapping {
                Mapping::Ordered(survivors) => Ok((storage.compacted)(rewrite, survivors, address)),
                Mapping::Partition(path) => {
                    let map = row_maps.get(path).ok_or_else(|| refused(format!("there is no row map `{path}`")))?;
                    (storage.partitioned)(rewrite, map, address)
                }
            };
            let translated = addresses.into_iter().map(|address| (storage.follow)(&rewrites, address, &step));
            CallResult::TranslateAddresses { addresses: translated.collect::<Result<_>>()? }
        }
        Call::PlaceReuse { content_bytes } => CallResult::PlaceReuse { inline: (storage.is_inline)(content_bytes)? },
        Call::TrimReuse { version, segments } => {
            CallResult::TrimReuse { may_trim: (storage.may_trim)(&version, &segments)? }
        }
        Call::ReuseFlags { stable_row_ids, index_version } => {
            let (reader, writer) = (storage.reuse_flags)(stable_row_ids, index_version)?;
            let bits = |word: u64| (0..u64::BITS).filter(|bit| word >> bit & 1 == 1).collect();
            CallResult::ReuseFlags { reader_flags: bits(reader), writer_flags: bits(writer) }
        }
        Call::ReadIndexSection { manifest } => {
            let segments = (storage.index_section)(&manifest.0)?;
            CallResult::ReadIndexSection { names: segments.into_iter().map(|segment| segment.name).collect() }
        }
        Call::LocateSegment { root, uuid, base_id, base_paths } => {
            let uuid = uuid.0.try_into().map_err(|_| refused("the uuid has not 16 bytes"))?;
            let folder = (storage.folder)(u128::from_be_bytes(uuid));
            CallResult::LocateSegment { folder: (storage.under_base)(&root, &folder, base_id, &base_paths)? }
        }
        Call::KeyColumns { schema, fields } => {
            CallResult::KeyColumns { columns: (storage.key_columns)(&schema, &fields)? }
        }
        Call::BtreePages { values, batch_size } => {
            let pages = (storage.btree_pages)(values, batch_size)?;
            let bounds = pages.iter().filter_map(|page| Some((*page.first()?, *page.last()?))).collect();
            CallResult::BtreePages { values: pages.concat(), pages: bounds }
        }
        Call::TrigramTokens { text } => {
            text::check(&text, Some(Analyzer::default()))?;
            CallResult::TrigramTokens { tokens: (storage.trigram_tokens)(&text).into_iter().collect() }
        }
        Call::BuildBloom { blocks, values } => {
            if !(1..=MAX_BLOOM_BLOCKS).contains(&blocks) {
                return Err(crate::undefined(format!("a call for a filter of {blocks} blocks")));
            }
            let mut filter = vec![Block::default(); blocks as usize];
            for value in &values {
                let (block, bits) = (storage.bloom_bits)(value, filter.len())?;
                filter[block].iter_mut().zip(bits).for_each(|(word, bit)| *word |= bit);
            }
            CallResult::BuildBloom { filter: Hex((storage.write_bloom)(&filter)) }
        }
        Call::ProbeBloom { filter, values } => {
            let filter = (storage.read_bloom)(&filter.0)?;
            let probe = |value| {
                let (block, bits) = (storage.bloom_bits)(value, filter.len())?;
                Ok(filter[block].iter().zip(bits).all(|(word, bit)| word & bit != 0))
            };
            CallResult::ProbeBloom { may_hold: values.iter().map(probe).collect::<Result<_>>()? }
        }
        Call::SizeBloom { items, probability } => {
            CallResult::SizeBloom { bytes: (storage.bloom_bytes)(items, probability)? }
        }
        Call::DecodeTextSettings { details } => CallResult::DecodeTextSettings((storage.text_settings)(&details.0)?),
        Call::DecodeVectorSettings { details } => {
            CallResult::DecodeVectorSettings((storage.vector_settings)(&details.0)?)
        }
        Call::DecodePartitions { ivf } => CallResult::DecodePartitions { partitions: (storage.partitions)(&ivf.0)? },
        _ => return Err(not_modelled("call of that name")),
    })
}

fn reuse_history(
    rules: &Rulebook,
    details: &Hex,
    index_version: i32,
    files: &BTreeMap<String, Hex>,
) -> Result<Vec<Rewrite>> {
    let content = (rules.storage.reuse_content)(&details.0, files)?;
    (rules.storage.rewrites)(&content, index_version, rules.storage.survivors)
}

fn has_tie_at(k: usize, hits: &[Hit]) -> bool {
    let mut values: Vec<f64> = hits.iter().filter(|hit| hit.owned).map(|hit| hit.distance).collect();
    values.sort_by(f64::total_cmp);
    k > 0 && values.get(k).is_some_and(|next| *next == values[k - 1])
}

fn decode_segment(rules: &Rulebook, bytes: &[u8]) -> Result<CallResult> {
    let segment = IndexMetadata::decode(bytes).map_err(refused)?;
    let uuid = segment.uuid.filter(|uuid| uuid.uuid.len() == 16).ok_or_else(|| refused("the uuid has not 16 bytes"))?;
    Ok(CallResult::DecodeSegment {
        uuid: hex::encode(uuid.uuid),
        name: segment.name,
        fields: segment.fields,
        dataset_version: segment.dataset_version,
        coverage: (rules.decode_coverage)(&segment.fragment_bitmap)?.as_ref().map(listed),
        details: segment.index_details.map(Any::from),
        index_version: segment.index_version,
    })
}

/// JSON details, and what their target answers when its files hold `trained_on`.
fn wrapper(rules: &Rulebook, details: &Any, trained_on: Option<DataType>) -> Result<(JsonDetails, Option<DataType>)> {
    let Details::Json(json) = (rules.decode)(details)? else { return Err(refused("these are no JSON details")) };
    let answer = trained_on.filter(|_| json.target.details_type().is_some_and(rules.target_answers));
    Ok((json, answer))
}

fn hits(owns: Owns, live_rows: &[LiveRow], segments: &[SegmentEntries]) -> Vec<Hit> {
    let coverages = coverages(segments);
    // A value's rank stands for it, because a float cannot tell all 64-bit integers apart.
    let mut values: Vec<i64> = segments.iter().flat_map(|segment| &segment.entries).map(|entry| entry.1).collect();
    values.sort_unstable();
    let hit = |segment: usize, row: u64, value: i64| {
        let place =
            live_rows.iter().find(|live| live.row == row).map(|live| Place { fragment: live.fragment, deleted: false });
        let distance = values.partition_point(|&other| other < value) as f64;
        Hit { row, distance, owned: place.is_some_and(|place| owns(&coverages, segment, place)) }
    };
    let numbered = segments.iter().enumerate();
    numbered
        .flat_map(|(number, segment)| segment.entries.iter().map(move |&(row, value)| hit(number, row, value)))
        .collect()
}

fn coverages(segments: &[SegmentEntries]) -> Vec<RoaringBitmap> {
    segments.iter().map(|segment| segment.coverage.iter().collect()).collect()
}

fn fragments(live_rows: &[LiveRow]) -> RoaringBitmap {
    live_rows.iter().map(|row| row.fragment).collect()
}

fn listed(fragments: &RoaringBitmap) -> Vec<u32> {
    fragments.iter().collect()
}
