//! Mutants of the rules on fragment reuse and on the layout of files.

use conformance_spec::model::{Failure, FileLayout, HashedValue};
use reference_impl::{
    Result,
    rulebook::{Rulebook, SPEC},
    rules::{
        layout::{self, Contents, Files},
        reuse::{self, Rewrite},
    },
    storage_rules::{STORAGE, StorageRules},
};
use roaring::RoaringTreemap;

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_reuse(), of_segments(), of_scalar_files(), of_text_and_vector_files()].concat()
}

fn mutant(rule: &'static str, name: &'static str, change: impl FnOnce(&mut StorageRules)) -> Mutant {
    let mut storage = STORAGE;
    change(&mut storage);
    Mutant::of(rule, name, Rulebook { storage, ..SPEC })
}

/// The right files, but for a change to each.
fn spoilt(contents: &Contents, change: fn(&mut FileLayout)) -> Result<Files> {
    let mut files = layout::files(contents)?;
    files.values_mut().for_each(change);
    Ok(files)
}

fn respell(file: &mut FileLayout, right: &str, wrong: &str) {
    file.columns.iter_mut().for_each(|column| *column = column.replace(right, wrong));
}

fn of_reuse() -> Vec<Mutant> {
    vec![
        mutant("FRI-1", "a new version replaces the history", |rules| {
            rules.history_after = |all, is_deferred| reuse::history_after(all, is_deferred).pop().into_iter().collect();
        }),
        mutant("FRI-2", "every compaction is recorded", |rules| rules.history_after = |all, _| all),
        mutant("FRI-3", "the whole file is the content", |rules| {
            rules.reuse_content = |details, files| {
                files.values().next().map_or_else(|| reuse::content(details, files), |file| Ok(file.0.clone()))
            };
        }),
        mutant("FRI-5", "only the first fragment's survivors are read", |rules| {
            rules.survivors = |bytes| {
                let all = reuse::survivors(bytes)?;
                Ok(RoaringTreemap::from_bitmaps(all.bitmaps().take(1).map(|(id, rows)| (id, rows.clone()))))
            };
        }),
        mutant("FRI-7", "sources in the order of their ids", |rules| {
            rules.compacted = |rewrite, survivors, address| {
                let address = reuse::pack(address);
                reuse::nth_row(&rewrite.destinations, survivors.iter().position(|other| other == address)? as u64)
            };
        }),
        mutant("FRI-8", "a label is a fragment's id", |rules| {
            rules.partitioned = |rewrite, map, address| {
                let label = |id| rewrite.destinations.iter().take_while(|other| other.id != id).count() as u32;
                Ok(reuse::partitioned(rewrite, map, address)?.map(|(id, offset)| (label(id), offset)))
            };
        }),
        mutant("FRI-9", "one pass in the order of the list", |rules| {
            rules.follow = |rewrites, address, translate| {
                rewrites.iter().try_fold(Some(address), |address, rewrite: &Rewrite| match address {
                    Some(address) if rewrite.has_source(address.0) => translate(rewrite, address),
                    other => Ok(other),
                })
            };
        }),
        mutant("FRI-6", "transitions under any version", |rules| {
            rules.rewrites = |content, _, survivors| reuse::rewrites(content, 1, survivors);
        }),
        mutant("FRI-10", "coverage alone decides", |rules| {
            rules.may_trim = |version, segments| {
                Ok(segments.iter().flat_map(|segment| &segment.coverage).all(|id| !version.sources.contains(id)))
            };
        }),
        mutant("FRI-11", "only readers are warned", |rules| {
            rules.reuse_flags = |stable_row_ids, version| Ok((reuse::flags(stable_row_ids, version)?.0, 0));
        }),
    ]
}

fn of_segments() -> Vec<Mutant> {
    vec![
        mutant("LAY-1", "the section is taken to come first", |rules| {
            rules.index_section = |file| {
                let has_some = !layout::index_section(file)?.is_empty();
                let at_start = [file, &[2, 0, 0, 0, 0x30, 0], &(file.len() as u64).to_le_bytes(), b"\0\0\0\0LANC"];
                if has_some { layout::index_section(&at_start.concat()) } else { Ok(Vec::new()) }
            };
        }),
        mutant("LAY-2", "no hyphens in the folder's name", |rules| {
            rules.folder = |uuid| layout::folder(uuid).replace('-', "");
        }),
        mutant("LAY-3", "base 0 is the table's own root", |rules| {
            rules.under_base =
                |root, folder, id, bases| layout::under_base(root, folder, id.filter(|id| *id > 0), bases);
        }),
        mutant("LAY-4", "the uuid comes from the index's name", |rules| {
            rules.uuid = |_, index| index.bytes().map(u128::from).sum();
        }),
        mutant("LAY-5", "a delete takes entries out of the files", |rules| rules.stored_entries = |_, live| live),
        mutant("LAY-6", "paths are listed from the root", |rules| {
            rules.listing = |files| {
                layout::listing(files).into_iter().map(|(path, size)| (format!("_indices/{path}"), size)).collect()
            };
        }),
        mutant("LAY-7", "keys in the order of the schema", |rules| {
            rules.key_columns = |schema, fields| {
                Ok(schema.iter().filter(|(id, _)| fields.contains(id)).map(|(_, name)| name.clone()).collect())
            };
        }),
        mutant("LAY-8", "every commit brings the version up to date", |rules| {
            rules.dataset_version = |_, current| current - 1;
        }),
        mutant("LAY-9", "seconds", |rules| rules.created_at = |time| Some(layout::created_at(time)? / 1000)),
        mutant("LAY-10", "the target has a folder of its own", |rules| {
            rules.wrapper_files =
                |files| files.into_iter().map(|(path, file)| (format!("target/{path}"), file)).collect();
        }),
    ]
}

fn of_scalar_files() -> Vec<Mutant> {
    vec![
        mutant("LAY-11", "the size of a page is not recorded", |rules| {
            rules.files = |contents| spoilt(contents, |file| file.metadata.clear());
        }),
        mutant("LAY-12", "each page is sorted by itself", |rules| {
            rules.btree_pages = |values, size| {
                values.chunks(size).map(|page| Ok(layout::btree_pages(page.to_vec(), size)?.concat())).collect()
            };
        }),
        mutant("LAY-13", "the bitmaps come first", |rules| {
            rules.files = |contents| spoilt(contents, |file| file.columns.reverse());
        }),
        mutant("LAY-14", "trigrams are kept as text", |rules| {
            rules.files = |contents| spoilt(contents, |file| respell(file, "uint32", "string"));
        }),
        mutant("LAY-15", "no folding", |rules| {
            rules.trigram_tokens = |text| layout::trigram_tokens(&text.replace(|c: char| !c.is_ascii(), " "));
        }),
        mutant("LAY-16", "zones run across fragments", |rules| {
            rules.files = |it| layout::files(&Contents { entries: vec![it.entries.iter().sum()], ..it.clone() });
        }),
        mutant("LAY-17", "NULL rows are named by their offset alone", |rules| {
            rules.files =
                |contents| spoilt(contents, |file| file.null_rows.iter_mut().flatten().for_each(|row| row.0 = 0));
        }),
        mutant("LAY-18", "the settings are not recorded", |rules| {
            rules.files = |contents| spoilt(contents, |file| file.metadata.retain(|key, _| !key.starts_with("bloom")));
        }),
        mutant("LAY-19", "integers are hashed as text", |rules| {
            rules.bloom_bits = |value, blocks| match value {
                HashedValue::Int64(number) => layout::bloom_bits(&HashedValue::Utf8(number.to_string()), blocks),
                other => layout::bloom_bits(other, blocks),
            };
        }),
        mutant("LAY-20", "words are written big-endian", |rules| {
            rules.write_bloom = |blocks| blocks.iter().flatten().flat_map(|word| word.to_be_bytes()).collect();
        }),
        mutant("LAY-20", "a part of a block is passed over", |rules| {
            rules.read_bloom = |bytes| layout::read_bloom(&bytes[..bytes.len() / 32 * 32]);
        }),
    ]
}

fn of_text_and_vector_files() -> Vec<Mutant> {
    vec![
        mutant("LAY-22", "partitions are listed from 1", |rules| {
            rules.files = |contents| {
                spoilt(contents, |file| {
                    file.metadata.get_mut("partitions").into_iter().for_each(|it| *it = "[1]".into())
                })
            };
        }),
        mutant("LAY-23", "total_tokens counts each term once", |rules| {
            rules.files = |it| layout::files(&Contents { tokens: it.distinct, ..it.clone() });
        }),
        mutant("LAY-24", "params hold the default analyzer", |rules| {
            rules.files = |it| layout::files(&Contents { analyzer: Default::default(), ..it.clone() });
        }),
        mutant("LAY-25", "an absent block size is 0", |rules| {
            rules.text_settings = |details| layout::text_settings(&[&[0x60, 0], details].concat());
        }),
        mutant("LAY-26", "an unknown hint is refused", |rules| {
            rules.vector_settings = |details| match details.windows(8).any(|text| text == b"example.") {
                true => Err(Failure::Refused("unknown hint".to_owned())),
                false => layout::vector_settings(details),
            };
        }),
        mutant("LAY-27", "vectors are kept as doubles", |rules| {
            rules.files = |contents| spoilt(contents, |file| respell(file, "float", "double"));
        }),
        mutant("LAY-28", "buffers are counted from 0", |rules| {
            rules.files =
                |contents| spoilt(contents, |file| drop(file.metadata.insert("lance:ivf".into(), "0".into())));
        }),
        mutant("LAY-28", "empty partitions are left out", |rules| {
            rules.partitions = |ivf| Ok(layout::partitions(ivf)?.into_iter().filter(|(_, rows)| *rows > 0).collect());
        }),
    ]
}
