//! What a segment holds of a few rows, in words. It takes one more pass over the entries.

use std::collections::BTreeMap;

use anyhow::Result;
use conformance_spec::{model::DetailsType, wording::clip};
use table_files::row_sets;

use super::{
    btree::Btree,
    side::Side,
    text::Partitions,
    vectors::{self, Model},
};
use crate::{
    finding::ExampleRow,
    read::{
        examples::{MOST_CHARS, shown, type_of},
        files::index_file,
    },
};

/// The other types keep summaries or hashes, from which no value can be told.
pub fn describe(side: &Side, examples: &mut [&mut ExampleRow]) -> Result<()> {
    let (files, folder, logical_type) = (&side.reading.files, &side.segment.folder, type_of(side.source));
    let mut held = BTreeMap::from_iter(examples.iter().map(|it| (it.name, Vec::new())));
    let mut note = |stored: u64, words: &dyn Fn() -> String| {
        if let Some(values) = side.moves.follow(stored).and_then(|name| held.get_mut(&name)) {
            values.push(words());
        }
    };
    match side.segment.storage {
        _ if examples.is_empty() => return Ok(()),
        Some(DetailsType::Btree) => Btree::open(files, folder)?.data_files().try_for_each(|file| {
            files.scan(file, ["values", "ids"], |_, [values, ids], rows| {
                (0..rows).for_each(|at| note(ids.number(at), &|| shown(&values, at, logical_type)));
                Ok(())
            })
        })?,
        Some(storage @ (DetailsType::Bitmap | DetailsType::LabelList)) => files.scan(
            &index_file(&folder.join(storage.traits().files[0]))?,
            ["keys", "bitmaps"],
            |_, [keys, sets], rows| {
                for at in 0..rows {
                    row_sets::decode(sets.bytes(at))?
                        .iter()
                        .for_each(|stored| note(stored, &|| shown(&keys, at, logical_type)));
                }
                Ok(())
            },
        )?,
        Some(DetailsType::Inverted) => {
            drop(Partitions::open(files, folder)?.each_block(files, &mut |term, block, documents| {
                block
                    .postings(documents)
                    .for_each(|(document, ..)| note(document.name, &|| String::from_utf8_lossy(term).into()));
            })?)
        }
        Some(DetailsType::Vector) => {
            let model = Model::open(folder, vectors::space_of(side.source.column, None)?)?;
            let is_flat = model.storage.has("flat");
            files.scan(
                &model.storage,
                ["_rowid", if is_flat { "flat" } else { "_rowid" }],
                |first, [ids, flat], rows| {
                    for at in 0..rows {
                        let partition = || model.partitions.partition_point(|rows| rows.end <= first + at as u64);
                        let what = || if is_flat { shown(&flat, at, logical_type) } else { "a code".to_owned() };
                        note(ids.number(at), &|| format!("{} in partition {}", what(), partition()));
                    }
                    Ok(())
                },
            )?
        }
        _ => return Ok(()),
    }
    for example in examples {
        let values = held.entry(example.name).or_default();
        values.sort();
        example.indexed =
            Some(if values.is_empty() { "nothing".to_owned() } else { clip(&values.join(", "), 2 * MOST_CHARS) });
    }
    Ok(())
}
