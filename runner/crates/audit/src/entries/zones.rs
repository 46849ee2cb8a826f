//! LAY-16 to LAY-20: each row lies in a zone whose summary admits its value.
//!
//! A zone that admits more only costs a recheck. So zones may overlap, and may still count rows that are gone.

use std::{collections::BTreeMap, ops::Range, rc::Rc};

use anyhow::{Context, Result, ensure};
use reference_impl::rules::{layout, reuse};
use roaring::{RoaringBitmap, RoaringTreemap};
use table_files::footer::LanceFile;

use super::{ledger::Tally, side::Side};
use crate::read::{
    cells::{Cell, Cells},
    no_verdict::unknown,
    rows::Batch,
};

/// So much of the file is in memory at once. A bloom filter of 100 million rows has 400 MB.
const BYTES_IN_A_LOOK: u64 = 64 << 20;
const ZONES_IN_A_LOOK: u64 = 1 << 18;

enum Summary {
    Bounds { bounds: Rc<[Cells; 2]>, at: usize, nulls: u64, nans: u64 },
    Filter { blocks: Vec<layout::Block>, has_null: bool },
}

impl Summary {
    fn admits(&self, cells: &Cells, row: usize, zone_rows: u64) -> bool {
        match (self, cells.get(row)) {
            (Self::Bounds { nulls, .. }, Cell::Null) => *nulls > 0,
            (Self::Bounds { nans, .. }, value) if value.is_nan() => *nans > 0,
            (Self::Bounds { bounds, at, nulls, nans }, value) => {
                // A zone without bounds is a candidate for any value, if it has room for one.
                let has_room = nulls.saturating_add(*nans) < zone_rows;
                has_room && !value.is_below(bounds[0].get(*at)) && !bounds[1].get(*at).is_below(value)
            }
            (Self::Filter { has_null, .. }, Cell::Null) => *has_null,
            (Self::Filter { blocks, .. }, value) => {
                let holds = |bytes: &[u8]| {
                    let (block, bits) = layout::bloom_bits_of(bytes, blocks.len());
                    blocks[block].iter().zip(bits).all(|(word, bit)| word & bit != 0)
                };
                // LAY-19 leaves the hash of a zero and of NaN open.
                holds(cells.bytes(row)) || value.is_nan() || value == Cell::Float(0.0)
            }
        }
    }
}

struct Zone {
    fragment: u32,
    offsets: Range<u32>,
    summary: Summary,
}

pub struct Zones<'a> {
    pub file: &'a LanceFile,
    pub side: &'a Side<'a>,
}

impl Zones<'_> {
    pub fn check(&self, owned: &RoaringTreemap) -> Result<Tally> {
        let (total, fragments) = (self.file.rows, owned.bitmaps().map(|(id, _)| id).collect::<RoaringBitmap>());
        let zone_bytes = (self.file.file_bytes / total.max(1)).max(self.filter_bytes()).max(1);
        let step = (BYTES_IN_A_LOOK / zone_bytes).clamp(1, ZONES_IN_A_LOOK);
        let [mut reached, mut admitted, mut doubtful] = [(); 3].map(|()| RoaringTreemap::new());
        for first in (0..total).step_by(step as usize) {
            let zones = self.read(first..total.min(first + step))?;
            let mut by_fragment = BTreeMap::<u32, Vec<(Range<u32>, &Zone)>>::new();
            for zone in &zones {
                for (fragment, offsets) in self.places(zone).into_iter().filter(|(id, _)| fragments.contains(*id)) {
                    self.side.is_translated.update(|was| was || fragment != zone.fragment);
                    reached.insert_range(reuse::pack((fragment, offsets.start))..reuse::pack((fragment, offsets.end)));
                    by_fragment.entry(fragment).or_default().push((offsets, zone));
                }
            }
            self.side.each(&by_fragment.keys().collect(), &mut |batch| {
                admit(batch, &by_fragment[&batch.fragment], &mut admitted);
                doubtful.extend(batch.rows.iter().filter(|row| batch.doubtful.contains(row.at)).map(|row| row.name));
                Ok(())
            })?;
        }
        let refused = (owned & &reached) - admitted;
        let (wrong, doubtful) = (&refused - &doubtful, refused & doubtful);
        Ok(Tally { entries: total, missing: owned - reached, wrong, doubtful, ..Tally::default() })
    }

    /// A filter that is nearly empty takes far less room in the file than in memory.
    fn filter_bytes(&self) -> u64 {
        let probability = self.file.text("bloomfilter_probability").and_then(|text| text.parse().ok());
        let settings = self.file.number("bloomfilter_item").zip(probability);
        settings.and_then(|(items, probability)| layout::bloom_bytes(items, probability).ok()).unwrap_or(0)
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<Zone>> {
        if !self.file.has("zone_start") {
            return Err(unknown("its zones have an early layout, which does not say where they lie"));
        }
        let (files, mut zones) = (&self.side.reading.files, Vec::new());
        let mut add = |place: [&Cells; 3], at: usize, summary: Summary| {
            let [fragment, start, length] = place.map(|cells| u32::try_from(cells.number(at)).ok());
            let zone = || Some(Zone { fragment: fragment?, offsets: start?..start?.checked_add(length?)?, summary });
            zones.push(zone().context("a zone lies outside any fragment")?);
            anyhow::Ok(())
        };
        if self.file.has("bloom_filter_data") {
            let columns = ["fragment_id", "zone_start", "zone_length", "has_null", "bloom_filter_data"];
            files.scan_parts(
                self.file,
                columns,
                &[range],
                |_, [fragments, starts, lengths, nulls, filters], rows| {
                    (0..rows).try_for_each(|at| {
                        let blocks = layout::read_bloom(filters.bytes(at))?;
                        ensure!(!blocks.is_empty(), "a filter is empty");
                        add(
                            [&fragments, &starts, &lengths],
                            at,
                            Summary::Filter { blocks, has_null: nulls.number(at) == 1 },
                        )
                    })
                },
            )?;
            return Ok(zones);
        }
        let negative = if self.file.has("negative_nan_count") { "negative_nan_count" } else { "nan_count" };
        let columns = ["min", "max", "null_count", "nan_count", negative, "fragment_id", "zone_start", "zone_length"];
        files.scan_parts(
            self.file,
            columns,
            &[range],
            |_, [min, max, nulls, nans, negative, fragments, starts, lengths], rows| {
                let bounds = Rc::new([min, max]);
                (0..rows).try_for_each(|at| {
                    let (nulls, nans) = (nulls.number(at), nans.number(at).max(negative.number(at)));
                    add(
                        [&fragments, &starts, &lengths],
                        at,
                        Summary::Bounds { bounds: bounds.clone(), at, nulls, nans },
                    )
                })
            },
        )?;
        Ok(zones)
    }

    /// Where the zone's rows are now.
    fn places(&self, zone: &Zone) -> Vec<(u32, Range<u32>)> {
        if !self.side.moves.has_source(zone.fragment) {
            return vec![(zone.fragment, zone.offsets.clone())];
        }
        let mut places = Vec::<(u32, Range<u32>)>::new();
        let now =
            zone.offsets.clone().filter_map(|offset| self.side.moves.follow(reuse::pack((zone.fragment, offset))));
        for (fragment, offset) in now.map(reuse::unpack) {
            match places.last_mut() {
                Some((last, offsets)) if *last == fragment && offsets.end == offset => offsets.end += 1,
                _ => places.push((fragment, offset..offset + 1)),
            }
        }
        places
    }
}

fn admit(batch: &Batch, zones: &[(Range<u32>, &Zone)], admitted: &mut RoaringTreemap) {
    for (offsets, zone) in zones {
        let place = |offset: u32| batch.rows.partition_point(|row| row.offset < offset);
        let is_admitted = |at: u32| zone.summary.admits(&batch.cells, at as usize, zone.offsets.len() as u64);
        // Deleted and overlaid rows leave gaps, which another batch may be about.
        for run in batch.rows[place(offsets.start)..place(offsets.end)].chunk_by(|a, b| a.offset + 1 == b.offset) {
            for sound in run.split(|row| !is_admitted(row.at)) {
                if let Some((first, last)) = sound.first().zip(sound.last()) {
                    admitted.insert_range(first.name..=last.name);
                }
            }
        }
    }
}
